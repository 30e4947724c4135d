//! Operations on paths that several subcommands need.

use std::path::{self, Path, PathBuf};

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
