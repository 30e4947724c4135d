//! Files that hold a launcher's arguments, one program on each line: Open MPI's `--app` and Hydra's
//! `-configfile`.

use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, ValuePosition};
use crate::job::Forwarding;

/// The content of a file of arguments, split into lines and words.
///
/// The parsers of mpirun and Hydra read one if the command line names it. The user's file is never
/// changed: if a line needs a forwarded variable, the launcher gets an edited copy.
pub struct AppFile {
    /// The position of the file's name on the command line.
    name: ValuePosition,
    /// The words of each line, without comments and empty lines. The format has no quoting.
    pub lines: Vec<Vec<Word>>,
}

impl AppFile {
    pub fn read(words: &[Word], name: ValuePosition, context: &ClientContext) -> Self {
        let mut lines = Vec::new();
        for line in context.read_options(name.of(words)).fields(b'\n') {
            let line = line.cut(b'#').map_or(line, |(before, _)| before).trim_ascii();
            if !line.is_empty() && !line.starts_with(b"//") {
                lines.push(line.words().map(<[u8]>::to_vec).collect());
            }
        }
        Self { name, lines }
    }

    /// Joins each line whose last word is a backslash with the next line, as Hydra does.
    pub fn with_lines_continued(self) -> Self {
        let mut lines: Vec<Vec<Word>> = Vec::new();
        for mut line in self.lines {
            match lines.last_mut() {
                Some(before) if before.last().is_some_and(|word| word == b"\\") => {
                    before.pop();
                    before.append(&mut line);
                }
                _ => lines.push(line),
            }
        }
        Self { lines, ..self }
    }

    /// Applies one of `patches` to each line, and makes `patch` point the command line to the
    /// edited copy. Does nothing if no line changes.
    pub fn rewrite(
        &self,
        patches: Vec<Patch>,
        forwarding: &Forwarding,
        patch: &mut Patch,
    ) -> Result<()> {
        if patches.iter().all(Patch::is_empty) {
            return Ok(());
        }
        let mut text = Word::new();
        for (words, line_patch) in self.lines.iter().zip(patches) {
            let words = line_patch.applied_to(words.clone());
            if words.iter().flatten().any(|&byte| byte.is_ascii_whitespace() || byte == b'#') {
                let why = "a value has a space or a #, which the launcher's file cannot hold";
                return Err(forwarding.conflict(why, "give the programs on the command line"));
            }
            text.extend(words.join(&b' '));
            text.push(b'\n');
        }
        patch.replace_file(self.name, Rc::new(text));
        Ok(())
    }
}
