//! Finds the programs below an installation's prefix, for `init`.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::paths;
use crate::base::bytes::{Bytes, path_bytes};
use crate::presets::Preset;

/// The maximum number of files and directories to visit below a prefix.
const MAX_ENTRIES: usize = 50_000;

/// Returns the files and directories up to four levels below `prefix`, the shallowest first. Bulky
/// directories such as `share` and `include` are skipped.
pub fn files_below(prefix: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(prefix).follow_links(true);
    paths::walk_prefix(walk, "share include man doc src examples", MAX_ENTRIES)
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
