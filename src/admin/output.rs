//! What a subcommand prints: all at once, when its work is done.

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

pub struct Report {
    pub text: Word,
    pub is_fine: bool,
    /// For standard error.
    pub warnings: Vec<Error>,
    /// For standard error, behind the text.
    pub error: Option<Error>,
}

impl Report {
    pub fn fine(text: impl Into<Word>) -> Self {
        Self { text: text.into(), is_fine: true, warnings: Vec::new(), error: None }
    }

    pub fn lines(lines: &[String]) -> Self {
        Self::fine(lines.join("\n") + "\n")
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::fine(serde_json::to_string_pretty(value).expect("all keys are strings") + "\n")
    }

    /// A reader that has seen enough, such as `head`, is no error.
    pub fn print(&self) -> Result<()> {
        for warning in &self.warnings {
            let _ = Stderr.write_all(format!("hpcshim: warning: {warning}\n").as_bytes());
        }
        let write = || io::stdout().write_all(&self.text).and_then(|()| io::stdout().flush());
        match without_write_signals(write) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::new(format!("cannot write the output: {}", describe(&error))))
            }
            _ => Ok(()),
        }
    }
}

/// In colour, if the output goes to a terminal that wants it.
pub fn paint(style: Style, text: impl Display) -> String {
    let stdout = io::stdout();
    let has_colour = stdout.is_terminal() && AutoStream::choice(&stdout) != ColorChoice::Never;
    if has_colour { format!("{style}{text}{style:#}") } else { text.to_string() }
}

/// "1 link", "2 links".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
