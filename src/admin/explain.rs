//! `explain`: plans a call without executing it, and prints the Plan, the facts of the job and the
//! result of each rule.

use std::ffi::{CStr, CString};
use std::io::{IsTerminal, stdin};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::cli::{CommandWords, ExplainOptions, Format, ProfileChoice};
use super::links::is_link;
use super::output::{FAINT, Report, count, paint};
use crate::base::bytes::{Bytes, Word, lossy, path_bytes, shell_word, show, show_lines, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::base::user::{self, Account, NO_UID};
use crate::grammar::Input;
use crate::job::{Caller, Facts, JobKind, Reason};
use crate::plan::{self, Identity, Plan, PlannedCall, Prelude};
use crate::policy::{Call, Evaluation, Machine, Notice, Purpose, Reading, RuleResult};
use crate::profile::fact::UNREADABLE;
use crate::profile::{is_given, lookup};

/// Without `--all`, the rules that did not match are only counted if there are more than this.
const MAX_OTHER_RULES: usize = 3;

/// The title and the lines of one part of the text report.
type Section = (&'static str, Vec<String>);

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
    let (source, command) = match &choice.profile {
        Some(_) => (choice.read(env)?, command.to_vec()),
        None => find_profile(command, env, &mut warnings)?,
    };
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
    let planned = plan::plan_call_as(&identity, &profile, call);
    // A link leaves it to the client to report a missing script. `explain` runs no client, so
    // without this error it would look as if no rule applied.
    if let Ok(Plan { missing_script: Some(error), .. }) = &planned.plan {
        return Err(error.clone());
    }
    let report = if format.json { json(&planned) } else { text(&planned, options.all) };
    Ok(Report { is_fine: planned.plan.is_ok(), warnings, error: planned.plan.err(), ..report })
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
    let entry = |(name, value): (&[u8], &[u8])| CString::new([name, b"=", value].concat()).ok();
    env.variables().filter_map(entry).collect()
}

/// Finds the profile when `--profile` is not given. Also returns the command's name under that
/// profile.
///
/// For a bare name, the default profile of all subcommands comes first, with a warning if the
/// command's link on PATH uses another. For the path of a link, the link's own profile comes first.
fn find_profile(
    command: &[u8],
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<(Source, Word)> {
    let is_path = command.contains(&b'/');
    let link = match is_path {
        true => Some(command.as_path().to_owned()).filter(|path| is_link(path)),
        false => env
            .search_path()
            .map(|directory| directory.as_path().join(command.as_path()))
            .find(|path| is_link(path)),
    };
    let Some(link) = link else {
        return Ok((lookup::for_admin(None, env)?, command.to_vec()));
    };
    match (lookup::by_environment(env)?, lookup::beside_links(&link)) {
        (Some(default), Ok(Some((other, _)))) if !is_path => {
            if !default.is_same_file(&other) {
                let (default, other) = (default.origin(0).file(), other.origin(0).file());
                let cause = format!(
                    "this is under {}, but the link {} uses {}",
                    show_path(default),
                    show_path(&link),
                    show_path(other)
                );
                let directory = shell_word(path_bytes(link.parent().unwrap_or(&link)));
                warnings.push(
                    Error::new(cause).fix(format!("to see that, add -p {}", show(&directory))),
                );
            }
            Ok((default, command.to_vec()))
        }
        (Some(default), _) if !is_path => Ok((default, command.to_vec())),
        (_, link_profile) => match link_profile? {
            Some(found) => Ok(found),
            None => Ok((lookup::for_admin(None, env)?, command.file_name().to_vec())),
        },
    }
}

/// Returns the facts of each component of the job, as the user asked for it.
fn users_facts<'f>(planned: &'f PlannedCall) -> impl Iterator<Item = Facts<'f>> {
    let PlannedCall { evaluation, caller, .. } = planned;
    let job = evaluation.users_job.known().into_iter();
    job.flat_map(move |job| Facts::of_each_component(job, &evaluation.settings, caller))
}

/// Returns the facts of the job's first component as the scheduler would get it, in JSON.
pub fn facts_after_rules(evaluation: &Evaluation, caller: &dyn Caller) -> Option<Value> {
    let job = evaluation.verdict.as_ref().ok()?.final_job()?;
    let first = Facts::of_each_component(&job, &evaluation.settings, caller).next();
    first.filter(|_| job.request.kind != JobKind::Step).map(Facts::to_json)
}

fn text(planned: &PlannedCall, lists_all_rules: bool) -> Report {
    let notices = notices(&planned.evaluation);
    let rule_lines = |has_matched| -> Vec<String> {
        let results = planned.evaluation.rule_results.iter();
        results.filter(|it| it.has_matched() == has_matched).map(RuleResult::to_string).collect()
    };
    let mut others = rule_lines(false);
    if others.len() > MAX_OTHER_RULES && !lists_all_rules {
        others = vec![format!("{} rules do not apply; `explain --all` says why", others.len())];
    }
    let leading = [
        ("rules", rule_lines(true)),
        ("says", notices.iter().flat_map(|text| text.lines()).map(String::from).collect()),
    ];
    let of_plan = planned.plan.iter().flat_map(sections);
    let closing = [("job", job_lines(planned)), ("others", others)];
    let mut lines = Vec::new();
    for (title, items) in leading.into_iter().chain(of_plan).chain(closing) {
        for (index, item) in items.iter().enumerate() {
            let margin = if index == 0 { title } else { "" };
            lines.push(format!("{} {item}\n", paint(FAINT, format!("{margin:8}"))));
        }
    }
    Report::fine(lines.concat())
}

