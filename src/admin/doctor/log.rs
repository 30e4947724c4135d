//! A log that would lose its lines, which a call never reports.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use crate::admin::findings::Findings;
use crate::base::bytes::Bytes;
use crate::base::error::Error;
use crate::execute::log::sink;
use crate::profile::{Expander, Log};

/// What a line of the usual length takes.
const LINE_BYTES: u64 = 512;

type Attempt = fn(&Path) -> io::Result<()>;

pub fn check(log: &Log, expander: &Expander, findings: &mut Findings) {
    let sinks: [(_, Attempt, _); 2] = [
        (&log.file, try_file, "correct log.file, or give this user room and the right to append"),
        (
            &log.syslog,
            |socket| UnixDatagram::unbound()?.connect(socket),
            "start the syslog daemon, or name its socket in log.syslog",
        ),
    ];
    for (text, attempt, fix) in sinks {
        let Some(text) = text else { continue };
        let result = expander.path(text).and_then(|path| {
            attempt(path.as_path())
                .map_err(|error| Error::io("log to", path.as_path(), error).fix(fix))
        });
        if let Err(error) = result {
            findings.error("log", error.at(text.at));
        }
    }
}

/// Writes nothing, and creates nothing.
fn try_file(path: &Path) -> io::Result<()> {
    let (holder, length) = match sink::open(path, false) {
        Ok(file) => match file.metadata()? {
            metadata
                if metadata.file_type().is_char_device()
                    && metadata.rdev() == nix::sys::stat::makedev(1, 7) =>
            {
                return Err(Errno::ENOSPC.into());
            }
            metadata if metadata.is_file() => (path, metadata.len()),
            _ => return Ok(()),
        },
        Err(error) if error.raw_os_error() == Some(Errno::ENXIO as i32) => {
            return Err(io::Error::other("nothing reads from it"));
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let directory = path.ancestors().find(|step| step.exists()).ok_or(error)?;
            access(directory, AccessFlags::W_OK | AccessFlags::X_OK)?;
            (directory, 0)
        }
        Err(error) => return Err(error),
    };
    if sink::size_limit().is_some_and(|limit| length + LINE_BYTES > limit) {
        return Err(io::Error::other("it has reached the limit on file size (ulimit -f)"));
    }
    let disk = statvfs(holder)?;
    if disk.blocks() > 0 && disk.blocks_available() == 0 {
        Err(Errno::ENOSPC.into())
    } else {
        Ok(())
    }
}
