//! Safe wrappers for the C library calls that `nix` does not offer in a safe form.

use std::ffi::{CStr, CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use nix::NixPath;
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::unistd::{ForkResult, Pid};

/// Returns whether a shell pattern matches the whole of `text`. A `*` also matches slashes.
pub fn matches_pattern(pattern: &[u8], text: &[u8]) -> bool {
    // Most patterns are plain names, and a list may have thousands of them.
    if !pattern.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'\\')) {
        return pattern == text;
    }
    let (Ok(pattern), Ok(text)) = (CString::new(pattern), CString::new(text)) else { return false };
    // SAFETY: both arguments are C strings that outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), text.as_ptr(), 0) == 0 }
}

/// Resolves a path like `Path::canonicalize`, but avoids the C library's allocator, whose first use
/// costs five system calls.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    // The buffer is neither on the stack nor zeroed, because either would touch a fresh page.
    let mut buffer = Vec::<u8>::with_capacity(libc::PATH_MAX as usize);
    // SAFETY: the path is a C string, and the buffer has the size that realpath(3) demands.
    let resolve =
        |path: &CStr| unsafe { libc::realpath(path.as_ptr(), buffer.as_mut_ptr().cast()) };
    let resolved = path.with_nix_path(resolve)?;
    if resolved.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: realpath(3) has written a C string to the start of the buffer.
    unsafe { buffer.set_len(libc::strlen(resolved)) };
    buffer.shrink_to_fit();
    Ok(OsString::from_vec(buffer).into())
}

/// Returns the time like `SystemTime::now`, but by a real system call. The C library would use the
/// vDSO, whose first use costs three page faults and so only pays off over repeated calls.
pub fn now() -> SystemTime {
    let mut time: [libc::c_long; 2] = [0; 2];
    // SAFETY: the kernel writes exactly two longs, the seconds and the nanoseconds.
    unsafe { libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_REALTIME, time.as_mut_ptr()) };
    let [seconds, nanoseconds] = time;
    SystemTime::UNIX_EPOCH + Duration::new(seconds as u64, nanoseconds as u32)
}

pub fn is_open(descriptor: RawFd) -> bool {
    descriptor_flags(descriptor).is_some()
}

fn descriptor_flags(descriptor: RawFd) -> Option<libc::c_int> {
    // SAFETY: F_GETFD changes nothing, and fails cleanly on any number that is not open.
    Errno::result(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).ok()
}

/// Installs `file` as descriptor `number` for the program that is about to be executed.
///
/// Fails with `EBUSY` if another value in this process owns that descriptor. The close-on-exec flag
/// reveals this: Rust sets the flag on every descriptor that it opens, and an inherited descriptor
/// cannot have it.
pub fn replace_inherited(file: OwnedFd, number: RawFd) -> nix::Result<()> {
    let is_owned = descriptor_flags(number).is_some_and(|flags| flags & libc::FD_CLOEXEC != 0);
    if is_owned && number != file.as_raw_fd() {
        return Err(Errno::EBUSY);
    }
    // SAFETY: the test above shows that `number` is closed, inherited or `file` itself.
    unsafe { give_descriptor(file, number) }
}

/// Moves `file` to descriptor `number`, and lets that descriptor survive an exec.
///
/// # Safety
/// Whatever is open at `number` is closed, so no value other than `file` may own that descriptor.
unsafe fn give_descriptor(file: OwnedFd, number: RawFd) -> nix::Result<()> {
    // SAFETY: this function owns `file`, and the caller guarantees that nothing else owns `number`.
    let result = unsafe {
        if file.as_raw_fd() == number {
            libc::fcntl(file.into_raw_fd(), libc::F_SETFD, 0)
        } else {
            libc::dup2(file.as_raw_fd(), number)
        }
    };
    Errno::result(result).map(drop)
}

/// Runs `write` with SIGPIPE and SIGXFSZ ignored, so that a failed write returns an error instead
/// of killing the process. The previous actions are restored afterwards.
pub fn without_write_signals<T>(write: impl FnOnce() -> T) -> T {
    let ignore = SigAction::new(SigHandler::SigIgn, SaFlags::empty(), SigSet::empty());
    // SAFETY: after an exec, every signal is either ignored or has its default action, and this
    // program installs no handler. So none of the actions that are set here runs any code.
    let set = |signal, action: &SigAction| unsafe { sigaction(signal, action) };
    let before = [Signal::SIGPIPE, Signal::SIGXFSZ].map(|signal| (signal, set(signal, &ignore)));
    let result = write();
    for (signal, action) in before {
        // A blocked signal stays pending even while it is ignored. Ignoring it again discards it.
        let _ = set(signal, &ignore).and(action).and_then(|action| set(signal, &action));
    }
    result
}

/// Runs `wait_for_child` with the default action for SIGCHLD, so that it can get the child's exit
/// status. Afterwards the real program finds SIGCHLD as the caller left it: ignored or not, and
/// pending or not.
pub fn without_child_signal<T>(wait_for_child: impl FnOnce() -> T) -> T {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: as in `without_write_signals`, none of the actions that are set here runs any code.
    let set = |action: &SigAction| unsafe { sigaction(Signal::SIGCHLD, action) };
    let was_pending = is_pending(Signal::SIGCHLD);
    // While SIGCHLD is ignored, the kernel discards the exit status of every child.
    let before = set(&default);
    let result = wait_for_child();
    // The default action of SIGCHLD is to do nothing, so setting it again discards a pending
    // signal.
    let _ = set(&default).and(before).and_then(|action| set(&action));
    if was_pending {
        let _ = raise(Signal::SIGCHLD);
    }
    result
}

/// Arranges for the kernel to kill the child if this process dies first. Also unblocks SIGCHLD in
/// the child, because a shell or a launcher may rely on that signal to wait for its own children.
pub fn prepare_child(command: &mut Command) {
    let prepare = || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(SigSet::from(Signal::SIGCHLD).thread_unblock()?)
    };
    // SAFETY: between fork and exec, the closure only makes two system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// Splits this process in two. Returns the child's pid in the parent, and `None` in the child.
///
/// Only `replay` starts threads, and it must not call this.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread, so the child inherits no lock that another thread holds.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

pub(super) fn is_pending(signal: Signal) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: both calls get a signal set that is initialised and that outlives them.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal as _) == 1 }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn a_descriptor_that_has_an_owner_is_not_replaced() {
        let (owned, other) = (File::open("/dev/zero").unwrap(), File::open("/dev/null").unwrap());
        assert_eq!(replace_inherited(other.into(), owned.as_raw_fd()), Err(Errno::EBUSY));
        assert_eq!(nix::unistd::read(&owned, &mut [1]), Ok(1));
    }
}
