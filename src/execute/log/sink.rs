//! Writes a line of the call log to a file or to syslog. A partly written line is taken back if
//! no other has been appended since. Writing never waits for a reader or raises a signal.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::libc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::sys::without_write_signals;

/// The syslog priority `user.info`.
const PRIORITY: u8 = 14;

/// Returns the options with which a log file is opened. Opening a FIFO that has no reader fails
/// immediately instead of blocking.
pub fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.append(true).mode(0o600).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

/// Returns this process's limit on file size in bytes, or `None` if there is no limit.
pub fn size_limit() -> Option<u64> {
    let (soft, _) = getrlimit(Resource::RLIMIT_FSIZE).ok()?;
    if soft == RLIM_INFINITY { None } else { Some(soft) }
}

/// Appends `line` to the log at `path`, creating the file and its directory if necessary. A single
/// write is used, so that the lines of concurrent calls do not interleave.
pub fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let open = || appending().create(true).open(path);
    let mut file = match (open(), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(directory)?;
            open()?
        }
        (opened, _) => opened?,
    };
    let metadata = file.metadata()?;
    let limit = size_limit();
    let would_be_cut = if metadata.is_file() {
        limit.is_some_and(|limit| metadata.len() + line.len() as u64 > limit)
    } else {
        metadata.file_type().is_fifo() && line.len() > libc::PIPE_BUF
    };
    if would_be_cut {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let can_signal = !metadata.is_file() || limit.is_some();
    let written =
        if can_signal { without_write_signals(|| file.write(line)) } else { file.write(line) }?;
    // If the disk has just filled up, only part of the line was written. Remove that part, unless
    // another call has already appended a line after it.
    if written < line.len() && file.stream_position()? == file.metadata()?.len() {
        let end = file.stream_position()?;
        file.set_len(end - written as u64)?;
    }
    Ok(())
}

/// Sends `json` as one message to the syslog socket, without blocking.
pub fn send(socket: &Path, pid: i32, json: &[u8]) -> io::Result<()> {
    let sender = UnixDatagram::unbound()?;
    sender.set_nonblocking(true)?;
    sender
        .send_to(&[format!("<{PRIORITY}>hpcshim[{pid}]: ").as_bytes(), json].concat(), socket)
        .map(drop)
}
