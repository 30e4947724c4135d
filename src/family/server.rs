//! The description of a scheduler's own hook, through which its server hands each job to hpcshim.
//!
//! The *printed hook* is the script that `enforce` prints and a site installs. It starts
//! `hpcshim judge` once for each job, with the job on standard input. The scheduler's module
//! converts that input to a call of one of its clients, so that the evaluator needs no second model
//! of a job. The module also converts the verdict to the answer that the script expects.

use serde::{Deserialize, Serialize};

use super::doctor::Doctor;
use crate::base::bytes::{Word, shell_word};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::job::{Force, Job, JobOptions, KeyChange};
use crate::profile::ResourceNames;
use crate::profile::fact::Fact;
use crate::sys::matches_pattern;

/// `doctor` submits a job to this queue, which no site has, to see whether the hook answers. Such a
/// job is always refused, and a printed hook must report a fault for it even under `accept`.
pub const PROBE_QUEUE: &str = "hpcshim-doctor";

/// Whether a scheduler's server can enforce a profile.
pub enum Enforcement {
    Hook(&'static ServerHook),
    /// The scheduler has no hook that sees every job, for the given reason.
    Impossible(&'static str),
}

/// Everything that hpcshim knows about one scheduler's hook.
pub struct ServerHook {
    /// Returns the file that a site installs as the hook.
    pub print: fn(&HookSetup) -> Word,
    /// The steps that install that file, as lines for standard error.
    pub instructions: &'static str,
    pub user: HookUser,

    /// Parses what the printed hook has sent. The environment is that of the hook's process.
    ///
    /// An error that a user's text can cause must have the kind `Conflict`, which refuses the job.
    /// Any other is a fault, and `--on-error accept` would let the job in.
    pub read: fn(&[u8], &Environment) -> Result<Submission>,
    /// Returns the answer for the printed hook, given the same input. Errors are as in `read`.
    pub write: fn(&[u8], &Verdict) -> Result<Word>,
    /// Returns what `read` would make of one component of a job, if a client submitted that job.
    /// `explain`, `test` and `doctor` use this in place of a real server.
    pub describe: fn(&Job, usize) -> JobDescription,
    /// Works like `describe`, for a change that turns the first job into the second. Returns `None`
    /// if the server does not ask its hook about changes.
    pub describe_modification: fn(&Job, &Job) -> Option<JobDescription>,

    /// Whether the server gives the hook this fact of a new job, with the same value that a link
    /// would see. The function is called only for `cwd`, `host` and the facts of the job.
    pub is_told: fn(Fact, &ResourceNames) -> bool,
    /// Returns why the hook cannot give a job a value for this key, if it cannot.
    pub why_cannot_set: fn(&[u8], Force) -> Option<&'static str>,
    /// Whether the user gets to read the warnings about a job that is accepted.
    pub shows_warnings: bool,

    /// Finds out for `doctor` whether the hook is installed, and reports any setting of the server
    /// that would undermine it. `None` means that this cannot be told from here.
    pub examine: fn(&mut dyn Doctor) -> Option<bool>,
    /// The command line that submits a job to `PROBE_QUEUE`. `doctor` judges the hook by its output
    /// if `examine` has returned true.
    pub probe: &'static [&'static str],
}

/// What `enforce` puts into a printed hook.
pub struct HookSetup {
    /// The absolute path of hpcshim, and the arguments with which it judges one job.
    pub command: Vec<Word>,
    /// Whether a job is accepted if that command gives no complete answer.
    pub accepts_on_error: bool,
}

/// The account under which a hook runs.
pub enum HookUser {
    /// The hook runs in the client, as the job's owner.
    Owner,
    /// The hook runs with the server's rights. The function asks the scheduler for the name of
    /// that account.
    Server(fn(&mut dyn Doctor) -> Option<Word>),
}

/// A new job or a change of a job, as a server has handed it over.
pub struct Submission {
    /// The new job, or the job that the change would make.
    pub job: JobDescription,
    pub owner: User,
    /// Whoever asks for a change. For a new job this is the owner.
    pub asked_by: User,
}

/// A user, in the form in which a server names one.
#[derive(Clone)]
pub enum User {
    Id(u32),
    Name(Word),
}

/// One job, or one component of a heterogeneous job, in the form of a call of a client.
#[derive(Clone, Default)]
pub struct JobDescription {
    /// The launcher that makes such a job. Its `[command.X]` table applies.
    pub command: &'static str,
    /// Arguments that ask for the job by themselves, without any directive or file. The client's
    /// grammar must be able to parse them, whatever text the user has chosen.
    pub args: Vec<Word>,
    /// The variables that the grammar needs to parse those arguments correctly, such as LSF's unit
    /// for memory limits.
    pub variables: Vec<(Word, Word)>,
    /// The text of the script, for `script.line` and for hooks. Its directives are not parsed.
    pub script: Option<Word>,
    pub cwd: Option<Word>,
    pub host: Option<Word>,
    /// Whether this is a later component of a heterogeneous job. Only the first gets licences.
    pub is_later_component: bool,
    pub known: KnownFacts,
    pub existing: ExistingJob,
}

/// The job that a submission would change.
#[derive(Clone, Default, PartialEq)]
pub enum ExistingJob {
    /// The submission is a new job.
    #[default]
    None,
    /// These are the `JobDescription::args` of the job before the change.
    Known(Vec<Word>),
    /// The server sends only the changed options and not the existing job, as for bmod. Every fact
    /// in `JobDescription::known` then counts as changed.
    Unknown,
}

/// Which of the facts that pass `ServerHook::is_told` are known for one particular job. A change,
/// for example, reveals fewer than a new job. The lists contain shell patterns for the names of
/// facts, such as `tasks` or `resource.*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownFacts {
    AllBut(Vec<String>),
    Only(Vec<String>),
}

