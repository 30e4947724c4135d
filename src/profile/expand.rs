//! Expands `~`, `$VAR`, `${VAR}`, `${VAR:-fallback}` and `${VAR:+text}` in a profile's strings. The
//! values come from the caller's environment, and no shell is run.

use std::cell::{Cell, RefCell};

use super::template::{self, Usage};
use super::text::Text;
use crate::base::bytes::{Bytes, Word, lossy, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};

/// The limit on the total output of one `Expander`. It exceeds what Linux can pass to a program, so
/// no call that could work is refused.
const MAX_BYTES: usize = 8 << 20;
const MAX_NESTING: usize = 16;
/// The names that the dynamic loader substitutes itself, as in `$ORIGIN`.
const LOADER_TOKENS: &str = "ORIGIN LIB PLATFORM";

/// Expands strings from a profile against one environment.
///
/// Settings keep their strings unexpanded. The planner, the evaluator and the subcommands create an
/// `Expander` for the caller's environment, and expand each string when they need its value. A
/// hook's output is never expanded.
pub struct Expander<'a> {
    variables: Variables<'a>,
    /// The number of bytes that expansions may still produce.
    budget: Cell<usize>,
    /// Whether any string has referred to an unset variable, with or without a fallback. `replay`
    /// then treats the outcome of the call as unknown.
    pub has_missed_variable: Cell<bool>,
}

/// Where an `Expander` finds the value of a variable.
#[derive(Clone, Copy)]
enum Variables<'a> {
    Of(&'a Environment<'a>),
    OnDemand(LookUp<'a>),
}

/// Returns the value of the variable with this name, or `None` if it is not set.
pub type LookUp<'a> = &'a dyn Fn(&[u8]) -> Option<Word>;

/// Spells the result of an expression. It gets the expression, and the text that precedes it.
pub type ResultOf<'r> = &'r dyn Fn(&str, &[u8]) -> Result<Word>;

/// The consumer of the expanded text, which decides whether `LOADER_TOKENS` are expanded.
#[derive(Clone, Copy, PartialEq)]
enum Consumer {
    Program,
    Loader,
}

impl<'a> Expander<'a> {
    pub fn new(caller: &'a Environment<'a>) -> Self {
        Self::with(Variables::Of(caller))
    }

    /// Returns an expander for variables whose values are slow to find out.
    pub fn on_demand(look_up: LookUp<'a>) -> Self {
        Self::with(Variables::OnDemand(look_up))
    }

    fn with(variables: Variables<'a>) -> Self {
        Self { variables, budget: Cell::new(MAX_BYTES), has_missed_variable: Cell::new(false) }
    }

    /// Runs `expand` without counting its output towards `MAX_BYTES`. The evaluator expands the
    /// same settings again after each rule that matches, and they must count only once.
    pub fn without_charging_budget<T>(&self, expand: impl FnOnce() -> T) -> T {
        let budget = self.budget.get();
        let result = expand();
        self.budget.set(budget);
        result
    }

    /// Expands a variable's value, an argument or a pattern.
    pub fn value(&self, text: &Text) -> Result<Word> {
        self.expand(text, Consumer::Program)
    }

    /// Expands an argument. Returns `None` if the result is empty because a `${VAR:+text}` was
    /// omitted, in which case no argument should be passed.
    pub fn argument(&self, text: &Text) -> Result<Option<Word>> {
        let Expansion { out, has_left_out_text, .. } =
            self.expansion(text, Consumer::Program, None)?;
        Ok(if out.is_empty() && has_left_out_text { None } else { Some(out) })
    }

    /// Expands a rule's value that has expressions. Their results are not expanded in turn.
    pub fn computed(&self, text: &Text, result_of: ResultOf) -> Result<Word> {
        Ok(self.expansion(text, Consumer::Program, Some(result_of))?.out)
    }

    /// Expands a path and makes it absolute, relative to the file that contains it. An empty path
    /// stays empty.
    pub fn path(&self, text: &Text) -> Result<Word> {
        text.absolute(self.value(text)?)
    }

    /// Expands like `value`, but leaves `$ORIGIN`, `$LIB` and `$PLATFORM` for the dynamic loader.
    pub fn for_loader(&self, text: &Text) -> Result<Word> {
        self.expand(text, Consumer::Loader)
    }

    fn expand(&self, text: &Text, consumer: Consumer) -> Result<Word> {
        Ok(self.expansion(text, consumer, None)?.out)
    }

    fn expansion<'e>(
        &'e self,
        text: &Text,
        consumer: Consumer,
        result_of: Option<ResultOf<'e>>,
    ) -> Result<Expansion<'e>> {
        let out = Word::with_capacity(text.bytes().len());
        let mut expansion =
            Expansion { expander: self, consumer, result_of, out, has_left_out_text: false };
        if text.at.source().is_printed_by_hook() {
            expansion.out.extend_from_slice(text.bytes());
            return Ok(expansion);
        }
        expansion.text(text.bytes(), 0).map_err(|error| error.at(text.at))?;
        Ok(expansion)
    }
}

