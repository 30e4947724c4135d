//! The profile's edits of variables, expanded and checked.

use super::libraries::Private;
use super::program::Wanted;
use super::{Environment, Reasons};
use crate::base::bytes::{Word, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, ListEdit};
use crate::profile::{Change, Expander, Origin, Settings, Text, Variable};
use crate::sys::matches_pattern;

#[derive(Default)]
pub struct Edits<'p> {
    /// In the order in which they apply.
    pub list: Vec<Edit<'p>>,
    /// The preloads that are files, which a remote call checks on its host.
    pub preload_files: Vec<(Word, Origin<'p>)>,
    pub(super) private: Option<Private<'p>>,
}

pub struct Edit<'p> {
    /// A pattern under `Action::UnsetMatching`.
    pub name: &'p [u8],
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

impl<'p> Edits<'p> {
    pub fn new(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        edits.list.reserve(settings.env.len() + 2);
        // Patterns come first, so that they never remove what the profile sets.
        let is_pattern = |variable: &&Variable| list::is_pattern(variable.name.bytes());
        for variable in settings.env.iter().filter(is_pattern) {
            edits.add_pattern(variable)?;
        }
        for variable in settings.env.iter().filter(|variable| !is_pattern(variable)) {
            edits.add_variable(variable, expander)?;
        }
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// No more than it takes to find the same program as without `HPCSHIM_BYPASS`.
    pub fn finding_only(
        settings: &'p Settings<'p>,
        expander: &Expander,
        wanted: &Wanted,
    ) -> Result<Self> {
        let mut edits = Self::default();
        if let Some(path) = settings.env.iter().find(|variable| variable.name.text == "PATH")
            && wanted.searches_path
        {
            edits.add_variable(path, expander)?;
        }
        Ok(edits)
    }

    fn add_pattern(&mut self, Variable { name, change }: &'p Variable<'p>) -> Result<()> {
        if !matches!(change, Change::Unset) {
            let cause =
                format!("{} is a pattern, and a pattern can only unset", show(name.bytes()));
            return Err(name.error(cause).fix("give it the value false, or name one variable"));
        }
        self.list.push(Edit { name: name.bytes(), action: Action::UnsetMatching, at: name.at });
        Ok(())
    }

    fn add_variable(&mut self, variable: &'p Variable<'p>, expander: &Expander) -> Result<()> {
        let (name, at) = (variable.name.bytes(), variable.name.at);
        let is_loader_list = list::is_loader_list(name);
        let expand =
            |text| if is_loader_list { expander.for_loader(text) } else { expander.value(text) };
        let whole = |text| {
            let value = expand(text)?;
            Ok::<_, Error>(if is_loader_list {
                list::entries(name, Some(&value)).collect::<Vec<_>>().join(&b':')
            } else {
                value
            })
        };
        let entries = |texts: &'p [Text<'p>]| {
            let mut entries = Vec::with_capacity(texts.len());
            for text in texts {
                let value = expand(text)?;
                entries.extend(
                    list::entries(name, Some(&value))
                        .filter(|entry| !entry.is_empty())
                        .map(<[u8]>::to_vec),
                );
            }
            Ok::<_, Error>(entries)
        };
        let mut push = |action| self.list.push(Edit { name, action, at });
        match &variable.change {
            Change::Unset => push(Action::Unset),
            Change::Set(text) => match whole(text)? {
                value if value.is_empty() && is_loader_list => push(Action::Unset),
                value => push(Action::Set(value)),
            },
            Change::Edit(edit) => {
                if let Some(text) = &edit.default {
                    push(Action::Default(whole(text)?));
                }
                let list = ListEdit {
                    front: entries(&edit.prepend)?,
                    back: entries(&edit.append)?,
                    remove: entries(&edit.remove)?,
                };
                if list != ListEdit::default() {
                    push(Action::List(Box::new(list)));
                }
            }
        }
        Ok(())
    }

    /// On a repeat, whole values stay as they are: one such as `"$X -v"` would grow each time.
    pub fn apply(&self, env: &mut Environment<'p>, is_repeat: bool, reasons: &mut Reasons<'p>) {
        for &Edit { name, ref action, at } in &self.list {
            match action {
                Action::Set(_) if is_repeat && env.get(name).is_some() => continue,
                Action::Set(value) => env.set(name, Some(value.clone())),
                Action::Default(_) if env.get(name).is_some() => continue,
                Action::Default(value) => env.set(name, Some(value.clone())),
                Action::Unset => env.set(name, None),
                Action::UnsetMatching => {
                    for matched in
                        env.inherited_names().filter(|candidate| matches_pattern(name, candidate))
                    {
                        env.set(matched, None);
                        reasons.add(Some(at), show(matched), || {
                            format!("is unset by the pattern {}", show(name))
                        });
                    }
                    continue;
                }
                Action::List(edit) => {
                    let edited = edit.apply(name, env.get(name));
                    if edited.as_deref() == env.get(name) {
                        continue;
                    }
                    env.set(name, edited);
                }
            }
            reasons.add(Some(at), show(name), || action.describe());
        }
    }
}

impl Action {
    /// Whether the variable has a value from the profile afterwards, or may have.
    pub fn sets(&self) -> bool {
        match self {
            Self::Set(_) | Self::Default(_) => true,
            Self::Unset | Self::UnsetMatching => false,
            Self::List(edit) => !edit.front.is_empty() || !edit.back.is_empty(),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Set(_) => "is set".into(),
            Self::Default(_) => "gets its default".into(),
            Self::Unset | Self::UnsetMatching => "is unset".into(),
            Self::List(edit) => {
                let parts = [
                    ("begins with", &edit.front),
                    ("ends with", &edit.back),
                    ("loses", &edit.remove),
                ];
                let parts = parts.iter().filter(|(_, entries)| !entries.is_empty());
                let parts: Vec<_> = parts
                    .map(|(verb, entries)| format!("{verb} {}", show(&entries.join(&b':'))))
                    .collect();
                parts.join(", and ")
            }
        }
    }
}
