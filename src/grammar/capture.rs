//! Takes hold of a script, so that it can be read any number of times, and then by the client.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;

use super::outline::{Reach, outline};
use super::surroundings::MOST_BYTES;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::content::{Content, Tail};
use crate::base::error::{Error, Result, describe};
use crate::base::input;
use crate::sys::without_write_signals;

/// A stream of this size goes back into a pipe. A longer one is moved to a file in memory.
const FITS_A_PIPE: u64 = 64 << 10;
const PAGE: usize = 4096;

#[derive(Clone)]
pub struct Captured {
    /// `None` for standard input.
    pub(super) name: Option<Word>,
    pub(super) content: Content,
    /// Whether it came from a pipe, which is empty now.
    pub is_stream: bool,
}

impl Captured {
    pub(super) fn of(name: Option<&[u8]>, file: File, metadata: &Metadata) -> Result<Self> {
        let is_stream = !metadata.is_file();
        let content = if is_stream { drain(name, &file)? } else { keep(name, file, metadata)? };
        if content.length() as u64 > MOST_BYTES {
            let cause = format!("the script {} is larger than 64 MiB", shown(name));
            return Err(Error::new(cause).fix("keep the data in a file of its own"));
        }
        Ok(Self { name: name.map(<[u8]>::to_vec), content, is_stream })
    }

    pub fn is_named(&self) -> bool {
        self.name.as_deref().is_some_and(|name| descriptor_of(name) != Some(0))
    }

    pub fn whole(&self) -> Result<Rc<Word>> {
        self.content.whole().map_err(|error| failed(self.name.as_deref(), &error))
    }

    /// A text with the directives that a client of this reach would find.
    pub(super) fn within(&self, reach: Option<Reach>) -> Result<Rc<Word>> {
        let (Content::InFile(tail), Some(reach)) = (&self.content, reach) else {
            return self.whole();
        };
        let text = outline(BufReader::with_capacity(PAGE, tail.clone()), reach);
        text.map(Rc::new).map_err(|error| failed(self.name.as_deref(), &error))
    }
}

fn keep(name: Option<&[u8]>, mut file: File, metadata: &Metadata) -> Result<Content> {
    let start = if name.is_some() { Ok(0) } else { file.stream_position() };
    start
        .and_then(|start| tail_of(file, start, metadata.len().saturating_sub(start)))
        .map_err(|error| failed(name, &error))
}

fn drain(name: Option<&[u8]>, stream: &File) -> Result<Content> {
    let mut start = Word::with_capacity(PAGE);
    stream.take(FITS_A_PIPE + 1).read_to_end(&mut start).map_err(|error| failed(name, &error))?;
    if start.len() as u64 <= FITS_A_PIPE {
        return Ok(start.into());
    }
    let moved = without_write_signals(|| move_to_file(&start, stream));
    moved.map_err(|error| input::cannot_hand_on(format_args!("the script {}", shown(name)), error))
}

/// From a pipe, `io::copy` has the kernel move the bytes, and they never enter this process.
#[inline(never)]
fn move_to_file(start: &[u8], rest: &File) -> io::Result<Content> {
    let mut file = input::file_in_memory()?;
    file.write_all(start)?;
    let start = start.len() as u64;
    let length = start + io::copy(&mut rest.take(MOST_BYTES + 1 - start), &mut file)?;
    tail_of(file, 0, length)
}

fn tail_of(file: File, start: u64, length: u64) -> io::Result<Content> {
    // It stays open. In the place of a closed standard error, a warning would be written into it.
    let file = if file.as_raw_fd() <= 2 { file.try_clone()? } else { file };
    Ok(Content::InFile(Tail { file: Rc::new(file), start, length }))
}

pub(super) fn descriptor_of(path: &[u8]) -> Option<RawFd> {
    if path == b"/dev/stdin" {
        return Some(0);
    }
    let number = path.strip_prefix(b"/dev/fd/").or(path.strip_prefix(b"/proc/self/fd/"))?;
    number.number().filter(|&number| number >= 0)
}

#[cold]
pub(super) fn unreadable(name: Option<&[u8]>, error: &io::Error) -> Error {
    Error::new(format!("cannot read the script {}: {}", shown(name), describe(error)))
}

#[cold]
fn failed(name: Option<&[u8]>, error: &io::Error) -> Error {
    unreadable(name, error).fix("name the script as a file")
}

fn shown(name: Option<&[u8]>) -> impl std::fmt::Display {
    show(name.unwrap_or(b"on standard input"))
}