/// Returns the name of each variable that a text needs if all of them are set. `~` needs `HOME`.
pub fn variables_in(text: &Text) -> Vec<Word> {
    let names = RefCell::new(Vec::new());
    let note = |name: &[u8]| {
        names.borrow_mut().push(name.to_vec());
        Some("set".into())
    };
    // A malformed text is reported when it is really expanded.
    let _ = Expander::on_demand(&note).computed(text, &|_, _| Ok(Word::new()));
    names.into_inner()
}

/// The state of expanding one string.
struct Expansion<'a> {
    expander: &'a Expander<'a>,
    consumer: Consumer,
    result_of: Option<ResultOf<'a>>,
    out: Word,
    /// Whether a `${VAR:+text}` was omitted because its variable is unset or empty.
    has_left_out_text: bool,
}

impl Expansion<'_> {
    /// Expands `rest` and appends the result. `depth` is the number of enclosing `${...}` forms.
    fn text(&mut self, mut rest: &[u8], depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::new(format!("fallbacks are nested more than {MAX_NESTING} deep"))
                .fix("use fewer"));
        }
        if rest == b"~" || rest.starts_with(b"~/") {
            let home = self.look_up(b"HOME").filter(|home| !home.is_empty()).ok_or_else(|| {
                Error::new("`~` needs the variable HOME, which is not set")
                    .caused_by_unset_variable()
                    .fix("set it, or write the full path")
            })?;
            self.push(&home)?;
            rest = &rest[1..];
        }
        while let Some((literal, after)) = rest.cut(b'$') {
            self.push(literal)?;
            rest = self.after_dollar(after, depth)?;
        }
        self.push(rest)
    }

    /// Expands the construct at the start of `text`, which follows a dollar sign. Returns the
    /// remaining text.
    fn after_dollar<'t>(&mut self, text: &'t [u8], depth: usize) -> Result<&'t [u8]> {
        match text {
            [literal @ (b'$' | b'~'), rest @ ..] => {
                self.push(&[*literal])?;
                Ok(rest)
            }
            [b'{', b'{', ..] => self.expression(text),
            [b'{', ..] => self.braced(text, depth),
            // A shell would substitute these forms, so keeping them as literal text would be a
            // surprise.
            [b'(' | b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'!', ..] => Err(unsupported(text)),
            _ => {
                let (name, rest) = split_name(text);
                if name.is_empty() {
                    self.push(b"$")?;
                } else {
                    self.variable(name, name)?;
                }
                Ok(rest)
            }
        }
    }

    /// Appends the result of the `{{ EXPRESSION }}` at the start of `text`. Returns the remaining
    /// text.
    #[inline(never)]
    fn expression<'t>(&mut self, text: &'t [u8]) -> Result<&'t [u8]> {
        let result_of = self.result_of.ok_or_else(template::misplaced)?;
        let whole = format!("${}", lossy(text));
        let (_, inside, after) =
            template::split(&whole, Usage::Value)?.expect("the text begins with an expression");
        self.push(&result_of(inside, &self.out)?)?;
        Ok(&text[text.len() - after.len()..])
    }

    /// Expands the `{NAME}`, `{NAME:-fallback}` or `{NAME:+text}` at the start of `text`. Returns
    /// the remaining text.
    fn braced<'t>(&mut self, text: &'t [u8], depth: usize) -> Result<&'t [u8]> {
        match split_name(&text[1..]) {
            (b"", _) => Err(unsupported(text)),
            (name, [b'}', rest @ ..]) => {
                self.variable(name, &text[..name.len() + 2])?;
                Ok(rest)
            }
            (name, [b':', sign @ (b'-' | b'+'), rest @ ..]) => {
                let end = closing_brace(rest).ok_or_else(|| unsupported(text))?;
                match (sign, self.look_up(name).filter(|value| !value.is_empty())) {
                    (b'-', Some(value)) => self.push(&value)?,
                    (b'+', None) => self.has_left_out_text = true,
                    _ => self.text(&rest[..end], depth + 1)?,
                }
                Ok(&rest[end + 1..])
            }
            _ => Err(unsupported(text)),
        }
    }

    /// Appends the value of a variable, which must be set. `spelling` is the name as it was
    /// written, with any braces, and is used to pass a loader token through unchanged.
    fn variable(&mut self, name: &[u8], spelling: &[u8]) -> Result<()> {
        if self.consumer == Consumer::Loader && name.is_one_of(LOADER_TOKENS) {
            return self.push(&[b"$", spelling].concat());
        }
        let value = self.look_up(name).ok_or_else(|| {
            let name = show(name);
            Error::new(format!("the variable {name} is not set")).caused_by_unset_variable().fix(
                format!(
                    "set it, give a fallback as ${{{name}:-value}}, or write $$ for a dollar sign"
                ),
            )
        })?;
        self.push(&value)
    }

    fn look_up(&self, name: &[u8]) -> Option<Word> {
        let value = match self.expander.variables {
            Variables::Of(caller) => caller.get(name).map(<[u8]>::to_vec),
            Variables::OnDemand(look_up) => look_up(name),
        };
        match value {
            // Shells set HOSTNAME without exporting it, so fall back to the system's host name.
            None if name == b"HOSTNAME" => {
                nix::unistd::gethostname().ok().map(|name| name.into_encoded_bytes())
            }
            None => {
                self.expander.has_missed_variable.set(true);
                None
            }
            value => value,
        }
    }

    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let budget = &self.expander.budget;
        budget.set(budget.get().checked_sub(bytes.len()).ok_or_else(|| {
            Error::new("the profile expands to more than 8 MiB")
                .fix("use fewer or shorter variables")
        })?);
        self.out.extend_from_slice(bytes);
        Ok(())
    }
}

