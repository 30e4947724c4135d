//! The content of a job script or another input, which may be too large to be worth copying.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use crate::base::bytes::Word;

/// Bytes that are held either in memory or in an open file.
///
/// The code that captures a job's script creates a `Content`. A scheduler's parser reads the
/// directives from it, and `input::reader_of` turns it into a descriptor for the real program.
#[derive(Clone)]
pub enum Content {
    InMemory(Rc<Word>),
    InFile(Tail),
}

/// The part of an open file from the offset `start` to the end.
///
/// Reading a `Tail` does not move the file's own position, because a file on standard input shares
/// that position with the real program.
#[derive(Clone)]
pub struct Tail {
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

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.start)?;
        self.start += count as u64;
        self.length = self.length.saturating_sub(count as u64);
        Ok(count)
    }
}
