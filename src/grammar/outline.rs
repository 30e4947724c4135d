//! Reduces a script to its outline, which is the part that matters for finding directives.
//!
//! A script may carry mebibytes of data. Its outline has the same directives on the same lines, but
//! keeps only the indent and the first character of any other line. The outline ends where the
//! client stops looking for directives.

use std::io::{self, BufRead, Read};

use crate::base::bytes::Word;

/// The number of bytes that are read to tell whether a line may be a directive. If they are all
/// whitespace, the whole line is kept.
const START_OF_LINE: usize = 256;

/// Describes where a client looks for directives. A scope may cover more lines than the client
/// really reads, but never fewer.
#[derive(Clone, Copy)]
pub struct DirectiveScope<'r> {
    /// A directive begins with one of these prefixes, which may be indented.
    pub prefixes: &'r [&'r [u8]],
    /// The client ignores any directive that comes after this many lines of commands.
    pub commands: usize,
}

/// Returns the outline of a script, and reads no further than `scope` requires.
pub fn outline(mut script: impl BufRead, scope: DirectiveScope) -> io::Result<Word> {
    let (mut outline, mut line) = (Word::new(), Word::new());
    let (mut commands, mut is_continued) = (0, false);
    while commands < scope.commands {
        line.clear();
        if script.by_ref().take(START_OF_LINE as u64).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let is_cut = !line.ends_with(b"\n");
        match scope.start_of_non_directive(&line).filter(|_| !is_continued) {
            Some(first) => {
                if is_cut {
                    script.skip_until(b'\n')?;
                }
                outline.extend_from_slice(&line[..=first]);
                outline.push(b'\n');
                // PBS does not count a line that begins with a colon as a command.
                commands += usize::from(!matches!(line[first], b'#' | b':'));
            }
            None => {
                if is_cut {
                    script.read_until(b'\n', &mut line)?;
                }
                is_continued = line.trim_ascii_end().ends_with(b"\\");
                outline.extend_from_slice(&line);
            }
        }
    }
    Ok(outline)
}

impl DirectiveScope<'_> {
    /// Returns the offset of a line's first character after its indent, if `start`, the beginning
    /// of the line, proves that the line is not a directive.
    fn start_of_non_directive(&self, start: &[u8]) -> Option<usize> {
        // This matches isspace(3), which unlike `is_ascii_whitespace` includes the vertical tab.
        let first = start.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
        // A partial match counts, because the unread rest of the line might complete the prefix.
        let agrees = |text: &[u8], prefix: &[u8]| text.iter().zip(prefix).all(|(a, b)| a == b);
        let may_begin = |prefix: &&[u8]| agrees(&start[first..], prefix.trim_ascii_start());
        if self.prefixes.iter().any(may_begin) { None } else { Some(first) }
    }
}

/// Generates random scripts from every kind of line that a client could tell apart. Each grammar
/// tests its `DirectiveScope` with them.
#[cfg(test)]
pub fn generated_scripts(directives: &[&str]) -> impl Iterator<Item = Word> {
    let (long, many) = ("x".repeat(START_OF_LINE + 9), "run\n".repeat(49));
    let indents = ["", "", "", "", " ", "\t\x0b", &" ".repeat(START_OF_LINE - 2)].map(String::from);
    let others = ["", "#", "# note", ":", "run", &long, &format!("#{long}"), &many];
    let texts: Vec<String> = others.iter().chain(directives).map(|it| it.to_string()).collect();
    let mut random = fastrand::Rng::with_seed(14);
    (0..3000).map(move |_| {
        let mut script = String::new();
        for _ in 0..random.usize(..12) {
            script += &indents[random.usize(..indents.len())];
            script += &texts[random.usize(..texts.len())];
            script += ["\n", "\n", "\n", "\n", "\r\n", " \\\n", "\\ \n", ""][random.usize(..8)];
        }
        script.into_bytes()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_directives_are_kept_whole_and_the_rest_is_not_read() {
        let long = "x".repeat(1000);
        let script =
            format!("#!/bin/sh\n#D {long} \\\nmore\n\n  # note\n{long}\n#D 2\nrun\n#D 3\n");
        let mut rest = script.as_bytes();
        let outline =
            outline(&mut rest, DirectiveScope { prefixes: &[b"#D"], commands: 2 }).unwrap();
        assert_eq!(outline, format!("#\n#D {long} \\\nmore\n\n  #\nx\n#D 2\nr\n").as_bytes());
        assert_eq!(rest, b"#D 3\n");
    }
}
