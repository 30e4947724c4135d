//! Updates a link directory so that it has exactly the wanted links.
//!
//! Each file is recorded in the manifest before it is created, and appears through a single rename.
//! An interrupted update can therefore be run again.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{cannot, lock};
use super::manifest::{FILE_NAME as MANIFEST, Manifest, ManifestEntry, WantedFile};
use crate::base::bytes::show_path;
use crate::base::error::Result;

/// The difference between a link directory and the files that it should have.
///
/// Computing it changes nothing on disk. `install --check` only prints it, and `apply` performs it.
pub struct Update<'d> {
    directory: &'d Path,
    /// The manifest that is on disk.
    before: Manifest,
    /// The manifest to write once the update is complete.
    after: Manifest,
    /// The links of an earlier install that are no longer wanted.
    stale: Vec<ManifestEntry>,
    /// The wanted files that are absent or out of date.
    missing: Vec<WantedFile>,
}

/// One step of an update, as it is reported to the user.
pub enum FileOperation {
    Write(PathBuf),
    Remove(PathBuf),
}

/// Creates or updates `directory` so that it has the `wanted` files, and returns the operations
/// that were performed.
pub fn apply(directory: &Path, mut wanted: Vec<WantedFile>) -> Result<Vec<FileOperation>> {
    let is_new = !directory.exists();
    if is_new {
        // Check for collisions first, so that a refused install leaves no new directory.
        Manifest::default().check_collisions(directory, &mut wanted)?;
        fs::create_dir_all(directory).map_err(|error| cannot("create", directory, error))?;
    }
    let _lock = lock(directory)?;
    let mut update = Update::new(directory, wanted)?;
    if is_new {
        update.after.0.insert(ManifestEntry::Directory);
    }
    let operations = update.operations();

    // Until the update is complete, the manifest lists both the old files and the new ones.
    Manifest(update.before.0.union(&update.after.0).cloned().collect()).write(directory)?;
    for old in &update.stale {
        old.remove(directory)?;
    }
    for new in &update.missing {
        new.content.write_atomically(&directory.join(new.entry.name()))?;
    }
    update.after.write(directory)?;
    Ok(operations)
}

impl<'d> Update<'d> {
    /// Compares `directory` with the `wanted` files. Returns an error if a foreign file is in the
    /// way.
    pub fn new(directory: &'d Path, mut wanted: Vec<WantedFile>) -> Result<Self> {
        let before = Manifest::read(directory)?.unwrap_or_default();
        before.check_collisions(directory, &mut wanted)?;

        let is_replaced =
            |old: &&ManifestEntry| wanted.iter().any(|new| new.entry.name() == old.name());
        let others = before.0.iter().filter(|old| !is_replaced(old)).cloned();
        let (mut stale, lasting): (Vec<ManifestEntry>, Vec<ManifestEntry>) =
            others.partition(|old| matches!(old, ManifestEntry::Link { .. }));
        stale.retain(|old| old.is_intact(directory));
        let after = lasting.into_iter().chain(wanted.iter().map(|new| new.entry.clone())).collect();
        wanted.retain(|new| !new.entry.is_intact(directory));
        Ok(Self { directory, before, after: Manifest(after), stale, missing: wanted })
    }

    /// Returns the operations that this update performs. Writing the manifest is listed only if
    /// nothing else changes.
    pub fn operations(&self) -> Vec<FileOperation> {
        let path = |entry: &ManifestEntry| self.directory.join(entry.name());
        let mut operations: Vec<FileOperation> =
            self.stale.iter().map(|old| FileOperation::Remove(path(old))).collect();
        operations.extend(self.missing.iter().map(|new| FileOperation::Write(path(&new.entry))));
        if operations.is_empty() && self.before != self.after {
            operations.push(FileOperation::Write(self.directory.join(MANIFEST)));
        }
        operations
    }
}

impl Display for FileOperation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(path) => write!(out, "write {}", show_path(path)),
            Self::Remove(path) => write!(out, "remove {}", show_path(path)),
        }
    }
}
