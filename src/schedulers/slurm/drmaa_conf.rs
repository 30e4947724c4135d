//! Parses, merges and prints slurm_drmaa.conf. The file consists of `key: value` pairs separated by
//! commas, and a value may be a nested dictionary.
//!
//! ```text
//! cache_job_state: 5,
//! job_categories: { default: "--share", big: "--mem=4000" }
//! ```

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word};

const MAX_NESTING: usize = 16;

pub type Dictionary = BTreeMap<Word, ConfValue>;

#[derive(Debug, PartialEq)]
pub enum ConfValue {
    Number(Word),
    Text(Word),
    Dictionary(Dictionary),
}

/// Merges a later file into an earlier one. Nested dictionaries are merged recursively, and any
/// other later value overrides the earlier one.
pub fn merge(earlier: &mut Dictionary, later: Dictionary) {
    for (key, value) in later {
        match (earlier.get_mut(&key), value) {
            (Some(ConfValue::Dictionary(earlier)), ConfValue::Dictionary(later)) => {
                merge(earlier, later)
            }
            (_, value) => _ = earlier.insert(key, value),
        }
    }
}

/// Parses a whole file, which may be enclosed in braces. Returns `None` on a syntax error.
pub fn parse(text: &[u8]) -> Option<Dictionary> {
    let mut parser = Parser(text);
    let dictionary = if parser.eat(b'{') { parser.braced(0)? } else { parser.body(0)? };
    if parser.skip_blanks().is_empty() { Some(dictionary) } else { None }
}

/// Formats a dictionary in the syntax that `parse` accepts.
pub fn print(dictionary: &Dictionary) -> Word {
    let quoted = |text: &[u8]| match (text.contains(&b'"'), text.contains(&b'\'')) {
        (false, _) => [b"\"", text, b"\""].concat(),
        (true, false) => [b"'", text, b"'"].concat(),
        // A string with both kinds of quote must have been unquoted in the input.
        (true, true) => text.to_vec(),
    };
    let entry = |(key, value): (&Word, &ConfValue)| {
        let value = match value {
            ConfValue::Number(digits) => digits.clone(),
            ConfValue::Text(text) => quoted(text),
            ConfValue::Dictionary(inner) => [b"{\n", &print(inner)[..], b"}"].concat(),
        };
        [&quoted(key)[..], b": ", &value, b",\n"].concat()
    };
    dictionary.iter().flat_map(entry).collect()
}

/// A recursive-descent parser. Its field is the text that remains to be parsed.
struct Parser<'t>(&'t [u8]);

impl<'t> Parser<'t> {
    /// Skips white space and comments, and returns the remaining text.
    fn skip_blanks(&mut self) -> &'t [u8] {
        loop {
            self.0 = self.0.trim_ascii_start();
            if !self.0.starts_with(b"#") {
                return self.0;
            }
            self.0 = self.0.cut(b'\n').map_or(b"", |(_, rest)| rest);
        }
    }

    /// Consumes `mark` if it is the next token, and returns whether it was.
    fn eat(&mut self, mark: u8) -> bool {
        let Some(rest) = self.skip_blanks().strip_prefix(&[mark]) else { return false };
        self.0 = rest;
        true
    }

    fn expect(&mut self, mark: u8) -> Option<()> {
        if self.eat(mark) { Some(()) } else { None }
    }

    /// Parses the rest of a dictionary whose opening brace has been consumed.
    fn braced(&mut self, depth: usize) -> Option<Dictionary> {
        if depth == MAX_NESTING {
            return None;
        }
        let dictionary = self.body(depth + 1)?;
        self.expect(b'}')?;
        Some(dictionary)
    }

    /// Parses `key: value` pairs up to a closing brace or the end of the text.
    fn body(&mut self, depth: usize) -> Option<Dictionary> {
        let mut dictionary = Dictionary::new();
        while !matches!(self.skip_blanks(), [] | [b'}', ..]) {
            let ConfValue::Text(key) = self.scalar()? else { return None };
            self.expect(b':')?;
            let value = if self.eat(b'{') {
                ConfValue::Dictionary(self.braced(depth)?)
            } else {
                self.scalar()?
            };
            dictionary.insert(key, value);
            if !self.eat(b',') {
                break;
            }
        }
        Some(dictionary)
    }

    fn scalar(&mut self) -> Option<ConfValue> {
        if let &[quote @ (b'"' | b'\''), ref rest @ ..] = self.skip_blanks() {
            let (text, rest) = rest.cut(quote)?;
            self.0 = rest;
            return Some(ConfValue::Text(text.to_vec()));
        }
        let length = self
            .0
            .iter()
            .take_while(|byte| !byte.is_ascii_whitespace() && !b":,{}".contains(byte))
            .count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        match word {
            [] => None,
            _ if word.iter().all(u8::is_ascii_digit) => Some(ConfValue::Number(word.to_vec())),
            _ => Some(ConfValue::Text(word.to_vec())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_file_is_laid_over_an_earlier_one() {
        let mut merged = parse(b"# site\na: 1, kinds: { x: '-n 1', y: bare }").unwrap();
        merge(&mut merged, parse(b"{ kinds: { x: \"it's\", }, }").unwrap());
        assert_eq!(merged, parse(b"a: 1, kinds: { x: \"it's\", y: 'bare' }").unwrap());
        assert_eq!(parse(&print(&merged)), Some(merged));
    }

    #[test]
    fn what_the_library_rejects_is_not_read() {
        for text in ["a 1", "a: 1 b: 2", "a: {", "1: 2", "a: 'open", "a:"] {
            assert_eq!(parse(text.as_bytes()), None, "{text}");
        }
    }
}
