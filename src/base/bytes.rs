//! Arguments, variables and paths are bytes. These helpers keep them so.
//!
//! The `bstr` and `memchr` crates are avoided on purpose: their first search asks the processor
//! for its features, and in a virtual machine that takes longer than a whole wrapped call.

use std::ffi::OsStr;
use std::fmt::{self, Display, Write};
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One argument, or one variable's value.
pub type Word = Vec<u8>;

pub trait Bytes {
    fn as_path(&self) -> &Path;
    /// What follows the last slash.
    fn file_name(&self) -> &[u8];
    /// The parts before and after the first `separator`.
    fn cut(&self, separator: u8) -> Option<(&[u8], &[u8])>;
    fn fields(&self, separator: u8) -> impl DoubleEndedIterator<Item = &[u8]>;
    /// The parts between ASCII white space.
    fn words(&self) -> impl Iterator<Item = &[u8]>;
    fn find(&self, needle: &[u8]) -> Option<usize>;
    fn number<T: std::str::FromStr>(&self) -> Option<T>;
    /// Whether this is one of the names in a list with spaces.
    fn is_one_of(&self, names: &str) -> bool;
    /// Whether there is nothing here but ASCII letters, digits and `others`.
    fn is_alphanumeric_or(&self, others: &[u8]) -> bool;
}

impl Bytes for [u8] {
    fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self))
    }

    fn file_name(&self) -> &[u8] {
        self.fields(b'/').next_back().unwrap_or(self)
    }

    fn cut(&self, separator: u8) -> Option<(&[u8], &[u8])> {
        let at = self.iter().position(|&byte| byte == separator)?;
        Some((&self[..at], &self[at + 1..]))
    }

    fn fields(&self, separator: u8) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.split(move |&byte| byte == separator)
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
    }

    fn find(&self, needle: &[u8]) -> Option<usize> {
        self.windows(needle.len()).position(|window| window[0] == needle[0] && window == needle)
    }

    fn number<T: std::str::FromStr>(&self) -> Option<T> {
        str::from_utf8(self).ok()?.parse().ok()
    }

    fn is_one_of(&self, names: &str) -> bool {
        names.as_bytes().words().any(|name| name == self)
    }

    fn is_alphanumeric_or(&self, others: &[u8]) -> bool {
        self.iter().all(|byte| byte.is_ascii_alphanumeric() || others.contains(byte))
    }
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// `NAME=VALUE`.
pub fn assignment(name: &[u8], value: &[u8]) -> Word {
    [name, b"=", value].concat()
}

/// The name in `NAME` or `NAME=VALUE`.
pub fn name_of(item: &[u8]) -> &[u8] {
    item.cut(b'=').map_or(item, |(name, _)| name)
}

/// Whether a shell can hold a variable of this name.
pub fn is_identifier(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit()) && name.is_alphanumeric_or(b"_")
}

/// The same in every process and every release, so that it may be stored.
pub fn fingerprint(words: &[Word]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(&words.join(&0));
    hasher.finish()
}

/// For JSON, which cannot hold bytes that are not UTF-8.
pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Bytes for a message: on one line, with nothing that a terminal would obey.
pub fn show(bytes: &[u8]) -> impl Display {
    struct Shown<'a>(&'a [u8]);

    impl Display for Shown<'_> {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            for chunk in self.0.utf8_chunks() {
                for character in chunk.valid().chars() {
                    if character.is_control() {
                        write!(out, "{}", character.escape_default())?;
                    } else {
                        out.write_char(character)?;
                    }
                }
                write!(out, "{}", chunk.invalid().escape_ascii())?;
            }
            Ok(())
        }
    }

    Shown(bytes)
}

/// As `show`, for a message that may have several lines.
pub fn show_lines(bytes: &[u8]) -> String {
    bytes
        .fields(b'\n')
        .map(|line| show(line.trim_ascii_end()).to_string())
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn show_path(path: &Path) -> impl Display {
    show(path_bytes(path))
}

/// One word for a POSIX shell. No argument or variable can hold a NUL, so one is let through.
pub fn shell_word(word: &[u8]) -> Word {
    let quoted = shlex::bytes::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only a NUL can fail to be quoted").into_owned()
}
