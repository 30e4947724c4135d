//! App files, which contain a launcher's arguments with one program on each line: those of Open
//! MPI's `--app` and of Hydra's `-configfile`.

use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::{ClientContext, FileCopy, Patch, ProgramPrefix, ValuePosition};

const FIX: &str = "give the programs on the command line";

/// The format of an app file, which depends on the launcher that reads it.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Only a space separates words, a colon is a plain argument, and `#` or `//` begins a comment
    /// anywhere (orted_submit.c, `parse_appfile`).
    OpenMpi4,
    /// Only a space separates words, and there are no comments (PRRTE's tools/prte/prte.c).
    OpenMpi5,
    /// The Hydra of MPICH and MVAPICH. Any whitespace separates words. Its releases disagree about
    /// line breaks and comments, and their files do not show which release is installed.
    Hydra,
    /// Any whitespace separates words, except between a double quote that begins a word and the
    /// next one. `#` begins a comment anywhere, even between quotes.
    IntelHydra,
}

/// Why an app file cannot be edited, and what the user can do about it.
#[derive(Clone, Copy)]
pub struct Obstacle {
    pub why: &'static str,
    pub fix: &'static str,
}

/// The content of an app file, split into lines and words.
///
/// The parsers of mpirun and Hydra read one if the command line names it. The user's file is never
/// changed: if a line needs an edit, the launcher gets a copy.
pub struct AppFile {
    /// The position of the file's name on the command line.
    name: ValuePosition,
    pub dialect: Dialect,
    /// The words as the launcher sees them, without quotes.
    pub lines: Vec<Vec<Word>>,
    /// The same words as the file spells them.
    pub spelled: Vec<Vec<Word>>,
    /// Whether the file is a pipe or the like, which only one process can read.
    pub is_stream: bool,
    /// This is set if the launcher may read the file in another way than `lines` has it.
    pub ambiguity: Option<Obstacle>,
}

impl Obstacle {
    pub fn new(why: &'static str) -> Self {
        Self { why, fix: FIX }
    }
}

impl Dialect {
    /// Returns the words of each line that is not empty or a comment, with their quotes. Except for
    /// Intel MPI, a comment behind a program stays among its words, so that the launcher decides
    /// what it is.
    pub fn lines(self, text: &[u8]) -> Vec<Vec<Word>> {
        let mut lines = Vec::new();
        for mut line in text.fields(b'\n').map(<[u8]>::trim_ascii_start) {
            if self == Self::IntelHydra {
                line = line.cut(b'#').map_or(line, |(before, _)| before);
            }
            let is_comment =
                line.starts_with(b"#") || self == Self::OpenMpi4 && line.starts_with(b"//");
            if !line.is_empty() && !is_comment {
                lines.push(self.words(line));
            }
        }
        lines
    }

    fn words(self, mut rest: &[u8]) -> Vec<Word> {
        let mut words = Vec::new();
        while let Some(start) = rest.iter().position(|&byte| !self.is_separator(byte)) {
            rest = &rest[start..];
            let quoted = self.quoted_part(rest).map_or(0, |part| part.len() + 2);
            let plain = rest[quoted..].iter().take_while(|&&byte| !self.is_separator(byte)).count();
            words.push(rest[..quoted + plain].to_vec());
            rest = &rest[quoted + plain..];
        }
        words
    }

    /// Returns the text between the quotes, if `text` begins with a quotation.
    fn quoted_part(self, text: &[u8]) -> Option<&[u8]> {
        let opened = text.strip_prefix(b"\"").filter(|_| self == Self::IntelHydra)?;
        Some(opened.cut(b'"')?.0)
    }

    fn without_quotes(self, word: &[u8]) -> Word {
        self.quoted_part(word).map_or(word.to_vec(), |it| [it, &word[it.len() + 2..]].concat())
    }

    fn is_separator(self, byte: u8) -> bool {
        byte == b' ' || matches!(self, Self::Hydra | Self::IntelHydra) && byte.is_ascii_whitespace()
    }

