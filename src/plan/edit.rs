//! One change to one variable, ready to be applied here or on a far host.

use super::reasons::Reasons;
use crate::base::bytes::{Word, show};
use crate::base::environment::Environment;
use crate::base::list::ListEdit;
use crate::base::source::Origin;
use crate::sys::matches_pattern;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    First,
    /// This process has been through the same link before, by way of someone's wrapper.
    Repeat,
}

impl<'p> Edit<'p> {
    pub fn of_list(name: &'p [u8], edit: ListEdit, at: Origin<'p>) -> Self {
        Self { name, action: Action::List(Box::new(edit)), at }
    }

    pub fn apply(&self, env: &mut Environment<'p>, pass: Pass, reasons: &mut Reasons<'p>) {
        let name = self.name;
        let value = match &self.action {
            // A whole value such as "$X -v" would grow with each pass.
            Action::Set(_) if pass == Pass::Repeat && env.get(name).is_some() => return,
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
        env.set(name, value);
        reasons.add(Some(self.at), show(name), || self.action.describe());
    }

    fn unset_matching(&self, env: &mut Environment<'p>, reasons: &mut Reasons<'p>) {
        let names = env.variables().map(|(name, _)| name);
        let matching = names.filter(|name| matches_pattern(self.name, name));
        for name in matching.map(<[u8]>::to_vec).collect::<Vec<_>>() {
            let why = || format!("is unset by the pattern {}", show(self.name));
            reasons.add(Some(self.at), show(&name), why);
            env.set(name, None);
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
