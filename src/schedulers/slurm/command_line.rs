//! The words of sbatch, srun and salloc, as getopt_long(3) reads them in its `+` mode.
//!
//! A lone `:` parts the components of a heterogeneous job, as in `sbatch -n1 : -n8 job.sh`.

use std::ops::Range;

use super::client::Client;
use super::options::{Lookup, Options};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{Spot, Unread};
use crate::profile::Takes;

pub struct Given<'w> {
    /// In full, however it was typed.
    pub name: &'w [u8],
    /// Empty if there is none.
    pub value: &'w [u8],
    /// The place of the word that names it.
    pub index: usize,
    pub spot: Spot,
}

/// The options of one component.
pub struct Segment<'w> {
    pub given: Vec<Given<'w>>,
    pub words: Range<usize>,
    /// Behind the last option, unless that is unknown and might take the next word.
    pub insert_at: usize,
}

pub struct CommandLine<'w> {
    /// At least one.
    pub segments: Vec<Segment<'w>>,
    /// The place of the last segment's script or program.
    pub operand: Option<usize>,
}

/// Where the words come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    OnCommandLine,
    InDirectives,
}

/// A word that begins with `--`.
pub enum Long<'w> {
    Known(Given<'w>),
    /// `--plugin=value`, which cannot take the next word.
    UnknownWithValue(Given<'w>),
    Unknown,
}

/// sbatch first reads its words with every `:` dropped, and then reads them with the colons
/// (sbatch/opt.c, `process_options_first_pass`).
fn lone_colon() -> Unread {
    Unread::Ambiguous("Slurm reads a lone : behind -- or as an option's value in two ways")
}

impl<'w> CommandLine<'w> {
    pub fn read(options: Options<'w>, words: &'w [Word]) -> Result<Self, Unread> {
        let (mut segments, mut start) = (Vec::new(), 0);
        loop {
            let segment = Segment::read(options, words, start, Written::OnCommandLine)?;
            let is_closed = words.get(segment.words.end).is_some_and(|word| word == b"--");
            let rest = segment.words.end + usize::from(is_closed);
            let asks_for_help = segment.asks_for_help();
            segments.push(segment);
            // Only srun looks for the next component behind a program: `srun a.out -x : b.out`.
            let reach = if options.client == Client::Srun { words.len() } else { 1 };
            match words[rest..].iter().take(reach).position(|word| word == b":") {
                Some(0) if is_closed => return Err(lone_colon()),
                Some(offset) if !asks_for_help => start = rest + offset + 1,
                _ if rest < words.len() => return Ok(Self { segments, operand: Some(rest) }),
                _ => return Ok(Self { segments, operand: None }),
            }
        }
    }

    /// The last segment applies again to each of the script's further components.
    pub fn segment(&self, component: usize) -> &Segment<'w> {
        &self.segments[component.min(self.segments.len() - 1)]
    }

    /// The last value of an option, in any segment.
    pub fn last(&self, name: &str) -> Option<&'w [u8]> {
        self.segments.iter().rev().find_map(|segment| segment.last(name)).map(|given| given.value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.last(name).is_some()
    }

    pub fn asks_for_help(&self) -> bool {
        self.segments.iter().any(Segment::asks_for_help)
    }
}

