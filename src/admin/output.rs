//! The output of the subcommands. A subcommand returns a `Report`, which is printed all at once
//! when its work is done.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::base::bytes::Word;
use crate::base::error::{Error, Result, Stderr, describe};
use crate::sys::without_write_signals;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const FAINT: Style = Style::new().dimmed();

/// The result of a subcommand: what to print, and whether the subcommand succeeded. `admin/mod.rs`
/// prints it and derives the exit status from it.
#[derive(Default)]
pub struct Report {
    /// The text for standard output.
    pub text: Word,
    /// Whether the subcommand succeeded. If it did not, the exit status is not zero.
    pub is_fine: bool,
    /// The warnings for standard error, which are printed before the text.
    pub warnings: Vec<Error>,
    /// What to do with the text. It is printed on standard error, after the warnings.
    pub instructions: &'static str,
    /// An error for standard error, which is printed after the text.
    pub error: Option<Error>,
}

impl Report {
    /// Returns a successful report with this text.
    pub fn fine(text: impl Into<Word>) -> Self {
        Self { text: text.into(), is_fine: true, ..Self::default() }
    }

    pub fn line(line: String) -> Self {
        Self::fine(line + "\n")
    }

    pub fn lines(lines: &[String]) -> Self {
        Self::line(lines.join("\n"))
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::line(serde_json::to_string_pretty(value).expect("all keys are strings"))
    }

    /// Prints all parts of the report. A broken pipe is not an error, because a reader such as
    /// `head` may stop early.
    pub fn print(&self) -> Result<()> {
        for warning in &self.warnings {
            let _ = Stderr.write_all(format!("hpcshim: warning: {warning}\n").as_bytes());
        }
        let _ = Stderr.write_all(self.instructions.as_bytes());
        let write = || io::stdout().write_all(&self.text).and_then(|()| io::stdout().flush());
        if let Err(error) = without_write_signals(write)
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(Error::new(format!("cannot write the output: {}", describe(&error))));
        }
        if let Some(error) = &self.error {
            error.report();
        }
        Ok(())
    }
}

/// Returns `text` in the given style if standard output is a terminal with colour enabled, and
/// otherwise unchanged.
pub fn paint(style: Style, text: impl Display) -> String {
    let stdout = io::stdout();
    let has_colour = stdout.is_terminal() && AutoStream::choice(&stdout) != ColorChoice::Never;
    if has_colour { format!("{style}{text}{style:#}") } else { text.to_string() }
}

/// Formats a number with a noun in the singular or plural, such as "1 link" or "2 links".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