    /// Returns the maximum length of a line in bytes. The launcher would read the rest of a longer
    /// line as another line.
    fn longest_line(self) -> usize {
        match self {
            Self::OpenMpi4 => 8182,
            Self::OpenMpi5 => 1022,
            Self::Hydra | Self::IntelHydra => 16382,
        }
    }

    /// Returns why a word cannot be written into such a file, if it cannot.
    fn why_cannot_write(self, word: &[u8]) -> Option<&'static str> {
        if word.iter().any(|&byte| byte.is_ascii_whitespace() || byte == b'#') {
            Some("a value has a space or a #, which the app file cannot contain")
        } else if self == Self::OpenMpi4 && word.find(b"//").is_some() {
            Some("a value has a //, which begins a comment in the app file")
        } else if self == Self::IntelHydra && word.contains(&b'"') {
            Some("a value has a double quote, which the app file cannot contain")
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
        let spelled = dialect.lines(&context.read_options(name.of(words)));
        let unquoted =
            |line: &Vec<Word>| line.iter().map(|it| dialect.without_quotes(it)).collect();
        let lines: Vec<Vec<Word>> = spelled.iter().map(unquoted).collect();
        let is_stream = lines.is_empty()
            && context.reads_files
            && context.resolve(name.of(words)).metadata().is_ok_and(|it| !it.is_file());
        Self { name, dialect, lines, spelled, is_stream, ambiguity: None }
    }

    /// Makes `patch` give the launcher an edited copy of this file. `edits` has one patch for each
    /// line, and no copy is made if they are all empty.
    pub fn rewrite(&self, edits: Vec<Patch>, patch: &mut Patch) -> Result<(), Obstacle> {
        if edits.iter().all(Patch::is_empty) {
            return Ok(());
        }
        if let Some(ambiguity) = self.ambiguity {
            return Err(ambiguity);
        }
        if let Some(why) = self.why_cannot_write(&edits) {
            return Err(Obstacle::new(why));
        }
        let copy =
            patch.file_copy_or_insert_with(|| FileCopy::new(self.name, self.spelled.clone()));
        copy.edit_lines(edits);
        if copy.lines().any(|line| line.len() > self.dialect.longest_line()) {
            let why = "a line of the app file would be longer than the launcher reads";
            return Err(Obstacle::new(why));
        }
        Ok(())
    }

    fn why_cannot_write(&self, edits: &[Patch]) -> Option<&'static str> {
        if edits.iter().any(Patch::adds_empty_word) {
            return Some("a value is empty, which the app file cannot contain");
        }
        for ((edit, words), spelled) in edits.iter().zip(&self.lines).zip(&self.spelled) {
            // The position of a value does not count the quotes in front of it.
            let is_shifted =
                |it: ValuePosition| it.start > 0 && words[it.index] != spelled[it.index];
            if edit.replaced_positions().any(is_shifted) {
                return Some("a value that must change is quoted together with its name");
            }
        }
        edits.iter().flat_map(Patch::new_words).find_map(|it| self.dialect.why_cannot_write(it))
    }

    /// Fails if the file yielded no line, so that its programs are not known. `option` is the one
    /// that names the file in `words`.
    pub fn check_has_lines(
        &self,
        prefix: &ProgramPrefix,
        option: &str,
        words: &[Word],
        context: &ClientContext,
    ) -> Result<()> {
        match self.lines.is_empty() {
            true => Err(prefix.file_without_programs(option, self.name.of(words), context)),
            false => Ok(()),
        }
    }

    /// Works like `rewrite`, for the edits that insert `prefix`.
    pub fn add_prefix(
        &self,
        prefix: &ProgramPrefix,
        edits: impl Iterator<Item = Result<Patch>>,
        mut patch: Patch,
    ) -> Result<Patch> {
        self.rewrite(edits.collect::<Result<_>>()?, &mut patch)
            .map_err(|it| prefix.conflict(it.why, it.fix))?;
        Ok(patch)
    }
}
