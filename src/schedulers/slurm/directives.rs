//! Parses a script's `#SBATCH` lines as sbatch does (sbatch/opt.c, `_opt_batch_script`).
//!
//! The words of all lines make one list, so an option's value may stand on the next line.
//! `#SBATCH hetjob` begins the list of the next component.

use std::rc::Rc;

use super::command_line::{ParsedSegment, WordSource};
use super::options::{OptionTable, key_of};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::ParseError;
use crate::job::{JobOption, ValueSource};

/// What an unquoted backslash does to a space, as in `#SBATCH -J two\ words`.
#[derive(Clone, Copy, PartialEq)]
pub enum EscapedSpace {
    /// The space ends the word, as it does up to Slurm 23.11.
    Splits,
    /// The space is part of the word, as it is from Slurm 24.05.
    Joins,
}

/// The words that follow `#SBATCH` on one line.
pub struct DirectiveLine {
    pub words: Vec<Word>,
    /// Whether `hetjob` or `packjob` ended the words.
    has_marker: bool,
}

/// The words of one component, and the number of the line on which each stands.
#[derive(Default)]
struct ComponentWords {
    words: Vec<Word>,
    lines: Vec<usize>,
}

/// Returns the directives of each component.
///
/// The release of Slurm is not known here, so a script with an escaped space is parsed both ways.
pub fn read(table: OptionTable, script: &[u8]) -> Result<Vec<Vec<Rc<JobOption>>>, ParseError> {
    let newer = read_as(table, script, EscapedSpace::Joins);
    if !directive_lines(script).any(|(_, line)| has_escaped_space(line)) {
        return newer;
    }
    // Usually one way of parsing leaves a stray word. A release that parses it that way rejects the
    // script, so only the other result matters.
    match (newer, read_as(table, script, EscapedSpace::Splits)) {
        (Ok(newer), Ok(older)) if newer.iter().map(Vec::len).ne(older.iter().map(Vec::len)) => {
            let why = "a directive has a backslash before a space, \
                which Slurm's releases read differently";
            Err(ParseError::Ambiguous(why))
        }
        (Err(ParseError::Rejected), older) => older,
        (newer, _) => newer,
    }
}

/// Yields the line number and the text after `#SBATCH` of each directive before the first command.
fn directive_lines(script: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let is_blank_or_comment = |line: &&[u8]| matches!(without_indent(line), [] | [b'#', ..]);
    let lines = (1..).zip(script.fields(b'\n').take_while(is_blank_or_comment));
    lines.filter_map(|(number, line)| {
        Some((number, line.strip_prefix(b"#SBATCH").or(line.strip_prefix(b"#SLURM"))?))
    })
}

fn read_as(
    table: OptionTable,
    script: &[u8],
    escaped_space: EscapedSpace,
) -> Result<Vec<Vec<Rc<JobOption>>>, ParseError> {
    let mut components = Vec::new();
    let mut gathered = ComponentWords::default();
    for (number, text) in directive_lines(script) {
        let line = DirectiveLine::split(text, escaped_space)?;
        // After other words, as in `#SBATCH -n1 hetjob`, the marker only ends its line.
        if line.has_marker && line.words.is_empty() {
            components.push(std::mem::take(&mut gathered).into_directives(table)?);
        }
        for word in line.words {
            gathered.words.push(word);
            gathered.lines.push(number);
        }
    }
    components.push(gathered.into_directives(table)?);
    Ok(components)
}

impl ComponentWords {
    fn into_directives(self, table: OptionTable) -> Result<Vec<Rc<JobOption>>, ParseError> {
        let segment = ParsedSegment::read(table, &self.words, 0, WordSource::InDirectives)?;
        // sbatch fails with "Invalid directive found" at any word that is not an option, as in
        // `#SBATCH -n 1 2`. A final `--` is allowed, because getopt consumes it.
        match &self.words[segment.words.end..] {
            [] => {}
            [only] if only == b"--" => {}
            _ => return Err(ParseError::Rejected),
        }
        let directives = segment.options.iter().map(|parsed| {
            let source = ValueSource::Directive(Some(("#SBATCH", self.lines[parsed.index])));
            Rc::new(JobOption::new(key_of(parsed.name), parsed.value, source))
        });
        Ok(directives.collect())
    }
}

