//! `[env]`: expands and validates a profile's variables, and applies them to an environment.

use std::borrow::Cow;

use super::call::Call;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{self, ListEdit};
use crate::base::source::Origin;
use crate::job::Reasons;
use crate::profile::{
    Expander, Named, Separator, Settings, Text, Variable, VariableEdit, VariableSetting,
};
use crate::sys::matches_pattern;

/// One change to one variable, with all of its texts expanded.
///
/// The planner applies edits to the caller's environment, or translates them into shell for a
/// remote host. The evaluator applies only those that set the options of a scheduler's client.
pub struct Edit<'p> {
    /// The variable's name, or a pattern under `Action::UnsetMatching`.
    pub name: Cow<'p, [u8]>,
    pub action: Action,
    pub at: Origin<'p>,
}

pub enum Action {
    Set(Word),
    Default(Word),
    Unset,
    UnsetMatching,
    List(Box<ListEdit>),
}

/// Returns the caller's environment with the profile's edits of the variables that `is_wanted`.
pub fn client_environment<'p>(
    settings: &Settings<'p>,
    call: Call<'p>,
    expander: &Expander,
    is_wanted: &dyn Fn(&[u8]) -> bool,
) -> Result<Environment<'p>> {
    let mut env = call.env.clone();
    if !settings.env.is_empty() && !call.is_bypassed() {
        let is_wanted = |name: &[u8]| list::is_pattern(name) || is_wanted(name);
        for edit in edits(settings, expander, &is_wanted)? {
            edit.apply(&mut env, call.is_repeat, &mut Reasons::unwanted());
        }
    }
    Ok(env)
}

/// Returns the edits of `[env]` whose name or pattern `is_wanted`, in the order in which they
/// apply.
pub fn edits<'p>(
    settings: &Settings<'p>,
    expander: &Expander,
    is_wanted: &dyn Fn(&[u8]) -> bool,
) -> Result<Vec<Edit<'p>>> {
    // The planner appends two edits for `[libraries]`.
    let mut edits = Vec::with_capacity(settings.env.len() + 2);
    for layer in settings.env.chunk_by(|one, next| one.name.at.layer() == next.name.at.layer()) {
        let wanted = || layer.iter().filter(|variable| is_wanted(variable.name.bytes()));
        // Patterns come first, so that they never remove what their own layer sets.
        let is_pattern = |variable: &&Variable| list::is_pattern(variable.name.bytes());
        for variable in wanted().filter(is_pattern) {
            edits.push(pattern_edit(variable)?);
        }
        for variable in wanted().filter(|variable| !is_pattern(variable)) {
            add_edits(variable, expander, &mut edits)?;
        }
    }
    Ok(edits)
}

fn pattern_edit<'p>(Named { name, value }: &Variable<'p>) -> Result<Edit<'p>> {
    if !matches!(value, VariableSetting::Unset) {
        let cause = format!("{} is a pattern, and a pattern can only unset", show(name.bytes()));
        return Err(name.error(cause).fix("give it the value false, or name one variable"));
    }
    Ok(Edit { name: name.to_bytes(), action: Action::UnsetMatching, at: name.at })
}

fn add_edits<'p>(
    variable: &Variable<'p>,
    expander: &Expander,
    edits: &mut Vec<Edit<'p>>,
) -> Result<()> {
    let (name, at) = (variable.name.bytes(), variable.name.at);
    let mut push = |action| edits.push(Edit { name: variable.name.to_bytes(), action, at });
    match &variable.value {
        VariableSetting::Unset => push(Action::Unset),
        VariableSetting::Set(text) => match whole_value(name, text, expander)? {
            value if value.is_empty() && list::is_loader_list(name) => push(Action::Unset),
            value => push(Action::Set(value)),
        },
        VariableSetting::Edit(edit) => {
            if let Some(text) = &edit.default {
                push(Action::Default(whole_value(name, text, expander)?));
            }
            let separator = separator(name, edit)?;
            let list = ListEdit {
                front: entries(name, &edit.prepend, separator, expander)?,
                back: entries(name, &edit.append, separator, expander)?,
                remove: entries(name, &edit.remove, separator, expander)?,
                separator,
            };
            if list != (ListEdit { separator, ..ListEdit::default() }) {
                push(Action::List(Box::new(list)));
            }
        }
    }
    Ok(())
}

fn expand(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    if list::is_loader_list(name) { expander.for_loader(text) } else { expander.value(text) }
}

