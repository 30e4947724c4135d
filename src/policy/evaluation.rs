//! The evaluator's output.

use std::fmt::{self, Display};
use std::io::Write;
use std::rc::Rc;

use super::site_args::SiteArgs;
use super::values::SiteValue;
use crate::base::bytes::{Word, fingerprint, lossy, show, show_lines};
use crate::base::error::{Result, Stderr};
use crate::base::source::Origin;
use crate::grammar::secrets::hidden_value;
use crate::job::{Change, Job, JobOption, Reasons};
use crate::profile::{Rule, Settings, rule_label};

/// The keys of a rule that change how the command runs, as opposed to what the job asks for.
const KEYS_OF_COMMAND: [&str; 7] =
    ["target", "args_after", "args_before_program", "forward", "libraries", "env", "remote"];

/// What a profile makes of one call.
///
/// `evaluate` returns this. The planner turns an accepted call into a Plan, and the log, `explain`,
/// `replay` and `doctor` report on the rest.
pub struct Evaluation<'p> {
    /// The settings of the profile's files, with each rule that matched on top.
    pub settings: Box<Settings<'p>>,
    /// The settings of each component of a heterogeneous job. This is empty unless a rule that
    /// tests such a job has matched, because only then can the components' settings differ.
    pub component_settings: Vec<Settings<'p>>,
    /// The rules that matched, and after a hook's rule the layer that the hook printed.
    pub layers: Vec<Rule<'p>>,
    /// One result for each rule, in the order of the rules.
    pub rule_results: Vec<RuleResult<'p>>,
    pub notices: Vec<Notice>,
    /// The job as the user asked for it. It is worked out only for the log or for a report.
    pub users_job: UsersJob,
    /// The changes under which the call goes on, or else the reason for refusing it.
    pub verdict: Result<Accepted<'p>>,
    /// False if the verdict depends on something that the call's source does not know.
    pub is_certain: bool,
}

/// The verdict on a call that may go on: the arguments and changes that the profile gives it.
///
/// The evaluator fills this in once all rules have been tried. The planner turns it into the real
/// program's arguments, and the log and `replay` compare the resulting job with the user's.
#[derive(Default)]
pub struct Accepted<'p> {
    pub site_args: SiteArgs,
    /// The job with the profile's arguments and variables, but before `changes`. This is `None` if
    /// the call creates no job or step, or if nothing needed its request.
    pub job: Option<Rc<Job>>,
    /// The changes to each component of that job.
    pub changes: Vec<Vec<Change>>,
    /// The lists of values to which `ValueSource::SiteValue` refers.
    pub values: Vec<Vec<SiteValue<'p>>>,
    /// The variables that the client must not get, because they describe another job.
    pub stale_variables: Vec<Word>,
    pub reasons: Reasons<'p>,
}

/// The job as the user asked for it, without anything from the profile. The log records it, and
/// `explain` prints its facts.
pub enum UsersJob {
    Known(Box<Job>),
    /// The call creates no job.
    None,
    /// The request could not be parsed, or nobody asked for it.
    Unknown,
}

/// How one rule fared.
pub struct RuleResult<'p> {
    pub at: Origin<'p>,
    pub name: Option<&'p str>,
    pub outcome: RuleOutcome,
    /// The facts that decided the outcome. It is empty unless reasons are wanted or the rule
    /// refuses.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleOutcome {
    Matched,
    /// The rule matched, and it or its hook refused the call.
    Refused,
    /// The rule matched and would have refused the call, but it has `dry_run`, or an earlier rule
    /// has refused the call already.
    WouldRefuse,
    /// The rule matched and would not have refused the call, but did nothing because of `dry_run`.
    WouldApply,
    NotMatched,
    /// The rule tests a fact of the job, and the call creates no job.
    NoJob,
    /// The call is a change of a job, and touches no fact that the rule tests or sets.
    Unconcerned,
    /// The rule depends on something that the server is not told, and so does not act there.
    UnknownOnServer,
    /// An earlier rule has `stop`, or has ended the call.
    NotReached,
    /// The call's source does not know enough to tell.
    Unknown,
}

/// Something to print on standard error if the call goes on.
pub enum Notice {
    Warning(String),
    FromHook(Word),
}

