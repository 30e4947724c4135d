//! One file of a profile: how it is read safely, and how a setting points back into it.
//!
//! Every setting carries its own `Origin`, so messages and relative paths never ask which file
//! "the" profile is.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::libc;
use once_cell::unsync::OnceCell;

use crate::base::bytes::{lossy, show_path};
use crate::base::error::{Error, Result, is_absent};
use crate::base::place::{FileId, Place};
use crate::sys;

const MOST_BYTES: u64 = 1 << 20;
/// That of the profile itself. The rules that match come behind it.
pub const LAST_FILE_LAYER: u32 = 1000;

pub struct Source {
    /// As it was found, which may be through a link.
    pub path: PathBuf,
    pub identity: FileId,
    /// Its place among the profile's files. A later one has the say, and the profile itself is
    /// last.
    pub layer: Cell<u32>,
    /// For what a hook has printed: the line of that hook in the file at `path`.
    hook_line: Option<usize>,
    text: String,
    is_utf8: bool,
    real_path: OnceCell<PathBuf>,
    line_ends: OnceCell<Vec<usize>>,
}

/// A place in a profile. Its line is only worked out if it is shown.
#[derive(Clone, Copy)]
pub struct Origin<'p> {
    source: &'p Source,
    offset: u32,
    layer: u32,
}

impl Source {
    pub fn new(path: PathBuf, mut text: String) -> Self {
        // The parser would keep the CR inside a multi-line string.
        if text.as_bytes().contains(&b'\r') {
            text = text.replace("\r\n", "\n");
        }
        Self {
            path,
            identity: FileId::default(),
            layer: Cell::new(LAST_FILE_LAYER),
            hook_line: None,
            text,
            is_utf8: true,
            real_path: OnceCell::new(),
            line_ends: OnceCell::new(),
        }
    }

    /// What the hook at `at` has printed. It counts as a part of that line.
    pub fn printed_by(at: Origin, text: String) -> Self {
        let (identity, hook_line) = (at.source.identity, Some(at.line()));
        Self { identity, hook_line, ..Self::new(at.source.path.clone(), text) }
    }

    /// Nothing in such a text is expanded, because the user's words may be in it.
    pub fn is_printed_by_hook(&self) -> bool {
        self.hook_line.is_some()
    }

    /// `None` if nothing at all is at `path`.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let unreadable = |error: io::Error| {
            Error::io("read the profile", path, error)
                .fix("make it, and every directory above it, readable to this user")
        };
        let refused = |cause: &str, fix: &str| {
            Err(Error::new(format!("the profile {} {cause}", show_path(path))).fix(fix))
        };

        // Opening a FIFO must not wait for a writer.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = match File::options().read(true).custom_flags(flags).open(path) {
            Ok(file) => file,
            Err(error) if !is_absent(&error) => return Err(unreadable(error)),
            Err(_) => {
                let Ok(target) = path.read_link() else { return Ok(None) };
                let cause = format!("is a link to {}, which does not exist", show_path(&target));
                return refused(&cause, "put that file back, or run hpcshim install again");
            }
        };
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return refused("is not a regular file", "put a TOML file there");
        }
        if metadata.mode() & 0o002 != 0 {
            let cause = "is writable by anyone, and a profile decides what code people run";
            return refused(cause, &format!("chmod o-w {}", show_path(path)));
        }
        if metadata.len() > MOST_BYTES {
            return refused(
                "is larger than 1 MiB",
                "check that this is the right file, or shorten it",
            );
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        file.take(metadata.len()).read_to_end(&mut bytes).map_err(unreadable)?;
        let (text, is_utf8) = match String::from_utf8(bytes) {
            Ok(text) => (text, true),
            Err(error) => (lossy(error.as_bytes()), false),
        };
        let identity = FileId::of(&metadata);
        Ok(Some(Self { identity, is_utf8, ..Self::new(path.to_owned(), text) }))
    }

    /// One for each place at which the text stands in for bytes that are not UTF-8.
    pub fn encoding_errors(&self) -> impl Iterator<Item = Error> {
        let searched = if self.is_utf8 { "" } else { &self.text };
        searched.match_indices(char::REPLACEMENT_CHARACTER).map(|(offset, _)| {
            Error::new("this is not UTF-8 text")
                .at(self.origin(offset))
                .fix("save the profile as UTF-8")
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn origin(&self, offset: usize) -> Origin<'_> {
        Origin { source: self, offset: offset as u32, layer: self.layer.get() }
    }

    /// Whether the two have one real path. The cheap tests come first, and the first of them also
    /// holds for a file that was replaced between two reads.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.path == other.path
            || self.identity == other.identity && self.real_path().ok() == other.real_path().ok()
    }

    /// The file to edit, with every link resolved.
    pub fn real_path(&self) -> Result<&Path> {
        let resolve = || sys::real_path(&self.path);
        let path = self.real_path.get_or_try_init(resolve);
        Ok(path.map_err(|error| Error::io("resolve the path of", &self.path, error))?)
    }
}

impl<'p> Origin<'p> {
    pub fn file(&self) -> &'p Path {
        self.source.real_path().unwrap_or(&self.source.path)
    }

    /// The file that a relative path counts from.
    pub fn source(&self) -> &'p Source {
        self.source
    }

    pub fn layer(&self) -> u32 {
        self.layer
    }

    pub fn in_layer(self, layer: u32) -> Self {
        Self { layer, ..self }
    }

    /// The same for every `Origin` of one place, and cheap.
    pub fn key(&self) -> (FileId, usize) {
        (self.source.identity, self.offset as usize)
    }

    pub fn is_at(&self, place: &Place) -> bool {
        self.source.identity == place.file && self.offset as usize == place.offset
    }

    pub fn line(&self) -> usize {
        if let Some(line) = self.source.hook_line {
            return line;
        }
        let ends = self.source.line_ends.get_or_init(|| {
            self.source.text.match_indices('\n').map(|(offset, _)| offset).collect()
        });
        ends.partition_point(|&end| end < self.offset as usize) + 1
    }
}

impl From<Origin<'_>> for Place {
    fn from(origin: Origin) -> Self {
        Self {
            file: origin.source.identity,
            offset: origin.offset as usize,
            label: origin.to_string(),
        }
    }
}

impl Display for Origin<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = if self.source.is_printed_by_hook() { " (the hook's output)" } else { "" };
        write!(out, "{}:{}{part}", show_path(self.file()), self.line())
    }
}

/// A place for the settings of a unit test.
#[cfg(test)]
pub fn somewhere() -> Origin<'static> {
    Box::leak(Box::new(Source::new("profile".into(), String::new()))).origin(0)
}
