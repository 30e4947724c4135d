//! Files that hold a launcher's arguments, one program on each line: Open MPI's `--app` and Hydra's
//! `-configfile`.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ClientContext, FileCopy, Patch, ValuePosition};

/// The fix for any conflict with such a file.
pub const FIX: &str = "give the programs on the command line";

/// The format of an app file, which depends on the launcher that reads it. None of the formats has
/// quoting, but each splits its lines in its own way.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Only a space separates words, a colon is a plain argument, and `#` or `//` begins a comment
    /// anywhere (orted_submit.c, `parse_appfile`).
    OpenMpi4,
    /// Only a space separates words, and there are no comments (PRRTE's tools/prte/prte.c).
    OpenMpi5,
    /// Any whitespace separates words. MPICH has comments only on lines of their own
    /// (`HYDU_parse_hostfile`), and Intel MPI anywhere.
    Hydra,
}

/// The content of a file of arguments, split into lines and words.
///
/// The parsers of mpirun and Hydra read one if the command line names it. The user's file is never
/// changed: if a line needs an edit, the launcher gets a copy.
pub struct AppFile {
    /// The position of the file's name on the command line.
    name: ValuePosition,
    pub dialect: Dialect,
    pub lines: Vec<Vec<Word>>,
    /// Whether the file is a pipe or the like, which only one process can read.
    pub is_stream: bool,
}

impl Dialect {
    /// Returns the words of each line that is not empty or a comment. A comment behind a program
    /// stays among its words, so that the launcher decides what it is.
    pub fn lines(self, text: &[u8]) -> Vec<Vec<Word>> {
        let mut lines: Vec<Vec<Word>> = Vec::new();
        for line in text.fields(b'\n').map(<[u8]>::trim_ascii_start) {
            let is_comment =
                line.starts_with(b"#") || self == Self::OpenMpi4 && line.starts_with(b"//");
            if line.is_empty() || is_comment {
                continue;
            }
            let words = line.split(|&byte| self.is_separator(byte)).filter(|it| !it.is_empty());
            let mut words: Vec<Word> = words.map(<[u8]>::to_vec).collect();
            match lines.last_mut() {
                // Hydra joins a line whose last word is a backslash with the next line.
                Some(before)
                    if self == Self::Hydra && before.last().is_some_and(|it| it == b"\\") =>
                {
                    before.pop();
                    before.append(&mut words);
                }
                _ => lines.push(words),
            }
        }
        lines
    }

    fn is_separator(self, byte: u8) -> bool {
        byte == b' ' || self == Self::Hydra && byte.is_ascii_whitespace()
    }

    /// Returns the maximum length of a line in bytes. The launcher would read the rest of a longer
    /// line as another line.
    fn longest_line(self) -> usize {
        match self {
            Self::OpenMpi4 => 8182,
            Self::OpenMpi5 => 1022,
            Self::Hydra => 16382,
        }
    }

    /// Returns why a word cannot be written into such a file, if it cannot.
    fn objection_to(self, word: &[u8]) -> Option<&'static str> {
        if word.iter().any(|&byte| byte.is_ascii_whitespace() || byte == b'#') {
            Some("a value has a space or a #, which the launcher's file cannot hold")
        } else if self == Self::OpenMpi4 && word.find(b"//").is_some() {
            Some("a value has a //, which begins a comment in the launcher's file")
        } else {
            None
        }
    }
}

impl AppFile {
    pub fn read(
        words: &[Word],
        name: ValuePosition,
        dialect: Dialect,
        context: &ClientContext,
    ) -> Self {
        let lines = dialect.lines(&context.read_options(name.of(words)));
        let is_stream = lines.is_empty()
            && context.reads_files
            && context.resolve(name.of(words)).metadata().is_ok_and(|it| !it.is_file());
        Self { name, dialect, lines, is_stream }
    }

    /// Makes `patch` give the launcher an edited copy of this file. `edits` has one patch for each
    /// line, and no copy is made if they are all empty. The error says why the file's format cannot
    /// hold the edits.
    pub fn rewrite(&self, edits: Vec<Patch>, patch: &mut Patch) -> Result<(), &'static str> {
        if edits.iter().all(Patch::is_empty) {
            return Ok(());
        }
        if let Some(why) =
            edits.iter().flat_map(Patch::new_words).find_map(|it| self.dialect.objection_to(it))
        {
            return Err(why);
        }
        if edits.iter().any(Patch::adds_empty_word) {
            return Err("a value is empty, which the launcher's file cannot hold");
        }
        let copy = patch.copy_file(|| FileCopy::new(self.name, self.lines.clone()));
        copy.edit_lines(edits);
        if copy.lines().any(|line| line.len() > self.dialect.longest_line()) {
            return Err("a line of the launcher's file would be longer than the launcher reads");
        }
        Ok(())
    }
}