fn sections(plan: &Plan) -> [Section; 7] {
    let exec = &plan.exec;
    let quoted = |word: &[u8]| show(&shell_word(word)).to_string();
    let variable = |(name, value): (&[u8], Option<&[u8]>)| match value {
        Some(value) => format!("{}={}", show(name), quoted(value)),
        None => format!("unset {}", show(name)),
    };
    let input = |input: &Input| {
        format!("{} on descriptor {}", count(input.content.length(), "byte"), input.descriptor)
    };
    let line = |argv: &[Word]| argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    [
        ("first", exec.prelude.iter().map(|prelude| line(&prelude.argv)).collect()),
        ("program", vec![quoted(&exec.program)]),
        ("argv", vec![line(&exec.argv)]),
        ("env", exec.env.changed().map(variable).collect()),
        ("input", exec.inputs.iter().map(input).collect()),
        ("files", files(plan).map(|path| show_path(path).to_string()).collect()),
        ("why", plan.reasons.iter().map(Reason::to_string).collect()),
    ]
}

/// Returns one line for each component of the job, with the facts that are given and not zero.
fn job_lines(planned: &PlannedCall) -> Vec<String> {
    let line = |facts: Facts| {
        let given = facts.named().filter_map(|(fact, value)| match value {
            Ok(value) => Some(format!("{fact}={}", fact.shown(Some(&value.filter(is_given)?)))),
            Err(_) => Some(format!("{fact}={UNREADABLE}")),
        });
        given.collect::<Vec<_>>().join(" ")
    };
    users_facts(planned).map(line).collect()
}

/// Returns what the caller would read on standard error if the call went on.
pub fn notices(evaluation: &Evaluation) -> Vec<String> {
    let text = |notice: &Notice| match notice {
        Notice::Warning(text) => text.clone(),
        Notice::FromHook(bytes) => show_lines(bytes.trim_ascii_end()),
    };
    evaluation.notices.iter().map(text).collect()
}

fn json(planned: &PlannedCall) -> Report {
    let reason = |reason: &Reason| {
        json!({
            "file": reason.at.map(|at| lossy(path_bytes(at.file()))),
            "line": reason.at.map(|at| at.line()),
            "subject": reason.subject,
            "text": reason.text,
            "request": reason.merged,
        })
    };
    let rule = |result: &RuleResult| {
        json!({
            "file": lossy(path_bytes(result.at.file())),
            "line": result.at.line(),
            "name": result.name,
            "matched": result.has_matched(),
            "text": result.text(),
        })
    };
    let variable = |(name, value): (&[u8], Option<&[u8]>)| (lossy(name), json!(value.map(lossy)));
    let input =
        |input: &Input| json!({ "descriptor": input.descriptor, "bytes": input.content.length() });
    let words = |argv: &[Word]| argv.iter().map(|word| lossy(word)).collect::<Value>();
    let first =
        |prelude: &Prelude| json!({ "argv": words(&prelude.argv), "bytes": prelude.input.len() });

    let path = |path: &Path| lossy(path_bytes(path));

    let plan = planned.plan.as_ref().ok();
    let exec = plan.map(|plan| &plan.exec);
    let components: Vec<_> = users_facts(planned).map(Facts::to_json).collect();
    Report::json(&json!({
        "first": exec.and_then(|exec| exec.prelude.as_ref()).map(first),
        "program": exec.map(|exec| lossy(&exec.program)),
        "argv": exec.map(|exec| words(&exec.argv)),
        "env": exec.iter().flat_map(|exec| exec.env.changed()).map(variable).collect::<Value>(),
        "inputs": exec.iter().flat_map(|exec| &exec.inputs).map(input).collect::<Value>(),
        "files": plan.into_iter().flat_map(files).map(path).collect::<Value>(),
        "reasons": plan.iter().flat_map(|plan| &plan.reasons).map(reason).collect::<Value>(),
        "job": components.first(),
        "components": components,
        "result": facts_after_rules(&planned.evaluation, &planned.caller),
        "rules": planned.evaluation.rule_results.iter().map(rule).collect::<Value>(),
        "warnings": notices(&planned.evaluation),
        "refusal": planned.plan.as_ref().err().map(Error::to_string),
    }))
}

/// Returns the paths of the files that would be created before the program starts.
fn files<'p>(plan: &'p Plan) -> impl Iterator<Item = &'p Path> {
    plan.tree.iter().flat_map(|tree| &tree.entries).map(|(path, _)| path.as_path())
}
