//! Looks for a missing library near the program that needs it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::system::System;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::LIBRARY_DIRECTORIES;
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::list::{self, LIBRARY_PATH};

/// A prefix may be a whole software tree on a slow file system.
const MOST_ENTRIES: usize = 20_000;
const MOST_NEIGHBOURS: usize = 200;

pub struct Nearby<'s> {
    system: &'s System,
    /// The caller's own LD_LIBRARY_PATH.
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
        if name.contains(&b'/') {
            return None;
        }
        let architecture = self.system.object(program).ok()?.architecture;
        let prefix = program.ancestors().nth(2)?;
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
    // The system's own directories have been searched by the loader.
    let (mut directories, parent) = match prefix.parent() {
        Some(parent) if prefix != Path::new("/usr") => (directories_in(prefix), parent),
        _ => (Vec::new(), Path::new("/opt")),
    };
    for neighbour in trusted_neighbours(prefix, parent) {
        directories.extend(LIBRARY_DIRECTORIES.map(|below| neighbour.join(below)));
    }
    directories
}

fn directories_in(prefix: &Path) -> Vec<PathBuf> {
    let may_hold_libraries =
        |entry: &DirEntry| !path_bytes(entry.path()).file_name().is_one_of("share include stubs");
    let walk = WalkDir::new(prefix).max_depth(4).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(may_hold_libraries).take(MOST_ENTRIES).filter_map(Result::ok);
    let mut directories: Vec<DirEntry> = entries.filter(|entry| entry.path().is_dir()).collect();
    directories.sort_by_key(DirEntry::depth);
    directories.into_iter().map(DirEntry::into_path).collect()
}

/// In /tmp or /home the neighbours are other people's, and their code must not be suggested.
fn trusted_neighbours(prefix: &Path, parent: &Path) -> Vec<PathBuf> {
    if parent.metadata().is_ok_and(|metadata| metadata.mode() & 0o002 != 0) {
        return Vec::new();
    }
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    let mut neighbours: Vec<PathBuf> = paths_in(parent).take(MOST_NEIGHBOURS).collect();
    neighbours.retain(|neighbour| [Some(0), owner(prefix)].contains(&owner(neighbour)));
    neighbours.sort();
    neighbours
}
