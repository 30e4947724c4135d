//! What the properties must know about one server's printed hook. Each scheduler's file follows the
//! hook's own source, and shares no code with the Rust that it checks.

use std::collections::BTreeMap;

use hpcshim::base::bytes::Word;

/// The new value of each field that an answer changes.
pub type Changes = BTreeMap<Word, Word>;

pub struct Dialogue {
    pub preset: &'static str,
    /// Keys of the profile that only this scheduler obeys.
    pub own_settings: &'static str,
    /// The names of all fields that an answer may have under the fuzzer's policy.
    pub writable: &'static str,
    /// Returns the input as the printed hook would send it, or `None` if the hook would never send
    /// such an input. What the hook sends is called a question.
    pub as_sent: fn(&[u8]) -> Option<Word>,
    /// Returns the changes of an answer that accepts, and `None` for one that refuses. Panics if
    /// the printed hook would reject the answer as malformed.
    pub parse_answer: fn(&[u8]) -> Option<Changes>,
    /// Returns the question about the job that the server has after these changes.
    pub apply: fn(&[u8], &Changes) -> Word,
    /// Returns the question about a small job with this queue and this account, or `None` if the
    /// server cannot hand that account over.
    pub plain_job: fn(&str, &[u8]) -> Option<Word>,
    /// The changes that the policy makes to every `plain_job`, with `QUEUE` for the job's queue.
    pub plain_changes: &'static [(&'static str, &'static str)],
    /// The field of a job's name, and the quote that stands around its value.
    pub name: (&'static str, &'static str),
}

/// Collects the changes of an answer, in which no field may come twice.
pub fn changes<'c>(pairs: impl IntoIterator<Item = (&'c [u8], &'c [u8])>) -> Changes {
    let mut changes = Changes::new();
    for (name, value) in pairs {
        let earlier = changes.insert(name.into(), value.into());
        assert!(earlier.is_none(), "{} comes twice", name.escape_ascii());
    }
    changes
}

/// Splits a text into entries, each of which is a line that passes `begins_entry` and the lines
/// that continue it.
pub fn entries(text: &[u8], begins_entry: fn(&[u8]) -> bool) -> Vec<Word> {
    let mut entries: Vec<Word> = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match entries.last_mut().filter(|_| !begins_entry(line)) {
            Some(entry) => entry.extend(line),
            None => entries.push(line.into()),
        }
    }
    entries
}
