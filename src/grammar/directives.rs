//! A script's directives, for the clients whose only syntax is quotes and a trailing comment.

use crate::base::bytes::{Bytes, Word};

/// The words of one line, without their quotes.
pub fn words_of(line: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // A pair of quotes begins a word too, which may then be empty.
    let mut word: Option<Word> = None;
    let mut open = None;
    for &byte in line {
        match (open, byte) {
            (Some(quote), _) if quote == byte => open = None,
            (None, b'"' | b'\'') => {
                open = Some(byte);
                word.get_or_insert_default();
            }
            (None, b'#') if word.is_none() => break,
            (None, _) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

/// The words of the directives that stand before a script's first command.
pub fn leading(script: &[u8], prefix: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    for line in script.fields(b'\n').map(<[u8]>::trim_ascii) {
        match line.strip_prefix(prefix) {
            Some(directive) => words.append(&mut words_of(directive)),
            None if matches!(line, [] | [b'#' | b':', ..]) => {}
            None => break,
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_end_at_the_first_command() {
        let cases = [
            ("#!/bin/sh\n\n# note\n#X -a 1\n  #X -b\r\nrun\n#X -c", "-a|1|-b"),
            ("#X -a 'two words' \"\" # comment", "-a|two words|"),
            ("#X -a x#y", "-a|x#y"),
            (": old style\n#X -a", "-a"),
        ];
        for (script, words) in cases {
            assert_eq!(leading(script.as_bytes(), b"#X").join(&b'|'), words.as_bytes(), "{script}");
        }
    }
}
