//! Helpers for byte strings. Arguments, variables and paths need not be UTF-8, so hpcshim handles
//! them as bytes.
//!
//! The `bstr` and `memchr` crates are avoided on purpose: their first search queries the
//! processor's features, and in a virtual machine that takes longer than a whole wrapped call.

use std::ffi::OsStr;
use std::fmt::{self, Display, Write};
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// An owned byte string, such as one argument or one variable's value.
pub type Word = Vec<u8>;

/// String operations that the standard library offers for `str` but not for `[u8]`.
pub trait Bytes {
    fn as_path(&self) -> &Path;
    /// Returns the part after the last slash, or the whole string if it has no slash.
    fn file_name(&self) -> &[u8];
    /// Splits at the first `separator`, and returns the parts before and after it.
    fn cut(&self, separator: u8) -> Option<(&[u8], &[u8])>;
    /// Splits at every `separator`, and keeps empty fields.
    fn fields(&self, separator: u8) -> impl DoubleEndedIterator<Item = &[u8]>;
    /// Splits at ASCII white space, and omits empty parts.
    fn words(&self) -> impl Iterator<Item = &[u8]>;
    /// Returns the offset of the first occurrence of `needle`, which must not be empty.
    fn find(&self, needle: &[u8]) -> Option<usize>;
    /// Parses the whole string as a number.
    fn number<T: std::str::FromStr>(&self) -> Option<T>;
    /// Returns whether the string equals one of `names`, which are separated by spaces.
    fn is_one_of(&self, names: &str) -> bool;
    /// Returns whether every byte is an ASCII letter, a digit or one of `others`.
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
        let names = names.as_bytes();
        let Some(&last) = self.last() else { return false };
        // Many names begin alike, as options do, so the last byte rules most places out soonest.
        let is_edge = |at: usize| names.get(at).is_none_or(u8::is_ascii_whitespace);
        let is_found = (0..).zip(names.windows(self.len())).any(|(at, window): (usize, _)| {
            window[self.len() - 1] == last
                && is_edge(at + self.len())
                && is_edge(at.wrapping_sub(1))
                && window == self
        });
        is_found && !self.iter().any(u8::is_ascii_whitespace)
    }

    fn is_alphanumeric_or(&self, others: &[u8]) -> bool {
        self.iter().all(|byte| byte.is_ascii_alphanumeric() || others.contains(byte))
    }
}

/// Returns whether two names are equal. This is for a search of a table, in which comparing the
/// first bytes here spares most calls of `memcmp`.
pub fn is_same_name(one: &str, other: &str) -> bool {
    one.len() == other.len() && one.bytes().next() == other.bytes().next() && one == other
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Joins a name and a value into `NAME=VALUE`.
pub fn assignment(name: &[u8], value: &[u8]) -> Word {
    [name, b"=", value].concat()
}

/// Returns the name of an item that is written as `NAME` or `NAME=VALUE`.
pub fn name_of(item: &[u8]) -> &[u8] {
    item.cut(b'=').map_or(item, |(name, _)| name)
}

/// Returns whether `name` is valid as the name of a shell variable.
pub fn is_identifier(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit()) && name.is_alphanumeric_or(b"_")
}

/// Hashes a list of words. The hash is the same in every process and every release, so it may be
/// stored.
pub fn fingerprint(words: &[Word]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(&words.join(&0));
    hasher.finish()
}

/// Converts bytes to a string, replacing invalid UTF-8. JSON, for example, cannot represent such
/// bytes.
pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Formats bytes for a message. Control characters and invalid UTF-8 are escaped, so the result is
/// one line and cannot send commands to a terminal.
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

/// Formats bytes like `show`, but keeps the line breaks.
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

/// Quotes `word` so that a POSIX shell reads it as one word. A NUL byte is passed through rather
/// than rejected, because no argument or variable can contain one.
pub fn shell_word(word: &[u8]) -> Word {
    let quoted = shlex::bytes::Quoter::new().allow_nul(true).quote(word);
    quoted.expect("only a NUL can fail to be quoted").into_owned()
}
