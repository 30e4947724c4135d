//! Environment variables: the caller's original values, and the changes that hpcshim makes to them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::PathBuf;

use crate::base::bytes::{Bytes, Word};

/// The search path that applies when PATH is not set.
pub const DEFAULT_PATH: &[u8] = b"/usr/bin:/bin";
/// With up to this many changes, comparing an entry with each name is faster than a map lookup.
const MAX_COMPARED: usize = 8;

/// The environment that hpcshim inherited, together with a separate set of changes.
///
/// A wrapped call or a subcommand creates one from `Process::environ`, and passes it to all code
/// that reads variables. The planner records the profile's edits in a copy, from which the real
/// program's environment is built. The inherited entries are never modified, so those that no
/// change affects reach the program byte for byte.
#[derive(Clone)]
pub struct Environment<'a> {
    inherited: &'a [&'a CStr],
    /// The new value of each changed variable, or `None` if the variable is to be unset.
    changes: BTreeMap<Cow<'a, [u8]>, Option<Word>>,
}

impl<'a> Environment<'a> {
    pub fn new(inherited: &'a [&'a CStr]) -> Self {
        Self { inherited, changes: BTreeMap::new() }
    }

    /// Returns the current value of a variable, with the changes applied.
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        match self.changes.get(name) {
            Some(changed) => changed.as_deref(),
            None => self.inherited(name),
        }
    }

    pub fn get_nonempty(&self, name: &[u8]) -> Option<&[u8]> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// Returns the value that the caller gave a variable, ignoring any changes.
    pub fn inherited(&self, name: &[u8]) -> Option<&'a [u8]> {
        let mut entries = self.inherited.iter().map(|entry| entry.to_bytes());
        let entry = entries.find(|entry| has_name(entry, name))?;
        Some(&entry[name.len() + 1..])
    }

    pub fn inherited_names(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.inherited.iter().filter_map(|entry| Some(entry.to_bytes().cut(b'=')?.0))
    }

    /// Sets a variable, or unsets it if `value` is `None`.
    pub fn set(&mut self, name: impl Into<Cow<'a, [u8]>>, value: Option<Word>) {
        self.changes.insert(name.into(), value);
    }

    /// Returns the variables whose values differ from the caller's. The value is `None` for a
    /// variable that has been unset.
    pub fn changed(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let changes = self.changes.iter().map(|(name, value)| (name.as_ref(), value.as_deref()));
        changes.filter(|&(name, value)| self.inherited(name) != value)
    }

    /// Returns the caller's entries that no change affects, in their original order. Malformed
    /// entries without `=` are included.
    pub fn untouched(&self) -> impl Iterator<Item = &'a CStr> {
        // `few` has all the changed names, unless there are more than `MAX_COMPARED`.
        let few: Vec<&[u8]> = self.changes.keys().take(MAX_COMPARED).map(Cow::as_ref).collect();
        let is_changed = move |entry: &CStr| match entry.to_bytes() {
            entry if few.len() == self.changes.len() => {
                few.iter().any(|name| has_name(entry, name))
            }
            entry => entry.cut(b'=').is_some_and(|(name, _)| self.changes.contains_key(name)),
        };
        self.inherited.iter().copied().filter(move |entry| !is_changed(entry))
    }

    /// Returns the variables to which `set` has given a value, even if it equals the caller's.
    pub fn assigned(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.changes.iter().filter_map(|(name, value)| Some((name.as_ref(), value.as_deref()?)))
    }

    /// Returns every variable with its current value.
    pub fn variables(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.untouched().filter_map(|entry| entry.to_bytes().cut(b'=')).chain(self.assigned())
    }

    /// Returns the variables whose names begin with the byte `first`. This is cheaper than
    /// filtering `variables`, because most entries are rejected by comparing one byte.
    pub fn variables_beginning_with(&self, first: u8) -> impl Iterator<Item = (&[u8], &[u8])> {
        let entries = self.inherited.iter().map(|entry| entry.to_bytes());
        let inherited = entries
            .filter(move |entry| entry.first() == Some(&first))
            .filter_map(|entry| entry.cut(b'='));
        let assigned = self.assigned().filter(move |(name, _)| name.first() == Some(&first));
        inherited.filter(|(name, _)| !self.changes.contains_key(*name)).chain(assigned)
    }

    /// Returns the directories of PATH. An empty entry means the current directory.
    pub fn search_path(&self) -> impl Iterator<Item = &[u8]> {
        let entries = self.get(b"PATH").unwrap_or(DEFAULT_PATH).fields(b':');
        entries.map(|entry| if entry.is_empty() { b"." } else { entry })
    }

    /// Returns the XDG base directory that `variable` names, or else `below_home` under HOME. A
    /// relative value is ignored, because it would depend on the current directory.
    pub fn xdg_directory(&self, variable: &str, below_home: &str) -> Option<PathBuf> {
        let absolute = |name: &str| {
            self.get(name.as_bytes()).map(Bytes::as_path).filter(|path| path.is_absolute())
        };
        absolute(variable).map(PathBuf::from).or_else(|| Some(absolute("HOME")?.join(below_home)))
    }
}

/// Whether an entry of the environment is `name=VALUE`.
fn has_name(entry: &[u8], name: &[u8]) -> bool {
    // Test for the `=` first: that is cheaper than comparing names, and rules out most entries.
    entry.get(name.len()) == Some(&b'=') && entry.starts_with(name)
}
