//! Starts other programs and waits for them. No other module of hpcshim does so.
//!
//! Waiting works even if the caller has ignored or blocked SIGCHLD, and the state of that signal is
//! restored afterwards. No child outlives this process.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::base::bytes::Word;
use crate::sys::{PostponedTermination, prepare_child, without_child_signal};

/// How long a program's own children may keep running after it has exited. The process behind a
/// shell's `>(...)`, for example, exits a little later than the shell.
const GRACE: Duration = Duration::from_millis(500);

/// The limits that are enforced on a child process. A child that exceeds one is killed.
#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// The maximum number of bytes, counted separately for standard output and standard error.
    pub output: usize,
    pub leftovers: Leftovers,
}

/// What happens to the processes that are still running when the program that started them exits.
#[derive(Clone, Copy, PartialEq)]
pub enum Leftovers {
    /// The processes may keep running, as ssh's master connection does. The program stays in
    /// hpcshim's process group, so it can also use the terminal.
    Stay,
    /// The processes are killed.
    AreKilled,
    /// The processes are killed after a grace period, and the run fails with `LeftChild`.
    AreRefused,
}

/// The reason why a run has no exit status to report.
pub enum RunError {
    CannotStart(io::Error),
    TookTooLong,
    /// The program printed more than `Limits::output` allows.
    TooMuchOutput,
    /// The program left a process running, in spite of `Leftovers::AreRefused`.
    LeftChild,
    /// A signal has asked this process to end, which it does as soon as it has cleaned up.
    Interrupted,
}

/// The result of a run: how the program ended, and what it had printed by then.
pub struct RunResult {
    pub status: Result<ExitStatus, RunError>,
    pub stdout: Word,
    pub stderr: Word,
}

/// A child process that has been started, with the output collected so far.
struct Running {
    child: Child,
    streams: [Stream; 2],
    /// When the child was first seen to have exited while processes of its own remained.
    exited_at: Option<Instant>,
    /// The result of the run, or `None` while the run is not over.
    status: Option<Result<ExitStatus, RunError>>,
}

/// The standard output or standard error of a child. `pipe` becomes `None` once every writer has
/// closed it.
struct Stream {
    pipe: Option<File>,
    bytes: Word,
}

impl Limits {
    /// Returns the limits for a trusted program: a timeout, and a generous cap on its output.
    pub const fn within(time: Duration) -> Self {
        Self { time, output: 64 << 20, leftovers: Leftovers::Stay }
    }
}

/// Runs `command` within `limits` and captures its output. The caller sets up its standard input.
#[cold]
pub fn run(command: &mut Command, limits: Limits) -> RunResult {
    run_concurrently([command], limits).remove(0)
}

/// Runs `command` like `run`, for a caller that has postponed termination itself, because it has
/// something of its own to clean up before a signal ends this process.
#[cold]
pub fn run_postponing(
    command: &mut Command,
    limits: Limits,
    termination: &PostponedTermination,
) -> RunResult {
    run_all([command], limits, termination).remove(0)
}

/// Runs a trusted command like `Command::output`, but with a timeout.
#[cold]
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<Output> {
    let RunResult { status, stdout, stderr } = run(command, Limits::within(limit));
    let status = status.map_err(|fault| match fault {
        RunError::CannotStart(error) => error,
        RunError::TookTooLong => {
            let why = format!("it did not end within {} seconds", limit.as_secs());
            io::Error::new(ErrorKind::TimedOut, why)
        }
        RunError::TooMuchOutput | RunError::LeftChild => io::Error::other("it prints too much"),
        RunError::Interrupted => ErrorKind::Interrupted.into(),
    })?;
    Ok(Output { status, stdout, stderr })
}

/// Runs `command` without a timeout and without capturing its output, and returns its exit status.
#[cold]
pub fn status_of(command: &mut Command) -> io::Result<ExitStatus> {
    prepare_child(command);
    without_child_signal(|| command.status())
}

/// Runs the commands concurrently, and returns their results in the same order.
#[cold]
pub fn run_concurrently<'c>(
    commands: impl IntoIterator<Item = &'c mut Command>,
    limits: Limits,
) -> Vec<RunResult> {
    run_all(commands, limits, &PostponedTermination::begin())
}

