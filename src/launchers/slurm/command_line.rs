//! The words of sbatch, srun and salloc, as getopt_long(3) reads them in its `+` mode.

use std::ops::Range;

use super::Client;
use super::options::{Lookup, Options};
use crate::base::bytes::{Bytes, Word};
use crate::launchers::Unread;
use crate::profile::Takes;

pub struct Given<'w> {
    pub name: &'w [u8],
    /// Empty if there is none.
    pub value: &'w [u8],
    /// The place of the word that names it.
    pub index: usize,
}

/// The options of one component of a heterogeneous job.
pub struct Segment<'w> {
    pub given: Vec<Given<'w>>,
    pub words: Range<usize>,
    /// Behind the last option, unless that is unknown and might take the next word.
    pub insert_at: usize,
}

pub struct CommandLine<'w> {
    pub segments: Vec<Segment<'w>>,
    /// The place of the last segment's script or program.
    pub operand: Option<usize>,
}

const LONE_COLON: Unread =
    Unread::Ambiguous("Slurm reads a lone : behind -- or as an option's value in two ways");

impl<'w> CommandLine<'w> {
    pub fn read(options: Options<'w>, words: &'w [Word]) -> Result<Self, Unread> {
        let (mut segments, mut start) = (Vec::new(), 0);
        loop {
            let segment = Segment::read(options, words, start, false)?;
            let is_closed = words.get(segment.words.end).is_some_and(|word| word == b"--");
            let rest = segment.words.end + usize::from(is_closed);
            let asks_for_help = segment.asks_for_help();
            segments.push(segment);
            // Only srun looks for the next component behind a program's arguments.
            let reach = if options.client == Client::Srun { words.len() } else { 1 };
            match words[rest..].iter().take(reach).position(|word| word == b":") {
                Some(0) if is_closed => return Err(LONE_COLON),
                Some(offset) if !asks_for_help => start = rest + offset + 1,
                _ => return Ok(Self { segments, operand: (rest < words.len()).then_some(rest) }),
            }
        }
    }

    pub fn last(&self, name: &str) -> Option<&'w [u8]> {
        self.segments.iter().rev().find_map(|segment| segment.last(name)).map(|given| given.value)
    }
}

impl<'w> Segment<'w> {
    /// Among directives a stray word is fatal, so one behind an unknown option must be its value.
    pub fn read(
        options: Options<'w>,
        words: &'w [Word],
        start: usize,
        is_directives: bool,
    ) -> Result<Self, Unread> {
        let mut segment = Self { given: Vec::new(), words: start..start, insert_at: start };
        while let Some(word) = words
            .get(segment.words.end)
            .filter(|word| word.len() > 1 && word[0] == b'-' && *word != b"--")
        {
            let index = segment.words.end;
            let next = words.get(index + 1).map(Word::as_slice);
            let taken = match word.strip_prefix(b"--") {
                Some(long) => segment.add_long(options, long, next, index)?,
                None => Some(segment.add_shorts(options, &word[1..], next, index)?),
            };
            // The client stops here, whatever follows.
            if segment.given.last().is_some_and(Given::asks_for_help) {
                break;
            }
            segment.words.end += match (taken, next) {
                (Some(2), Some(b":")) if !is_directives => return Err(LONE_COLON),
                (Some(taken), _) => taken,
                (None, None) => 1,
                (None, Some(next)) if is_directives && !next.starts_with(b"-") => 2,
                (None, Some(_)) => return Err(Unread::UnknownOption(word.clone())),
            };
            segment.insert_at = if taken.is_some() { segment.words.end } else { index };
        }
        Ok(segment)
    }

    /// How many words the option takes up, if that is known.
    fn add_long(
        &mut self,
        options: Options<'w>,
        long: &'w [u8],
        next: Option<&'w [u8]>,
        index: usize,
    ) -> Result<Option<usize>, Unread> {
        let (typed, attached) =
            long.cut(b'=').map_or((long, None), |(name, value)| (name, Some(value)));
        let known = match options.long(typed) {
            Lookup::Found(known) => known,
            Lookup::Ambiguous => return Err(Unread::Rejected),
            Lookup::Unknown => return Ok(attached.map(|_| 1)),
        };
        let (value, taken) = match (known.takes, attached) {
            (Takes::Value, None) => (next.ok_or(Unread::Rejected)?, 2),
            (_, attached) => (attached.unwrap_or_default(), 1),
        };
        self.given.push(Given { name: known.name, value, index });
        Ok(Some(taken))
    }

    fn add_shorts(
        &mut self,
        options: Options<'w>,
        mut bundle: &'w [u8],
        next: Option<&'w [u8]>,
        index: usize,
    ) -> Result<usize, Unread> {
        while let [letter, rest @ ..] = bundle {
            // Plugins can only add long options.
            let known = options.short(*letter).ok_or(Unread::Rejected)?;
            let takes_next = known.takes == Takes::Value && rest.is_empty();
            let value = match known.takes {
                Takes::Nothing => b"",
                _ if takes_next => next.ok_or(Unread::Rejected)?,
                _ => rest,
            };
            let given = Given { name: known.name, value, index };
            let is_last = known.takes != Takes::Nothing || given.asks_for_help();
            self.given.push(given);
            if is_last {
                return Ok(1 + usize::from(takes_next));
            }
            bundle = rest;
        }
        Ok(1)
    }

    pub fn last(&self, name: &str) -> Option<&Given<'w>> {
        self.given.iter().rfind(|given| given.name == name.as_bytes())
    }

    pub fn asks_for_help(&self) -> bool {
        self.given.iter().any(Given::asks_for_help)
    }
}

impl Given<'_> {
    fn asks_for_help(&self) -> bool {
        matches!(
            (self.name, self.value),
            (b"help" | b"usage" | b"version" | b"autocomplete", _) | (b"mpi", b"list")
        )
    }
}
