//! Brings a link directory in line with what is wanted.
//!
//! Each file is entered in the manifest before it is made, and appears by one rename.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{cannot, lock};
use super::manifest::{FILE_NAME as MANIFEST, Made, Manifest, Wanted};
use crate::base::bytes::show_path;
use crate::base::error::Result;

/// What must be done, worked out without a change.
pub struct Update<'d> {
    directory: &'d Path,
    before: Manifest,
    after: Manifest,
    /// The links of an earlier install that are no longer wanted.
    stale: Vec<Made>,
    missing: Vec<Wanted>,
}

pub enum Change {
    Write(PathBuf),
    Remove(PathBuf),
}

/// Returns what has changed.
pub fn carry_out(directory: &Path, mut wanted: Vec<Wanted>) -> Result<Vec<Change>> {
    let is_new = !directory.exists();
    if is_new {
        // A refusal must leave no directory behind.
        Manifest::default().sort_out(directory, &mut wanted)?;
        fs::create_dir_all(directory).map_err(|error| cannot("create", directory, error))?;
    }
    let _lock = lock(directory)?;
    let mut update = Update::new(directory, wanted)?;
    if is_new {
        update.after.0.insert(Made::Directory);
    }
    let changes = update.changes();

    // Until the work is done, the manifest has both the old files and the new.
    Manifest(update.before.0.union(&update.after.0).cloned().collect()).write(directory)?;
    for old in &update.stale {
        old.remove(directory)?;
    }
    for new in &update.missing {
        new.content.put(&directory.join(new.made.name()))?;
    }
    update.after.write(directory)?;
    Ok(changes)
}

impl<'d> Update<'d> {
    pub fn new(directory: &'d Path, mut wanted: Vec<Wanted>) -> Result<Self> {
        let before = Manifest::read(directory)?.unwrap_or_default();
        before.sort_out(directory, &mut wanted)?;

        let is_replaced = |old: &&Made| wanted.iter().any(|new| new.made.name() == old.name());
        let others = before.0.iter().filter(|old| !is_replaced(old)).cloned();
        let (mut stale, lasting): (Vec<Made>, Vec<Made>) =
            others.partition(|old| matches!(old, Made::Link { .. }));
        stale.retain(|old| old.is_there(directory));
        let after = lasting.into_iter().chain(wanted.iter().map(|new| new.made.clone())).collect();
        wanted.retain(|new| !new.made.is_there(directory));
        Ok(Self { directory, before, after: Manifest(after), stale, missing: wanted })
    }

    pub fn changes(&self) -> Vec<Change> {
        let path = |made: &Made| self.directory.join(made.name());
        let mut changes: Vec<Change> =
            self.stale.iter().map(|old| Change::Remove(path(old))).collect();
        changes.extend(self.missing.iter().map(|new| Change::Write(path(&new.made))));
        if changes.is_empty() && self.before != self.after {
            changes.push(Change::Write(self.directory.join(MANIFEST)));
        }
        changes
    }
}

impl Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(out, "write {}", show_path(path)),
            Self::Remove(path) => write!(out, "remove {}", show_path(path)),
        }
    }
}
