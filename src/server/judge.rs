//! Evaluates a job that a server has described.

use std::rc::Rc;

use super::rule_hooks::RuleHookRunner;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Origin;
use crate::family::Scheduler;
use crate::family::server::{Enforcement, JobDescription, ServerHook};
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Caller, Facts, Request};
use crate::policy::on_server::ServerCall;
use crate::policy::{self, Call, CallSource, Evaluation, HookOutput, Need, Purpose, Role};
use crate::presets::{self, Preset};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Hook, HookOutputs, Profile, Settings};

/// A script without directives, which a grammar parses where there is no real one.
pub const EMPTY_SCRIPT: &str = "#!/bin/sh\n";

/// A scheduler whose server has a hook.
#[derive(Clone, Copy)]
pub struct Server {
    pub scheduler: &'static Scheduler,
    pub hook: &'static ServerHook,
}

/// The evaluation of one job on the server.
pub struct Judged<'j> {
    pub call: Call<'j>,
    pub evaluation: Evaluation<'j>,
    /// The kind of the error in the verdict, if there is one. It is `Fault` if a rule's hook gave
    /// no answer, so that `--on-error` applies.
    pub refusal_kind: Option<ErrorKind>,
}

/// The `CallSource` for a job in a server's hook. It opens no file of the user's.
struct ServerSource<'p> {
    job: &'p JobDescription,
    call: Call<'p>,
    hooks: RuleHookRunner<'p>,
}

impl Server {
    pub fn of(scheduler: &'static Scheduler) -> Result<Self> {
        match scheduler.enforcement {
            Enforcement::Hook(hook) => Ok(Self { scheduler, hook }),
            Enforcement::Impossible(why) => {
                let title = scheduler.family.title;
                Err(Error::new(format!("{title} cannot enforce a profile on the server: {why}"))
                    .fix("use links, and set the binding limits in the server's queues"))
            }
        }
    }

    /// Returns the server of the scheduler with this value of `preset`.
    pub fn named(preset: &str) -> Result<Self> {
        let found = Preset::all().find(|known| known.name() == preset).and_then(Preset::scheduler);
        Self::of(found.ok_or_else(|| Error::new(format!("there is no scheduler {preset}")))?)
    }

    /// Returns the server of the last scheduler that the profile names.
    pub fn of_profile(profile: &Profile) -> Result<Self> {
        let preset = Preset::last_scheduler(&profile.common_settings());
        Self::of(preset.and_then(Preset::scheduler).ok_or_else(|| {
            let choices = presets::scheduler_choices(|it| it.family.name, "or");
            Error::new("the profile names no scheduler").fix(format!("set `preset` to {choices}"))
        })?)
    }

    /// Returns the names of the commands that a `JobDescription` can stand for.
    pub fn launchers(self) -> impl Iterator<Item = &'static str> {
        self.scheduler.family.launchers.iter().flat_map(|launcher| launcher.names.split(' '))
    }

    /// Evaluates a job and calls `report` with the result, which borrows from this function's
    /// locals and so cannot be returned. `own_env` is this process's environment.
    pub fn judge<T>(
        self,
        job: &JobDescription,
        caller: &dyn Caller,
        profile: &Profile,
        purpose: Purpose,
        own_env: &Environment,
        report: impl FnOnce(&Judged) -> Result<T>,
    ) -> Result<T> {
        let command = job.command.as_bytes();
        let mut settings = Box::new(profile.settings(command));
        let submits_to = Role::of(&settings, command, command).submits_to(&settings);
        let family = &self.scheduler.family;
        if submits_to.is_none_or(|scheduler| scheduler.family.name != family.name) {
            let cause = format!("the profile's {} is not that of {}", job.command, family.title);
            return Err(Error::new(cause).fix(format!("set preset = \"{}\"", family.name)));
        }
        let mut env = Environment::new(&[]);
        job.variables.iter().for_each(|(name, value)| env.set(&name[..], Some(value.clone())));
        let args: Vec<&[u8]> = job.args.iter().map(Word::as_slice).collect();
        let call = Call {
            purpose,
            wants_reasons: purpose == Purpose::Report,
            server: Some(&ServerCall { hook: self.hook, job }),
            ..Call::new(command, &args, &env)
        };
        // A rule's hook gets this process's own variables. With the owner's `HOME`, it might load
        // the owner's code.
        let hook_outputs = &HookOutputs::default();
        let hooks = RuleHookRunner::new(Call { env: own_env, ..call }, profile, hook_outputs);
        let source = &mut ServerSource { job, call, hooks };
        // `serve` accepts root's changes without an evaluation. `explain` and `test` must show the
        // same result, so they evaluate such a change without the rules and `submit`.
        let is_root = || caller.fact(Fact::User) == Some(FactValue::Text("root".into()));
        if purpose == Purpose::Report && job.is_modification() && is_root() {
            (settings.rule, settings.submit) = Default::default();
        }
        let rules = settings.parsed_rules();
        let evaluation = policy::evaluate(profile, settings, &rules, call, caller, source);
        let refusal_kind = source.hooks.refusal_kind(&evaluation);
        report(&Judged { call, evaluation, refusal_kind })
    }
}

impl<'p> CallSource<'p> for ServerSource<'p> {
    /// A link passes an unparsable request on, for the client to reject. Here the client has
    /// accepted the request already, so it must be refused, or it would evade the rules.
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        env: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        let context = ClientContext::without_files(env, settings);
        // The directives of the job's script are among the description's arguments already.
        let scripts = &mut Scripts::given(Rc::new(EMPTY_SCRIPT.into()));
        let request = grammar.parse(words, &context, scripts).map_err(|_| {
            let error = self.call.refusal("the site's rules cannot read its request");
            error.fix("ask your administrator").kind(ErrorKind::Conflict)
        })?;
        let script_content = self.job.script.clone().map(Into::into);
        Ok(Request { script: scripts.state, script_content, ..request })
    }

    fn run_hook(
        &mut self,
        hook: &Hook,
        at: Origin<'p>,
        components: &[Facts],
    ) -> Result<Option<HookOutput<'p>>> {
        self.hooks.run(hook, at, components, self.job.script.as_deref())
    }
}
