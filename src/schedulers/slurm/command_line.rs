//! The words of sbatch, srun and salloc, as getopt_long(3) reads them in its `+` mode.
//!
//! A lone `:` parts the components of a heterogeneous job, as in `sbatch -n1 : -n8 job.sh`.

use std::ops::Range;

use super::options::Client;
use super::options::{Lookup, OptionTable};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};
use crate::profile::Takes;

pub struct ParsedOption<'w> {
    /// In full, however it was typed.
    pub name: &'w [u8],
    /// Empty if there is none.
    pub value: &'w [u8],
    /// The place of the word that names it.
    pub index: usize,
    pub position: ValuePosition,
}

/// The options of one component.
pub struct ParsedSegment<'w> {
    pub given: Vec<ParsedOption<'w>>,
    pub words: Range<usize>,
    /// Behind the last option, unless that is unknown and might take the next word.
    pub insert_at: usize,
}

pub struct CommandLine<'w> {
    /// At least one.
    pub segments: Vec<ParsedSegment<'w>>,
    /// The place of the last segment's script or program.
    pub operand: Option<usize>,
}

/// Where the words come from.
#[derive(Clone, Copy, PartialEq)]
pub enum WordSource {
    OnCommandLine,
    InDirectives,
}

/// A word that begins with `--`.
pub enum LongOption<'w> {
    Known(ParsedOption<'w>),
    /// `--plugin=value`, which cannot take the next word.
    UnknownWithValue(ParsedOption<'w>),
    Unknown,
}

/// sbatch first reads its words with every `:` dropped, and then reads them with the colons
/// (sbatch/opt.c, `process_options_first_pass`).
fn lone_colon() -> ParseError {
    ParseError::Ambiguous("Slurm reads a lone : behind -- or as an option's value in two ways")
}

impl<'w> CommandLine<'w> {
    pub fn read(table: OptionTable<'w>, words: &'w [Word]) -> Result<Self, ParseError> {
        let (mut segments, mut start) = (Vec::new(), 0);
        loop {
            let segment = ParsedSegment::read(table, words, start, WordSource::OnCommandLine)?;
            let is_closed = words.get(segment.words.end).is_some_and(|word| word == b"--");
            let rest = segment.words.end + usize::from(is_closed);
            let asks_for_help = segment.asks_for_help();
            segments.push(segment);
            // Only srun looks for the next component behind a program: `srun a.out -x : b.out`.
            let reach = if table.client == Client::Srun { words.len() } else { 1 };
            match words[rest..].iter().take(reach).position(|word| word == b":") {
                Some(0) if is_closed => return Err(lone_colon()),
                Some(offset) if !asks_for_help => start = rest + offset + 1,
                _ if rest < words.len() => return Ok(Self { segments, operand: Some(rest) }),
                _ => return Ok(Self { segments, operand: None }),
            }
        }
    }

    /// The last value of an option, in any segment.
    pub fn last(&self, name: &str) -> Option<&'w [u8]> {
        self.segments.iter().rev().find_map(|segment| segment.last(name)).map(|given| given.value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.last(name).is_some()
    }

    pub fn asks_for_help(&self) -> bool {
        self.segments.iter().any(ParsedSegment::asks_for_help)
    }
}

impl<'w> ParsedSegment<'w> {
    /// The options from `start` up to the first word that is none.
    pub fn read(
        table: OptionTable<'w>,
        words: &'w [Word],
        start: usize,
        written: WordSource,
    ) -> Result<Self, ParseError> {
        let mut segment = Self { given: Vec::new(), words: start..start, insert_at: start };
        let mut index = start;
        while words.get(index).is_some_and(|word| is_option(word)) {
            let known_end = segment.add_option(table, words, index)?;
            // The client stops here, whatever follows.
            if segment.given.last().is_some_and(ParsedOption::asks_for_help) {
                break;
            }
            let end = match known_end {
                Some(end) => end,
                None => end_of_unknown(words, index, written)?,
            };
            if known_end.is_none() {
                let position = if end > index + 1 {
                    ValuePosition::whole(index + 1)
                } else {
                    ValuePosition::ending(words, index, b"")
                };
                segment.given.push(ParsedOption::new(
                    &words[index]["--".len()..],
                    words,
                    index,
                    position,
                )?);
            }
            if written == WordSource::OnCommandLine && words[end - 1] == b":" {
                return Err(lone_colon());
            }
            segment.insert_at = known_end.unwrap_or(index);
            index = end;
        }
        segment.words.end = index;
        Ok(segment)
    }

    /// Returns the place behind the option and its value, if that is known.
    fn add_option(
        &mut self,
        table: OptionTable<'w>,
        words: &'w [Word],
        index: usize,
    ) -> Result<Option<usize>, ParseError> {
        if !words[index].starts_with(b"--") {
            return self.add_shorts(table, words, index).map(Some);
        }
        match read_long(table, words, index)? {
            LongOption::Known(given) | LongOption::UnknownWithValue(given) => {
                let end = given.position.index + 1;
                self.given.push(given);
                Ok(Some(end))
            }
            LongOption::Unknown => Ok(None),
        }
    }

    /// A bundle such as `-Hn4`. Returns the place behind it and its value.
    fn add_shorts(
        &mut self,
        table: OptionTable<'w>,
        words: &'w [Word],
        index: usize,
    ) -> Result<usize, ParseError> {
        let word = &words[index];
        for (offset, &letter) in word.iter().enumerate().skip(1) {
            // Plugins can only add long options.
            let known = table.short(letter).ok_or(ParseError::Rejected)?;
            let position = match known.takes {
                Takes::Nothing => ValuePosition { index, start: word.len() },
                Takes::Value if offset + 1 == word.len() => ValuePosition::whole(index + 1),
                Takes::Value | Takes::OptionalValue => ValuePosition { index, start: offset + 1 },
            };
            let given = ParsedOption::new(known.name, words, index, position)?;
            let ends_bundle = known.takes != Takes::Nothing || given.asks_for_help();
            self.given.push(given);
            if ends_bundle {
                return Ok(position.index + 1);
            }
        }
        Ok(index + 1)
    }

    pub fn last(&self, name: &str) -> Option<&ParsedOption<'w>> {
        self.given.iter().rfind(|given| given.name == name.as_bytes())
    }

    fn asks_for_help(&self) -> bool {
        self.given.iter().any(ParsedOption::asks_for_help)
    }
}

