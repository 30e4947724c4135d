//! Looks at the disk where what cannot be read counts as not there.

use std::path::{Path, PathBuf};

/// The paths of a directory's entries, in no order.
pub fn paths_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().filter_map(Result::ok).map(|entry| entry.path())
}

/// Where a file lies once its symlinks are resolved.
pub fn real_directory(file: &Path) -> Option<PathBuf> {
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}
