//! Writes a line whole or not at all, without waiting for a reader and without a signal.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::libc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::sys::without_write_signals;

/// The priority user.info.
const PRIORITY: u8 = 14;

pub fn open(path: &Path, creates: bool) -> io::Result<File> {
    File::options()
        .append(true)
        .create(creates)
        .mode(0o600)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

/// The most bytes that this process may make a file hold.
pub fn size_limit() -> Option<u64> {
    getrlimit(Resource::RLIMIT_FSIZE)
        .ok()
        .map(|(soft, _)| soft)
        .filter(|&limit| limit != RLIM_INFINITY)
}

/// One write, which is what keeps the lines of simultaneous calls apart.
pub fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = match (open(path, true), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(directory).and_then(|()| open(path, true))
        }
        (opened, _) => opened,
    }?;
    let metadata = file.metadata()?;
    let limit = size_limit();
    let fits = match metadata.file_type() {
        kind if kind.is_fifo() => line.len() <= libc::PIPE_BUF,
        kind => {
            !kind.is_file() || limit.is_none_or(|limit| metadata.len() + line.len() as u64 <= limit)
        }
    };
    if !fits {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let can_signal = !metadata.is_file() || limit.is_some();
    let written =
        if can_signal { without_write_signals(|| file.write(line)) } else { file.write(line) }?;
    // A disk that has just filled up took part of the line.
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
