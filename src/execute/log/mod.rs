//! `[log]`: writes one line of JSON for each call. A line that cannot be written is lost silently.

pub mod line;
mod redact;
pub mod sink;

use std::collections::BTreeMap;

use nix::unistd::{getpid, getuid};
use serde_json::Value;

use crate::base::bytes::{Bytes, Word, lossy, path_bytes};
use crate::base::error::{Error, ErrorKind};
use crate::base::user;
use crate::family::server::{ExistingJob, JobDescription};
use crate::grammar::secrets::HIDDEN;
use crate::job::{Caller, Facts, ScriptState};
use crate::plan::{Exec, PlannedCall};
use crate::policy::{Call, Evaluation, RuleOutcome, RuleResult, UsersJob};
use crate::presets::Preset;
use crate::profile::fact::Fact;
use crate::profile::{Expander, Log, Profile, Settings, Socket, is_given};
use crate::sys;
use line::{Line, LoggedRequest, LoggedServerCall, MatchedRule};
use redact::Redactor;

/// Writes a call's line to the log file and to syslog, as configured. Nothing is logged under the
/// bypass, for a hook's own calls, or for an accepted call's second pass through the same link.
#[inline(never)]
pub fn record(profile: &Profile, planned: &PlannedCall, call: Call) {
    if !call.obeys_rules() || planned.plan.as_ref().is_ok_and(|plan| plan.is_repeat) {
        return;
    }
    let PlannedCall { caller, evaluation, plan } = planned;
    let exec = plan.as_ref().map(|plan| &plan.exec);
    let mut line = line_for(profile, evaluation, call, caller, exec.map(Some));
    (line.uid, line.gids) = (getuid().as_raw(), Some(user::own_group_ids()));
    write(&line, &evaluation.settings.log, &Expander::new(call.env));
}

/// Writes the line for a job that a server's hook has judged. `uid` is the job's owner, or for a
/// change the user who asks for it.
#[cold]
pub fn record_on_server(
    profile: &Profile,
    evaluation: &Evaluation,
    refusal: Option<&Error>,
    call: Call,
    caller: &dyn Caller,
    uid: u32,
) {
    let line = line_for(profile, evaluation, call, caller, refusal.map_or(Ok(None), Err));
    write(&Line { uid, ..line }, &evaluation.settings.log, caller.expander());
}

fn write(line: &Line, log: &Log, expander: &Expander) {
    let Ok(mut json) = serde_json::to_vec(line) else { return };
    if let Some(Socket(text)) = &log.syslog
        && let Ok(socket) = expander.path(text)
    {
        let _ = sink::send(socket.as_path(), line.pid, &json);
    }
    if let Some(text) = &log.file
        && let Ok(file) = expander.path(text)
    {
        json.push(b'\n');
        let _ = sink::append(file.as_path(), &json);
    }
}

