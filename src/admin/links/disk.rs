//! File operations on a link directory. All of their errors suggest the same fix.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::base::error::{Error, Result, is_absent};

/// Removes the file or symlink at `path`. It is not an error if there is none.
pub fn remove(path: &Path) -> Result<()> {
    // Check for the file first, because on a read-only file system the removal would fail even if
    // the file is absent.
    match path.symlink_metadata().and_then(|_| fs::remove_file(path)) {
        Err(error) if !is_absent(&error) => Err(cannot("remove", path, error)),
        _ => Ok(()),
    }
}

/// Returns the error for a failed operation on `path`, with the common fix.
pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    let fix = "see that this user can write there and that the disk has room, \
        then run the same command again";
    Error::io(verb, path, error).fix(fix)
}

/// Locks `directory` until the returned file is dropped, so that two installs do not interleave.
/// Some cluster file systems do not support locks, and there the work continues without one.
pub fn lock(directory: &Path) -> Result<File> {
    let file = File::open(directory).map_err(|error| cannot("open", directory, error))?;
    let _ = file.lock();
    Ok(file)
}
