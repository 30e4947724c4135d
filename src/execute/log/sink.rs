//! Writes a line whole or not at all, without waiting for a reader and without a signal.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::libc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::sys::without_write_signals;

/// The priority user.info.
const PRIORITY: u8 = 14;

/// How a log is opened. A FIFO without a reader fails at once.
pub fn appending() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.append(true).mode(0o600).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

/// The most bytes that this process may make a file hold.
pub fn size_limit() -> Option<u64> {
    let (soft, _) = getrlimit(Resource::RLIMIT_FSIZE).ok()?;
    if soft == RLIM_INFINITY { None } else { Some(soft) }
}

/// One write, which is what keeps the lines of simultaneous calls apart.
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
    // A disk that has just filled up took part of the line. It is taken back, unless another
    // call's line follows it already.
    if written < line.len() && file.stream_position()? == file.metadata()?.len() {
        let end = file.stream_position()?;
        file.set_len(end - written as u64)?;
    }
    Ok(())
}

pub fn send(socket: &Path, pid: i32, json: &[u8]) -> io::Result<()> {
    let sender = UnixDatagram::unbound()?;
    sender.set_nonblocking(true)?;
    sender
        .send_to(&[format!("<{PRIORITY}>hpcshim[{pid}]: ").as_bytes(), json].concat(), socket)
        .map(drop)
}
