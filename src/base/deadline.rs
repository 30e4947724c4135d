//! Runs a function in a forked worker process, and gives up on the worker after a deadline.
//!
//! A thread would not do. A process with a thread that is stuck in a read from a hung file system
//! may be impossible to kill, and the server, which waits for its exit or for the end of its
//! output, would hang too. The worker holds neither this process's standard output nor its standard
//! error, so it can be abandoned.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{Pid, dup2_stderr, dup2_stdout};

use crate::base::bytes::{Word, show};
use crate::base::error::{Error, Result, describe};
use crate::sys;

/// How long a worker that is out of time gets to end the programs that it has started.
const GRACE: Duration = Duration::from_millis(100);

/// A reply consists of one of these bytes, the length of the content, and the content itself, which
/// is the worker's output or its error message.
const OUTPUT: u8 = 0;
const ERROR: u8 = 1;

/// The channel through which the worker sends its result. The worker can go on afterwards, for
/// example to write the log.
pub struct Reply(PipeWriter);

/// Runs `work` in a worker process, and returns the result that it sends. This waits until the work
/// has ended, but for `limit` at most. `too_slow` is the error if no result has come by then.
#[cold]
pub fn within(limit: Duration, too_slow: fn() -> Error, work: impl FnOnce(Reply)) -> Result<Word> {
    let deadline = Instant::now() + limit;
    let cannot_start = |error| Error::new(format!("cannot start a process: {}", describe(&error)));
    let (mut reader, writer) = io::pipe().map_err(cannot_start)?;
    let Some(worker) = sys::fork().map_err(cannot_start)? else {
        drop(reader);
        become_worker(writer, work)
    };
    drop(writer);

    let mut received = Word::new();
    let has_ended = read_until(deadline, &mut reader, &mut received);
    let status = if has_ended { waitpid(worker, None).ok() } else { end(worker, &mut reader) };
    match (parse_reply(&received), status) {
        (Some((OUTPUT, output)), _) => Ok(output.to_vec()),
        (Some((_, message)), _) => Err(Error::new(String::from_utf8_lossy(message))),
        (None, _) if !has_ended => Err(too_slow()),
        (None, Some(WaitStatus::Signaled(_, signal, _))) if received.is_empty() => {
            Err(Error::new(format!("the evaluation was killed by {signal}")))
        }
        (None, _) => Err(Error::new(format!("the evaluation broke off: {}", show(&received)))),
    }
}

fn become_worker(pipe: PipeWriter, work: impl FnOnce(Reply)) -> ! {
    // The pipe replaces both outputs, so the message of a panic reaches the parent.
    let _ = dup2_stdout(&pipe).and(dup2_stderr(&pipe));
    // slurmctld starts its children with most signals blocked, and the worker must get SIGTERM.
    let _ = SigSet::empty().thread_set_mask();
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    work(Reply(pipe));
    std::process::exit(0)
}

impl Reply {
    pub fn send(mut self, result: Result<Word>) {
        let (kind, bytes) = match result {
            Ok(output) => (OUTPUT, output),
            Err(error) => (ERROR, error.to_string().into_bytes()),
        };
        // If the parent has gone, nobody wants the result.
        let _ = self.0.write_all(&[&[kind][..], &bytes.len().to_ne_bytes(), &bytes].concat());
    }
}

/// Returns the kind and the content of a reply, if all of it has arrived.
fn parse_reply(received: &[u8]) -> Option<(u8, &[u8])> {
    let (&kind, rest) = received.split_first()?;
    let (length, content) = rest.split_first_chunk()?;
    Some((kind, content.get(..usize::from_ne_bytes(*length))?))
}

/// Reads until the worker has closed the pipe by exiting. Returns false if the deadline came first.
fn read_until(deadline: Instant, pipe: &mut PipeReader, received: &mut Word) -> bool {
    let mut buffer = [0; 4096];
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
        if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], timeout) == Ok(1) {
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) => received.extend_from_slice(&buffer[..length]),
                _ => return true,
            }
        }
    }
    false
}

/// Ends a worker that is out of time. SIGTERM comes first, because it lets the worker kill a hook's
/// whole process group. A worker that survives both signals is left to init.
fn end(worker: Pid, pipe: &mut PipeReader) -> Option<WaitStatus> {
    let has_ended = [Signal::SIGTERM, Signal::SIGKILL].into_iter().any(|signal| {
        let _ = kill(worker, signal);
        read_until(Instant::now() + GRACE, pipe, &mut Word::new())
    });
    has_ended.then(|| waitpid(worker, None).ok())?
}
