//! Bytes that may be too many to be worth a copy: a job's script, wherever it lies.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use crate::base::bytes::Word;

#[derive(Clone)]
pub enum Content {
    InMemory(Rc<Word>),
    InFile(Tail),
}

/// An open file from some place to its end. To read it leaves the file's own position alone, which
/// a file on standard input shares with the real program.
#[derive(Clone)]
pub struct Tail {
    pub file: Rc<File>,
    pub start: u64,
    /// As it was when the file was opened.
    pub length: u64,
}

impl Content {
    pub fn length(&self) -> usize {
        match self {
            Self::InMemory(bytes) => bytes.len(),
            Self::InFile(tail) => tail.length as usize,
        }
    }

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
