//! Explains why a real program failed its trial, from the program's exit status and output.

use std::os::unix::process::ExitStatusExt;

use crate::admin::findings::{Findings, Severity};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::children::{RunError, RunResult};
use crate::base::error::{Error, describe};
use crate::family::trial::{Diagnosis, FailureKind};

const HANGS: &str = "hangs";
const MAX_LINES: usize = 4;
const MAX_LINE_BYTES: usize = 300;
/// The loader prints this and then starts the program anyway, so the exit status does not show the
/// failure.
const PRELOAD_FAILED: &str = "cannot be preloaded";

/// The messages of the dynamic loader, which apply to a program of any family.
const LOADER_DIAGNOSES: [Diagnosis; 2] = [
    Diagnosis::broken(
        "undefined symbol",
        "a library needs a symbol that none of those beside it has",
        "add the library that defines it to libraries.preload, or build it against these",
    ),
    Diagnosis::broken(
        "error while loading shared libraries|cannot be preloaded|not found (required by",
        "the loader lacks a library, or has the wrong one",
        "see which with hpcshim libs, and correct libraries.path or libraries.preload",
    ),
];
/// The messages of ssh, and of the script that it runs on the remote host.
const REMOTE_DIAGNOSES: [Diagnosis; 3] = [
    Diagnosis::broken(
        "ssh: |Permission denied (|Host key verification failed",
        "ssh cannot log in to the remote host without asking",
        "check remote.host and remote.ssh, and that your key is known there",
    ),
    Diagnosis::broken(
        "hpcshim: a start-up file",
        "a start-up file there takes the input that is meant for the command",
        "let it read, or start another shell, only in an interactive shell",
    ),
    Diagnosis::broken(
        "hpcshim: the job cannot start in",
        "the remote host lacks the job's directory",
        "run doctor in a directory that both hosts have, or set remote.cwd",
    ),
];

/// One failed trial, with the cause and the fix if a `Diagnosis` matches its output.
pub struct Failure {
    /// How the program failed, as the verb of the message, such as "fails" or "hangs".
    verb: String,
    /// The first lines that the program printed.
    first_lines: Vec<Word>,
    pub kind: FailureKind,
    cause: Option<&'static str>,
    fix: &'static str,
}

impl Failure {
    /// Diagnoses the result of a trial. Returns `None` if the trial succeeded.
    pub fn of(result: &RunResult, diagnoses: &[Diagnosis], is_remote: bool) -> Option<Self> {
        let verb = match &result.status {
            Ok(status)
                if status.success() && result.stderr.find(PRELOAD_FAILED.as_bytes()).is_none() =>
            {
                return None;
            }
            Ok(status) => {
                status.signal().map_or("fails".into(), |it| format!("dies of signal {it}"))
            }
            Err(RunError::CannotStart(error)) => {
                format!("cannot be started ({})", describe(error))
            }
            Err(RunError::TookTooLong) => HANGS.into(),
            Err(RunError::TooMuchOutput | RunError::LeftChild) => "prints without end".into(),
            Err(RunError::Interrupted) => "was interrupted".into(),
        };
        let output =
            if result.stderr.trim_ascii().is_empty() { &result.stdout } else { &result.stderr };
        let matches_output = |it: &&Diagnosis| {
            it.pattern.split('|').any(|pattern| output.find(pattern.as_bytes()).is_some())
        };
        let of_ssh: &[Diagnosis] = if is_remote { &REMOTE_DIAGNOSES } else { &[] };
        let known = of_ssh.iter().chain(&LOADER_DIAGNOSES).chain(diagnoses).find(matches_output);
        Some(Self {
            verb,
            first_lines: first_lines(output),
            kind: known.map_or(FailureKind::Broken, |it| it.kind),
            cause: known.map(|it| it.cause),
            fix: known.map_or("call it yourself; hpcshim explain shows what it gets", |it| it.fix),
        })
    }

