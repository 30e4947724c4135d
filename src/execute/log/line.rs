//! One line of the log. `docs/reference/call-log.md` describes each field.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::bytes::{Bytes, Word, lossy};
use crate::base::environment::Environment;
use crate::base::error::ErrorKind;
use crate::family::server::KnownFacts;
use crate::grammar::secrets::{HIDDEN, hidden_value};
use crate::job::{
    Decision, Forwarded, Forwarding, Job, JobKind, JobOption, JobOptions, Reasons, ScriptState,
    ValueSource,
};
use crate::profile::Settings;

/// The record of one call, which a link or a server's hook writes and `replay` reads.
///
/// A line of release 0.1 ends after `refusal`. A line of release 0.2 lacks `refusal_kind`, and its
/// request lacks `unmerged`.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub time: String,
    pub uid: u32,
    pub pid: i32,
    pub host: Option<String>,
    pub cwd: Option<String>,
    pub command: String,
    pub args: Vec<String>,
    /// The whole command line that the real program gets, after the profile's changes.
    #[serde(rename = "args_after")]
    pub final_args: Option<Vec<String>>,
    pub refusal: Option<String>,

    pub refusal_kind: Option<ErrorKind>,
    #[serde(skip_deserializing)]
    pub profile: String,
    #[serde(skip_deserializing)]
    pub program: Option<String>,
    pub user: Option<String>,
    pub home: Option<String>,
    pub gids: Option<Vec<u32>>,
    /// The names of the groups. They are logged only for a call that creates a job, because the
    /// name service may take long to find them.
    pub groups: Option<Vec<String>>,
    pub terminal: Option<bool>,
    /// For each variable that a rule tests, whether it is given.
    #[serde(default)]
    pub env: BTreeMap<String, bool>,
    #[serde(skip_deserializing)]
    pub via: &'static str,
    #[serde(default)]
    pub modifies: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<LoggedServerCall>,
    /// Whether the call creates a job, or `None` if its request or its script could not be read.
    pub submits: Option<bool>,
    #[serde(skip_deserializing)]
    pub job: Option<Value>,
    pub request: Option<LoggedRequest>,
    #[serde(skip_deserializing)]
    pub rules: Vec<MatchedRule>,
    pub changes: Option<Vec<String>>,
}

