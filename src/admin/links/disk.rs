//! Changes to a link directory, with one fix for every way in which they can fail.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::base::error::{Error, Result, is_absent};

/// A file that is not there is no error.
pub fn remove(path: &Path) -> Result<()> {
    // On a read-only disk, removing what is absent would fail for the wrong reason.
    match path.symlink_metadata().and_then(|_| fs::remove_file(path)) {
        Err(error) if !is_absent(&error) => Err(cannot("remove", path, error)),
        _ => Ok(()),
    }
}

pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    let fix = "see that this user can write there and that the disk has room, \
        then run the same command again";
    Error::io(verb, path, error).fix(fix)
}

/// Keeps two installs apart. Some cluster file systems have no locks, and then it goes without.
pub fn lock(directory: &Path) -> Result<File> {
    let file = File::open(directory).map_err(|error| cannot("open", directory, error))?;
    let _ = file.lock();
    Ok(file)
}