/// Splits `text` into the variable name at its start, which may be empty, and the rest.
fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(
        text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
    )
}

/// Returns the offset of the brace that closes a fallback, skipping any nested `${...}`.
fn closing_brace(text: &[u8]) -> Option<usize> {
    let (mut open, mut index) = (0, 0);
    loop {
        match text.get(index..)? {
            [b'$', b'$', ..] => index += 1,
            [b'$', b'{', b'{', ..] => open += 2,
            [b'$', b'{', ..] => open += 1,
            [b'}', ..] if open == 0 => return Some(index),
            [b'}', ..] => open -= 1,
            _ => {}
        }
        index += 1;
    }
}

#[cold]
fn unsupported(text: &[u8]) -> Error {
    Error::new(format!(
        "cannot expand `${}`: no shell runs here",
        show(&text[..text.len().min(40)])
    ))
    .fix("use $VAR, ${VAR}, ${VAR:-fallback} or ${VAR:+text}, or write $$ for a dollar sign")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::source::Source;

    const CALLER: &[&std::ffi::CStr] = &[c"HOME=/home/me", c"A=one", c"EMPTY=", c"LIB=mine"];

    fn expand(text: &str, consumer: Consumer) -> Result<String> {
        Ok(lossy(&Expander::new(&Environment::new(CALLER)).expand(&text.into(), consumer)?))
    }

    #[test]
    fn what_is_expanded() {
        let cases = [
            ("~/x:~/y", "/home/me/x:~/y"),
            ("~other", "~other"),
            ("$~/x", "~/x"),
            ("$A/${A}s", "one/ones"),
            ("$$A costs 5$", "$A costs 5$"),
            ("${A:-no}", "one"),
            ("${EMPTY:-~/${UNSET:-$A}}!", "/home/me/one!"),
            ("${A:-$UNSET}", "one"),
            ("/new${A:+:$A}${EMPTY:+no}${UNSET:+$UNSET}", "/new:one"),
            ("$LIB", "mine"),
        ];
        for (text, expanded) in cases {
            assert_eq!(expand(text, Consumer::Program).unwrap(), expanded, "{text}");
        }
        assert_eq!(expand("${ORIGIN}/$LIB/$A", Consumer::Loader).unwrap(), "${ORIGIN}/$LIB/one");
    }

    #[test]
    fn an_argument_that_is_empty_only_on_a_condition_is_left_out() {
        let env = Environment::new(CALLER);
        let cases = [
            ("${UNSET:+-v}", None),
            ("${A:+-v}", Some("-v")),
            ("", Some("")),
            ("$EMPTY", Some("")),
        ];
        for (text, argument) in cases {
            assert_eq!(
                Expander::new(&env).argument(&text.into()).unwrap(),
                argument.map(Word::from)
            );
        }
    }

    #[test]
    fn what_a_shell_would_read_otherwise_is_refused() {
        for text in ["$UNSET", "$(id)", "$1", "${A", "${}", "${A:=x}", "${A:-x", "${#A}"] {
            assert!(expand(text, Consumer::Program).is_err(), "{text}");
        }
    }

    #[test]
    fn a_relative_path_counts_from_the_file_that_holds_it() {
        let env = Environment::new(CALLER);
        for (file, path) in [("/dev/null", "/dev/lib"), ("/proc/version", "/proc/lib")] {
            let source = Source::new(file.into(), String::new());
            let text = Text { text: "./lib".into(), at: source.origin(0) };
            assert_eq!(lossy(&Expander::new(&env).path(&text).unwrap()), path);
        }
    }
}
