//! Looks at the disk where what cannot be read counts as not there.

use std::path::{Path, PathBuf};

use crate::base::bytes::Word;

/// The paths of a directory's entries, in no order.
pub fn paths_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().filter_map(Result::ok).map(|entry| entry.path())
}

/// Where a file lies once its symlinks are resolved.
pub fn real_directory(file: &Path) -> Option<PathBuf> {
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}

/// The bytes of a regular file. Anything else is not opened, because a pipe would block.
pub fn content_of(file: &Path) -> Option<Word> {
    if file.is_file() { std::fs::read(file).ok() } else { None }
}

/// Where a prefix keeps its libraries. The last is Debian's.
pub const LIBRARY_DIRECTORIES: [&str; 3] = [
    "lib",
    "lib64",
    if cfg!(target_arch = "aarch64") { "lib/aarch64-linux-gnu" } else { "lib/x86_64-linux-gnu" },
];
