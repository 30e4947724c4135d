//! C library calls that have no safe form in `nix`.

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

/// Whether a shell pattern matches all of `text`. `*` matches slashes too.
pub fn matches_pattern(pattern: &[u8], text: &[u8]) -> bool {
    let (Ok(pattern), Ok(text)) = (CString::new(pattern), CString::new(text)) else { return false };
    // SAFETY: both are C strings that outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), text.as_ptr(), 0) == 0 }
}

/// `Path::canonicalize`, but without the C library's allocator, whose first use costs five system
/// calls.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    // Not on the stack and not zeroed: either would touch a fresh page.
    let mut buffer = Vec::<u8>::with_capacity(libc::PATH_MAX as usize);
    // SAFETY: the path is a C string, and the buffer has the size that realpath(3) demands.
    let resolve =
        |path: &CStr| unsafe { libc::realpath(path.as_ptr(), buffer.as_mut_ptr().cast()) };
    let resolved = path.with_nix_path(resolve)?;
    if resolved.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: realpath(3) has filled the buffer's beginning with a C string.
    unsafe { buffer.set_len(libc::strlen(resolved)) };
    buffer.shrink_to_fit();
    Ok(OsString::from_vec(buffer).into())
}

/// `SystemTime::now`, by a system call. The C library's way around that call pays only when it is
/// repeated: its first use costs three page faults.
pub fn now() -> SystemTime {
    let mut time: [libc::c_long; 2] = [0; 2];
    // SAFETY: the kernel writes the seconds and the nanoseconds, each as a long, and no more.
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

/// Makes `file` the descriptor `number` of the program that is about to be executed.
///
/// Fails with `EBUSY` if a value in this process owns that number. Rust opens every descriptor
/// with close-on-exec, and none that has the flag can have been inherited.
pub fn replace_inherited(file: OwnedFd, number: RawFd) -> nix::Result<()> {
    let is_owned = descriptor_flags(number).is_some_and(|flags| flags & libc::FD_CLOEXEC != 0);
    if is_owned && number != file.as_raw_fd() {
        return Err(Errno::EBUSY);
    }
    // SAFETY: by the test above, `number` is closed, inherited or `file` itself.
    unsafe { give_descriptor(file, number) }
}

/// # Safety
/// Whatever is open at `number` is closed, so no value other than `file` may own that descriptor.
unsafe fn give_descriptor(file: OwnedFd, number: RawFd) -> nix::Result<()> {
    // SAFETY: `file` is ours to give away, and the caller answers for `number`.
    let result = unsafe {
        if file.as_raw_fd() == number {
            libc::fcntl(file.into_raw_fd(), libc::F_SETFD, 0)
        } else {
            libc::dup2(file.as_raw_fd(), number)
        }
    };
    Errno::result(result).map(drop)
}

/// Runs `write` with the two signals ignored by which a failed write would end the process.
pub fn without_write_signals<T>(write: impl FnOnce() -> T) -> T {
    let ignore = SigAction::new(SigHandler::SigIgn, SaFlags::empty(), SigSet::empty());
    // SAFETY: after an exec a signal is ignored or has its default action, and this program
    // installs no handler, so no action that is set here runs any code.
    let set = |signal, action: &SigAction| unsafe { sigaction(signal, action) };
    let before = [Signal::SIGPIPE, Signal::SIGXFSZ].map(|signal| (signal, set(signal, &ignore)));
    let result = write();
    for (signal, action) in before {
        // A blocked signal stays pending although it is ignored. Ignoring it again discards it.
        let _ = set(signal, &ignore).and(action).and_then(|action| set(signal, &action));
    }
    result
}

/// Runs `wait_for_child` so that it gets its child's status, and so that the real program finds
/// SIGCHLD as the caller left it: ignored or not, and pending or not.
pub fn without_child_signal<T>(wait_for_child: impl FnOnce() -> T) -> T {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: as in `without_write_signals`.
    let set = |action: &SigAction| unsafe { sigaction(Signal::SIGCHLD, action) };
    let was_pending = is_pending(Signal::SIGCHLD);
    // While the signal is ignored, the kernel keeps no child's status.
    let before = set(&default);
    let result = wait_for_child();
    // By default SIGCHLD does nothing, so to set that action discards a pending one.
    let _ = set(&default).and(before).and_then(|action| set(&action));
    if was_pending {
        let _ = raise(Signal::SIGCHLD);
    }
    result
}

/// Has the kernel kill the child if this process dies first. The child gets SIGCHLD unblocked,
/// since a shell or a launcher may wait for its own children by that signal.
pub fn prepare_child(command: &mut Command) {
    let prepare = || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(SigSet::from(Signal::SIGCHLD).thread_unblock()?)
    };
    // SAFETY: between fork and exec it makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

fn is_pending(signal: Signal) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: both calls get a set that is initialised, and that outlives them.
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
