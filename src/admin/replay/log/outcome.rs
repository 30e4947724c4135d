//! Evaluates one logged call again, and compares the result with what happened to the call.

use super::caller::{self, LoggedCaller, NameCache};
use super::older_lines;
use super::source::LineSource;
use crate::admin::replay::rule_cache::RuleCache;
use crate::admin::replay::verdict::{Outcome, Verdict};
use crate::base::bytes::Bytes;
use crate::base::environment::Environment;
use crate::base::error::{Error, ErrorKind};
use crate::execute::log::line::Line;
use crate::family::server::{ExistingJob, JobDescription, ServerHook};
use crate::grammar::secrets::HIDDEN;
use crate::job::{Change, Forwarding, ScriptState, ValueSource};
use crate::policy::on_server::ServerCall;
use crate::policy::{self, Accepted, Call, Evaluation, Purpose, UsersJob};
use crate::profile::{Expander, HookOutputs};
use crate::server::{RuleHookRunner, Server};

/// What all workers share to evaluate the lines of a log.
pub struct Replayer<'r> {
    /// The environment of whoever runs `replay`. It serves only to run hooks.
    pub own_env: &'r Environment<'r>,
    pub names: &'r NameCache,
}

impl Replayer<'_> {
    pub fn replay(&self, line: &Line, cache: &mut RuleCache, tries_every_rule: bool) -> Verdict {
        let (profile, command) = (cache.profile, line.command.as_bytes());
        let (settings, rules) = cache.of_command(command);
        let env = &caller::environment(line, self.names.user(line));
        let args: Vec<&[u8]> = line.args.iter().map(String::as_bytes).collect();
        let on_server = described_on_server(line);
        let server = on_server.as_ref().map(|(hook, job)| ServerCall { hook, job });
        let (purpose, server) = (Purpose::Report, server.as_ref());
        let call = Call { purpose, tries_every_rule, server, ..Call::new(command, &args, env) };
        let (expander, may_hide_value) = (Expander::new(env), caller::has_hidden_value(line));
        let caller = &LoggedCaller { line, names: self.names, expander, may_hide_value };
        let hook_outputs = &HookOutputs::default();
        let source = &mut LineSource {
            caller,
            call,
            hooks: RuleHookRunner::new(Call { env: self.own_env, ..call }, profile, hook_outputs),
            forwarding: Forwarding::default(),
            is_forwarding_guessed: false,
        };
        let evaluation = &policy::evaluate(profile, settings, rules, call, caller, source);
        let mut verdict = Verdict::new(evaluation, outcome(evaluation, source));
        if let (Outcome::Allowed, Some(message)) = (verdict.outcome, &line.refusal) {
            let place = message.split(": ").next().unwrap_or_default();
            verdict.cause = Some(format!("formerly {place}"));
        }
        verdict
    }
}

/// If a server's hook has written the line, returns that hook and what the evaluator needs of its
/// description of the job.
fn described_on_server(line: &Line) -> Option<(&'static ServerHook, JobDescription)> {
    let logged = line.server.as_ref()?;
    let server = Server::named(&logged.preset).ok()?;
    let existing = match &logged.before {
        Some(words) => ExistingJob::Known(words.iter().map(|it| it.as_str().into()).collect()),
        None if line.modifies => ExistingJob::Unknown,
        None => ExistingJob::None,
    };
    let job = JobDescription {
        command: server.launchers().find(|name| *name == line.command)?,
        is_later_component: logged.later_component,
        known: logged.known.clone(),
        existing,
        ..JobDescription::default()
    };
    Some((server.hook, job))
}

