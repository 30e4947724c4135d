//! Validates a parsed profile, or a hook's output, against the schema.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::condition::Condition;
use super::overlay::{Overlay, Value};
use super::rule::Rule;
use super::schema::{self, Key, Names, Shape};
use super::spelling::nearest;
use super::typed::Setting;
use crate::base::bytes::{Bytes, is_same_name, show};
use crate::base::error::{Error, Result};
use crate::base::invocation::is_admin_name;
use crate::base::source::{Origin, Source};

/// A callback that receives each error. It returns the error to stop validation, or `Ok` to
/// continue.
pub type OnError<'a> = &'a dyn Fn(Error) -> Result<()>;

/// Validates one file of a profile. `presets` lists the valid values of the key `preset`.
pub fn profile(source: &Source, root: &DeTable, presets: &[&str], on_error: OnError) -> Result<()> {
    let (top, context) = (schema::PROFILE, KeyContext::File);
    Validator { source, root, top, context, presets, parent: None, name: "", on_error }
        .table(root, schema::PROFILE)?;
    if root.contains_key("rule") || root.contains_key(schema::COMMANDS_KEY.name) {
        check_rule_names(Overlay::new(source, root)).or_else(on_error)?;
    }
    Ok(())
}

/// Fails unless each name of a rule is one line of text, and is unique in the file.
#[inline(never)]
fn check_rule_names(top: Overlay) -> Result<()> {
    let commands = top.get(schema::COMMANDS_KEY.name).and_then(Value::table);
    let commands =
        commands.into_iter().flat_map(Overlay::entries).filter_map(|it| it.value.table());
    let rules = [top].into_iter().chain(commands).filter_map(|it| it.get("rule"));
    let names = rules.flat_map(Value::items).filter_map(|it| it.table()?.get("name")?.text());
    let mut seen = BTreeMap::new();
    for name in names {
        if name.text.trim().is_empty() || name.text.contains(char::is_control) {
            let error = name.error("a rule's name must be one line of text");
            return Err(error.fix("write a few words, such as \"gpu-queue\""));
        }
        if let Some(first) = seen.insert(name.text.clone(), name.at) {
            let cause = format!("the rule on line {} has the name {} too", first.line(), name.text);
            return Err(name.error(cause).fix("give each rule of a file a name of its own"));
        }
    }
    Ok(())
}

/// Validates a hook's output, which may have the keys of a rule except `NOT_FROM_HOOK`. Stops at
/// the first error.
pub fn hook_output(source: &Source, root: &DeTable) -> Result<()> {
    let keys: Vec<Key> = schema::RULE
        .iter()
        .filter(|key| !schema::NOT_FROM_HOOK.contains(&key.name))
        .copied()
        .collect();
    let (top, context) = (&keys[..], KeyContext::HookOutput);
    Validator { source, root, top, context, presets: &[], parent: None, name: "", on_error: &Err }
        .table(root, &keys)
}

/// Validates a file that is no profile, and has the keys `top`. Stops at the first error.
pub fn other_file(source: &Source, root: &DeTable, top: &[Key]) -> Result<()> {
    let context = KeyContext::File;
    Validator { source, root, top, context, presets: &[], parent: None, name: "", on_error: &Err }
        .table(root, top)
}

/// The context for validating one key. It displays as the key's full dotted name, which it builds
/// from the chain of parents.
struct Validator<'a> {
    source: &'a Source,
    root: &'a DeTable<'a>,
    /// The keys at the top level of `context`, among which a misplaced key is looked for.
    top: &'a [Key],
    context: KeyContext,
    presets: &'a [&'a str],
    parent: Option<&'a Validator<'a>>,
    name: &'a str,
    on_error: OnError<'a>,
}

/// The context in which a key is validated. The fix for a misplaced key depends on it.
#[derive(Clone, Copy, PartialEq)]
enum KeyContext {
    File,
    Rule,
    HookOutput,
}

