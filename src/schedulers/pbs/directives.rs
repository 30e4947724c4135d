//! A script's `#PBS` lines, which count up to its first command. Each is a command line of its own.
//!
//! OpenPBS reads them in src/cmds/qsub_sup.c, and TORQUE in src/cmds/qsub_functions.c. Both call
//! the function `get_script`, and split a line in `make_argv`.

use crate::base::bytes::{Bytes, Word};

/// The first command ends them.
pub const COMMANDS: usize = 1;

/// When a backslash joins a directive to the next line.
#[derive(Clone, Copy)]
pub enum Continuation {
    /// If it is the line's last byte.
    AtVeryEnd,
    /// Also if white space follows it.
    BeforeSpace,
}

/// The words of each directive.
pub fn read(script: &[u8], prefix: &[u8], continuation: Continuation) -> Vec<Vec<Word>> {
    let mut directives = Vec::new();
    let mut lines = script.fields(b'\n');
    while let Some(line) = lines.next() {
        if let Some(mut part) = line.trim_ascii_start().strip_prefix(prefix) {
            // The next line is joined as it stands, even if it begins with the prefix again.
            let mut text = Word::new();
            while let Some(start) = continuation.cut_off(part) {
                text.extend_from_slice(start);
                part = lines.next().unwrap_or_default();
            }
            text.extend_from_slice(part);
            directives.push(words_of(&text));
        } else if !line.starts_with(b":") && !matches!(line.trim_ascii_start(), [] | [b'#', ..]) {
            break;
        }
    }
    directives
}

impl Continuation {
    /// The line without its backslash, if it goes on.
    fn cut_off(self, line: &[u8]) -> Option<&[u8]> {
        match self {
            Self::AtVeryEnd => line.strip_suffix(b"\r").unwrap_or(line).strip_suffix(b"\\"),
            Self::BeforeSpace => line.trim_ascii_end().strip_suffix(b"\\"),
        }
    }
}

/// Quotes and a backslash protect a space, as in `-v A=x\ y`. A `#` begins no comment.
fn words_of(text: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // A pair of quotes begins a word too, which may then be empty.
    let mut word: Option<Word> = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' | b'\'' => {
                word.get_or_insert_default().extend(bytes.by_ref().take_while(|&next| next != byte))
            }
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::Continuation::{AtVeryEnd, BeforeSpace};
    use super::*;
    use crate::base::bytes::lossy;
    use crate::grammar::outline::{Reach, generated_scripts, outline};

    #[test]
    fn an_outline_has_the_same_directives() {
        let mut found = 0;
        for script in generated_scripts(&["#PBS -a 1", "#PBS -b", "#PB", "X -c", " X -d"]) {
            for prefix in [&b"#PBS"[..], b"X", b" X", b"#"] {
                let reach = Reach { prefixes: &[prefix], commands: COMMANDS };
                let short = outline(&script[..], reach).unwrap();
                for continuation in [AtVeryEnd, BeforeSpace] {
                    let whole = read(&script, prefix, continuation);
                    assert_eq!(read(&short, prefix, continuation), whole, "{}", lossy(&script));
                    found += whole.len();
                }
            }
        }
        assert!(found > 1000);
    }

    #[test]
    fn lines_are_joined_and_split_as_qsub_does() {
        let cases = [
            ("#!/bin/sh\n\n# note\n#PBS -a 1\n  #PBS -b\r\nrun\n#PBS -c", AtVeryEnd, "-a|1 / -b"),
            ("#PBS -a 'two words' \"\" x\\ y # z", AtVeryEnd, "-a|two words||x y|#|z"),
            ("#PBS -l a=1,\\\nb=2 \\\n  -h\n#PBS -c", AtVeryEnd, "-l|a=1,b=2|-h / -c"),
            ("#PBS -a \\ \n-b", BeforeSpace, "-a|-b"),
            ("#PBS -a \\ \n-b", AtVeryEnd, "-a| "),
            (": old style\n#PBS -a\n :\n#PBS -b", AtVeryEnd, "-a"),
        ];
        for (script, continuation, expected) in cases {
            let lines = read(script.as_bytes(), b"#PBS", continuation);
            let lines: Vec<_> = lines.iter().map(|words| lossy(&words.join(&b'|'))).collect();
            assert_eq!(lines.join(" / "), expected, "{script}");
        }
    }
}
