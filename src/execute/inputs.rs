//! Hands the program the bytes that planning had to read, or has made.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::error::{Error, Result, describe};
use crate::grammar::Input;
use crate::sys;

pub fn provide(input: &Input) -> Result<()> {
    let provided = hold(input).and_then(|file| Ok(sys::replace_inherited(file, input.descriptor)?));
    provided.map_err(|error| {
        let (length, why) = (input.bytes.len(), describe(&error));
        let cause = format!("cannot hand {length} bytes of input on to the program: {why}");
        let fix = "raise the limit on file size or open files (ulimit -f, ulimit -n), \
            or name the script as a file";
        Error::new(cause).fix(fix)
    })
}

/// What came from a pipe goes back into one if it fits: no limit on file size applies there.
#[inline(never)]
fn hold(input: &Input) -> io::Result<OwnedFd> {
    if !input.is_file {
        let (reader, mut writer) = io::pipe()?;
        if input.bytes.len() <= fcntl(&writer, FcntlArg::F_GETPIPE_SZ)? as usize {
            writer.write_all(&input.bytes)?;
            return Ok(reader.into());
        }
    }
    let mut file = File::from(memfd_create(c"hpcshim", MFdFlags::MFD_CLOEXEC)?);
    sys::without_write_signals(|| file.write_all(&input.bytes))?;
    file.rewind()?;
    Ok(file.into())
}
