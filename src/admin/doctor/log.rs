//! Finds a log to which lines cannot be written. A call never reports that, so the lines would be
//! lost unnoticed.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use crate::admin::findings::Findings;
use crate::admin::paths::show_quoted;
use crate::base::bytes::{Bytes, show_path};
use crate::base::error::Error;
use crate::execute::log::sink;
use crate::profile::{Expander, Log, Socket, Text};

/// The length of a typical line of the log.
const LINE_BYTES: u64 = 512;

pub fn check(log: &Log, expander: &Expander, findings: &mut Findings) {
    let mut check_sink = |text: &Text, attempt: fn(&Path) -> io::Result<()>, fix: &str| {
        let outcome = expander.path(text).and_then(|path| {
            let path = path.as_path();
            attempt(path).map_err(|error| Error::io("log to", path, error).fix(fix))
        });
        if let Err(error) = outcome {
            findings.error("log", error.at(text.at));
        }
    };
    if let Some(text) = &log.file {
        let fix = "correct log.file, or give this user room and the right to append";
        check_sink(text, try_file, fix);
    }
    if let Some(Socket(text)) = &log.syslog {
        check_sink(text, try_socket, "start the syslog daemon, or name its socket in log.syslog");
    }
    if let Some(text) = &log.file
        && let Ok(path) = expander.path(text)
        && let Some(problem) = single_writer_problem(text, path.as_path())
    {
        findings.warn("log", problem);
    }
}

/// Returns a problem if several users would share the log's file or directory, and only one of them
/// could write to it.
///
/// A call creates a missing file or directory with access for its own user alone. So a shared one
/// must exist beforehand, and be writable by the other users.
fn single_writer_problem(text: &Text, path: &Path) -> Option<Error> {
    let is_personal = |part: &str| {
        part.starts_with('~')
            || part.replace("$HOSTNAME", "").replace("${HOSTNAME", "").contains('$')
    };
    let (in_directory, in_name) = text.text.rsplit_once('/').unwrap_or(("", &text.text));
    let shared = match (is_personal(in_directory), is_personal(in_name)) {
        (true, _) => return None,
        (false, true) => path.parent()?,
        (false, false) => path,
    };
    let is_open =
        |found: Metadata| found.mode() & 0o022 != 0 || !(found.is_file() || found.is_dir());
    if shared.metadata().is_ok_and(is_open) {
        return None;
    }
    let quoted = show_quoted(path.parent()?);
    let cause = format!(
        "only one user can write to {}, so the lines of all others are lost",
        show_path(shared)
    );
    let fix = format!(
        "if others are to use the profile, use log.syslog, \
            or put $USER in the file's name and run:\n\
         install -d -m 1777 {quoted}"
    );
    Some(text.error(cause).fix(fix))
}

fn try_socket(path: &Path) -> io::Result<()> {
    UnixDatagram::unbound()?.connect(path)
}

/// Checks that a line could be appended to the file, without writing or creating anything.
fn try_file(path: &Path) -> io::Result<()> {
    match sink::appending().open(path).and_then(|file| file.metadata()) {
        Ok(metadata) if metadata.is_file() => check_room(path, metadata.len()),
        Ok(metadata) if is_dev_full(&metadata) => Err(Errno::ENOSPC.into()),
        Ok(_) => Ok(()),
        Err(error) if error.raw_os_error() == Some(Errno::ENXIO as i32) => {
            Err(io::Error::other("nothing reads from it"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let directory = path.ancestors().find(|step| step.exists()).ok_or(error)?;
            access(directory, AccessFlags::W_OK | AccessFlags::X_OK)?;
            check_room(directory, 0)
        }
        Err(error) => Err(error),
    }
}

fn is_dev_full(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == nix::sys::stat::makedev(1, 7)
}

/// Checks that one more line fits into a file of `length` bytes, on the file system of `path`.
fn check_room(path: &Path, length: u64) -> io::Result<()> {
    if sink::size_limit().is_some_and(|limit| length + LINE_BYTES > limit) {
        return Err(io::Error::other("it has reached the limit on file size (ulimit -f)"));
    }
    let disk = statvfs(path)?;
    if disk.blocks() > 0 && disk.blocks_available() == 0 {
        Err(Errno::ENOSPC.into())
    } else {
        Ok(())
    }
}
