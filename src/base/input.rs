//! Bytes for another program to read.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::error::{Error, Result, describe};
use crate::sys::without_write_signals;

/// The bytes, to be read once. They go into a pipe if they fit: no limit on file size applies
/// there.
#[inline(never)]
pub fn stream_of(bytes: &[u8]) -> Result<OwnedFd> {
    let in_pipe = || -> io::Result<Option<OwnedFd>> {
        let (reader, mut writer) = io::pipe()?;
        if bytes.len() > fcntl(&writer, FcntlArg::F_GETPIPE_SZ)? as usize {
            return Ok(None);
        }
        writer.write_all(bytes)?;
        Ok(Some(reader.into()))
    };
    in_pipe().map_err(|error| cannot_hand_on(bytes, error))?.map_or_else(|| file_of(bytes), Ok)
}

/// The bytes, as a file in memory.
#[inline(never)]
pub fn file_of(bytes: &[u8]) -> Result<OwnedFd> {
    let in_memory = || -> io::Result<OwnedFd> {
        let mut file = File::from(memfd_create(c"hpcshim", MFdFlags::MFD_CLOEXEC)?);
        without_write_signals(|| file.write_all(bytes))?;
        file.rewind()?;
        Ok(file.into())
    };
    in_memory().map_err(|error| cannot_hand_on(bytes, error))
}

#[cold]
pub fn cannot_hand_on(bytes: &[u8], error: impl Into<io::Error>) -> Error {
    let (length, why) = (bytes.len(), describe(&error.into()));
    let cause = format!("cannot hand {length} bytes of input on to the program: {why}");
    let fix = "raise the limit on file size or open files (ulimit -f, ulimit -n), \
        or name the script as a file";
    Error::new(cause).fix(fix)
}