impl<'w> Segment<'w> {
    /// The options from `start` up to the first word that is none.
    pub fn read(
        options: Options<'w>,
        words: &'w [Word],
        start: usize,
        written: Written,
    ) -> Result<Self, Unread> {
        let mut segment = Self { given: Vec::new(), words: start..start, insert_at: start };
        let mut index = start;
        while words.get(index).is_some_and(|word| is_option(word)) {
            let known_end = segment.add_option(options, words, index)?;
            // The client stops here, whatever follows.
            if segment.given.last().is_some_and(Given::asks_for_help) {
                break;
            }
            let end = match known_end {
                Some(end) => end,
                None => end_of_unknown(words, index, written)?,
            };
            if known_end.is_none() {
                let spot = if end > index + 1 {
                    Spot::whole(index + 1)
                } else {
                    Spot::ending(words, index, b"")
                };
                segment.given.push(Given::new(&words[index]["--".len()..], words, index, spot)?);
            }
            if written == Written::OnCommandLine && words[end - 1] == b":" {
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
        options: Options<'w>,
        words: &'w [Word],
        index: usize,
    ) -> Result<Option<usize>, Unread> {
        if !words[index].starts_with(b"--") {
            return self.add_shorts(options, words, index).map(Some);
        }
        match read_long(options, words, index)? {
            Long::Known(given) | Long::UnknownWithValue(given) => {
                let end = given.spot.index + 1;
                self.given.push(given);
                Ok(Some(end))
            }
            Long::Unknown => Ok(None),
        }
    }

    /// A bundle such as `-Hn4`. Returns the place behind it and its value.
    fn add_shorts(
        &mut self,
        options: Options<'w>,
        words: &'w [Word],
        index: usize,
    ) -> Result<usize, Unread> {
        let word = &words[index];
        for (offset, &letter) in word.iter().enumerate().skip(1) {
            // Plugins can only add long options.
            let known = options.short(letter).ok_or(Unread::Rejected)?;
            let spot = match known.takes {
                Takes::Nothing => Spot { index, start: word.len() },
                Takes::Value if offset + 1 == word.len() => Spot::whole(index + 1),
                Takes::Value | Takes::OptionalValue => Spot { index, start: offset + 1 },
            };
            let given = Given::new(known.name, words, index, spot)?;
            let ends_bundle = known.takes != Takes::Nothing || given.asks_for_help();
            self.given.push(given);
            if ends_bundle {
                return Ok(spot.index + 1);
            }
        }
        Ok(index + 1)
    }

    pub fn last(&self, name: &str) -> Option<&Given<'w>> {
        self.given.iter().rfind(|given| given.name == name.as_bytes())
    }

    fn asks_for_help(&self) -> bool {
        self.given.iter().any(Given::asks_for_help)
    }
}

pub fn read_long<'w>(
    options: Options<'w>,
    words: &'w [Word],
    index: usize,
) -> Result<Long<'w>, Unread> {
    let long = &words[index]["--".len()..];
    let (typed, attached) =
        long.cut(b'=').map_or((long, None), |(name, value)| (name, Some(value)));
    let known = match options.long(typed) {
        Lookup::Found(known) => known,
        Lookup::Ambiguous => return Err(Unread::Rejected),
        Lookup::Unknown => {
            let Some(value) = attached else { return Ok(Long::Unknown) };
            let spot = Spot::ending(words, index, value);
            return Given::new(typed, words, index, spot).map(Long::UnknownWithValue);
        }
    };
    let spot = match (known.takes, attached) {
        (Takes::Value, None) => Spot::whole(index + 1),
        _ => Spot::ending(words, index, attached.unwrap_or_default()),
    };
    Given::new(known.name, words, index, spot).map(Long::Known)
}

fn is_option(word: &[u8]) -> bool {
    word.starts_with(b"-") && word != b"-" && word != b"--"
}

/// Where `--plugin` ends. Among directives a stray word is fatal, so one there must be its value.
fn end_of_unknown(words: &[Word], index: usize, written: Written) -> Result<usize, Unread> {
    match words.get(index + 1) {
        None => Ok(index + 1),
        Some(next) if written == Written::InDirectives && !next.starts_with(b"-") => Ok(index + 2),
        Some(_) => Err(Unread::UnknownOption(words[index].clone())),
    }
}

impl<'w> Given<'w> {
    /// The client rejects an option whose value would stand behind the last word.
    fn new(name: &'w [u8], words: &'w [Word], index: usize, spot: Spot) -> Result<Self, Unread> {
        let word = words.get(spot.index).ok_or(Unread::Rejected)?;
        Ok(Self { name, value: &word[spot.start..], index, spot })
    }

    fn asks_for_help(&self) -> bool {
        matches!(
            (self.name, self.value),
            (b"help" | b"usage" | b"version" | b"autocomplete", _) | (b"mpi", b"list")
        )
    }
}