impl Evaluation<'_> {
    /// Describes what the profile does to an accepted call, as a sorted list of texts.
    ///
    /// The log keeps these texts, so that `replay` can tell whether another profile would do the
    /// same. They contain no value of a variable, since that may be a secret.
    pub fn change_summary(&self) -> Option<Vec<String>> {
        let accepted = self.verdict.as_ref().ok()?;
        let mut texts = self.command_changes();
        if let (UsersJob::Known(users), Some(job)) = (&self.users_job, accepted.final_job()) {
            texts.append(&mut differences(users, &job));
        } else {
            let args = [&accepted.site_args.for_target[..], &accepted.site_args.before].concat();
            if !args.is_empty() {
                texts.push(format!("args {:08x}", fingerprint(&args) as u32));
            }
        }
        texts.sort();
        Some(texts)
    }

    /// Returns a fingerprint of each setting with which a rule changes how the command runs.
    pub fn command_changes(&self) -> Vec<String> {
        let fingerprints = self.layers.iter().flat_map(|rule| {
            let of_key = |key: &&str| Some(format!("{key} {:08x}", rule.fingerprint(key)? as u32));
            KEYS_OF_COMMAND.iter().filter_map(of_key)
        });
        fingerprints.collect()
    }
}

/// Whether a text of `Evaluation::change_summary` is one of its `command_changes`.
pub fn is_command_change(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(key, _)| KEYS_OF_COMMAND.contains(&key))
}

/// Whether a text of `differences` is about the option with this key.
pub fn is_difference_in(key: &str, text: &str) -> bool {
    let text =
        text.strip_prefix("component ").and_then(|it| Some(it.split_once(": ")?.1)).unwrap_or(text);
    text.strip_prefix("no ").unwrap_or(text).split([' ', '=']).next() == Some(key)
}

/// Describes each option in which the job `after` differs from the job `before`.
pub fn differences(before: &Job, after: &Job) -> Vec<String> {
    let semantics = after.semantics;
    let shown = |option: &JobOption| {
        let value = hidden_value(option, semantics);
        lossy(&JobOption::new(&option.key[..], value, option.source.clone()).spelled())
    };
    let mut texts = Vec::new();
    for (index, (before, after)) in before.components().iter().zip(after.components()).enumerate() {
        let prefix = if index == 0 { String::new() } else { format!("component {}: ", index + 1) };
        for option in after.iter().filter(|option| !semantics.is_modifier(&option.key)) {
            let is_same =
                |own: &JobOption| own.value == option.value || shown(own) == shown(option);
            if !before.get(&option.key).is_some_and(is_same) {
                texts.push(format!("{prefix}{}", shown(option)));
            }
        }
        let removed = before.iter().filter(|option| after.get(&option.key).is_none());
        texts.extend(removed.map(|option| format!("{prefix}no {}", lossy(&option.key))));
    }
    texts
}

impl Accepted<'_> {
    /// Returns the arguments for the real program, with every change spelled.
    pub fn arguments(&self, typed: &[&[u8]]) -> Vec<Word> {
        let mut words = match &self.job {
            Some(job) => job.written(&self.changes).words(),
            None => self.site_args.around(typed),
        };
        words.splice(..0, self.site_args.for_target.iter().cloned());
        words
    }

    /// Returns the job that the scheduler will receive.
    pub fn final_job(&self) -> Option<Job> {
        Some(self.job.as_ref()?.changed(&self.changes))
    }
}

impl UsersJob {
    pub fn known(&self) -> Option<&Job> {
        if let Self::Known(job) = self { Some(job) } else { None }
    }
}

impl RuleResult<'_> {
    pub fn has_matched(&self) -> bool {
        use RuleOutcome::{Matched, Refused, WouldApply, WouldRefuse};
        matches!(self.outcome, Matched | Refused | WouldRefuse | WouldApply)
    }

    /// Returns the rest of a sentence whose subject is the rule.
    pub fn text(&self) -> String {
        let verb = match self.outcome {
            RuleOutcome::Matched | RuleOutcome::Refused => "matches",
            RuleOutcome::WouldRefuse | RuleOutcome::WouldApply => "matches, in a dry run",
            RuleOutcome::NotMatched => "does not match",
            RuleOutcome::NoJob => "is skipped: the call creates no job",
            RuleOutcome::Unconcerned => {
                "is skipped: the change touches nothing that it tests or sets"
            }
            RuleOutcome::UnknownOnServer => {
                "is skipped: it depends on something that the server is not told"
            }
            RuleOutcome::NotReached => "is not reached",
            RuleOutcome::Unknown => "may match",
        };
        if self.why.is_empty() { verb.into() } else { format!("{verb}: {}", self.why) }
    }
}

impl Display for RuleResult<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", rule_label(self.at, self.name), self.text())
    }
}

impl Notice {
    /// Returns a rule's warning, on one line however it is laid out in the profile.
    pub fn warning(text: &str) -> Self {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Self::Warning(show(line.as_bytes()).to_string())
    }

    #[cold]
    pub fn print(&self) {
        // The call goes on even if standard error is closed.
        let _ = match self {
            Self::Warning(text) => {
                Stderr.write_all(format!("hpcshim: warning: {text}\n").as_bytes())
            }
            // A hook may repeat the user's text, which must not control the terminal.
            Self::FromHook(bytes) => Stderr.write_all(show_lines(bytes).as_bytes()),
        };
    }
}
