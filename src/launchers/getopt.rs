//! Options of one letter, as getopt(3) reads them.

use super::Unread;
use crate::base::bytes::Word;

pub struct Short<'w> {
    pub letter: u8,
    /// Empty for a flag.
    pub value: &'w [u8],
    /// The word that ends with the value.
    pub index: usize,
}

pub struct Scan<'w> {
    pub options: Vec<Short<'w>>,
    /// The place behind the last option that stands before any operand.
    pub end: usize,
    pub operands: Vec<&'w [u8]>,
    /// Whether `--` ended the options.
    pub is_closed: bool,
    /// The first fault. The scan goes on past it, as it does in a client that only warns.
    pub fault: Option<Unread>,
}

/// `letters` is getopt's own notation. With `permutes`, options may follow an operand.
pub fn scan<'w>(words: &'w [Word], letters: &[u8], permutes: bool) -> Scan<'w> {
    let mut scan =
        Scan { options: Vec::new(), end: 0, operands: Vec::new(), is_closed: false, fault: None };
    let mut index = 0;
    while let Some(word) = words.get(index) {
        let is_past_options = scan.is_closed || !permutes && !scan.operands.is_empty();
        match word.as_slice() {
            b"--" if !is_past_options => scan.is_closed = true,
            [b'-', bundle @ ..] if !is_past_options && !bundle.is_empty() => {
                for (offset, &letter) in bundle.iter().enumerate() {
                    let Some(place) =
                        letters.iter().position(|&known| known == letter && letter != b':')
                    else {
                        scan.fault.get_or_insert(Unread::UnknownOption(vec![b'-', letter]));
                        continue;
                    };
                    if letters.get(place + 1) != Some(&b':') {
                        scan.options.push(Short { letter, value: b"", index });
                        continue;
                    }
                    let attached = &bundle[offset + 1..];
                    index += usize::from(attached.is_empty());
                    match words.get(index) {
                        Some(next) => scan.options.push(Short {
                            letter,
                            value: if attached.is_empty() { next } else { attached },
                            index,
                        }),
                        None => scan.fault = Some(Unread::Rejected),
                    }
                    break;
                }
                if scan.operands.is_empty() {
                    scan.end = words.len().min(index + 1);
                }
            }
            operand => scan.operands.push(operand),
        }
        index += 1;
    }
    scan
}

impl<'w> Scan<'w> {
    pub fn all(&self, letter: u8) -> impl DoubleEndedIterator<Item = &Short<'w>> {
        self.options.iter().filter(move |option| option.letter == letter)
    }

    pub fn last(&self, letter: u8) -> Option<&Short<'w>> {
        self.all(letter).next_back()
    }
}

impl Short<'_> {
    /// The word at `index`, with another value.
    pub fn with_value(&self, words: &[Word], value: &[u8]) -> Word {
        let word = &words[self.index];
        [&word[..word.len() - self.value.len()], value].concat()
    }
}