    /// Names the profile as the cause. This is for a request that succeeds without the profile's
    /// additions.
    pub fn blame_profile(&mut self) {
        self.cause = Some("what the profile adds to a job keeps it from starting");
        self.fix = "see what that is with hpcshim explain, and correct `submit` or `args`";
    }

    /// Names the profile of the remote host's own links as the cause, unless another cause is
    /// known. This is only a warning, because a rule there may refuse the trial and still accept
    /// real jobs.
    pub fn blame_remote_links(&mut self) {
        if self.cause.is_none() {
            self.kind = FailureKind::OnlyThisCall;
            self.cause = Some("the remote host's own links refuse it");
            self.fix = "nothing, if real calls have what that host asks for";
        }
    }

    fn is_silent_hang(&self) -> bool {
        self.verb == HANGS && self.first_lines.is_empty()
    }

    /// Whether both failures have the same diagnosis, or have none and begin with the same message.
    fn has_cause_of(&self, other: &Self) -> bool {
        // Each client puts its own name and a colon in front of the message.
        let message =
            |it: &Self| it.first_lines.first().and_then(|line| Some(line.cut(b':')?.1.to_vec()));
        self.cause == other.cause && (self.cause.is_some() || message(self) == message(other))
    }

    /// Adds one finding for all the calls in `labels`. The quoted output is that of the first call.
    fn report(&self, labels: &[String], findings: &mut Findings) {
        let mut text = format!("{} {}", labels[0], self.verb);
        if labels.len() > 1 {
            let names: Vec<&str> = labels[1..].iter().map(|it| command_name(it)).collect();
            text += &format!(", like {}", names.join(", "));
        }
        text.extend(self.cause.map(|cause| format!(": {cause}")));
        text.extend(self.first_lines.iter().map(quoted));
        let check = if self.kind == FailureKind::ServerIsDown { "server-down" } else { "client" };
        let severity = Severity::error_if(self.kind != FailureKind::OnlyThisCall);
        findings.add(severity, check, Error::new(text).fix(self.fix));
    }
}

/// Adds one finding for each distinct cause. Each failure comes with the label of its trial.
pub fn report_by_cause(failures: Vec<(Failure, String)>, findings: &mut Findings) {
    let mut groups: Vec<(Failure, Vec<String>)> = Vec::new();
    for (failure, label) in failures {
        match groups.iter_mut().find(|(known, _)| known.has_cause_of(&failure)) {
            Some((_, labels)) => labels.push(label),
            None => groups.push((failure, vec![label])),
        }
    }
    // Some clients wait for a server longer than others, and print nothing meanwhile. If another
    // client says that the server is down, a silent hang is put down to the same cause.
    if let Some(down) = groups.iter().position(|(it, _)| it.kind == FailureKind::ServerIsDown)
        && let Some(silent) = groups.iter().position(|(it, _)| it.is_silent_hang())
    {
        let mut labels = std::mem::take(&mut groups[silent].1);
        groups[down].1.append(&mut labels);
        groups.remove(silent);
    }
    for (failure, labels) in groups {
        failure.report(&labels, findings);
    }
}

/// Returns the first lines of a program's output, each on a new line behind a `|`, ready to be
/// appended to a finding.
pub fn quoted_lines(output: &[u8]) -> String {
    first_lines(output).iter().map(quoted).collect()
}

fn first_lines(output: &[u8]) -> Vec<Word> {
    let lines = output.fields(b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric));
    lines
        .take(MAX_LINES)
        .map(|it| it[..it.len().min(MAX_LINE_BYTES)].trim_ascii().to_vec())
        .collect()
}

fn quoted(line: &Word) -> String {
    format!("\n  | {}", show(line))
}

/// Returns only the command if the label is a command line in backticks, and otherwise the whole
/// label.
fn command_name(label: &str) -> &str {
    label.strip_prefix('`').and_then(|line| line.split(' ').next()).unwrap_or(label)
}