impl Validator<'_> {
    fn child<'a>(&'a self, name: &'a str) -> Validator<'a> {
        Validator { parent: Some(self), name, ..*self }
    }

    fn origin<T>(&self, spanned: &Spanned<T>) -> Origin<'_> {
        self.source.origin(spanned.span().start)
    }

    fn table(&self, table: &DeTable, keys: &[Key]) -> Result<()> {
        for (name, value) in table {
            let child = self.child(name.get_ref());
            match keys.iter().find(|key| is_same_name(key.name, child.name)) {
                Some(key) => child.entry(value, &key.shape).or_else(self.on_error)?,
                None => (self.on_error)(child.unknown(keys).at(self.origin(name)))?,
            }
        }
        Ok(())
    }

    /// Validates the value of a key. Unlike an item of a list, such a value may always be `false`.
    fn entry(&self, value: &Spanned<DeValue>, shape: &Shape) -> Result<()> {
        match value.get_ref() {
            // `false` turns off a value inherited from the top level or from an earlier file.
            DeValue::Boolean(false) => Ok(()),
            _ => self.value(value, shape),
        }
    }

    fn value(&self, value: &Spanned<DeValue>, shape: &Shape) -> Result<()> {
        let wrong = |what: &str, fix: &str| {
            Err(Error::new(format!("`{self}` {what}")).at(self.origin(value)).fix(fix))
        };
        let cannot_be = |what: &str| {
            wrong(&format!("cannot be {what}"), &format!("write {}", shape.describe(self.presets)))
        };
        let one_of = |choices: &[&str], text: &str| {
            if choices.contains(&text) {
                return Ok(());
            }
            cannot_be(&format!("\"{}\"", show(text.as_bytes())))
        };
        let typed = || Overlay::new(self.source, self.root).value(value);
        match (value.get_ref(), shape) {
            (_, Shape::Condition) => Condition::validate(typed()),
            (DeValue::Table(table), Shape::Rule) => {
                let (top, context) = (schema::RULE, KeyContext::Rule);
                Validator { top, context, ..*self }.table(table, top)?;
                Rule::read(typed()).map_or(Ok(()), |rule| rule.validate())
            }
            (DeValue::Array(items), Shape::List(item)) => {
                items.iter().try_for_each(|one| self.value(one, item))
            }
            (DeValue::Array(_), Shape::AnyOf([list @ Shape::List(_), ..])) => {
                self.value(value, list)
            }
            (found, _) if !fits(found, shape) => cannot_be(describe_type(found)),
            (_, Shape::List(item)) => self.value(value, item),
            (found, Shape::AnyOf(shapes)) => shapes
                .iter()
                .filter(|shape| fits(found, shape))
                .try_for_each(|shape| self.value(value, shape)),
            (DeValue::String(text), Shape::Choice(choices)) => one_of(choices, text),
            (DeValue::String(text), Shape::Preset) => one_of(self.presets, text),
            (DeValue::String(text), _) if text.as_bytes().contains(&0) => {
                wrong("contains a NUL character, which no program can be given", "remove it")
            }
            (DeValue::Integer(number), _)
                if i64::from_str_radix(number.as_str(), number.radix()).is_err() =>
            {
                wrong("is too large for a number", "put it in quotes")
            }
            (DeValue::Table(table), Shape::Table(keys)) => self.table(table, keys),
            (DeValue::Table(table), Shape::Map(names, shape)) => self.map(table, *names, shape),
            _ => Ok(()),
        }
    }

    fn map(&self, table: &DeTable, names: Names, shape: &Shape) -> Result<()> {
        for (name, value) in table {
            let child = self.child(name.get_ref());
            check_name(names, child.name)
                .or_else(|error| (self.on_error)(error.at(self.origin(name))))?;
            child.entry(value, shape).or_else(self.on_error)?;
        }
        Ok(())
    }

    /// Builds the error for an unknown key, suggesting a similar key or the right table.
    #[cold]
    fn unknown(&self, keys: &[Key]) -> Error {
        let names: Vec<&str> = keys.iter().map(|key| key.name).collect();
        let mut fix = match nearest(self.name, &names) {
            Some(nearest) => {
                format!("did you mean `{nearest}`? The keys here are {}", names.join(", "))
            }
            None => format!("remove it, or use one of {}", names.join(", ")),
        };
        let name = self.name;
        let is_in = |keys: &[Key]| keys.iter().any(|key| key.name == name);
        // In TOML a key belongs to the last [table] header above it, which is easy to overlook.
        if is_in(self.top) {
            fix = match self.context {
                KeyContext::File => {
                    format!("move `{name}` to the top of the file, above the first [table]")
                }
                KeyContext::Rule => format!("move `{name}` directly below its rule's header"),
                KeyContext::HookOutput => format!("have the hook print `{name}` above any [table]"),
            };
        } else if let Some(table) = self.top.iter().find(|table| is_in(table.shape.keys())) {
            let place = match (self.context, &table.shape) {
                (KeyContext::Rule, _) => format!("the rule's `{}`", table.name),
                (_, Shape::Map(..)) => format!("[{}.NAME]", table.name),
                _ => format!("[{}]", table.name),
            };
            fix = format!("it belongs in {place}. Or {fix}");
        } else if self.context == KeyContext::Rule && is_in(schema::PROFILE) {
            fix = format!(
                "a rule cannot set `{name}`. Remove it, or if it is meant for every call, \
                 write it above the file's first [table]"
            );
        } else if self.context == KeyContext::HookOutput
            && (is_in(schema::PROFILE) || is_in(schema::RULE))
        {
            fix = format!("a hook cannot set `{name}`, so do not let it print that");
        }
        Error::new(format!("unknown key `{self}`")).fix(fix)
    }
}