pub fn read_long<'w>(
    table: OptionTable<'w>,
    words: &'w [Word],
    index: usize,
) -> Result<LongOption<'w>, ParseError> {
    let long = &words[index]["--".len()..];
    let (typed, attached) =
        long.cut(b'=').map_or((long, None), |(name, value)| (name, Some(value)));
    let known = match table.long(typed) {
        Lookup::Found(known) => known,
        Lookup::Ambiguous => return Err(ParseError::Rejected),
        Lookup::Unknown => {
            let Some(value) = attached else { return Ok(LongOption::Unknown) };
            let position = ValuePosition::ending(words, index, value);
            return ParsedOption::new(typed, words, index, position)
                .map(LongOption::UnknownWithValue);
        }
    };
    let position = match (known.takes, attached) {
        (Takes::Value, None) => ValuePosition::whole(index + 1),
        _ => ValuePosition::ending(words, index, attached.unwrap_or_default()),
    };
    ParsedOption::new(known.name, words, index, position).map(LongOption::Known)
}

fn is_option(word: &[u8]) -> bool {
    word.starts_with(b"-") && word != b"-" && word != b"--"
}

/// Where `--plugin` ends. Among directives a stray word is fatal, so one there must be its value.
fn end_of_unknown(words: &[Word], index: usize, written: WordSource) -> Result<usize, ParseError> {
    match words.get(index + 1) {
        None => Ok(index + 1),
        Some(next) if written == WordSource::InDirectives && !next.starts_with(b"-") => {
            Ok(index + 2)
        }
        Some(_) => Err(ParseError::UnknownOption(words[index].clone())),
    }
}

impl<'w> ParsedOption<'w> {
    /// The client rejects an option whose value would stand behind the last word.
    fn new(
        name: &'w [u8],
        words: &'w [Word],
        index: usize,
        position: ValuePosition,
    ) -> Result<Self, ParseError> {
        let word = words.get(position.index).ok_or(ParseError::Rejected)?;
        Ok(Self { name, value: &word[position.start..], index, position })
    }

    fn asks_for_help(&self) -> bool {
        matches!(
            (self.name, self.value),
            (b"help" | b"usage" | b"version" | b"autocomplete", _) | (b"mpi", b"list")
        )
    }
}
