//! Parses options of one letter in the way that getopt(3) does.

use super::parse_error::ParseError;
use super::patch::ValuePosition;
use super::script::Operand;
use crate::base::bytes::Word;

/// Where options may appear on the command line.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The first operand ends the options, as POSIX specifies.
    OptionsFirst,
    /// Options may also follow an operand, as in glibc.
    Anywhere,
}

pub struct ShortOption<'w> {
    pub letter: u8,
    /// The option's value, which is empty for a flag.
    pub value: &'w [u8],
    /// The index of the word that has the letter.
    pub index: usize,
    pub position: ValuePosition,
}

/// A command line that `scan` has split into options and operands.
#[derive(Default)]
pub struct Scan<'w> {
    pub options: Vec<ShortOption<'w>>,
    /// The index of the word after the last option that precedes every operand.
    pub end: usize,
    pub operands: Vec<Operand<'w>>,
    /// Whether `--` ended the options.
    pub is_closed: bool,
    /// The first unknown option, unless the last option lacks its value. Scanning continues after
    /// an error, as it does in a client that only warns.
    pub fault: Option<ParseError>,
}

/// Parses a command line. `letters` is in getopt's own notation: in `ab:`, `-a` is a flag and `-b`
/// takes a value.
pub fn scan<'w>(words: &'w [Word], letters: &[u8], order: Order) -> Scan<'w> {
    let mut scan = Scan::default();
    let mut index = 0;
    while let Some(word) = words.get(index) {
        let is_past_options =
            scan.is_closed || order == Order::OptionsFirst && !scan.operands.is_empty();
        if is_past_options || word == b"-" || !word.starts_with(b"-") {
            scan.operands.push(Operand { index, path: word });
            index += 1;
        } else if word == b"--" {
            scan.is_closed = true;
            index += 1;
        } else {
            index = scan.add_bundle(words, index, letters);
            if scan.operands.is_empty() {
                scan.end = index;
            }
        }
    }
    scan
}

impl<'w> Scan<'w> {
    /// Parses a word such as `-abVALUE`, and returns the index of the next word to parse. That
    /// skips one word if the last option takes it as its value.
    pub fn add_bundle(&mut self, words: &'w [Word], index: usize, letters: &[u8]) -> usize {
        let word = &words[index];
        for (offset, &letter) in word.iter().enumerate().skip(1) {
            let place = letters.iter().position(|&known| known == letter && letter != b':');
            let Some(place) = place else {
                self.fault.get_or_insert(ParseError::UnknownOption(vec![b'-', letter]));
                continue;
            };
            let position = ValuePosition { index, start: offset + 1 };
            if letters.get(place + 1) != Some(&b':') {
                self.options.push(ShortOption { letter, value: b"", index, position });
            } else if position.start < word.len() {
                let value = position.of(words);
                self.options.push(ShortOption { letter, value, index, position });
                break;
            } else if let Some(value) = words.get(index + 1) {
                let position = ValuePosition::whole(index + 1);
                self.options.push(ShortOption { letter, value, index, position });
                return index + 2;
            } else {
                self.fault = Some(ParseError::Rejected);
            }
        }
        index + 1
    }

    pub fn all(&self, letter: u8) -> impl DoubleEndedIterator<Item = &ShortOption<'w>> {
        self.options.iter().filter(move |option| option.letter == letter)
    }

    pub fn last(&self, letter: u8) -> Option<&ShortOption<'w>> {
        self.all(letter).next_back()
    }

    pub fn has(&self, letter: u8) -> bool {
        self.last(letter).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::bytes::lossy;
    use crate::grammar::testing::words;

    #[test]
    fn bundles_values_and_operands() {
        let cases = [
            ("-ab1 -b 2 job", Order::OptionsFirst, "a= b=1 b=2", "job", 3),
            ("-b -a job -a", Order::OptionsFirst, "b=-a", "job -a", 2),
            ("-b 1 job -a", Order::Anywhere, "b=1 a=", "job", 2),
            ("-a -- -b", Order::Anywhere, "a=", "-b", 1),
            ("- -a", Order::OptionsFirst, "", "- -a", 0),
        ];
        for (line, order, options, operands, end) in cases {
            let words = words(line);
            let scan = scan(&words, b"ab:", order);
            let spell =
                |option: &ShortOption| format!("{}={}", option.letter as char, lossy(option.value));
            assert_eq!(scan.options.iter().map(spell).collect::<Vec<_>>().join(" "), options);
            let found: Vec<_> = scan.operands.iter().map(|operand| lossy(operand.path)).collect();
            assert_eq!((found.join(" "), scan.end), (operands.into(), end));
            assert!(scan.fault.is_none(), "{line}");
        }
        let fault = |line| scan(&words(line), b"ab:", Order::Anywhere).fault;
        assert!(
            matches!(fault("-axb1"), Some(ParseError::UnknownOption(option)) if option == b"-x")
        );
        assert!(matches!(fault("-ab"), Some(ParseError::Rejected)));
    }
}
