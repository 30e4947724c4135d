//! Files that hold a launcher's arguments, one program on each line: Open MPI's `--app` and Hydra's
//! `-configfile`.

use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, ValuePosition};
use crate::job::Forwarding;

pub struct AppFile {
    /// The place of its name on the command line.
    name: ValuePosition,
    /// The words of each line that has any. There are no quotes.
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

    /// For Hydra, to which a backslash as a line's last word joins the next line.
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

    /// Points the command line to a copy of the file with a patch on each line, unless none
    /// changes.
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
