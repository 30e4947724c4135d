//! Asks another program a question during a wrapped call, and leaves no trace of it.

use std::process::{Command, Stdio};

use crate::base::bytes::Word;
use crate::sys::without_child_signal;

/// What it prints, if it succeeds. It gets none of the caller's input, and its errors are dropped.
#[cold]
pub fn answer_of(command: &mut Command) -> Option<Word> {
    let output = without_child_signal(|| command.stdin(Stdio::null()).output()).ok()?;
    if output.status.success() { Some(output.stdout) } else { None }
}
