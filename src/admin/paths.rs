//! Operations on paths that several subcommands need.

use std::path::{self, Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::base::bytes::{Bytes, path_bytes, shell_word, show};
use crate::base::error::{Error, Result};
use crate::base::invocation::Invocation;
use crate::base::list::PRELOAD;

/// Makes `path` absolute and drops `.` components and extra slashes. Symlinks are not resolved.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path).map_err(|error| Error::io("resolve", path, error))?;
    Ok(path.components().collect())
}

/// Returns the absolute path of the hpcshim binary, for a link or a server's hook to run. Symlinks
/// in the path by which it was called are kept, so that a link such as "current" can later be
/// pointed at another release.
pub fn own_binary(called: &Invocation) -> Result<PathBuf> {
    match called.path {
        Some(path) => absolute(path.as_path()),
        None => std::env::current_exe()
            .map_err(|error| Error::io("find", Path::new("hpcshim itself"), error)),
    }
}

/// Formats a path for a command in a message, so that the command can be pasted into a shell.
pub fn show_quoted(path: &Path) -> String {
    show(&shell_word(path_bytes(path))).to_string()
}

/// Whether an entry of the search path `variable` depends on the current directory. The dynamic
/// loader expands `$ORIGIN` itself, and searches its library path for a preload that has no slash.
pub fn is_relative_entry(variable: &[u8], entry: &[u8]) -> bool {
    !matches!(entry, [] | [b'/' | b'$', ..]) && (variable != PRELOAD || entry.contains(&b'/'))
}

/// Returns what `walk` finds in an installation's prefix and up to four levels below it, the
/// shallowest first. It visits at most `limit` entries, because a prefix may be a whole software
/// tree on a slow file system. `skipped` lists the names to leave out, separated by spaces.
pub fn walk_prefix(walk: WalkDir, skipped: &str, limit: usize) -> Vec<PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().is_one_of(skipped)
    };
    let entries = walk.max_depth(4).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let mut entries: Vec<DirEntry> = entries.take(limit).filter_map(Result::ok).collect();
    entries.sort_by_key(DirEntry::depth);
    entries.into_iter().map(DirEntry::into_path).collect()
}
