//! Looks for a missing library near the program that needs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::System;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::list::{self, LIBRARY_PATH};

/// A prefix may be a whole software tree on a slow file system.
const MOST_ENTRIES: usize = 20_000;
const MOST_NEIGHBOURS: usize = 200;

pub struct Nearby<'s> {
    system: &'s System,
    callers: Vec<PathBuf>,
    /// For each prefix, the directories to try.
    directories: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl<'s> Nearby<'s> {
    pub fn new(system: &'s System, caller: &Environment) -> Self {
        let callers = list::entries(LIBRARY_PATH, caller.inherited(LIBRARY_PATH))
            .map(|entry| entry.as_path().to_owned());
        Self {
            system,
            callers: callers.filter(|directory| directory.is_absolute()).collect(),
            directories: BTreeMap::new(),
        }
    }

    /// A directory with a copy of `name` that `program` could load, and that has these versions.
    pub fn find(&mut self, name: &[u8], versions: &[Word], program: &Path) -> Option<PathBuf> {
        let architecture = self.system.object(program).ok()?.architecture;
        let prefix = program.ancestors().nth(2).filter(|_| !name.contains(&b'/'))?;
        let directories =
            self.directories.entry(prefix.to_owned()).or_insert_with(|| directories_near(prefix));
        let fits = |directory: &&PathBuf| {
            let object = self.system.object(&directory.join(name.as_path()));
            object.is_ok_and(|object| {
                object.architecture == architecture
                    && versions.iter().all(|version| object.defined_versions.contains(version))
            })
        };
        directories.iter().chain(&self.callers).find(fits).cloned()
    }
}

/// The prefix's own, the shallowest first, and then the `lib` of the prefixes beside it.
fn directories_near(prefix: &Path) -> Vec<PathBuf> {
    let is_shared = prefix == Path::new("/usr") || prefix.parent().is_none();
    let entries =
        WalkDir::new(prefix).max_depth(4).sort_by_file_name().into_iter().filter_entry(|entry| {
            !is_shared && !path_bytes(entry.path()).file_name().is_one_of("share include stubs")
        });
    let mut own: Vec<_> = entries
        .take(MOST_ENTRIES)
        .filter_map(Result::ok)
        .filter(|entry| entry.path().is_dir())
        .collect();
    own.sort_by_key(walkdir::DirEntry::depth);

    let parent = if is_shared { Path::new("/opt") } else { prefix.parent().unwrap_or(prefix) };
    let mut neighbours: Vec<PathBuf> = paths_in(parent).take(MOST_NEIGHBOURS).collect();
    neighbours.sort();
    // In /tmp or /home the neighbours are other people's, and their code must not be suggested.
    let owner = |path: &Path| {
        path.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::uid(&metadata))
    };
    let is_public = parent
        .metadata()
        .is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o002 != 0);
    neighbours
        .retain(|neighbour| !is_public && [Some(0), owner(prefix)].contains(&owner(neighbour)));
    own.into_iter()
        .map(walkdir::DirEntry::into_path)
        .chain(
            neighbours
                .iter()
                .flat_map(|neighbour| ["lib", "lib64"].map(|below| neighbour.join(below))),
        )
        .collect()
}
