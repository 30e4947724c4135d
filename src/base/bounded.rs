//! Runs a program that is not trusted to behave: within a time, with bounded output, and so that
//! nothing of it outlives the call.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::base::bytes::Word;
use crate::sys::{end_with_parent, without_child_signal};

/// Of each of its two outputs.
pub const MOST_OUTPUT: usize = 64 << 10;
/// How long its children may take to follow it, as the far end of a shell's `>(...)` does.
const GRACE: Duration = Duration::from_millis(500);

pub enum Misbehaviour {
    CannotStart(io::Error),
    TookTooLong,
    Flooded,
    LeftChild,
}

/// One of its outputs. The pipe is gone once every writer has closed it.
struct Stream {
    pipe: Option<File>,
    bytes: Word,
}

#[cold]
pub fn run(command: &mut Command, limit: Duration) -> Result<Output, Misbehaviour> {
    // In a group of its own, so that its children can be found. Ctrl-C then reaches only this
    // process.
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    end_with_parent(command);
    without_child_signal(|| {
        let mut child = command.spawn().map_err(Misbehaviour::CannotStart)?;
        let pipes: [Option<OwnedFd>; 2] =
            [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
        let mut streams =
            pipes.map(|pipe| Stream { pipe: pipe.map(File::from), bytes: Word::new() });
        let status = watch(&mut child, &mut streams, limit);
        if status.is_err() {
            let _ = killpg(group_of(&child), Signal::SIGKILL);
            let _ = child.kill().and_then(|()| child.wait());
        }
        let [stdout, stderr] = streams.map(|stream| stream.bytes);
        Ok(Output { status: status?, stdout, stderr })
    })
}

fn watch(
    child: &mut Child,
    streams: &mut [Stream; 2],
    limit: Duration,
) -> Result<ExitStatus, Misbehaviour> {
    let (start, mut ended_at) = (Instant::now(), None);
    loop {
        read_some(streams);
        if streams.iter().any(|stream| stream.bytes.len() > MOST_OUTPUT) {
            return Err(Misbehaviour::Flooded);
        }
        let Some(status) = child.try_wait().map_err(Misbehaviour::CannotStart)? else {
            if start.elapsed() > limit {
                return Err(Misbehaviour::TookTooLong);
            }
            continue;
        };
        let has_children = killpg(group_of(child), None).is_ok();
        if !has_children && streams.iter().all(|stream| stream.pipe.is_none()) {
            return Ok(status);
        }
        if ended_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
            return Err(Misbehaviour::LeftChild);
        }
    }
}

/// Waits for a moment at most.
fn read_some(streams: &mut [Stream; 2]) {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut open: Vec<PollFd> =
        pipes.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
    if open.is_empty() {
        // A program closes its outputs just before it has ended.
        return std::thread::sleep(Duration::from_micros(200));
    }
    let _ = poll(&mut open, 20u8);
    let ready: Vec<bool> = open.iter().map(|pipe| pipe.any() == Some(true)).collect();
    let still_open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, _) in still_open.zip(ready).filter(|&(_, is_ready)| is_ready) {
        let mut buffer = [0; 4096];
        match stream.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(length @ 1..)) => stream.bytes.extend_from_slice(&buffer[..length]),
            _ => stream.pipe = None,
        }
    }
}

fn group_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}
