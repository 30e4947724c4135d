//! A real program that has failed its trial: its own words, and the cause and fix if they are
//! known.

use std::os::unix::process::ExitStatusExt;

use crate::admin::findings::{Findings, Severity};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::children::{RunError, RunResult};
use crate::base::error::{Error, describe};
use crate::family::trial::{Diagnosis, FailureKind};

const HANGS: &str = "hangs";
const MOST_LINES: usize = 4;
const MOST_LINE_BYTES: usize = 300;
/// The loader says this, and then starts the program all the same.
const LOST_PRELOAD: &str = "cannot be preloaded";

/// What the loader says, for a program of any family.
const OF_LOADER: [Diagnosis; 2] = [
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
const OF_SSH: Diagnosis = Diagnosis::broken(
    "ssh: |Permission denied (|Host key verification failed",
    "ssh cannot log in to the far host without asking",
    "check remote.host and remote.ssh, and that your key is known there",
);

pub struct Failure {
    /// Such as "fails" or "hangs".
    verb: String,
    /// The first lines of what it printed.
    said: Vec<Word>,
    pub meaning: FailureKind,
    cause: Option<&'static str>,
    fix: &'static str,
}

impl Failure {
    /// `None` if it has succeeded.
    pub fn of(ended: &RunResult, diagnoses: &[Diagnosis], is_remote: bool) -> Option<Self> {
        let verb = match &ended.status {
            Ok(status)
                if status.success() && ended.stderr.find(LOST_PRELOAD.as_bytes()).is_none() =>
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
        };
        let output =
            if ended.stderr.trim_ascii().is_empty() { &ended.stdout } else { &ended.stderr };
        let fits =
            |it: &&Diagnosis| it.sign.split('|').any(|sign| output.find(sign.as_bytes()).is_some());
        let known =
            is_remote.then_some(&OF_SSH).into_iter().chain(&OF_LOADER).chain(diagnoses).find(fits);
        let lines = output.fields(b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric));
        let said = lines
            .take(MOST_LINES)
            .map(|it| it[..it.len().min(MOST_LINE_BYTES)].trim_ascii().to_vec());
        Some(Self {
            verb,
            said: said.collect(),
            meaning: known.map_or(FailureKind::Broken, |it| it.meaning),
            cause: known.map(|it| it.cause),
            fix: known.map_or("call it yourself; hpcshim explain shows what it gets", |it| it.fix),
        })
    }

    /// For a request that succeeds without what the profile adds.
    pub fn blame_profile(&mut self) {
        self.cause = Some("what the profile adds to a job keeps it from starting");
        self.fix = "see what that is with hpcshim explain, and correct `submit` or `args`";
    }

    pub fn is_silent_hang(&self) -> bool {
        self.verb == HANGS && self.said.is_empty()
    }

    pub fn has_cause_of(&self, other: &Self) -> bool {
        // Each client puts its own name in front.
        let gist = |it: &Self| it.said.first().and_then(|line| Some(line.cut(b':')?.1.to_vec()));
        self.cause == other.cause && (self.cause.is_some() || gist(self) == gist(other))
    }

    /// It was the first of these calls that printed the lines.
    pub fn report(&self, labels: &[String], findings: &mut Findings) {
        let mut text = format!("{} {}", labels[0], self.verb);
        if labels.len() > 1 {
            let names: Vec<&str> = labels[1..].iter().map(|it| short(it)).collect();
            text += &format!(", like {}", names.join(", "));
        }
        text.extend(self.cause.map(|cause| format!(": {cause}")));
        text.extend(self.said.iter().map(|line| format!("\n  | {}", show(line))));
        let check =
            if self.meaning == FailureKind::ServerIsDown { "server-down" } else { "client" };
        let severity = Severity::error_if(self.meaning != FailureKind::OnlyThisCall);
        findings.add(severity, check, Error::new(text).fix(self.fix));
    }
}

/// Of a command line in backticks, only the command.
fn short(label: &str) -> &str {
    label.strip_prefix('`').and_then(|line| line.split(' ').next()).unwrap_or(label)
}