/// What `replay` needs of a server's `JobDescription`, besides the command and the arguments.
#[derive(Serialize, Deserialize)]
pub struct LoggedServerCall {
    pub preset: String,
    pub variables: BTreeMap<String, String>,
    pub known: KnownFacts,
    pub later_component: bool,
    /// For a change, the arguments that describe the job before it, if the server has told them.
    pub before: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct MatchedRule {
    pub file: String,
    pub line: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whether the rule has `dry_run`, and so has only warned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

/// Everything that the user asked for, in the scheduler's own spelling.
///
/// `replay` works from `unmerged`, and reads `components` only in a line of release 0.2. That field
/// and `interactive` are still written for sites' own programs that read the log.
#[derive(Serialize, Deserialize)]
pub struct LoggedRequest {
    pub scheduler: String,
    pub interactive: bool,
    /// For each component, the winning value of each key, from weakest to strongest.
    pub components: Vec<Vec<LoggedOption>>,
    pub unmerged: Option<UnmergedRequest>,
}

/// An option's key, its value with any secret hidden, and where it was written.
pub type LoggedOption = (String, String, LoggedSource);

/// What `replay` needs, besides the arguments, to merge the request again under another profile.
#[derive(Serialize, Deserialize)]
pub struct UnmergedRequest {
    /// Whether the client read a script.
    pub script: bool,
    /// For each component, the options from the script and other files, including overridden ones.
    pub files: Vec<Vec<LoggedOption>>,
    /// See `Request::selectors`.
    pub selectors: Vec<String>,
    /// The caller's variables that set options.
    pub variables: BTreeMap<String, String>,
    /// Whether the caller had each variable that `forward` names.
    pub forward: BTreeMap<String, bool>,
    /// The names of all of the caller's variables. They are logged only if the request allows no
    /// forwarding at all, because another profile that forwards any of them would cause a conflict.
    pub environment: Option<Vec<String>>,
}

/// A `ValueSource` without the details that only messages need. The entries of `components` use
/// only the first three.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoggedSource {
    #[serde(rename = "argument")]
    CommandLine,
    Variable,
    File,
    Directive,
    ForeignDirective,
    OptionsFile(String),
}

impl LoggedRequest {
    pub fn of(job: &Job, settings: &Settings, env: &Environment) -> Self {
        let logged = |option: &JobOption| {
            let source = match option.source {
                ValueSource::CommandLine => LoggedSource::CommandLine,
                ValueSource::Variable(_) => LoggedSource::Variable,
                _ => LoggedSource::File,
            };
            let is_secret = option.key.is_one_of(job.semantics.secret_keys());
            (lossy(&option.key), lossy(if is_secret { HIDDEN } else { &option.value }), source)
        };
        // The first component is logged with the options that all components share, and each later
        // one with only its own options.
        let components = job.components()[..1].iter().chain(&job.own[1..]);
        Self {
            scheduler: job.semantics.title().into(),
            interactive: job.request.kind == JobKind::Interactive,
            components: components.map(|it: &JobOptions| it.iter().map(logged).collect()).collect(),
            unmerged: Some(UnmergedRequest::of(job, settings, env)),
        }
    }
}

impl UnmergedRequest {
    fn of(job: &Job, settings: &Settings, env: &Environment) -> Self {
        let (request, semantics) = (&job.request, job.semantics);
        let in_file = |option: &JobOption| {
            let source = match &option.source {
                ValueSource::Directive(_) => LoggedSource::Directive,
                ValueSource::ForeignDirective(_) => LoggedSource::ForeignDirective,
                ValueSource::OptionsFile(name) => LoggedSource::OptionsFile(lossy(name)),
                _ => LoggedSource::File,
            };
            (lossy(&option.key), lossy(&hidden_value(option, semantics)), source)
        };
        let variable = |(name, value): &(Word, Word)| {
            let key = semantics.key_of_variable(name).unwrap_or_default();
            let option = JobOption::new(key, &value[..], ValueSource::Variable(name.clone()));
            (lossy(name), lossy(&hidden_value(&option, semantics)))
        };
        let forward = settings
            .forward
            .iter()
            .map(|name| (name.text.to_string(), env.get(name.bytes()).is_some()));
        let files = request.in_files.iter().map(|all| all.iter().map(|it| in_file(it)).collect());
        let names = || env.variables().map(|(name, _)| lossy(name)).collect();
        Self {
            script: request.script == ScriptState::Parsed,
            files: files.collect(),
            selectors: request.selectors.iter().map(|value| lossy(value)).collect(),
            variables: request.variables.iter().map(variable).collect(),
            forward: forward.collect(),
            environment: blocks_forwarding(job, settings).then(names),
        }
    }
}

/// Whether forwarding any variable to this job would be a conflict, as under `--export=NIL`.
fn blocks_forwarding(job: &Job, settings: &Settings) -> bool {
    // The conflict is never shown, so any position in the profile serves as its origin.
    let Some(at) = settings.log.origin() else { return false };
    let (name, value, edits) = ("ANY".into(), Word::new(), Vec::new());
    let variables = vec![Forwarded { name, value, needs_value: false, edits, at }];
    let mut decision = Decision::new(job.own.len(), Reasons::unwanted());
    job.semantics.forward(&Forwarding { variables }, &job.request, &job.own, &mut decision);
    !decision.conflicts.is_empty()
}

impl LoggedSource {
    pub fn to_source(&self) -> ValueSource {
        match self {
            Self::CommandLine => ValueSource::CommandLine,
            Self::Variable => ValueSource::Variable("a variable".into()),
            Self::File => ValueSource::File("a directive or a file"),
            Self::Directive => ValueSource::Directive(None),
            Self::ForeignDirective => {
                ValueSource::ForeignDirective("another scheduler's directive")
            }
            Self::OptionsFile(name) => ValueSource::OptionsFile(name.as_str().into()),
        }
    }
}