/// A signal that would end this process is postponed until the children have been killed, because
/// a child in a process group of its own does not get Ctrl-C.
fn run_all<'c>(
    commands: impl IntoIterator<Item = &'c mut Command>,
    limits: Limits,
    termination: &PostponedTermination,
) -> Vec<RunResult> {
    without_child_signal(|| {
        let start = Instant::now();
        let spawn = |command| Running::start(command, limits, termination);
        let mut all: Vec<_> = commands.into_iter().map(spawn).collect();
        loop {
            let mut running: Vec<_> =
                all.iter_mut().flatten().filter(|it| it.status.is_none()).collect();
            if running.is_empty() {
                break all.into_iter().map(RunResult::of).collect();
            }
            wait_for_output(&running);
            let is_interrupted = termination.is_requested();
            running.iter_mut().for_each(|it| it.advance(start, limits, is_interrupted));
        }
    })
}

/// Waits until a child has output to read, but for 20 ms at most, so that the caller can check for
/// exits and timeouts.
fn wait_for_output(running: &[&mut Running]) {
    let pipes = running.iter().flat_map(|it| &it.streams).filter_map(|it| it.pipe.as_ref());
    let mut open: Vec<_> = pipes.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
    if running.iter().any(|it| it.has_closed_outputs()) {
        // A program closes its outputs just before it exits, so its status is about to be ready.
        std::thread::sleep(Duration::from_micros(200));
    } else {
        let _ = poll(&mut open, 20u8);
    }
}

impl RunResult {
    fn of(started: io::Result<Running>) -> Self {
        let (status, [stdout, stderr]) = match started {
            Ok(it) => (it.status.expect("it has ended"), it.streams.map(|stream| stream.bytes)),
            Err(error) => (Err(RunError::CannotStart(error)), Default::default()),
        };
        Self { status, stdout, stderr }
    }

    pub fn is_success(&self) -> bool {
        self.status.as_ref().is_ok_and(ExitStatus::success)
    }
}

impl Running {
    fn start(
        command: &mut Command,
        limits: Limits,
        termination: &PostponedTermination,
    ) -> io::Result<Self> {
        if limits.leftovers != Leftovers::Stay {
            // A process group of its own lets us find the program's children.
            command.process_group(0);
        }
        prepare_child(command);
        termination.exempt(command);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes: [Option<OwnedFd>; 2] =
            [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)];
        let streams = pipes.map(|pipe| Stream { pipe: pipe.map(File::from), bytes: Word::new() });
        Ok(Self { child, streams, exited_at: None, status: None })
    }

    /// Collects new output and updates `status`. When the run is over, kills whatever must not
    /// remain.
    fn advance(&mut self, start: Instant, limits: Limits, is_interrupted: bool) {
        self.status = match is_interrupted {
            true => Some(Err(RunError::Interrupted)),
            false => self.outcome(start, limits).transpose(),
        };
        if self.status.is_some() && limits.leftovers != Leftovers::Stay {
            let _ = killpg(self.group(), Signal::SIGKILL);
        }
        if let Some(Err(_)) = self.status {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }

    /// Reads pending output and checks the limits. Returns the exit status, or `None` if the caller
    /// must keep waiting.
    fn outcome(&mut self, start: Instant, limits: Limits) -> Result<Option<ExitStatus>, RunError> {
        // Checking for the exit before reading ensures that no output from before the exit is
        // missed.
        let status = self.child.try_wait().map_err(RunError::CannotStart)?;
        for stream in &mut self.streams {
            stream.read_available(limits.output)?;
        }
        match status {
            None if start.elapsed() > limits.time => Err(RunError::TookTooLong),
            Some(_) if limits.leftovers == Leftovers::AreRefused && self.has_leftovers() => {
                let is_late = self.exited_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
                if is_late { Err(RunError::LeftChild) } else { Ok(None) }
            }
            _ => Ok(status),
        }
    }

    fn has_leftovers(&self) -> bool {
        killpg(self.group(), None).is_ok() || !self.has_closed_outputs()
    }

    fn has_closed_outputs(&self) -> bool {
        self.streams.iter().all(|stream| stream.pipe.is_none())
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }
}

impl Stream {
    /// Reads from the pipe until a read would block. Fails if the total exceeds `most_bytes`.
    fn read_available(&mut self, most_bytes: usize) -> Result<(), RunError> {
        let mut buffer = [0; 4096];
        while let Some(pipe) = &mut self.pipe
            && poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 0u8) == Ok(1)
        {
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) => self.bytes.extend_from_slice(&buffer[..length]),
                _ => self.pipe = None,
            }
            if self.bytes.len() > most_bytes {
                return Err(RunError::TooMuchOutput);
            }
        }
        Ok(())
    }
}
