//! Searches for a missing library near the program that needs it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::system::System;
use crate::admin::paths;
use crate::base::bytes::{Bytes, Word};
use crate::base::disk::{LIBRARY_DIRECTORIES, paths_in};
use crate::base::environment::Environment;
use crate::base::list::{self, LIBRARY_PATH};

/// The maximum number of files and directories to visit below a prefix.
const MAX_ENTRIES: usize = 20_000;
/// The maximum number of directories beside the prefix to consider.
const MAX_NEIGHBOURS: usize = 200;

/// A search for libraries in directories that the loader does not try.
///
/// `doctor` uses it to suggest a fix for a missing library, and `init` to fill in `libraries.path`.
/// It tries the program's installation prefix, then the prefixes beside that one, and last the
/// caller's LD_LIBRARY_PATH.
pub struct LibraryFinder<'s> {
    system: &'s System,
    /// The absolute directories in the caller's own LD_LIBRARY_PATH.
    caller_directories: Vec<PathBuf>,
    /// The candidate directories of each prefix, cached so that a prefix is walked only once.
    directories: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl<'s> LibraryFinder<'s> {
    pub fn new(system: &'s System, caller: &Environment) -> Self {
        let caller_directories = list::entries(LIBRARY_PATH, caller.inherited(LIBRARY_PATH))
            .map(|entry| entry.as_path().to_owned());
        Self {
            system,
            caller_directories: caller_directories
                .filter(|directory| directory.is_absolute())
                .collect(),
            directories: BTreeMap::new(),
        }
    }

    /// Returns a directory that has a copy of the library `name` which matches the architecture of
    /// `program` and defines all the symbol versions in `versions`.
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
        directories.iter().chain(&self.caller_directories).find(fits).cloned()
    }
}

/// Returns the candidate directories for a prefix: its own, the shallowest first, and then the
/// library directories of the prefixes beside it.
fn directories_near(prefix: &Path) -> Vec<PathBuf> {
    // The loader has already searched the system's own directories, so for `/` and `/usr` only the
    // prefixes in `/opt` are tried.
    let (mut directories, parent) = match prefix.parent() {
        Some(parent) if prefix != Path::new("/usr") => (directories_in(prefix), parent),
        _ => (Vec::new(), Path::new("/opt")),
    };
    for neighbour in trusted_neighbours(prefix, parent) {
        directories.extend(LIBRARY_DIRECTORIES.map(|below| neighbour.join(below)));
    }
    directories
}

/// Returns the directories below `prefix` that may contain libraries, the shallowest first.
fn directories_in(prefix: &Path) -> Vec<PathBuf> {
    let all = paths::walk_prefix(WalkDir::new(prefix), "share include stubs", MAX_ENTRIES);
    all.into_iter().filter(|path| path.is_dir()).collect()
}

/// Returns the entries of `parent` that belong to root or to the owner of `prefix`, and nothing if
/// `parent` is world-writable. In /tmp or /home the neighbouring directories belong to other
/// people, whose code must not be suggested.
fn trusted_neighbours(prefix: &Path, parent: &Path) -> Vec<PathBuf> {
    if parent.metadata().is_ok_and(|metadata| metadata.mode() & 0o002 != 0) {
        return Vec::new();
    }
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    let mut neighbours: Vec<PathBuf> = paths_in(parent).take(MAX_NEIGHBOURS).collect();
    neighbours.retain(|neighbour| [Some(0), owner(prefix)].contains(&owner(neighbour)));
    neighbours.sort();
    neighbours
}
