//! `explain`: decides a call without executing it, as a link would or as the server's hook would.

mod print;

use std::ffi::{CStr, CString};
use std::io::{IsTerminal, stdin};
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use super::as_server::DirectClient;
use super::cli::{CommandWords, ExplainOptions, Format, ProfileChoice, Via};
use super::find_profile::find_profile;
use super::output::Report;
use crate::base::bytes::{Word, assignment, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::user::{self, Account, NO_UID};
use crate::grammar::Scripts;
use crate::plan::{self, Identity, Plan, PlannedCall, ProcessCaller};
use crate::policy::{Call, Machine, Purpose, Reading};
use crate::profile::Profile;
use print::Explanation;
pub use print::{facts_after_rules, notices};

pub fn report(
    choice: &ProfileChoice,
    words: &CommandWords,
    options: &ExplainOptions,
    format: Format,
    machine: Machine,
    env: &Environment,
) -> Result<Report> {
    let (command, args) = words.split();
    let mut warnings = Vec::new();
    let (source, command) = find_profile(choice, command, env, &mut warnings)?;
    let identity = identity(options)?;
    let entries = identity.account.as_ref().map(|account| variables_of(account, env));
    let entries: Option<Vec<&CStr>> =
        entries.as_ref().map(|it| it.iter().map(AsRef::as_ref).collect());
    let env = &entries.as_deref().map_or_else(|| env.clone(), Environment::new);
    // On a terminal, reading the script would leave `explain` waiting for input that nobody expects
    // to type.
    let reading = if stdin().is_terminal() { Reading::NoInput } else { Reading::Everything };
    let call = Call {
        reading,
        machine,
        purpose: Purpose::Report,
        wants_reasons: true,
        ..Call::new(&command, &args, env)
    };
    let profile = call.read_profile(&source)?;
    let (explained, refusal) = match options.via == Via::Server || options.modifies.is_some() {
        true => through_server(call, &identity, &profile, options)?,
        false => through_link(call, &identity, &profile, options)?,
    };
    let report =
        if format.json { Report::json(&explained.json) } else { Report::fine(explained.text) };
    Ok(Report { is_fine: refusal.is_none(), warnings, error: refusal, ..report })
}

/// The report on a call, in both of its forms.
struct Explained {
    text: String,
    json: Value,
}

impl Explained {
    fn new(explanation: &Explanation, options: &ExplainOptions) -> Self {
        Self { text: explanation.text(options.all), json: explanation.json() }
    }
}

/// Returns the report on a call through a link, and the error that would end the call.
fn through_link(
    call: Call,
    identity: &Identity,
    profile: &Profile,
    options: &ExplainOptions,
) -> Result<(Explained, Option<Error>)> {
    let PlannedCall { caller, evaluation, plan } = &plan::plan_call_as(identity, profile, call);
    // A link leaves it to the client to report a missing script. `explain` runs no client, so
    // without this error it would look as if no rule applied.
    if let Ok(Plan { missing_script: Some(error), .. }) = plan {
        return Err(error.clone());
    }
    let (plan, refusal) = (plan.as_ref().ok(), plan.as_ref().err());
    let explanation = Explanation { call, caller, evaluation, plan, refusal };
    Ok((Explained::new(&explanation, options), refusal.cloned()))
}

/// Works like `through_link`, for a job that bypasses the links and is judged only by the server's
/// hook. The server judges each component of a heterogeneous job alone. The JSON describes the
/// refused component, or the first if none is refused.
fn through_server(
    call: Call,
    identity: &Identity,
    profile: &Profile,
    options: &ExplainOptions,
) -> Result<(Explained, Option<Error>)> {
    let existing = options.modifies.as_ref().map(|line| {
        shlex::bytes::split(line.as_bytes()).filter(|words| !words.is_empty()).ok_or_else(|| {
            Error::new("--modifies has no whole call").fix("write --modifies 'sbatch -t 60 job.sh'")
        })
    });
    let scripts = &|| {
        let mut scripts = Scripts::default();
        scripts.skips_stdin = call.reading == Reading::NoInput;
        scripts
    };
    let client = DirectClient { profile, env: call.env, reads_files: true, scripts };
    let words: Vec<Word> = [call.command].iter().chain(call.args).map(|it| it.to_vec()).collect();
    let (server, components) = client.submit(&words, existing.transpose()?.as_deref())?;
    let caller = &mut ProcessCaller::new(call);
    caller.assume(identity);

    let (mut all, mut refusal) = (Vec::new(), None);
    for job in &components {
        server.judge(job, caller, profile, Purpose::Report, call.env, |judged| {
            let (call, evaluation) = (judged.call, &judged.evaluation);
            refusal = evaluation.verdict.as_ref().err().cloned();
            let refusal = refusal.as_ref();
            let explanation = Explanation { call, caller, evaluation, plan: None, refusal };
            all.push(Explained::new(&explanation, options));
            Ok(())
        })?;
        if refusal.is_some() {
            break;
        }
    }
    let title = |index| match components.len() {
        1 => String::new(),
        _ => format!("component {}\n", index + 1),
    };
    let text = all.iter().enumerate().map(|(index, it)| title(index) + &it.text).collect();
    let mut json = all[if refusal.is_some() { all.len() - 1 } else { 0 }].json.clone();
    json["components"] = all.iter().map(|it| it.json["job"].clone()).collect();
    Ok((Explained { text, json }, refusal))
}

/// Looks up `--user` and `--group`. A user whose groups are given need not exist.
fn identity(options: &ExplainOptions) -> Result<Identity> {
    let groups: Vec<Word> = options.groups.iter().map(|name| name.as_bytes().to_vec()).collect();
    let groups = Some(groups).filter(|groups| !groups.is_empty());
    let Some(name) = options.user.as_deref().map(OsStrExt::as_bytes) else {
        return Ok(Identity { account: None, groups });
    };
    let fix = "correct the name, or give the user's groups with --group";
    let account = match user::account_named(name)? {
        Some(account) => account,
        None if groups.is_some() => {
            Account { name: name.into(), uid: NO_UID, home: [b"/home/", name].concat() }
        }
        None => return Err(Error::new(format!("there is no user {}", show(name))).fix(fix)),
    };
    let groups = groups.map_or_else(|| user::groups_of(name).map_err(|it| it.fix(fix)), Ok)?;
    Ok(Identity { account: Some(account), groups: Some(groups) })
}

/// Returns the caller's environment as `NAME=value` entries, with the `USER`, `LOGNAME` and `HOME`
/// of another account. A new `Environment` is built from these, because the report would show any
/// edit of the old one as a change that the profile made.
fn variables_of(account: &Account, env: &Environment) -> Vec<CString> {
    let Account { name, home, .. } = account;
    let mut env = env.clone();
    for (variable, value) in [("USER", name), ("LOGNAME", name), ("HOME", home)] {
        env.set(variable.as_bytes(), Some(value.clone()));
    }
    let entry = |(name, value): (&[u8], &[u8])| CString::new(assignment(name, value)).ok();
    env.variables().filter_map(entry).collect()
}
