//! Files that hold a launcher's arguments, one program on each line.

use std::rc::Rc;

use super::{Launch, Patch};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;

/// The lines of an app file or a Hydra configuration, as words without the comments.
pub fn lines_of(text: &[u8]) -> Vec<Vec<Word>> {
    let lines = text.fields(b'\n').map(|line| line.cut(b'#').map_or(line, |(before, _)| before));
    let lines = lines.filter(|line| !line.trim_ascii().starts_with(b"//"));
    lines
        .map(|line| line.words().map(<[u8]>::to_vec).collect::<Vec<_>>())
        .filter(|words| !words.is_empty())
        .collect()
}

/// Points the argument at `index` to a copy of its file with the lines patched, if any is.
pub fn rewrite_file(
    index: usize,
    lines: Vec<(Vec<Word>, Patch)>,
    launch: &mut Launch,
    patch: &mut Patch,
) -> Result<()> {
    if lines.iter().all(|(_, patch)| patch.is_empty()) {
        return Ok(());
    }
    let lines: Vec<Vec<Word>> =
        lines.into_iter().map(|(words, patch)| patch.applied_to(words)).collect();
    if lines.iter().flatten().flatten().any(|byte| byte.is_ascii_whitespace() || *byte == b'#') {
        return launch.cannot_forward(
            "a value has a space or a #, which the launcher's file cannot hold",
            "give the programs on the command line",
        );
    }
    let text =
        lines.iter().flat_map(|words| [words.join(&b' '), b"\n".to_vec()]).flatten().collect();
    patch.replace(index, launch.provide(Rc::new(text)));
    Ok(())
}
