//! Postpones the signals that would end this process, so that it can clean up first.

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::libc;
use nix::sys::signal::{SigSet, Signal};

use super::calls::is_pending;

/// The signals with which a user, a terminal or a program such as timeout(1) ends a process.
const TERMINATING: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGALRM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// Blocks the terminating signals for as long as it lives. A signal that arrives meanwhile is
/// delivered when this value is dropped, so the parent still sees the process die of that signal.
pub struct PostponedTermination(SigSet);

impl PostponedTermination {
    /// A signal that the caller has blocked or ignored, as nohup does, is left alone.
    pub fn begin() -> Self {
        let blocked = SigSet::thread_get_mask().unwrap_or(SigSet::all());
        let would_end_process =
            |signal: &Signal| !blocked.contains(*signal) && !is_ignored(*signal);
        let postponed: SigSet = TERMINATING.into_iter().filter(would_end_process).collect();
        let _ = postponed.thread_block();
        Self(postponed)
    }

    pub fn is_requested(&self) -> bool {
        self.0.iter().any(is_pending)
    }

    /// Unblocks the postponed signals in a child, which would otherwise inherit the signal mask.
    pub fn exempt(&self, child: &mut Command) {
        let postponed = self.0;
        // SAFETY: between fork and exec, the closure makes one system call and allocates nothing.
        unsafe { child.pre_exec(move || Ok(postponed.thread_unblock()?)) };
    }
}

impl Drop for PostponedTermination {
    fn drop(&mut self) {
        let _ = self.0.thread_unblock();
    }
}

fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: without a new action, sigaction(2) only writes the current one into `action`, for
    // which all zeros are a valid value too.
    unsafe {
        libc::sigaction(signal as _, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
