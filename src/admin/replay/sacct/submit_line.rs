//! Reads the column SubmitLine as far as it can be trusted.
//!
//! The column has the client's arguments joined by spaces, without quotes. It lacks the directives
//! and the variables, so it can show that an option was given, but never that it was not.

use super::layout::Row;
use crate::base::bytes::{Bytes, Word, name_of};
use crate::base::environment::Environment;
use crate::grammar::{ClientContext, Scripts};
use crate::job::JobOptions;
use crate::policy::Role;
use crate::profile::Settings;

pub const CLIENTS: [&str; 3] = ["sbatch", "srun", "salloc"];
/// The options whose values often have spaces, so that the words after them may be part of those.
const FREE_TEXT: &str = "--wrap --comment --export --extra --bb";

/// The options on a job's command line.
#[derive(Default)]
pub struct SubmitLine {
    /// The options that were parsed before the first doubtful word.
    pub options: JobOptions,
    /// The words that may contain further options, which would override those above.
    doubtful: Vec<Word>,
}

/// Returns the client that has submitted the job. A job from slurmrestd or scrontab has none.
pub fn client(row: &Row) -> Option<&'static str> {
    let program = row.get("SubmitLine")?.words().next()?.file_name();
    CLIENTS.into_iter().find(|client| program.starts_with(client.as_bytes()))
}

impl SubmitLine {
    pub fn of(row: &Row, settings: &Settings) -> Option<Self> {
        let client = client(row)?.as_bytes();
        let grammar = Role::of(settings, client, client).job_grammar()?;
        let mut words: Vec<Word> = row.get("SubmitLine")?.words().skip(1).map(Word::from).collect();
        let is_name_plain = row.get("JobName").is_some_and(|name| name.words().nth(1).is_none());
        let is_free_text = |word: &Word| {
            let key = name_of(word);
            key.is_one_of(FREE_TEXT)
                || !is_name_plain && (key == b"--job-name" || key.starts_with(b"-J"))
        };
        let mut doubtful =
            words.split_off(words.iter().position(is_free_text).unwrap_or(words.len()));

        let env = Environment::new(&[]);
        let context = ClientContext::without_files(&env, settings);
        let request = grammar.parse(&words, &context, &mut Scripts::default()).ok()?;
        let [segment] = &request.segments[..] else { return None };
        // What looks like the script may be the second word of a value.
        doubtful.extend(segment.rest.iter().flat_map(|it| it.words.iter().cloned()));
        let options = grammar.merge(&request).into_iter().next()?;
        Some(Self { options, doubtful })
    }

    /// Whether one of these long options was typed, even if among the doubtful words.
    pub fn may_have(&self, keys: &str) -> bool {
        let is_named = |word: &Word| name_of(word).is_one_of(keys);
        self.options.iter().any(|it| it.key.is_one_of(keys)) || self.doubtful.iter().any(is_named)
    }

    /// Returns an option's value, unless a later word may have overridden it. That is any word
    /// which begins like the option's long name, or which is its short one.
    pub fn value(&self, key: &[u8]) -> Option<&[u8]> {
        let option = self.options.get(key)?;
        let short = SHORT.iter().find(|(long, _)| long.as_bytes() == key).map(|it| it.1.as_bytes());
        let may_override = |word: &Word| match name_of(word) {
            name @ [b'-', b'-', _, ..] => key.starts_with(name) || name.starts_with(b"--mem"),
            name @ [b'-', _, ..] => short.is_none_or(|short| name.starts_with(short)),
            _ => false,
        };
        (!self.doubtful.iter().any(may_override)).then_some(&option.value)
    }
}

/// The short names of the options whose values matter most. Any other option is taken to be
/// overridden by every short one.
const SHORT: [(&str, &str); 5] = [
    ("--time", "-t"),
    ("--partition", "-p"),
    ("--array", "-a"),
    ("--nodes", "-N"),
    ("--ntasks", "-n"),
];