/// Returns the line without `uid` and `gids`, which the caller fills in. `outcome` is the refusal,
/// or else what the call executes, which is `None` on a server.
fn line_for(
    profile: &Profile,
    evaluation: &Evaluation,
    call: Call,
    caller: &dyn Caller,
    outcome: Result<Option<&Exec>, &Error>,
) -> Line {
    let (settings, exec) = (&evaluation.settings, outcome.ok().flatten());
    let texts = |fact| {
        let value = caller.fact(fact).filter(|_| caller.failed_lookup(fact).is_none())?;
        Some(value.texts().map(lossy).collect::<Vec<_>>())
    };
    let redactor = Redactor::new(settings, call.command, &Expander::new(call.env));
    let typed: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
    let args = redactor.words(&typed);
    let job =
        evaluation.users_job.known().filter(|it| it.request.script != ScriptState::Unavailable);
    let matched_rule = |result: &RuleResult| MatchedRule {
        file: lossy(path_bytes(result.at.file())),
        line: result.at.line(),
        name: result.name.map(String::from),
        dry_run: matches!(result.outcome, RuleOutcome::WouldApply | RuleOutcome::WouldRefuse),
    };
    Line {
        time: humantime::format_rfc3339_millis(sys::now()).to_string(),
        uid: user::NO_UID,
        pid: getpid().as_raw(),
        host: texts(Fact::Host).map(|it| it.concat()),
        cwd: caller.current_directory().as_deref().map(lossy),
        command: lossy(call.command),
        final_args: exec.map(|exec| redactor.words(exec.client_args())),
        refusal: outcome.err().map(|error| redact::in_message(message(error), &typed, &args)),
        refusal_kind: outcome.err().map(|error| error.details().kind),
        args,
        profile: lossy(path_bytes(profile.source().origin(0).file())),
        program: exec.map(|exec| lossy(exec.real_program())),
        // After a failed lookup the name is left out, so that `replay` looks it up again instead of
        // taking the numeric ID for the name.
        user: texts(Fact::User).map(|it| it.concat()),
        home: caller.home().as_deref().map(lossy),
        gids: None,
        groups: job.and_then(|_| texts(Fact::Group)),
        terminal: caller.fact(Fact::Terminal).as_ref().map(is_given),
        env: if call.server.is_none() {
            tested_variables(settings, caller)
        } else {
            BTreeMap::new()
        },
        via: call.via(),
        modifies: call.modifies(),
        server: call.server.and_then(|server| server_call(server.job, settings, &redactor)),
        submits: if let UsersJob::None = evaluation.users_job {
            Some(false)
        } else {
            job.map(|_| true)
        },
        job: job.map(|job| facts_without_secrets(Facts { job, component: 0, settings, caller })),
        request: job.map(|job| LoggedRequest::of(job, settings, call.env)),
        rules: evaluation
            .rule_results
            .iter()
            .filter(|it| it.has_matched())
            .map(matched_rule)
            .collect(),
        changes: outcome.ok().and_then(|_| evaluation.change_summary()),
    }
}

#[cold]
fn server_call(
    job: &JobDescription,
    settings: &Settings,
    redactor: &Redactor,
) -> Option<LoggedServerCall> {
    let command = job.command.as_bytes();
    Some(LoggedServerCall {
        preset: Preset::for_command(settings, command, command)?.name().into(),
        variables: job.variables.iter().map(|(name, value)| (lossy(name), lossy(value))).collect(),
        known: job.known.clone(),
        later_component: job.is_later_component,
        before: match &job.existing {
            ExistingJob::Known(words) => Some(redactor.words(words)),
            ExistingJob::None | ExistingJob::Unknown => None,
        },
    })
}

/// Returns the job's facts as JSON, with the value hidden for each option that may contain a
/// secret.
fn facts_without_secrets(facts: Facts) -> Value {
    let (mut json, semantics) = (facts.to_json(), facts.job.semantics);
    for name in
        semantics.secret_keys().as_bytes().words().filter_map(|key| semantics.option_name(key))
    {
        if let Some(value) = json["option"].get_mut(lossy(name)) {
            *value = lossy(HIDDEN).into();
        }
    }
    json
}

/// Returns the refusal for the log. A hook's own words are left out, because a hook has seen the
/// script and may quote it.
fn message(error: &Error) -> String {
    match &error.details().place {
        Some(place) if error.details().kind == ErrorKind::Hook => {
            format!("{}: refused by the hook", place.label)
        }
        _ => error.to_string(),
    }
}

/// Returns, for each variable that a rule tests, whether it is given.
fn tested_variables(settings: &Settings, caller: &dyn Caller) -> BTreeMap<String, bool> {
    let mut variables = BTreeMap::new();
    for head in settings.rule.iter().map(|rule| rule.head()) {
        for fact in head.facts() {
            if let Fact::Env(name) = fact {
                variables.insert(name.into(), caller.fact(fact).as_ref().is_some_and(is_given));
            }
        }
    }
    variables
}
