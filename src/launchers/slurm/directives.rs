//! A script's `#SBATCH` lines.

use super::command_line::Segment;
use super::options::Options;
use crate::base::bytes::{Bytes, Word};
use crate::launchers::Unread;

/// One option that a directive gives.
pub struct Directive {
    pub name: Word,
    pub value: Word,
    pub line: usize,
}

/// What an unquoted backslash does to a space.
#[derive(Clone, Copy)]
pub enum EscapedSpace {
    /// Up to 23.11.
    Splits,
    /// From 24.05.
    Joins,
}

/// The directives of each component.
pub fn read(options: Options, script: &[u8]) -> Result<Vec<Vec<Directive>>, Unread> {
    let newer = read_as(options, script, EscapedSpace::Joins);
    if !head(script)
        .any(|(_, line)| line.windows(2).any(|pair| pair[0] == b'\\' && is_space(pair[1])))
    {
        return newer;
    }
    // Usually one reading leaves a stray word, and a release that reads it so rejects the script.
    match (newer, read_as(options, script, EscapedSpace::Splits)) {
        (Ok(newer), Ok(older)) if newer.iter().map(Vec::len).ne(older.iter().map(Vec::len)) => {
            Err(Unread::Ambiguous(
                "a directive has a backslash before a space, which Slurm's releases read differently",
            ))
        }
        (Err(Unread::Rejected), older) => older,
        (newer, _) => newer,
    }
}

/// What follows `#SBATCH` on each line before the first command, with the line's number.
fn head(script: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let is_before_commands = |line: &&[u8]| {
        line.iter().find(|&&byte| !is_space(byte)).is_none_or(|&first| first == b'#')
    };
    let lines = (1..).zip(script.fields(b'\n').take_while(is_before_commands));
    lines.filter_map(|(number, line)| {
        Some((number, line.strip_prefix(b"#SBATCH").or(line.strip_prefix(b"#SLURM"))?))
    })
}

fn read_as(
    options: Options,
    script: &[u8],
    escaped_space: EscapedSpace,
) -> Result<Vec<Vec<Directive>>, Unread> {
    let mut components = Vec::new();
    let (mut words, mut lines) = (Vec::new(), Vec::new());
    for (number, line) in head(script) {
        let (found, has_marker) = split(line, escaped_space)?;
        if found.is_empty() && has_marker {
            components.push(component(options, &words, &lines)?);
            words.clear();
            lines.clear();
        }
        words.extend(found);
        lines.resize(words.len(), number);
    }
    components.push(component(options, &words, &lines)?);
    Ok(components)
}

fn component(options: Options, words: &[Word], lines: &[usize]) -> Result<Vec<Directive>, Unread> {
    let segment = Segment::read(options, words, 0, true)?;
    if !matches!(&words[segment.words.end..], [] | [_] if words[segment.words.end..].iter().all(|word| word == b"--"))
    {
        return Err(Unread::Rejected);
    }
    Ok(segment
        .given
        .iter()
        .map(|given| Directive {
            name: given.name.to_vec(),
            value: given.value.to_vec(),
            line: lines[given.index],
        })
        .collect())
}

/// A line's words, and whether `hetjob` or `packjob` ended them.
pub fn split(mut line: &[u8], escaped_space: EscapedSpace) -> Result<(Vec<Word>, bool), Unread> {
    let mut words = Vec::new();
    loop {
        line = &line[line.iter().take_while(|&&byte| is_space(byte)).count()..];
        if line.starts_with(b":") {
            return Err(Unread::Rejected);
        }
        let (word, rest) = first_word(line, escaped_space)?;
        let is_marker =
            word.eq_ignore_ascii_case(b"hetjob") || word.eq_ignore_ascii_case(b"packjob");
        if word.is_empty() || is_marker {
            return Ok((words, is_marker));
        }
        words.push(word);
        line = rest;
    }
}

fn first_word(line: &[u8], escaped_space: EscapedSpace) -> Result<(Word, &[u8]), Unread> {
    let (mut word, mut open, mut is_escaped) = (Word::new(), None, false);
    for (offset, &byte) in line.iter().enumerate() {
        let was_escaped = std::mem::take(&mut is_escaped);
        let is_joined =
            open.is_some() || was_escaped && matches!(escaped_space, EscapedSpace::Joins);
        match byte {
            0 => return Err(Unread::Rejected),
            _ if is_space(byte) && !is_joined => return Ok((word, &line[offset..])),
            _ if was_escaped => word.push(byte),
            b'\\' => is_escaped = true,
            _ if open == Some(byte) => open = None,
            b'"' | b'\'' if open.is_none() => open = Some(byte),
            b'#' if open.is_none() => return Ok((word, b"")),
            _ => word.push(byte),
        }
    }
    if open.is_some() { Err(Unread::Rejected) } else { Ok((word, b"")) }
}

/// As isspace(3), which has the vertical tab.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}
