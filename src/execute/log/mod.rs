//! `[log]`: one JSON line for each call. A line that cannot be written is lost silently.

pub mod line;
mod redact;
pub mod sink;

use std::collections::BTreeMap;

use nix::unistd::{getpid, getuid};

use crate::base::bytes::{Bytes, Word, lossy, path_bytes};
use crate::base::error::Error;
use crate::base::user;
use crate::job::Directories;
use crate::plan::{Call, Caller, Judgement, Plan};
use crate::policy::{Creates, Trial, Verdict};
use crate::profile::fact::Fact;
use crate::profile::{Expander, Profile, Settings, Socket, is_given};
use crate::sys;
use line::{Line, MatchedRule, Request};
pub use redact::HIDDEN;
use redact::Redactor;

#[inline(never)]
pub fn record(profile: &Profile, judgement: &Judgement, call: Call, plan: Result<&Plan, &Error>) {
    if !call.is_judged() || plan.is_ok_and(|plan| plan.is_repeat) {
        return;
    }
    let line = line_for(profile, judgement, call, plan);
    let Ok(mut json) = serde_json::to_vec(&line) else { return };

    let (log, expander) = (&judgement.verdict.settings.log, Expander::new(call.env));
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

fn line_for(
    profile: &Profile,
    judgement: &Judgement,
    call: Call,
    plan: Result<&Plan, &Error>,
) -> Line {
    let (verdict, caller) = (&judgement.verdict, &judgement.world.caller);
    let settings = &verdict.settings;
    let redactor = Redactor::new(settings, call.command, &Expander::new(call.env));
    let typed: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
    let args = redactor.words(&typed);
    let submission =
        verdict.creates.as_ref().and_then(Creates::submission).map(|it| it.without_secrets(HIDDEN));
    let place = |trial: &Trial| MatchedRule {
        file: lossy(path_bytes(trial.at.file())),
        line: trial.at.line(),
    };
    Line {
        time: humantime::format_rfc3339_millis(sys::now()).to_string(),
        uid: getuid().as_raw(),
        pid: getpid().as_raw(),
        host: caller.host().as_deref().map(lossy),
        cwd: caller.current().as_deref().map(lossy),
        command: lossy(call.command),
        args_after: plan.ok().map(|plan| redactor.words(plan.exec.client_args())),
        refusal: plan.err().map(|error| redact::in_message(message(error, verdict), &typed, &args)),
        args,
        profile: lossy(path_bytes(profile.source().origin(0).file())),
        program: plan.ok().map(|plan| lossy(plan.exec.real_program())),
        user: Some(lossy(&caller.user())),
        home: caller.home().as_deref().map(lossy),
        gids: Some(user::own_group_ids()),
        groups: submission
            .as_ref()
            .map(|_| caller.groups().iter().map(|name| lossy(name)).collect()),
        terminal: Some(caller.has_terminal()),
        env: tested_variables(settings, caller),
        submits: match verdict.creates {
            None | Some(Creates::Unknown) => None,
            Some(_) => Some(submission.is_some()),
        },
        job: submission
            .as_ref()
            .map(|it| it.to_json(&settings.resource_names, caller).swap_remove(0)),
        request: submission.as_ref().map(Request::of),
        rules: verdict.matched().map(place).collect(),
        changes: if plan.is_ok() { Some(judgement.effect(call)) } else { None },
    }
}

/// A hook has seen the script, and may quote it.
fn message(error: &Error, verdict: &Verdict) -> String {
    match &error.details().place {
        Some(place) if verdict.is_refused_by_hook => {
            format!("{}: refused by the hook", place.label)
        }
        _ => error.to_string(),
    }
}

fn tested_variables(settings: &Settings, caller: &Caller) -> BTreeMap<String, bool> {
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
