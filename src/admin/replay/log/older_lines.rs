//! Works out, for a line of release 0.1 or 0.2, what a current line says in fields of its own.

use super::source::LineSource;
use crate::base::bytes::{Word, lossy};
use crate::base::error::ErrorKind;
use crate::execute::log::line::Line;
use crate::job::{Job, Request, ValueSource};
use crate::policy::{self, Accepted, CallSource, Evaluation, Need, Role};

/// Returns the kind of a refusal from its message. The phrases are those that the two releases
/// wrote, so they are part of those formats, and must not follow today's messages.
pub fn refusal_kind(message: &str) -> ErrorKind {
    let phrases = [
        ("is refused: ", ErrorKind::Rule),
        ("refused by the hook", ErrorKind::Hook),
        ("the site's ", ErrorKind::Conflict),
        (" cannot be forwarded: ", ErrorKind::Conflict),
    ];
    let found = phrases.into_iter().find(|(phrase, _)| message.contains(phrase));
    found.map_or(ErrorKind::Fault, |(_, kind)| kind)
}

/// Returns the `changes` that a current line would have for the user's `job`. The job that the
/// scheduler got is rebuilt from the arguments that the client was given.
pub fn changes<'l>(
    job: &Job,
    evaluation: &Evaluation<'l>,
    source: &mut LineSource<'_, 'l>,
) -> Option<Vec<String>> {
    let (line, call, settings) = (source.caller.line, source.call, &evaluation.settings);
    let accepted = evaluation.verdict.as_ref().ok()?;
    let mut texts = line.changes.clone().unwrap_or_default();
    texts.retain(|text| policy::is_command_change(text));

    let mut words: Vec<Word> =
        line.final_args.as_ref()?.iter().map(|it| it.as_str().into()).collect();
    if !accepted.site_args.for_target.is_empty() {
        words.drain(..policy::count_for_target(&words, call.command));
    }
    let program = policy::program_name(settings, call.command, call.env);
    let grammar = Role::of(settings, call.command, &program).job_grammar()?;
    let request = source.parse(grammar, &words, settings, call.env, Need::Record).ok()?;
    // The logged request has the variables that the profile's files set, but not those of a rule.
    // If a rule set any, the new profile's variables are used instead. If those differ from the old
    // ones, the rule's `env` fingerprint in `texts` differs too.
    let by_rule = accepted.job.as_ref().filter(|_| texts.iter().any(|it| it.starts_with("env ")));
    let variables = by_rule.map(|job| job.request.variables.clone()).unwrap_or_default();
    texts.extend(policy::differences(job, &Job::merge(grammar, Request { variables, ..request })));
    texts.sort();
    Some(texts)
}

/// Whether a difference in the job's list of variables counts as a change. Release 0.2 hid that
/// whole list and did not count `forward` as a change, so for its lines only `args` do.
pub fn can_compare_export_list(line: &Line, accepted: &Accepted) -> bool {
    let list = accepted.job.as_ref().and_then(|job| job.own[0].get(job.semantics.export_key()));
    line.changes.is_none() || list.is_some_and(|list| list.source == ValueSource::SiteArgs)
}

/// Whether a call without a known job would run with the same arguments, if the line can tell.
pub fn has_same_arguments(
    evaluation: &Evaluation,
    accepted: &Accepted,
    source: &LineSource,
) -> Option<bool> {
    let (line, call, settings) = (source.caller.line, source.call, &evaluation.settings);
    if line.changes.is_none() && !evaluation.command_changes().is_empty() {
        return Some(false);
    }
    let words = accepted.arguments(call.args);
    let is_same = words.iter().map(|word| lossy(word)).eq(line.final_args.clone()?);
    // What an MPI launcher forwards depends on the caller's variables.
    let program = policy::program_name(settings, call.command, call.env);
    let role = Role::of(settings, call.command, &program);
    let may_forward =
        role.launcher.is_some() && (role.forwards_all || !settings.forward.is_empty());
    (is_same || !may_forward).then_some(is_same)
}
