//! Reads logs one line at a time, so that they may have any length, and shows the progress on a
//! terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result, Stderr};
use crate::execute::log::line::Line;

/// No valid line is this long. A line holds a call's arguments twice, and Linux limits a program's
/// arguments to a few MiB.
const MAX_LINE_BYTES: u64 = 32 << 20;
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);

/// Parses each line of the logs and passes it to `take`. Returns the number of damaged lines, which
/// are skipped.
pub fn each_line(logs: &[PathBuf], mut take: impl FnMut(&Line)) -> Result<usize> {
    // All sizes are read first, so that a mistyped name is reported at once and not after a long
    // wait.
    let sizes = logs.iter().map(|path| size_of(path).map_err(|error| unreadable(path, error)));
    let mut progress = Progress::new(sizes.sum::<Result<u64>>()?);
    let (mut damaged, mut text) = (0, Vec::new());
    for path in logs {
        let mut reader = open(path).map_err(|error| unreadable(path, error))?;
        while let length @ 1.. =
            next_line(&mut reader, &mut text).map_err(|error| unreadable(path, error))?
        {
            progress.advance(length);
            // syslog puts its own header in front of the JSON object.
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

/// Reads one line into `text` and returns its full length, which is zero at the end of the input.
/// If the line is too long, `text` gets only its start.
fn next_line(reader: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<usize> {
    text.clear();
    let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', text)?;
    let is_truncated = length as u64 == MAX_LINE_BYTES && !text.ends_with(b"\n");
    Ok(length + if is_truncated { reader.skip_until(b'\n')? } else { 0 })
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::io("read the log", path, error)
        .fix("name a file that `log.file` has written, or - for standard input")
}

/// The progress line on standard error. It is erased when this value is dropped.
struct Progress {
    /// The size of all logs together. Standard input counts as zero, since its size is not known.
    total_bytes: u64,
    bytes: u64,
    lines: u64,
    /// When to redraw the line. This is `None` unless standard error is a terminal.
    next_update: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    fn new(total_bytes: u64) -> Self {
        let next_update = io::stderr().is_terminal().then(|| Instant::now() + UPDATE_INTERVAL);
        Self { total_bytes, bytes: 0, lines: 0, next_update, is_shown: false }
    }

    fn advance(&mut self, length: usize) {
        (self.bytes, self.lines) = (self.bytes + length as u64, self.lines + 1);
        if self.next_update.is_some_and(|time| time <= Instant::now()) {
            let percent =
                (self.bytes * 100).checked_div(self.total_bytes).filter(|&percent| percent <= 100);
            let percent = percent.map(|percent| format!(", {percent}%")).unwrap_or_default();
            let _ = Stderr.write_all(format!("\r{} lines{percent}", self.lines).as_bytes());
            (self.next_update, self.is_shown) = (Some(Instant::now() + UPDATE_INTERVAL), true);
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
