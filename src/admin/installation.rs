//! Finds the programs below an installation's prefix, for `init`.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::base::bytes::{Bytes, path_bytes};
use crate::presets::Preset;

/// The maximum number of files and directories to visit below a prefix.
const MAX_ENTRIES: usize = 50_000;

/// Returns the files and directories up to four levels below `prefix`, the shallowest first. Bulky
/// directories such as `share` and `include` are skipped.
pub fn files_below(prefix: &Path) -> Vec<PathBuf> {
    let is_bulk = |entry: &DirEntry| {
        let name = path_bytes(entry.path()).file_name();
        entry.depth() > 0 && name.is_one_of("share include man doc src examples")
    };
    let walk = WalkDir::new(prefix).max_depth(4).follow_links(true).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(|entry| !is_bulk(entry));
    let mut entries: Vec<DirEntry> = entries.take(MAX_ENTRIES).filter_map(Result::ok).collect();
    entries.sort_by_key(DirEntry::depth);
    entries.into_iter().map(DirEntry::into_path).collect()
}

/// Returns the shallowest directory among `files` that has the programs of a preset, together with
/// that preset. Some schedulers have one such directory for each architecture, side by side, and
/// then the one for this machine is chosen.
pub fn programs(files: &[PathBuf]) -> Option<(Preset, &Path)> {
    let directories = files.iter().map(PathBuf::as_path).filter(|path| path.is_dir());
    let found: Vec<(Preset, &Path)> =
        directories.filter_map(|bin| Some((Preset::installed_in(bin)?, bin))).collect();
    let &(_, shallowest) = found.first()?;
    let is_as_shallow = |bin: &Path| bin.components().count() == shallowest.components().count();
    let own = found.iter().find(|(_, bin)| is_as_shallow(bin) && names_this_architecture(bin));
    own.or(found.first()).copied()
}

fn names_this_architecture(path: &Path) -> bool {
    let names = if cfg!(target_arch = "x86_64") {
        ["amd64", "x86_64"]
    } else {
        [std::env::consts::ARCH, "arm64"]
    };
    names.iter().any(|name| path_bytes(path).find(name.as_bytes()).is_some())
}
