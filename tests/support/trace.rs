//! Follows a program from one system call to the next.

use std::io::Write;
use std::process::Stdio;

use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::Site;

impl Site {
    /// Calls `at_stop` as the program enters and leaves each system call, until it ends or
    /// executes another. It starts where its own `execve` returns.
    pub fn trace(
        &self,
        line: &str,
        input: Option<&[u8]>,
        mut at_stop: impl FnMut(Pid),
    ) -> WaitStatus {
        // The shell waits for a line, so that the tracer misses nothing.
        let mut shell = self.command("sh -c");
        shell.arg(format!("echo; read -r go; exec {} >/dev/null", self.fill(line)));
        #[expect(clippy::zombie_processes, reason = "waitpid reaps it")]
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let pid = Pid::from_raw(child.id() as i32);
        ptrace::seize(pid, Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD).unwrap();

        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(&[b"\n", input.unwrap_or_default()].concat()));
            let mut execs = 0;
            loop {
                let status = waitpid(pid, None).unwrap();
                match status {
                    WaitStatus::Exited(..) | WaitStatus::Signaled(..) => return status,
                    WaitStatus::PtraceEvent(..) => execs += 1,
                    WaitStatus::PtraceSyscall(_) if execs == 1 => at_stop(pid),
                    _ => {}
                }
                let signal =
                    if let WaitStatus::Stopped(_, signal) = status { Some(signal) } else { None };
                // This fails if `at_stop` has killed it.
                let _ = ptrace::syscall(pid, signal);
            }
        })
    }
}
