//! Reads one file of a profile safely, and identifies positions in that file.
//!
//! A profile may consist of several files. Every setting therefore carries its own `Origin`, from
//! which error messages and relative paths get the right file.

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

const MAX_BYTES: u64 = 1 << 20;
/// The layer number of the main profile. Included files have lower numbers, and the rules that
/// match have higher ones.
pub const LAST_FILE_LAYER: u32 = 1000;
/// What begins an expression in one of a rule's strings.
pub const EXPRESSION_START: &str = "${{";

/// The text of one profile file, or of a hook's output, and where that text came from.
///
/// The profile lookup and the `include` key create sources with `Source::read`. The parsed TOML and
/// all settings borrow from their source, and each `Origin` points into one.
pub struct Source {
    /// The path at which the file was found, which may lead through symlinks.
    pub path: PathBuf,
    pub identity: FileId,
    /// The file's position in the order in which the profile's files are merged. A later layer
    /// overrides an earlier one, and the main profile is the last file.
    pub layer: Cell<u32>,
    /// If the text is a hook's output, the line of the file at `path` that defines the hook.
    hook_line: Option<usize>,
    text: String,
    /// Whether the file was valid UTF-8. If not, `text` contains replacement characters.
    is_utf8: bool,
    real_path: OnceCell<PathBuf>,
    /// The offset of each newline in `text`, computed when a line number is first needed.
    line_ends: OnceCell<Vec<usize>>,
    has_expression_start: OnceCell<bool>,
}

/// The position of a setting in a `Source`, and the layer to which the setting belongs.
///
/// Settings get their origins when they are read from the TOML. Messages show an origin as
/// `FILE:LINE`, relative paths are resolved against its file, and its layer tells which of two
/// settings takes precedence. The line number is computed only on demand.
#[derive(Clone, Copy)]
pub struct Origin<'p> {
    source: &'p Source,
    offset: u32,
    layer: u32,
}

impl Source {
    pub fn new(path: PathBuf, mut text: String) -> Self {
        // Convert CRLF line ends, because the TOML parser would keep the CR in a multi-line string.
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
            has_expression_start: OnceCell::new(),
        }
    }

    /// Creates a source for the output of the hook that is defined at `at`. Every position in the
    /// output is reported as the hook's line.
    pub fn printed_by(at: Origin, text: String) -> Self {
        let (identity, hook_line) = (at.source.identity, Some(at.line()));
        Self { identity, hook_line, ..Self::new(at.source.path.clone(), text) }
    }

    /// Returns whether the text is a hook's output. Variables are not expanded in such a text,
    /// because it may contain input from the user.
    pub fn is_printed_by_hook(&self) -> bool {
        self.hook_line.is_some()
    }

    /// Whether any string may contain an expression. One search of the whole text spares a call
    /// from looking into each string of each rule.
    pub fn may_have_expression(&self) -> bool {
        // TOML's escapes, such as `\u0024`, can spell the start of an expression too.
        let may_spell = |text: &str| text.contains(EXPRESSION_START) || text.contains('\\');
        let search = || !self.is_printed_by_hook() && may_spell(&self.text);
        *self.has_expression_start.get_or_init(search)
    }

    /// Reads the file at `path`, or returns `None` if nothing exists there. A dangling symlink is
    /// an error, as is a file that is not regular, is world-writable or is larger than 1 MiB.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::read_as("profile", path)
    }

    /// Works like `read`, for a file that messages call by this noun.
    pub fn read_as(noun: &str, path: &Path) -> Result<Option<Self>> {
        let unreadable = |error: io::Error| {
            Error::io(&format!("read the {noun}"), path, error)
                .fix("make it, and every directory above it, readable to this user")
        };
        let refused = |cause: &str, fix: &str| {
            Err(Error::new(format!("the {noun} {} {cause}", show_path(path))).fix(fix))
        };

        // With O_NONBLOCK, opening a FIFO does not wait for a writer.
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
            return refused("is not a regular file", "put a text file there");
        }
        if metadata.mode() & 0o002 != 0 {
            let cause = "is writable by anyone, and a profile decides what code people run";
            return refused(cause, &format!("chmod o-w {}", show_path(path)));
        }
        if metadata.len() > MAX_BYTES {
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

    /// Returns an error for each position at which invalid UTF-8 was replaced.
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

    /// Returns whether the two sources have the same real path. The cheap comparisons come first.
    /// Comparing the paths as given also recognises a file that was replaced between two reads.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.path == other.path
            || self.identity == other.identity && self.real_path().ok() == other.real_path().ok()
    }

    /// Returns the file's path with every symlink resolved. This is the file that an administrator
    /// would edit.
    pub fn real_path(&self) -> Result<&Path> {
        let resolve = || sys::real_path(&self.path);
        let path = self.real_path.get_or_try_init(resolve);
        Ok(path.map_err(|error| Error::io("resolve the path of", &self.path, error))?)
    }
}

impl<'p> Origin<'p> {
    /// Returns the real path of the file, or the path as it was found if that cannot be resolved.
    pub fn file(&self) -> &'p Path {
        self.source.real_path().unwrap_or(&self.source.path)
    }

    /// Returns the source that contains the setting. Relative paths are resolved against its
    /// directory.
    pub fn source(&self) -> &'p Source {
        self.source
    }

    pub fn layer(&self) -> u32 {
        self.layer
    }

    pub fn in_layer(self, layer: u32) -> Self {
        Self { layer, ..self }
    }

    /// Returns a cheap map key that is equal for all origins at the same position, whatever their
    /// layers.
    pub fn key(&self) -> (FileId, usize) {
        (self.source.identity, self.offset as usize)
    }

    pub fn is_at(&self, place: &Place) -> bool {
        self.source.identity == place.file && self.offset as usize == place.offset
    }

    /// Returns the line number, counted from 1.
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

/// Returns a dummy origin for settings that a unit test creates.
#[cfg(test)]
pub fn somewhere() -> Origin<'static> {
    Box::leak(Box::new(Source::new("profile".into(), String::new()))).origin(0)
}
