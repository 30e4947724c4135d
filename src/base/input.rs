//! Creates file descriptors from which another program can read bytes that hpcshim supplies.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::content::Content;
use crate::base::error::{Error, Result, describe};
use crate::sys::without_write_signals;

/// Returns a descriptor from which `content` can be read once.
pub fn reader_of(content: &Content) -> Result<OwnedFd> {
    match content {
        Content::InMemory(bytes) => stream_of(bytes),
        Content::InFile(tail) => {
            let from_start = |mut file: File| file.seek(SeekFrom::Start(tail.start)).map(|_| file);
            let file = tail.file.try_clone().and_then(from_start);
            file.map(Into::into).map_err(|error| cannot_hand_on(input_of(content.length()), error))
        }
    }
}

/// Returns a descriptor from which `bytes` can be read once. It is a pipe if the bytes fit into
/// one, because the file size limit does not apply to pipes. Otherwise it is an in-memory file.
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
    let pipe = in_pipe().map_err(|error| cannot_hand_on(input_of(bytes.len()), error))?;
    pipe.map_or_else(|| file_of(bytes), Ok)
}

/// Returns an in-memory file that contains `bytes`, positioned at its start.
#[inline(never)]
pub fn file_of(bytes: &[u8]) -> Result<OwnedFd> {
    let in_memory = || -> io::Result<OwnedFd> {
        let mut file = file_in_memory()?;
        without_write_signals(|| file.write_all(bytes))?;
        file.rewind()?;
        Ok(file.into())
    };
    in_memory().map_err(|error| cannot_hand_on(input_of(bytes.len()), error))
}

pub fn file_in_memory() -> io::Result<File> {
    Ok(memfd_create(c"hpcshim", MFdFlags::MFD_CLOEXEC)?.into())
}

/// Describes an input by its length, for the message of `cannot_hand_on`.
#[cold]
pub fn input_of(length: usize) -> String {
    format!("{length} bytes of input")
}

/// Builds the error for an input that could not be passed to the program.
#[cold]
pub fn cannot_hand_on(what: impl Display, error: impl Into<io::Error>) -> Error {
    let cause = format!("cannot hand {what} on to the program: {}", describe(&error.into()));
    let fix = "raise the limit on file size or open files (ulimit -f, ulimit -n), \
        or name the script as a file";
    Error::new(cause).fix(fix)
}
