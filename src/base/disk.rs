//! File system queries that treat anything unreadable as absent instead of returning an error.

use std::path::{Path, PathBuf};

use crate::base::bytes::Word;

/// Returns the paths of a directory's entries, in no particular order.
pub fn paths_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().filter_map(Result::ok).map(|entry| entry.path())
}

/// Returns the directory that contains `file`, after resolving all symlinks.
pub fn real_directory(file: &Path) -> Option<PathBuf> {
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}

/// Reads a regular file. Other kinds of file are not opened, because opening a FIFO would block.
pub fn content_of(file: &Path) -> Option<Word> {
    if file.is_file() { std::fs::read(file).ok() } else { None }
}

/// The subdirectories in which an installation prefix keeps its libraries. The last one is Debian's
/// multiarch directory.
pub const LIBRARY_DIRECTORIES: [&str; 3] = [
    "lib",
    "lib64",
    if cfg!(target_arch = "aarch64") { "lib/aarch64-linux-gnu" } else { "lib/x86_64-linux-gnu" },
];
