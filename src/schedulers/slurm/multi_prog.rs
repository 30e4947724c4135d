//! The file of `srun --multi-prog`, in which each line has some ranks and then their program.
//!
//! The format is that of slurmd/slurmstepd/multi_prog.c, `multi_prog_get_argv`.

use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::quoting::with_backslashes;
use crate::grammar::{ClientContext, FileCopy, Patch, ProgramPrefix, ValuePosition};

/// slurmstepd silently drops the words of a task beyond this many (`MAX_ARGC`).
const MOST_WORDS: usize = 127;
/// The bytes that need a backslash. Without one, `%t` would become the rank, and a quote or white
/// space would end the word.
const SPECIAL: &[u8] = b"%' \t\n\x0b\x0c\r";
const FIX: &str = "give the programs on the command line, with a : between them";

/// Makes `patch` give srun a copy of the file, in which each program has the prefix. `name` is the
/// position of the file's name in `words`.
pub fn add_prefix(
    prefix: &ProgramPrefix,
    words: &[Word],
    name: ValuePosition,
    context: &ClientContext,
    patch: &mut Patch,
) -> Result<()> {
    let text = context.read_options(name.of(words));
    if text.is_empty() {
        return Err(prefix.file_without_programs("--multi-prog", name.of(words), context));
    }
    if prefix.words.iter().any(|word| word.is_empty() || word.contains(&b'\n')) {
        let why = "the file of --multi-prog cannot contain an empty word or a line break";
        return Err(prefix.conflict(why, FIX));
    }
    let escape = |word: &Word| with_backslashes(word, SPECIAL).into_iter().chain([b' ']);
    let escaped: Word = prefix.words.iter().flat_map(escape).collect();
    // Each task also gets the arguments that follow the file's name.
    let further_words = prefix.words.len() + words.len() - name.index - 1;

    let (mut lines, mut is_changed) = (Vec::new(), false);
    for entry in entries(&text) {
        let mut line = entry.to_vec();
        if let Some(start) =
            start_of_program(entry).filter(|&it| !entry[it..].starts_with(&escaped))
        {
            if entry[start..].words().count() + further_words > MOST_WORDS {
                let why = format!("under --multi-prog a task has at most {MOST_WORDS} words");
                return Err(prefix.conflict(why, FIX));
            }
            line.splice(start..start, escaped.iter().copied());
            is_changed = true;
        }
        lines.push(vec![line]);
    }
    if is_changed {
        patch.file_copy_or_insert_with(|| FileCopy::new(name, lines));
    }
    Ok(())
}

/// Splits the file into its lines, each together with those that a final backslash joins to it.
/// slurmstepd skips empty lines before it looks for the continuation.
fn entries(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut is_continued = false;
    text.strip_suffix(b"\n").unwrap_or(text).split(move |&byte| {
        if byte != b'\n' {
            is_continued = byte == b'\\';
        }
        byte == b'\n' && !is_continued
    })
}

/// Returns the offset of the program, which follows the ranks. Returns `None` for a comment, or for
/// a line without a program.
fn start_of_program(entry: &[u8]) -> Option<usize> {
    let from_ranks = entry.trim_ascii_start();
    let end_of_ranks = from_ranks.iter().position(u8::is_ascii_whitespace)?;
    let program = from_ranks[end_of_ranks..].trim_ascii_start();
    (!from_ranks.starts_with(b"#") && !program.is_empty()).then(|| entry.len() - program.len())
}
