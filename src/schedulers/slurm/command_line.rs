//! Parses the arguments of sbatch, srun and salloc as getopt_long(3) does in its `+` mode, in which
//! the first operand ends the options.
//!
//! A lone `:` separates the components of a heterogeneous job, as in `sbatch -n1 : -n8 job.sh`.

use std::ops::Range;

use super::options::{Client, Lookup, OptionTable};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};
use crate::profile::Takes;

/// One option, with its position among the words of a command line or of the directives.
pub struct ParsedOption<'w> {
    /// The option's long name without dashes, even if the user typed a letter or a prefix.
    pub name: &'w [u8],
    /// The value, which is empty if the option has none.
    pub value: &'w [u8],
    /// The index of the word that names the option.
    pub index: usize,
    pub position: ValuePosition,
}

/// The options of one component, from the command line or from the script's directives.
pub struct ParsedSegment<'w> {
    pub options: Vec<ParsedOption<'w>>,
    /// The indices of the words that the options and their values occupy.
    pub words: Range<usize>,
    /// The index at which a new option must be added. That is after the last option, but before it
    /// if it is unknown, because an unknown option might take the new word as its value.
    pub insert_at: usize,
}

/// A parsed command line, which borrows from the client's arguments.
///
/// `parse.rs` makes one for each call, finds the kind of job and the script from it, and then
/// converts it into the segments of a `Request`.
pub struct CommandLine<'w> {
    /// One segment for each component. There is always at least one.
    pub segments: Vec<ParsedSegment<'w>>,
    /// The index of the word that names the last segment's script or program.
    pub operand: Option<usize>,
}

/// Where the words come from, which decides how an unknown option and a lone `:` are parsed.
#[derive(Clone, Copy, PartialEq)]
pub enum WordSource {
    OnCommandLine,
    InDirectives,
}

/// The result of parsing a word that begins with `--`.
pub enum LongOption<'w> {
    Known(ParsedOption<'w>),
    /// An unknown option such as `--plugin=value`. It has its value, so it cannot take the next
    /// word.
    UnknownWithValue(ParsedOption<'w>),
    /// An unknown option such as `--plugin`, which may or may not take the next word.
    Unknown,
}

/// Returns the error for a `:` that follows `--` or is an option's value. Such a call is ambiguous,
/// because sbatch parses its arguments once with every `:` dropped, and then again with the colons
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
            // Only srun looks for another component after a program: `srun a.out -x : b.out`.
            let reach = if table.client == Client::Srun { words.len() } else { 1 };
            match words[rest..].iter().take(reach).position(|word| word == b":") {
                Some(0) if is_closed => return Err(lone_colon()),
                Some(offset) if !asks_for_help => start = rest + offset + 1,
                _ if rest < words.len() => return Ok(Self { segments, operand: Some(rest) }),
                _ => return Ok(Self { segments, operand: None }),
            }
        }
    }

    /// Returns, for each segment, the index of its program if it names one. `words` are those that
    /// were parsed.
    pub fn programs(&self, words: &[Word]) -> Vec<Option<usize>> {
        let program = |segment: &ParsedSegment| {
            let end = segment.words.end;
            let index = end + usize::from(words.get(end)? == b"--");
            (words.get(index)? != b":").then_some(index)
        };
        self.segments.iter().map(program).collect()
    }

    /// Returns the last value of an option, whichever segment has it.
    pub fn last(&self, name: &str) -> Option<&'w [u8]> {
        self.segments.iter().rev().find_map(|segment| segment.last(name)).map(|it| it.value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.last(name).is_some()
    }

    pub fn asks_for_help(&self) -> bool {
        self.segments.iter().any(ParsedSegment::asks_for_help)
    }
}

