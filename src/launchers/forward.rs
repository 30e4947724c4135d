//! The variables that must reach the ranks or the job.

use std::collections::BTreeMap;

use super::Launch;
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{self, ListEdit};
use crate::plan::edits::{Action, Edits};
use crate::profile::{Origin, Settings};

#[derive(Default)]
pub struct Forwarded<'p>(BTreeMap<&'p [u8], Variable<'p>>);

struct Variable<'p> {
    at: Origin<'p>,
    /// What a value that the user forwards must go through as well.
    edits: Vec<ListEdit>,
}

impl<'p> Forwarded<'p> {
    #[inline(never)]
    pub fn new(settings: &'p Settings<'p>, edits: &Edits<'p>, env: &Environment) -> Result<Self> {
        let is_private =
            |name| settings.libraries.command_scope.is_some() && list::is_loader_list(name);
        if let Some(text) = settings.forward.iter().find(|text| is_private(text.bytes())) {
            return Err(text
                .error(format!(
                    "{} cannot be forwarded, because scope = \"command\" keeps it to the command",
                    text.text
                ))
                .fix("take it out of `forward`, or set libraries.scope = \"inherit\""));
        }
        let is_mpi = settings.preset.is_some_and(|preset| preset.is_mpi());
        let set =
            edits.list.iter().filter(|edit| is_mpi && edit.action.sets() && !is_private(edit.name));
        let named = settings.forward.iter().map(|text| (text.bytes(), text.at));

        let mut variables = BTreeMap::new();
        for (name, at) in named.chain(set.map(|edit| (edit.name, edit.at))) {
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.%".contains(byte);
            if name.is_empty()
                || !name.iter().all(is_plain)
                || name.eq_ignore_ascii_case(b"ALL")
                || name.eq_ignore_ascii_case(b"NONE")
            {
                return Err(Error::new(format!(
                    "\"{}\" is not a name that a launcher can forward",
                    show(name)
                ))
                .at(at)
                .fix("give each variable's name as an item of its own, with no value or pattern"));
            }
            if env.get(name).is_some() {
                variables.entry(name).or_insert(Variable { at, edits: Vec::new() });
            }
        }
        for edit in &edits.list {
            if let (Action::List(list), Some(variable)) =
                (&edit.action, variables.get_mut(edit.name))
            {
                variable.edits.push(ListEdit::clone(list));
            }
        }
        Ok(Self(variables))
    }

    pub fn first(&self) -> Option<Origin<'p>> {
        self.0.values().next().map(|variable| variable.at)
    }

    pub fn names(&self) -> impl Iterator<Item = &'p [u8]> {
        self.0.keys().copied()
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.contains_key(name)
    }

    /// The user's value with the profile's list edits, if they change it. A whole value is the user's.
    pub fn merge(&self, name: &[u8], user: &[u8]) -> Option<Word> {
        let edit =
            |value: Word, edit: &ListEdit| edit.apply(name, Some(&value)).unwrap_or_default();
        Some(self.0.get(name)?.edits.iter().fold(user.to_vec(), edit))
            .filter(|merged| merged != user)
    }

    /// As `merge`, for `NAME=VALUE`.
    pub fn merge_assignment(&self, word: &[u8]) -> Option<Word> {
        let (name, value) = word.cut(b'=')?;
        Some(assignment(name, &self.merge(name, value)?))
    }

    /// The names that none of the user's `NAME` and `NAME=VALUE` words has.
    pub fn missing_from(&self, given: &[impl AsRef<[u8]>]) -> Vec<&'p [u8]> {
        self.names()
            .filter(|&name| given.iter().all(|word| variable_name(word.as_ref()) != name))
            .collect()
    }
}

pub fn variable_name(word: &[u8]) -> &[u8] {
    word.cut(b'=').map_or(word, |(name, _)| name)
}

impl Launch<'_, '_> {
    pub(super) fn note_forwarding(&mut self, by: &str) {
        for (name, variable) in &self.forwarded.0 {
            self.reasons.add(Some(variable.at), show(name), || format!("is forwarded by {by}"));
        }
    }

    /// A conflict between `forward` and the request.
    #[cold]
    pub(super) fn cannot_forward(&mut self, why: impl std::fmt::Display, fix: &str) -> Result<()> {
        let Some(at) = self.forwarded.first() else { return Ok(()) };
        let names = self.forwarded.names().collect::<Vec<_>>().join(&b',');
        self.conflict(
            Error::new(format!("{} cannot be forwarded: {why}", show(&names))).at(at).fix(fix),
        )
    }

    /// The user's list of variables, with commas, and the forwarded ones. `None` under `keep-user`.
    pub(super) fn forward_in_list(
        &mut self,
        items: &[&[u8]],
        adds_names: bool,
    ) -> Result<Option<Word>> {
        let is_quote = |byte: &u8| b"'\"".contains(byte);
        let unquoted: Vec<Word> = items
            .iter()
            .map(|item| item.trim_ascii().iter().copied().filter(|byte| !is_quote(byte)).collect())
            .collect();
        let mut merged = Vec::new();
        for (item, plain) in items.iter().zip(&unquoted) {
            let edited = self.forwarded.merge_assignment(plain);
            if super::variable_list::is_open(item)
                || edited
                    .as_ref()
                    .is_some_and(|edited| edited.contains(&b',') || edited.iter().any(is_quote))
            {
                let why = format!(
                    "the list's item {} has an open quote or would hold a comma",
                    show(variable_name(plain))
                );
                return self
                    .cannot_forward(why, "export that variable, and list it by its name alone")
                    .map(|()| None);
            }
            merged.push(edited.unwrap_or_else(|| item.to_vec()));
        }
        if adds_names {
            merged.extend(self.forwarded.missing_from(&unquoted).into_iter().map(<[u8]>::to_vec));
        }
        Ok(Some(merged.join(&b',')))
    }

    /// Records which of the caller's variables a list names.
    pub(super) fn export_named(&mut self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        if self.is_remote() {
            let names = items
                .into_iter()
                .map(|item| item.as_ref().trim_ascii().to_vec())
                .filter(|item| !item.contains(&b'='));
            self.outcome
                .exports
                .names
                .extend(names.chain(self.forwarded.names().map(<[u8]>::to_vec)));
        }
    }
}
