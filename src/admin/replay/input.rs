//! Reads logs of any length, one line at a time, and shows on a terminal how far it is.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result, Stderr};
use crate::execute::log::line::Line;

/// A line holds a call's arguments twice, and Linux allows a program no more than a few MiB.
const MOST_LINE_BYTES: u64 = 32 << 20;
const BETWEEN_UPDATES: Duration = Duration::from_millis(100);

/// Returns how many lines were damaged.
pub fn each_line(logs: &[PathBuf], mut take: impl FnMut(&Line)) -> Result<usize> {
    // A name that is mistyped should not show only after a long wait.
    let sizes = logs.iter().map(|path| size_of(path).map_err(|error| unreadable(path, error)));
    let mut progress = Progress::new(sizes.sum::<Result<u64>>()?);
    let (mut damaged, mut text) = (0, Vec::new());
    for path in logs {
        let mut reader = open(path).map_err(|error| unreadable(path, error))?;
        while let length @ 1.. =
            next_line(&mut reader, &mut text).map_err(|error| unreadable(path, error))?
        {
            progress.advance(length);
            // syslog puts its own words in front.
            let start = text.iter().position(|&byte| byte == b'{').unwrap_or(0);
            match serde_json::from_slice(&text[start..]) {
                Ok(line) => take(&line),
                Err(_) if text.trim_ascii().is_empty() => {}
                Err(_) => damaged += 1,
            }
        }
    }
    Ok(damaged)
}

fn size_of(path: &Path) -> io::Result<u64> {
    if path == "-" { Ok(0) } else { Ok(path.metadata()?.len()) }
}

fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    Ok(if path == "-" {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(path)?))
    })
}

/// Returns the line's length. Of one that is too long, `text` has only the start.
fn next_line(reader: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<usize> {
    text.clear();
    let length = reader.take(MOST_LINE_BYTES).read_until(b'\n', text)?;
    let is_cut = length as u64 == MOST_LINE_BYTES && !text.ends_with(b"\n");
    Ok(length + if is_cut { reader.skip_until(b'\n')? } else { 0 })
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::io("read the log", path, error)
        .fix("name a file that `log.file` has written, or - for standard input")
}

struct Progress {
    /// Zero if it is not known.
    total_bytes: u64,
    bytes: u64,
    lines: u64,
    /// `None` unless standard error is a terminal.
    next_update: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    fn new(total_bytes: u64) -> Self {
        let next_update =
            if io::stderr().is_terminal() { Some(Instant::now() + BETWEEN_UPDATES) } else { None };
        Self { total_bytes, bytes: 0, lines: 0, next_update, is_shown: false }
    }

    fn advance(&mut self, length: usize) {
        (self.bytes, self.lines) = (self.bytes + length as u64, self.lines + 1);
        if self.next_update.is_some_and(|time| time <= Instant::now()) {
            let share =
                (self.bytes * 100).checked_div(self.total_bytes).filter(|&share| share <= 100);
            let share = share.map(|share| format!(", {share}%")).unwrap_or_default();
            let _ = Stderr.write_all(format!("\r{} lines{share}", self.lines).as_bytes());
            (self.next_update, self.is_shown) = (Some(Instant::now() + BETWEEN_UPDATES), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = Stderr.write_all(b"\r\x1b[K");
        }
    }
}