/// Whether a submission is accepted or refused. Each message is ready to be shown to the user, and
/// may have several lines.
pub enum Verdict {
    Accept(AcceptedOptions),
    Refuse(String),
}

/// The job before and after the profile's changes, and the warnings for its owner.
#[derive(Default)]
pub struct AcceptedOptions {
    pub requested: JobOptions,
    pub result: JobOptions,
    pub warnings: Vec<String>,
}

impl HookSetup {
    /// Returns `command` as the words of a shell command.
    pub fn shell_command(&self) -> Word {
        self.command.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(&b' ')
    }

    /// Returns the line that sets `on_error` in a hook that is a shell script.
    pub fn on_error_in_shell(&self) -> &'static [u8] {
        if self.accepts_on_error { b"on_error=accept" } else { b"on_error=refuse" }
    }
}

/// Returns the source of a hook with its placeholders replaced by `lines`, in order. A placeholder
/// is a line whose comment is `set by enforce`. Until it is replaced it has a sample value, so that
/// the source can be linted.
pub fn fill_in(source: &str, lines: [&[u8]; 2]) -> Word {
    let (mut hook, mut lines) = (Word::new(), lines.into_iter());
    for line in source.lines() {
        let replacement = if line.ends_with(" set by enforce") { lines.next() } else { None };
        hook.extend_from_slice(replacement.unwrap_or(line.as_bytes()));
        hook.push(b'\n');
    }
    hook
}

impl Default for KnownFacts {
    fn default() -> Self {
        Self::AllBut(Vec::new())
    }
}

impl JobDescription {
    pub fn is_modification(&self) -> bool {
        self.existing != ExistingJob::None
    }
}

impl KnownFacts {
    pub fn contains(&self, fact: Fact) -> bool {
        let is_listed = |patterns: &[String]| {
            let name = fact.to_string();
            patterns.iter().any(|pattern| matches_pattern(pattern.as_bytes(), name.as_bytes()))
        };
        match self {
            Self::AllBut(patterns) => patterns.is_empty() || !is_listed(patterns),
            Self::Only(patterns) => is_listed(patterns),
        }
    }
}

impl AcceptedOptions {
    /// Returns each key that the profile has removed, and then each that it has given a new value.
    pub fn changes(&self) -> Vec<KeyChange> {
        let Self { requested, result, .. } = self;
        let removed = requested.iter().filter(|option| result.get(&option.key).is_none());
        let changed = result
            .iter()
            .filter(|option| requested.get(&option.key).is_none_or(|it| it.value != option.value));
        let removed = removed.map(|option| (option.key.clone(), None));
        removed.chain(changed.map(|it| (it.key.clone(), Some(it.value.clone())))).collect()
    }
}
