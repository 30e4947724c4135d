//! Parses what the printed esub sends: `$LSB_SUB_PARM_FILE`, between a heading and an end mark.
//!
//! The file has a line `NAME=VALUE` for each option. Some of a user's texts keep their line breaks
//! there (lsbatch/lib/lsb.sub.c, `runBatchEsub`). Such a text cannot hide one of bsub's lines, but
//! it can add lines that look like them, to claim a time limit or a licence that the job lacks.

use std::collections::BTreeSet;

use super::fields::{self, HOST_SPEC, RESET};
use crate::base::bytes::{Bytes, Word, is_identifier, name_of, show};
use crate::base::error::{Error, Result};

/// The first words of the esub's input and of the answer. Installed hooks depend on this version.
pub const FORMAT: &str = "hpcshim-esub 1";

/// The entries of the file, in its order.
pub struct Parameters<'i>(Vec<Entry<'i>>);

struct Entry<'i> {
    name: &'i [u8],
    /// The value as it stands in the file, with any quotes and any further lines.
    raw: &'i [u8],
}

impl<'i> Parameters<'i> {
    pub fn parse(input: &'i [u8]) -> Result<Self> {
        let file = input.strip_prefix(FORMAT.as_bytes()).and_then(|it| it.strip_prefix(b"\n"));
        let file = file.and_then(|it| it.strip_suffix(b"end\n")).ok_or_else(|| {
            Error::new("the esub sent no complete job in a format that this release knows")
        })?;
        let (mut starts, mut offset) = (Vec::new(), 0);
        for line in file.split_inclusive(|&byte| byte == b'\n') {
            starts.extend(begins_entry(line).then_some(offset));
            offset += line.len();
        }
        let ends = starts.iter().copied().skip(1).chain([file.len()]);
        let entries = starts.iter().zip(ends).filter_map(|(&start, end)| {
            let (name, raw) = file[start..end].trim_ascii_end().cut(b'=')?;
            Some(Entry { name, raw })
        });
        let (entries, mut names) = (entries.collect::<Vec<_>>(), BTreeSet::new());
        match entries.iter().find(|entry| !names.insert(entry.name) || !entry.is_well_formed()) {
            Some(entry) => Err(unclear(entry.name)),
            None => Ok(Self(entries)),
        }
    }

    /// Whether the file gives the variable a value, or resets it.
    pub fn mentions(&self, variable: &str) -> bool {
        self.0.iter().any(|entry| entry.name == variable.as_bytes())
    }

    /// Returns the variable's value. It has none if bmod removes the option, as with `-Wn`.
    pub fn given(&self, variable: &str) -> Option<Word> {
        let entry = self.0.iter().find(|entry| entry.name == variable.as_bytes())?;
        match entry.quoted() {
            Some(text) if entry.is_unescaped() => Some(text.to_vec()),
            Some(text) => Some(unescape(text)),
            None => (entry.raw != RESET).then(|| entry.raw.to_vec()),
        }
    }

    /// Whether the file contains only what differs from a job that exists, as for bmod and
    /// brestart.
    pub fn is_modification(&self) -> bool {
        ["LSB_SUB_MODIFY", "LSB_SUB_RESTART"].iter().any(|name| self.given(name).is_some())
    }

    /// Returns the options whose lines, in a file of volclava's, may be part of a user's text.
    ///
    /// Any line between the first unescaped text and the file's last quote may be forged. With
    /// `LSB_SUB_COMMANDNAME` in lsf.conf, `bsub -W 1 -a x job` gives the same file as a bsub whose
    /// command contains the lines for `-W` and `-a`. The answer sets each such option again, so
    /// that the job really has the value that was judged. bsub itself writes only hosts, limits and
    /// counts in that part of the file, so any other line there is an error.
    pub fn forgeable_options(&self) -> Result<Vec<&'static str>> {
        let first = self.0.iter().position(Entry::is_unescaped).unwrap_or(self.0.len());
        let end = self.0.iter().rposition(|it| it.quoted().is_some()).map_or(0, |last| last + 1);
        let mut options = Vec::new();
        for entry in self.0[first..end.max(first)].iter().filter(|it| !it.is_unescaped()) {
            let late = "LSB_SUB_HOSTS LSB_SUB_NUM_PROCESSORS LSB_SUB_MAX_NUM_PROCESSORS \
                LSB_SUB_BEGIN_TIME LSB_SUB_TERM_TIME LSB_SUB_OTHER_FILES";
            if !entry.name.is_one_of(late) && !entry.name.starts_with(b"LSB_SUB_RLIMIT_") {
                return Err(unclear(entry.name));
            }
            let field = fields::CHANGEABLE.iter().find(|it| entry.name.is_one_of(it.variable));
            let is_top_of_range = entry.name.is_one_of(fields::MAX_TASKS);
            options.extend(field.map(|it| it.option).or(is_top_of_range.then_some("-n")));
        }
        Ok(options)
    }
}

impl Entry<'_> {
    fn quoted(&self) -> Option<&[u8]> {
        self.raw.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    /// Whether bsub writes this text as it is, with any quotes and line breaks.
    fn is_unescaped(&self) -> bool {
        self.name.is_one_of("LSB_SUB_COMMAND_LINE LSB_SUB_ADDITIONAL")
            || self.name.starts_with(b"LSB_SUB_OTHER_FILES_")
    }

    fn is_well_formed(&self) -> bool {
        let lacks = |text: &[u8], bytes: &[u8]| !text.iter().any(|byte| bytes.contains(byte));
        // bsub also keeps the line breaks in these two values, but escapes their quotes. So if a
        // user has forged the closing quote, the value ends with a backslash.
        let is_name = self.name.is_one_of(HOST_SPEC) || self.name == b"LSB_SUB_LOGIN_SHELL";
        match self.quoted() {
            Some(text) => !is_name || lacks(text, b"\\\n"),
            None => !self.raw.starts_with(b"\"") && lacks(self.raw, b"\n"),
        }
    }
}

fn begins_entry(line: &[u8]) -> bool {
    let is_lsfs = line.starts_with(b"LSB_SUB") || line.starts_with(b"LSF_SUB");
    is_lsfs && line.contains(&b'=') && is_identifier(name_of(line))
}

/// Removes the backslash from each `\"`. No other character is escaped, not even a backslash.
fn unescape(text: &[u8]) -> Word {
    let is_escape = |index: usize| text[index..].starts_with(b"\\\"");
    (0..text.len()).filter(|&index| !is_escape(index)).map(|index| text[index]).collect()
}

/// Returns the refusal of a job whose file cannot be read in just one way.
pub fn unclear(variable: &[u8]) -> Error {
    let cause = format!(
        "a text in your request could be taken for LSF's own {}, so the job cannot be checked",
        show(variable)
    );
    let fix = "put the command in a script, and leave line breaks, quotes and backslashes out of \
        -a, -f, -L and the host of -W or -c";
    Error::conflict(cause).fix(fix)
}