/// Expands a value that replaces the whole variable. Empty entries are removed from the dynamic
/// loader's lists: `"/new:$UNSET_OR_EMPTY"` would leave one, and in LD_LIBRARY_PATH it would mean
/// the current directory.
fn whole_value(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    let value = expand(name, text, expander)?;
    if !list::is_loader_list(name) {
        return Ok(value);
    }
    Ok(list::entries(name, Some(&value)).collect::<Vec<_>>().join(&b':'))
}

/// Validates and returns the separator of a list, or returns `None` if it is the default colon.
fn separator(name: &[u8], edit: &VariableEdit) -> Result<Option<u8>> {
    let Some(separator) = edit.separator.as_ref().filter(|it| it.value != Separator::Colon) else {
        return Ok(None);
    };
    if list::is_loader_list(name) || name == b"PATH" || name == b"MANPATH" {
        let cause = format!("{} is a list with colons", show(name));
        return Err(Error::new(cause).at(separator.at).fix("remove `separator`"));
    }
    Ok(separator.value.name().bytes().next())
}

/// Expands the texts and splits them into the entries of a list. One text may yield several entries
/// or none. A text is never split at spaces that are the list's declared separator, so that an
/// option stays together with its value.
fn entries(
    name: &[u8],
    texts: &[Text],
    separator: Option<u8>,
    expander: &Expander,
) -> Result<Vec<Word>> {
    let mut entries = Vec::with_capacity(texts.len());
    for text in texts {
        let value = expand(name, text, expander)?;
        match separator {
            None => entries.extend(list::entries(name, Some(&value)).map(<[u8]>::to_vec)),
            Some(b' ') => entries.push(value.trim_ascii().to_vec()),
            Some(separator) => entries.extend(value.fields(separator).map(<[u8]>::to_vec)),
        }
    }
    entries.retain(|entry| !entry.is_empty());
    Ok(entries)
}

impl<'p> Edit<'p> {
    pub fn of_list(name: &'static [u8], edit: ListEdit, at: Origin<'p>) -> Self {
        Self { name: name.into(), action: Action::List(Box::new(edit)), at }
    }

    /// Applies the edit. `is_repeat` says that the environment has had the same edits before.
    pub fn apply(&self, env: &mut Environment<'p>, is_repeat: bool, reasons: &mut Reasons<'p>) {
        let name = &self.name[..];
        let value = match &self.action {
            // A value such as "$X -v" would grow each time that it is applied.
            Action::Set(_) if is_repeat && env.get(name).is_some() => return,
            Action::Default(_) if env.get(name).is_some() => return,
            Action::Set(value) | Action::Default(value) => Some(value.clone()),
            Action::Unset => None,
            Action::UnsetMatching => return self.unset_matching(env, reasons),
            Action::List(edit) => {
                let edited = edit.apply(name, env.get(name));
                if edited.as_deref() == env.get(name) {
                    return;
                }
                edited
            }
        };
        env.set(self.name.clone(), value);
        reasons.add(Some(self.at), show(name), || self.action.describe());
    }

    #[inline(never)]
    fn unset_matching(&self, env: &mut Environment<'p>, reasons: &mut Reasons<'p>) {
        let names = env.variables().map(|(name, _)| name);
        let matching = names.filter(|name| matches_pattern(&self.name, name));
        for name in matching.map(<[u8]>::to_vec).collect::<Vec<_>>() {
            let why = || format!("is unset by the pattern {}", show(&self.name));
            reasons.add(Some(self.at), show(&name), why);
            env.set(name, None);
        }
    }
}

impl Action {
    /// Whether the action may give the variable a value or an entry, as opposed to only removing
    /// some.
    pub fn sets(&self) -> bool {
        match self {
            Self::Set(_) | Self::Default(_) => true,
            Self::Unset | Self::UnsetMatching => false,
            Self::List(edit) => !edit.front.is_empty() || !edit.back.is_empty(),
        }
    }

    fn describe(&self) -> String {
        let edit = match self {
            Self::Set(_) => return "is set".into(),
            Self::Default(_) => return "gets its default".into(),
            Self::Unset | Self::UnsetMatching => return "is unset".into(),
            Self::List(edit) => edit,
        };
        let mut parts = Vec::new();
        for (verb, entries) in
            [("begins with", &edit.front), ("ends with", &edit.back), ("loses", &edit.remove)]
        {
            if !entries.is_empty() {
                parts.push(format!(
                    "{verb} {}",
                    show(&entries.join(&edit.separator.unwrap_or(b':')))
                ));
            }
        }
        parts.join(", and ")
    }
}
