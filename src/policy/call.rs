//! The evaluator's input: a call, and the source that can tell more about it.

use std::fmt::Display;

use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::{Origin, Source};
use crate::grammar::{JobGrammar, ParseError};
use crate::job::{Facts, Forwarding, Reasons, Request};
use crate::presets;
use crate::profile::fact::{VIA_LINK, VIA_SERVER};
use crate::profile::{Hook, Profile, Rule, Settings};

use super::on_server::ServerCall;
use super::role::Role;

/// This variable is set for a hook, so that a link which the hook calls does not run it again.
pub const IN_HOOK: &str = "HPCSHIM_IN_HOOK";

/// One invocation of a command, and what the evaluator and the planner may do to learn about it.
///
/// A link makes one with `Call::new`. `explain`, `doctor` and `replay` make theirs with another
/// `purpose`, and with narrower limits on what may be read.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The command's name, or under `hpcshim run` also a path.
    pub command: &'a [u8],
    pub args: &'a [&'a [u8]],
    pub env: &'a Environment<'a>,
    pub reading: Reading,
    pub machine: Machine,
    pub purpose: Purpose,
    pub wants_reasons: bool,
    /// Whether the rules after a refusal are tried too, to learn which of them would refuse the
    /// call by themselves. The verdict is still the first refusal.
    pub tries_every_rule: bool,
    /// Whether the "real" program was a wrapper script that has executed this same link again. The
    /// call then has the profile's arguments and variables already.
    pub is_repeat: bool,
    /// The job's description and the scheduler's hook, if this call stands for a job on a server.
    pub server: Option<&'a ServerCall<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The command will be executed.
    Run,
    /// The result is only reported. So the job is parsed even if no rule needs it, and a hook is
    /// told that nothing will be submitted.
    Report,
}

/// How much of the request may be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Everything,
    /// A script on standard input is taken to be empty.
    NoInput,
    /// The profile's settings are validated, but no request is parsed and none is changed.
    Nothing,
}

/// The machine on which the call is planned.
#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    /// It is the machine that the profile was written for.
    Real,
    /// It is any other. Programs and libraries are assumed to be where the profile says, and no
    /// scheduler is asked anything.
    Offline,
}

/// Everything that the evaluator needs from outside, apart from the facts of the caller.
///
/// The planner implements this for a real call, `replay` for a line of the log, and `doctor` for a
/// sample job. A source supplies information only. It takes no part in the decision.
pub trait CallSource<'p> {
    /// Parses the client's arguments, which are the user's with the profile's around them. `env` is
    /// the caller's environment with the profile's edits of the variables that set options. A
    /// source that reads files needs the other edits too, and builds its own from `settings`.
    ///
    /// The evaluator calls this once at most, unless a later rule changes how the client would read
    /// the request.
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        env: &Environment,
        need: Need,
    ) -> Result<Request, ParseError>;

    /// Runs a rule's hook on the components of the job. An error is the hook's refusal. `None`
    /// means that the source does not know enough to ask the hook.
    fn run_hook(
        &mut self,
        hook: &Hook,
        at: Origin<'p>,
        components: &[Facts],
    ) -> Result<Option<HookOutput<'p>>>;

    /// Takes the final settings, once all rules have been tried, and returns the variables to
    /// forward. An error means that the command cannot run at all.
    fn prepare(
        &mut self,
        _settings: &Settings<'p>,
        _role: Role,
        _reasons: &mut Reasons<'p>,
    ) -> Result<Forwarding<'p>> {
        Ok(Forwarding::default())
    }

    /// Whether the source itself wants the parsed job, even if the profile does not change it.
    fn needs_job(&self, _role: Role) -> bool {
        false
    }

    /// Runs one of the scheduler's clients, and returns its output if it succeeds.
    fn ask_client(&self, _words: &[&[u8]]) -> Option<Word> {
        None
    }
}

/// Why the evaluator has a request parsed.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The decision depends on the request.
    Decision,
    /// The request is only logged or reported.
    Record,
    /// The request is only logged or reported, and the call has been refused already.
    RecordOfRefusal,
}

/// What a hook that accepted the job has printed.
#[derive(Default)]
pub struct HookOutput<'p> {
    /// Its standard output as one more layer of settings, unless it printed nothing.
    pub layer: Option<Rule<'p>>,
    pub stderr: Word,
}

impl<'a> Call<'a> {
    /// Returns the call as a link receives it.
    pub fn new(command: &'a [u8], args: &'a [&'a [u8]], env: &'a Environment<'a>) -> Self {
        Self {
            command,
            args,
            env,
            reading: Reading::Everything,
            machine: Machine::Real,
            purpose: Purpose::Run,
            wants_reasons: false,
            tries_every_rule: false,
            is_repeat: false,
            server: None,
        }
    }

    pub fn is_bypassed(&self) -> bool {
        self.env.get_nonempty(b"HPCSHIM_BYPASS").is_some_and(|value| value != b"0")
    }

    /// Whether the rules and the log apply. They do not under the bypass, or in a hook's own calls.
    pub fn obeys_rules(&self) -> bool {
        !self.is_bypassed() && self.env.get(IN_HOOK.as_bytes()).is_none()
    }

    /// Returns the value of the fact `via`.
    pub fn via(&self) -> &'static str {
        if self.server.is_some() { VIA_SERVER } else { VIA_LINK }
    }

    /// Returns the value of the fact `modifies`.
    pub fn modifies(&self) -> bool {
        self.server.is_some_and(|server| server.job.is_modification())
    }

    /// Returns the error "X is refused: MESSAGE". X is the command in a link, and the job or the
    /// change on a server.
    #[cold]
    pub fn refusal(&self, message: impl Display) -> Error {
        let subject = match self.server {
            None => show(self.command.file_name()).to_string(),
            Some(_) if self.modifies() => "the change".into(),
            Some(_) => "the job".into(),
        };
        Error::new(format!("{subject} is refused: {message}"))
    }

    /// Parses the profile. Under the bypass, a broken profile still says where the program is.
    pub fn read_profile<'s>(&self, source: &'s Source) -> Result<Profile<'s>> {
        match Profile::parse(source, self.env, presets::NAMES) {
            Err(_) if self.is_bypassed() => {
                Profile::salvage(source, self.env, presets::NAMES, self.command.file_name())
            }
            parsed => parsed,
        }
    }
}
