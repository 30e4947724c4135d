//! `evaluate`: tries the rules from the top, and then decides what becomes of the call.

use super::call::{Call, CallSource, Need, Purpose, Reading};
use super::conditions::Truth;
use super::draft::Draft;
use super::evaluation::{Accepted, Evaluation, UsersJob};
use super::evaluator::Evaluator;
use super::modification::Modification;
use super::on_server::{CallerOnServer, ServerCall};
use super::role::{Role, program_name};
use super::site_args::SiteArgs;
use super::submit;
use crate::base::bytes::Bytes;
use crate::base::error::{ErrorKind, Result};
use crate::family::server::ExistingJob;
use crate::grammar::ParseError;
use crate::job::{Caller, Job, JobKind, Reasons, Request};
use crate::presets::KnownLauncher;
use crate::profile::{ParsedRule, Profile, Settings};

/// Decides what becomes of one call under a profile.
///
/// `settings` are those of the profile's files for the call's command, and `rules` are the rules to
/// try on top of them. They are passed in so that `replay` can parse the rules once for a whole
/// log, and `doctor` can try settings of its own.
pub fn evaluate<'p>(
    profile: &'p Profile<'p>,
    settings: Box<Settings<'p>>,
    rules: &[ParsedRule<'p>],
    call: Call<'p>,
    caller: &dyn Caller,
    source: &mut dyn CallSource<'p>,
) -> Evaluation<'p> {
    let on_server = call.server.map(|server| CallerOnServer { caller, server });
    let caller = on_server.as_ref().map_or(caller, |it| it as &dyn Caller);
    let mut evaluator = Evaluator {
        profile,
        draft: Draft::new(settings, call, caller),
        source,
        results: Vec::new(),
        notices: Vec::new(),
        is_stopped: false,
        is_job_unknown: false,
        may_be_refused: false,
        is_incomplete: false,
    };
    let begun = call.server.map_or(Ok(()), |server| evaluator.begin_modification(server));
    let tried =
        if rules.is_empty() { begun } else { begun.and_then(|()| evaluator.try_rules(rules)) };
    let verdict = tried.and_then(|()| evaluator.finish());
    let users_job = if evaluator.records_job() {
        evaluator.users_job(if verdict.is_ok() { Need::Record } else { Need::RecordOfRefusal })
    } else {
        UsersJob::Unknown
    };
    let Evaluator { draft, results, notices, may_be_refused, is_incomplete, .. } = evaluator;
    Evaluation {
        settings: draft.settings,
        component_settings: draft.component_settings,
        layers: draft.layers,
        rule_results: results,
        notices,
        users_job,
        is_certain: !(is_incomplete || may_be_refused && verdict.is_ok()),
        verdict,
    }
}

/// Parses the rules that `evaluate` must try on a call. A command such as squeue never creates a
/// job, so the rules that test only the job are left out for it, to save parsing their tests. A
/// report or a trace still gets every rule, because it says why each one was skipped.
pub fn rules_to_try<'p>(settings: &Settings<'p>, call: Call) -> Vec<ParsedRule<'p>> {
    let may_skip = !settings.rule.is_empty()
        && call.purpose == Purpose::Run
        && !call.wants_reasons
        && KnownLauncher::all_named(call.command.file_name()).next().is_none()
        && settings.target.is_none();
    if may_skip {
        let kept = settings.rule.iter().filter(|rule| !rule.tests_only_job());
        let kept: Vec<_> = kept.map(|rule| (*rule, rule.head())).collect();
        // A rule's `target` may make the command a scheduler's client, which needs every rule.
        if !kept.iter().any(|(_, head)| head.sets_target) {
            return kept;
        }
    }
    settings.parsed_rules()
}

impl<'p> Evaluator<'_, 'p> {
    /// If the call is a change of an existing job, parses the job before and after the change. It
    /// also drops a `refuse` outside any rule, which applies only to new jobs.
    #[cold]
    fn begin_modification(&mut self, server: &'p ServerCall<'p>) -> Result<()> {
        let (draft, source) = (&mut self.draft, &mut *self.source);
        let Some(grammar) = draft.job_grammar()?.filter(|_| server.job.is_modification()) else {
            return Ok(());
        };
        // The rules and the final stage deal with a request that cannot be parsed.
        let Ok(after) = draft.request(grammar, source, Need::Decision)?.cloned() else {
            return Ok(());
        };
        let before = match &server.job.existing {
            ExistingJob::Known(words) => {
                source.parse(grammar, words, &draft.settings, draft.call.env, Need::Decision).ok()
            }
            _ => None,
        };
        let (caller, unconcerned_layers) = (draft.caller, Vec::new());
        let change = Modification { server, caller, grammar, before, after, unconcerned_layers };
        (draft.modification, draft.settings.refuse) = (Some(change.into()), None);
        Ok(())
    }

    /// Applies the final settings, once all rules have been tried.
    fn finish(&mut self) -> Result<Accepted<'p>> {
        let (records_job, draft) = (self.records_job(), &mut self.draft);
        let call = draft.call;
        let is_bypassed = call.is_bypassed();
        if is_bypassed {
            draft.settings.submit = Default::default();
        } else if let Some(message) = &draft.settings.refuse {
            let refusal = call.refusal(message.text.trim_end());
            return Err(refusal.at(message.at).kind(ErrorKind::Rule));
        }
        let program = program_name(&draft.settings, call.command, call.env);
        let role = Role::of(&draft.settings, call.command, &program);

        let mut reasons = Reasons::new(call.wants_reasons);
        let forwarding = self.source.prepare(&draft.settings, role, &mut reasons)?;
        let site_args = SiteArgs::of(&draft.settings, call, draft.caller.expander(), &mut reasons)?;
        let mut accepted = Accepted { site_args, reasons, ..Accepted::default() };
        if role.launcher.is_none() && !is_bypassed {
            role.reject_ignored_settings(&draft.settings)?;
        }
        draft.set_program(program.clone());
        if role.job_grammar().is_some() {
            let (profile, source) = (self.profile, &mut *self.source);
            let stage =
                submit::FinalStage { profile, draft, source, role, forwarding, records_job };
            self.is_incomplete |= stage.apply(&mut accepted)? == Truth::Unknown;
        }
        Ok(accepted)
    }

    /// Whether the job is wanted for the log or for a report, whatever becomes of it.
    fn records_job(&self) -> bool {
        let (call, settings) = (self.draft.call, &self.draft.settings);
        (call.purpose == Purpose::Report || settings.log.is_on())
            && call.reading != Reading::Nothing
            && call.obeys_rules()
    }

    /// Returns the job as the user asked for it, without anything that the profile adds.
    #[inline(never)]
    fn users_job(&mut self, need: Need) -> UsersJob {
        let draft = &mut self.draft;
        let grammar = match draft.job_grammar() {
            Ok(Some(grammar)) => grammar,
            Ok(None) => return UsersJob::None,
            Err(_) => return UsersJob::Unknown,
        };
        let env = draft.call.env;
        match draft.request(grammar, self.source, need) {
            Ok(Ok(request)) if request.kind == JobKind::Step => UsersJob::None,
            Ok(Ok(request)) => {
                let variables = grammar.variables_in(env);
                let request = Request { variables, ..request.without_site_args() };
                UsersJob::Known(Job::merge(grammar, request).into())
            }
            Ok(Err(ParseError::NoJob | ParseError::Rejected | ParseError::MissingScript(_))) => {
                UsersJob::None
            }
            _ => match self.draft.role().is_step(env) {
                true => UsersJob::None,
                false => UsersJob::Unknown,
            },
        }
    }
}
