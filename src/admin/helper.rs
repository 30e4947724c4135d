//! Runs another program for its output.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::process::{Command, Output};
use std::time::Duration;

use nix::sys::memfd::{MFdFlags, memfd_create};
use wait_timeout::ChildExt;

/// The caller sets its input. The output goes to files in memory, which a lingering grandchild
/// cannot keep from ending.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    let sink = || memfd_create(c"output", MFdFlags::MFD_CLOEXEC).map(File::from);
    let (stdout, stderr) = (sink()?, sink()?);
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(limit)? else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::new(
            ErrorKind::TimedOut,
            format!("it did not end within {} seconds", limit.as_secs()),
        ));
    };
    let content = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Output { status, stdout: content(stdout)?, stderr: content(stderr)? })
}
