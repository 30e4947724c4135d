//! What the rules came to for one call.

use std::fmt::{self, Display};
use std::io::Write;

use super::world::Creates;
use crate::base::bytes::Word;
use crate::base::error::{Error, Stderr};
use crate::base::source::Origin;
use crate::profile::{Rule, Settings};

#[derive(Default)]
pub struct Verdict<'p> {
    /// The files' settings, with each rule that matched on top.
    pub settings: Settings<'p>,
    /// For a heterogeneous job: the `submit` of each component, and the `args` that are its alone.
    pub components: Vec<Settings<'p>>,
    /// The rules that matched, and behind a hook's rule what the hook printed.
    pub layers: Vec<Rule<'p>>,
    /// One for each rule.
    pub trials: Vec<Trial<'p>>,
    pub notices: Vec<Notice>,
    pub refusal: Option<Error>,
    /// Whether a hook has had a part in that message, which may then quote the script.
    pub is_refused_by_hook: bool,
    /// `None` if nothing needed the request.
    pub creates: Option<Creates>,
}

pub struct Trial<'p> {
    pub at: Origin<'p>,
    pub result: Tried,
    /// The facts that decided, if reasons are wanted.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tried {
    Matched,
    Failed,
    /// It names a fact of the job, and the call creates none.
    NoJob,
    /// An earlier rule has `stop`, or has ended the call.
    Stopped,
    /// The world does not know enough.
    Unknown,
}

/// For standard error, if the call goes on.
pub enum Notice {
    Warning(String),
    FromHook(Word),
}

impl Verdict<'_> {
    pub fn matched(&self) -> impl Iterator<Item = &Trial<'_>> {
        self.trials.iter().filter(|trial| trial.result == Tried::Matched)
    }
}

impl Trial<'_> {
    /// The rest of a sentence about the rule.
    pub fn outcome(&self) -> String {
        let result = match self.result {
            Tried::Matched => "matches",
            Tried::Failed => "does not match",
            Tried::NoJob => "is skipped: the call creates no job",
            Tried::Stopped => "is not reached",
            Tried::Unknown => "may match",
        };
        if self.why.is_empty() { result.into() } else { format!("{result}: {}", self.why) }
    }
}

impl Display for Trial<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.at, self.outcome())
    }
}

impl Notice {
    #[cold]
    pub fn print(&self) {
        // With stderr gone, the call still goes on.
        let _ = match self {
            Self::Warning(text) => {
                Stderr.write_all(format!("hpcshim: warning: {text}\n").as_bytes())
            }
            Self::FromHook(bytes) => Stderr.write_all(bytes),
        };
    }
}
