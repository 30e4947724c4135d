//! The caller's environment, byte for byte, with the changes made to it kept apart.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::PathBuf;

use crate::base::bytes::{Bytes, Word};

/// The search path of a process that has no PATH.
pub const DEFAULT_PATH: &[u8] = b"/usr/bin:/bin";

#[derive(Clone)]
pub struct Environment<'a> {
    inherited: &'a [&'a CStr],
    changes: BTreeMap<Cow<'a, [u8]>, Option<Word>>,
}

impl<'a> Environment<'a> {
    pub fn new(inherited: &'a [&'a CStr]) -> Self {
        Self { inherited, changes: BTreeMap::new() }
    }

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        match self.changes.get(name) {
            Some(changed) => changed.as_deref(),
            None => self.inherited(name),
        }
    }

    pub fn get_nonempty(&self, name: &[u8]) -> Option<&[u8]> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// The caller's value.
    pub fn inherited(&self, name: &[u8]) -> Option<&'a [u8]> {
        // Few entries have their = at the right place, and that is the cheaper test.
        let has_name =
            |entry: &&[u8]| entry.get(name.len()) == Some(&b'=') && entry.starts_with(name);
        let entry = self.inherited.iter().map(|entry| entry.to_bytes()).find(has_name)?;
        Some(&entry[name.len() + 1..])
    }

    pub fn inherited_names(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.inherited.iter().filter_map(|entry| Some(entry.to_bytes().cut(b'=')?.0))
    }

    pub fn set(&mut self, name: impl Into<Cow<'a, [u8]>>, value: Option<Word>) {
        self.changes.insert(name.into(), value);
    }

    /// The variables that differ from the caller's; `None` for one that is unset.
    pub fn changed(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let changes = self.changes.iter().map(|(name, value)| (name.as_ref(), value.as_deref()));
        changes.filter(|&(name, value)| self.inherited(name) != value)
    }

    /// The caller's entries that no change touches: in their order, and even those without `=`.
    pub fn untouched(&self) -> impl Iterator<Item = &'a CStr> {
        let is_changed = |entry: &CStr| {
            entry.to_bytes().cut(b'=').is_some_and(|(name, _)| self.changes.contains_key(name))
        };
        self.inherited.iter().copied().filter(move |entry| !is_changed(entry))
    }

    /// The variables that have been given a value.
    pub fn assigned(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.changes.iter().filter_map(|(name, value)| Some((name.as_ref(), value.as_deref()?)))
    }

    /// Every variable with its present value.
    pub fn variables(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.untouched().filter_map(|entry| entry.to_bytes().cut(b'=')).chain(self.assigned())
    }

    /// The same, for those whose name begins with this byte. That is the cheapest test there is.
    pub fn variables_beginning_with(&self, first: u8) -> impl Iterator<Item = (&[u8], &[u8])> {
        let entries = self.inherited.iter().map(|entry| entry.to_bytes());
        let inherited = entries
            .filter(move |entry| entry.first() == Some(&first))
            .filter_map(|entry| entry.cut(b'='));
        let assigned = self.assigned().filter(move |(name, _)| name.first() == Some(&first));
        inherited.filter(|(name, _)| !self.changes.contains_key(*name)).chain(assigned)
    }

    /// The directories of PATH. An empty entry is the current directory.
    pub fn search_path(&self) -> impl Iterator<Item = &[u8]> {
        let entries = self.get(b"PATH").unwrap_or(DEFAULT_PATH).fields(b':');
        entries.map(|entry| if entry.is_empty() { b"." } else { entry })
    }

    /// An XDG base directory. A relative one would depend on the current directory, and is ignored.
    pub fn xdg_directory(&self, variable: &str, below_home: &str) -> Option<PathBuf> {
        let absolute = |name: &str| {
            self.get(name.as_bytes()).map(Bytes::as_path).filter(|path| path.is_absolute())
        };
        absolute(variable).map(PathBuf::from).or_else(|| Some(absolute("HOME")?.join(below_home)))
    }
}