impl DirectiveLine {
    /// Splits the text of a directive into words as sbatch does (sbatch/opt.c, `get_argument`).
    pub fn split(mut text: &[u8], escaped_space: EscapedSpace) -> Result<Self, ParseError> {
        let mut words = Vec::new();
        loop {
            text = without_indent(text);
            // A colon separates components on the command line, but is an error in a directive.
            if text.starts_with(b":") {
                return Err(ParseError::Rejected);
            }
            let (word, rest) = first_word(text, escaped_space)?;
            let has_marker =
                word.eq_ignore_ascii_case(b"hetjob") || word.eq_ignore_ascii_case(b"packjob");
            if word.is_empty() || has_marker {
                return Ok(Self { words, has_marker });
            }
            words.push(word);
            text = rest;
        }
    }
}

/// Returns the first word without its quotes and backslashes, and the text that follows it.
fn first_word(text: &[u8], escaped_space: EscapedSpace) -> Result<(Word, &[u8]), ParseError> {
    let (mut word, mut open, mut is_escaped) = (Word::new(), None, false);
    for (offset, &byte) in text.iter().enumerate() {
        let was_escaped = std::mem::take(&mut is_escaped);
        let keeps_space = open.is_some() || was_escaped && escaped_space == EscapedSpace::Joins;
        match byte {
            0 => return Err(ParseError::Rejected),
            _ if is_space(byte) && !keeps_space => return Ok((word, &text[offset..])),
            _ if was_escaped => word.push(byte),
            b'\\' => is_escaped = true,
            _ if open == Some(byte) => open = None,
            b'"' | b'\'' if open.is_none() => open = Some(byte),
            // A comment can begin even inside a word: `-J a#b` names the job `a`.
            b'#' if open.is_none() => return Ok((word, b"")),
            _ => word.push(byte),
        }
    }
    if open.is_some() { Err(ParseError::Rejected) } else { Ok((word, b"")) }
}

fn has_escaped_space(line: &[u8]) -> bool {
    line.windows(2).any(|pair| pair[0] == b'\\' && is_space(pair[1]))
}

fn without_indent(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_space(byte)).count()..]
}

/// Matches what isspace(3) does. Rust's `is_ascii_whitespace` leaves out the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[cfg(test)]
mod tests {
    use super::super::options::Client;
    use super::*;
    use crate::base::bytes::lossy;

    fn shown(script: &str) -> String {
        let one = |it: &Rc<JobOption>| {
            let ValueSource::Directive(Some((_, line))) = it.source else { panic!("{it:?}") };
            format!("{}={}@{line}", lossy(&it.key[2..]), lossy(&it.value))
        };
        let component =
            |all: &Vec<Rc<JobOption>>| all.iter().map(one).collect::<Vec<_>>().join(" ");
        match read(OptionTable { client: Client::Sbatch, spank: &[] }, script.as_bytes()) {
            Ok(components) => components.iter().map(component).collect::<Vec<_>>().join(" : "),
            Err(ParseError::Ambiguous(_)) => "Ambiguous".into(),
            Err(why) => format!("{why:?}"),
        }
    }

    #[test]
    fn directives_are_read_as_sbatch_does() {
        let cases = [
            ("#!/bin/sh\n\n  # note\n#SBATCH -n1 -H\nrun\n#SBATCH -n2", "ntasks=1@4 hold=@4"),
            (" #SBATCH -n1", ""),
            ("#SBATCH -J\n#SBATCH name", "job-name=name@1"),
            ("#SBATCH -J 'a #b' # comment", "job-name=a #b@1"),
            ("#SBATCH -J a#b", "job-name=a@1"),
            ("#SBATCH -J two\\ words", "job-name=two words@1"),
            ("#SBATCH -J one\\ -H", "Ambiguous"),
            ("#SBATCH -n1\n#SBATCH HETJOB\n#SBATCH -n2", "ntasks=1@1 : ntasks=2@3"),
            ("#SBATCH -n1 hetjob -n2", "ntasks=1@1"),
            ("#SBATCH --plugin value -n1 --", "plugin=value@1 ntasks=1@1"),
            ("#SBATCH -n 1 2", "Rejected"),
            ("#SBATCH -n1 : -n2", "Rejected"),
            ("#SBATCH -J 'open", "Rejected"),
        ];
        for (script, expected) in cases {
            assert_eq!(shown(script), expected, "{script}");
        }
    }
}
