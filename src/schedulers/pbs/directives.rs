//! Parses the `#PBS` directives of a job script. Only directives before the first command count,
//! and each directive is a command line of its own.
//!
//! OpenPBS parses them in src/cmds/qsub_sup.c, and TORQUE in src/cmds/qsub_functions.c. In both,
//! `get_script` reads the script and `make_argv` splits a line.

use crate::base::bytes::{Bytes, Word};

/// The number of commands in a script after which qsub stops looking for directives.
pub const COMMANDS: usize = 1;

/// The rule for when a backslash continues a directive on the next line.
#[derive(Clone, Copy)]
pub enum Continuation {
    /// The backslash must be the last character of the line, as in TORQUE.
    AtVeryEnd,
    /// White space may follow the backslash, as in OpenPBS.
    BeforeSpace,
}

/// Returns the arguments of each directive, which is a line that begins with `prefix`.
pub fn read(script: &[u8], prefix: &[u8], continuation: Continuation) -> Vec<Vec<Word>> {
    let mut directives = Vec::new();
    let mut lines = script.fields(b'\n');
    while let Some(line) = lines.next() {
        if let Some(mut part) = line.trim_ascii_start().strip_prefix(prefix) {
            // A continuation line is appended unchanged, even if it begins with the prefix again.
            let mut text = Word::new();
            while let Some(start) = continuation.strip_backslash(part) {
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
    /// Returns the line without its trailing backslash, or `None` if the line is not continued.
    fn strip_backslash(self, line: &[u8]) -> Option<&[u8]> {
        match self {
            Self::AtVeryEnd => line.strip_suffix(b"\r").unwrap_or(line).strip_suffix(b"\\"),
            Self::BeforeSpace => line.trim_ascii_end().strip_suffix(b"\\"),
        }
    }
}

/// Splits a directive into arguments. Quotes or a backslash protect a space, as in `-v A=x\ y`. A
/// `#` does not begin a comment.
pub fn words_of(text: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // `None` means that no word has begun. An empty pair of quotes yields an empty word.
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
    use crate::grammar::outline::{DirectiveScope, generated_scripts, outline};

    #[test]
    fn an_outline_has_the_same_directives() {
        let mut found = 0;
        for script in generated_scripts(&["#PBS -a 1", "#PBS -b", "#PB", "X -c", " X -d"]) {
            for prefix in [&b"#PBS"[..], b"X", b" X", b"#"] {
                let scope = DirectiveScope { prefixes: &[prefix], commands: COMMANDS };
                let short = outline(&script[..], scope).unwrap();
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