impl Display for Validator<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(parent) = self.parent.filter(|parent| parent.parent.is_some()) {
            write!(out, "{parent}.")?;
        }
        show(self.name.as_bytes()).fmt(out)
    }
}

/// Returns whether the TOML type of `value` matches `shape`, without validating its content.
fn fits(value: &DeValue, shape: &Shape) -> bool {
    match (value, shape) {
        (_, Shape::List(item)) => fits(value, item),
        (_, Shape::AnyOf(shapes)) => shapes.iter().any(|shape| fits(value, shape)),
        (DeValue::String(_), Shape::Text | Shape::Choice(_) | Shape::Preset)
        | (DeValue::Integer(_), Shape::Integer)
        | (DeValue::Boolean(_), Shape::Boolean)
        | (DeValue::Boolean(false), Shape::False)
        | (DeValue::Table(_), Shape::Table(_) | Shape::Map(..) | Shape::Rule) => true,
        _ => false,
    }
}

fn describe_type(value: &DeValue) -> &'static str {
    match value {
        DeValue::String(_) => "a string",
        DeValue::Integer(_) => "a number",
        DeValue::Float(_) => "a number with a fraction",
        DeValue::Boolean(true) => "true",
        DeValue::Boolean(false) => "false",
        DeValue::Datetime(_) => "a date or time without quotes",
        DeValue::Array(_) => "a list",
        DeValue::Table(_) => "a table",
    }
}

/// Validates a key of a map, such as the name of a command or a variable.
pub fn check_name(names: Names, name: &str) -> Result<()> {
    let bytes = name.as_bytes();
    let (is_valid, kind, fix) = match names {
        Names::Commands => (
            !name.starts_with('.')
                && !is_admin_name(bytes)
                && !bytes.iter().any(|byte| b"/\0".contains(byte)),
            "command",
            "use a file name that has no slash and does not begin with a dot or with hpcshim",
        ),
        Names::Variables => (
            !bytes.iter().any(|&byte| byte == b'=' || byte == 0),
            "variable",
            "use a name without =",
        ),
        Names::Licenses => (
            bytes.is_alphanumeric_or(b"_-.@+") && !name.starts_with('-'),
            "licence",
            "use letters, digits and _ - . @ +",
        ),
        Names::Resources => (
            bytes.is_alphanumeric_or(b"_-.") && !name.starts_with('-'),
            "resource",
            "use letters, digits and _ - .",
        ),
        Names::Options => (
            bytes.is_alphanumeric_or(b"_-") && !name.starts_with('-'),
            "option",
            "write the name without its dashes",
        ),
    };
    if is_valid && !name.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("\"{}\" is not a valid {kind} name", show(bytes))).fix(fix))
}