impl<'w> ParsedSegment<'w> {
    /// Parses the options from index `start` up to the first word that is not an option.
    pub fn read(
        table: OptionTable<'w>,
        words: &'w [Word],
        start: usize,
        source: WordSource,
    ) -> Result<Self, ParseError> {
        let mut segment = Self { options: Vec::new(), words: start..start, insert_at: start };
        let mut index = start;
        while words.get(index).is_some_and(|word| is_option(word)) {
            let known_end = segment.add_option(table, words, index)?;
            // The client prints its help and exits here, so the remaining words do not matter.
            if segment.options.last().is_some_and(ParsedOption::asks_for_help) {
                break;
            }
            let end = match known_end {
                Some(end) => end,
                None => end_of_unknown(words, index, source)?,
            };
            if known_end.is_none() {
                let position = if end > index + 1 {
                    ValuePosition::whole(index + 1)
                } else {
                    ValuePosition::ending(words, index, b"")
                };
                let name = &words[index]["--".len()..];
                segment.options.push(ParsedOption::new(name, words, index, position)?);
            }
            if source == WordSource::OnCommandLine && words[end - 1] == b":" {
                return Err(lone_colon());
            }
            segment.insert_at = known_end.unwrap_or(index);
            index = end;
        }
        segment.words.end = index;
        Ok(segment)
    }

    /// Adds the option at `index`. Returns the index of the word after its value, or `None` if the
    /// option is unknown and may take the next word, in which case nothing is added.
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
            LongOption::Known(parsed) | LongOption::UnknownWithValue(parsed) => {
                let end = parsed.position.index + 1;
                self.options.push(parsed);
                Ok(Some(end))
            }
            LongOption::Unknown => Ok(None),
        }
    }

    /// Adds each option of a bundle such as `-Hn4`. Returns the index of the word after the bundle
    /// and its value.
    fn add_shorts(
        &mut self,
        table: OptionTable<'w>,
        words: &'w [Word],
        index: usize,
    ) -> Result<usize, ParseError> {
        let word = &words[index];
        for (offset, &letter) in word.iter().enumerate().skip(1) {
            // An unknown letter is an error, because SPANK plugins can only add long options.
            let known = table.short(letter).ok_or(ParseError::Rejected)?;
            let position = match known.takes {
                Takes::Nothing => ValuePosition { index, start: word.len() },
                Takes::Value if offset + 1 == word.len() => ValuePosition::whole(index + 1),
                Takes::Value | Takes::OptionalValue => ValuePosition { index, start: offset + 1 },
            };
            let parsed = ParsedOption::new(known.name, words, index, position)?;
            let ends_bundle = known.takes != Takes::Nothing || parsed.asks_for_help();
            self.options.push(parsed);
            if ends_bundle {
                return Ok(position.index + 1);
            }
        }
        Ok(index + 1)
    }

    pub fn last(&self, name: &str) -> Option<&ParsedOption<'w>> {
        self.options.iter().rfind(|parsed| parsed.name == name.as_bytes())
    }

    fn asks_for_help(&self) -> bool {
        self.options.iter().any(ParsedOption::asks_for_help)
    }
}

/// Parses the long option at `index`, whose name may be abbreviated.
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

/// Returns the index of the word after an unknown option such as `--plugin`, if that can be told.
///
/// sbatch rejects a stray word among directives, so there such a word must be the option's value.
/// On the command line the next word could just as well be the script.
fn end_of_unknown(words: &[Word], index: usize, source: WordSource) -> Result<usize, ParseError> {
    match words.get(index + 1) {
        None => Ok(index + 1),
        Some(next) if source == WordSource::InDirectives && !next.starts_with(b"-") => {
            Ok(index + 2)
        }
        Some(_) => Err(ParseError::UnknownOption(words[index].clone())),
    }
}

impl<'w> ParsedOption<'w> {
    /// Fails, as the client does, if the option needs a value and the words have run out.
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
            (b"help" | b"usage" | b"version" | b"autocomplete", _)
                | (b"mpi", b"list")
                | (b"gres", b"help" | b"list")
        )
    }
}