fn outcome<'l>(evaluation: &Evaluation<'l>, source: &mut LineSource<'_, 'l>) -> Outcome {
    let line = source.caller.line;
    // The new profile may not even say that the command is a scheduler's client.
    let has_lost_job = line.request.is_some() && matches!(evaluation.users_job, UsersJob::None);
    // The profile may have asked for one of the caller's variables, which the line lacks.
    if !evaluation.is_certain || source.caller.expander.has_missed_variable.get() {
        return Outcome::Unknown;
    }
    match (&evaluation.verdict, &line.refusal) {
        (Err(refusal), _)
            if source.is_forwarding_guessed
                && is_forwarding_conflict(&source.forwarding, refusal) =>
        {
            Outcome::Unknown
        }
        (Err(_), None) => Outcome::Refused,
        (Err(_), Some(_)) => Outcome::Same,
        (Ok(_), _) if has_lost_job => Outcome::Unknown,
        (Ok(_), Some(message)) => {
            match line.refusal_kind.unwrap_or_else(|| older_lines::refusal_kind(message)) {
                ErrorKind::Rule | ErrorKind::Hook => Outcome::Allowed,
                ErrorKind::Conflict if would_find_conflict(evaluation, source) => Outcome::Allowed,
                // A fault, such as a missing program, had causes that the line does not record.
                ErrorKind::Conflict | ErrorKind::Fault => Outcome::Unknown,
            }
        }
        (Ok(accepted), None) => match has_same_changes(evaluation, accepted, source) {
            Some(true) => Outcome::Same,
            Some(false) if is_job_complete(evaluation) => Outcome::Changed,
            _ => Outcome::Unknown,
        },
    }
}

/// Whether the profile would do to the call exactly what was done to it, if the line can tell.
fn has_same_changes<'l>(
    evaluation: &Evaluation<'l>,
    accepted: &Accepted,
    source: &mut LineSource<'_, 'l>,
) -> Option<bool> {
    let line = source.caller.line;
    // Only the summary of a job has changed its form since release 0.2.
    let has_current_summary =
        line.request.as_ref().is_none_or(|request| request.unmerged.is_some());
    let now = evaluation.change_summary()?;
    let then = match (&line.changes, &evaluation.users_job) {
        (Some(logged), _) if has_current_summary => logged.clone(),
        (_, UsersJob::Known(job)) => older_lines::changes(job, evaluation, source)?,
        _ => return older_lines::has_same_arguments(evaluation, accepted, source),
    };
    let does_list_count =
        has_current_summary || older_lines::can_compare_export_list(line, accepted);
    if now == then || does_list_count && !rests_on_guess(accepted, source) {
        return Some(now == then);
    }
    // The job's list of variables may be wrong here, so only some other difference is certain.
    let export_key = evaluation.users_job.known()?.semantics.export_key();
    let is_certain = |text: &&String| !policy::is_difference_in(export_key, text);
    let is_rest_same = now.iter().filter(is_certain).eq(then.iter().filter(is_certain));
    match (is_rest_same, does_list_count) {
        (false, _) => Some(false),
        // The lists differ, but this one rests on a guess.
        (true, true) => None,
        (true, false) => Some(true),
    }
}

/// Whether the line records all of the job's request, or else shows that there was no job.
fn is_job_complete(evaluation: &Evaluation) -> bool {
    match &evaluation.users_job {
        UsersJob::Known(job) => job.request.script != ScriptState::Unavailable,
        UsersJob::None => true,
        UsersJob::Unknown => false,
    }
}

/// Whether the line records enough for the evaluation to detect the conflict that refused the call.
/// It does not record enough to forward variables to ranks or a step, or into a hidden value.
fn would_find_conflict(evaluation: &Evaluation, source: &LineSource) -> bool {
    let may_forward = !source.forwarding.is_empty();
    let Some(job) = evaluation.users_job.known() else {
        let is_unparsed = matches!(evaluation.users_job, UsersJob::Unknown);
        return is_unparsed && evaluation.settings.submit.keeps_user();
    };
    let mut lists = job.own.iter().filter_map(|options| options.value(job.semantics.export_key()));
    is_job_complete(evaluation) && !(may_forward && lists.any(|list| list.find(HIDDEN).is_some()))
}

/// Whether a difference from the line may be due to a guess about the caller's variables.
fn rests_on_guess(accepted: &Accepted, source: &LineSource) -> bool {
    let is_forwarded = |change: &Change| change.source == ValueSource::Forward;
    source.is_forwarding_guessed
        && (source.forwarding.is_empty() || accepted.changes.iter().flatten().any(is_forwarded))
}

fn is_forwarding_conflict(forwarding: &Forwarding, refusal: &Error) -> bool {
    let place = refusal.details().place.as_ref();
    forwarding.variables.iter().any(|it| place.is_some_and(|place| it.at.is_at(place)))
}
