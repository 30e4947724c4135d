//! The content of a job script or another input, and the descriptors from which another program
//! can read it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::bytes::Word;
use crate::base::error::{Error, Result, describe};
use crate::sys::without_write_signals;

/// Bytes that are held either in memory or in an open file.
///
/// The code that captures a job's script creates a `Content`. A scheduler's parser reads the
/// directives from it, and `reader_of` turns it into a descriptor for the real program.
#[derive(Clone)]
pub enum Content {
    InMemory(Rc<Word>),
    InFile(FileRange),
}

/// The part of an open file from the offset `start` to the end.
///
/// Reading a `FileRange` does not move the file's own position, because a file on standard input
/// shares that position with the real program.
#[derive(Clone)]
pub struct FileRange {
    pub file: Rc<File>,
    pub start: u64,
    /// The number of bytes after `start`, going by the file's size when it was opened.
    pub length: u64,
}

impl Content {
    pub fn length(&self) -> usize {
        match self {
            Self::InMemory(bytes) => bytes.len(),
            Self::InFile(tail) => tail.length as usize,
        }
    }

    /// Returns all the bytes, reading them from the file if necessary.
    pub fn whole(&self) -> io::Result<Rc<Word>> {
        match self {
            Self::InMemory(bytes) => Ok(bytes.clone()),
            Self::InFile(tail) => {
                let mut bytes = Word::with_capacity(self.length());
                tail.clone().read_to_end(&mut bytes)?;
                Ok(Rc::new(bytes))
            }
        }
    }
}

impl From<Word> for Content {
    fn from(bytes: Word) -> Self {
        Self::InMemory(Rc::new(bytes))
    }
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.start)?;
        self.start += count as u64;
        self.length = self.length.saturating_sub(count as u64);
        Ok(count)
    }
}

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
