//! Finds rules that match no command, hooks that never run, and keys and tests that the command's
//! scheduler does not support.
//!
//! One file may serve several schedulers, so a submission skips an unsupported key without a
//! message. `doctor` is where the administrator learns of it.

use super::unanimous::Unanimous;
use crate::admin::commands::Command;
use crate::admin::doctor::drmaa;
use crate::admin::findings::Findings;
use crate::admin::variants::{rules_for, when_tables};
use crate::base::error::Error;
use crate::base::source::Origin;
use crate::job::Semantics;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{NamedKey, Profile, RequestKey, Rule, RuleHead, Settings, Test};

pub fn check(
    commands: &[Command],
    variants: &[Command],
    profile: &Profile,
    findings: &mut Findings,
) {
    let mut idle = Unanimous::default();
    let mut record = |at: Origin, problem: Option<Error>| {
        idle.record(at.key(), problem.map(|problem| problem.at(at)));
    };
    for rule in profile.all_rules() {
        let cause = "this rule can match no call of the commands that get a link";
        record(rule.at, Some(Error::new(cause).fix(fix_for_unmatched_rule(&rule.head()))));
    }
    for command in commands {
        let settings = &command.settings;
        for (rule, head) in rules_for(command) {
            record(rule.at, None);
            if let Some(hook) = &head.hook {
                record(hook.at, idle_hook(&rule, &head, command));
            }
            let Some(semantics) = command.job_grammar() else { continue };
            for test in head.tests().filter(|_| !command.submits_through_library()) {
                let exists = match test.fact {
                    Fact::Job(JobFact::Option(name)) => has_option(name, semantics, settings),
                    Fact::Job(JobFact::Qos) => has_key(NamedKey::Qos, semantics, settings),
                    _ => continue,
                };
                let problem = || unsupported(semantics, test.fact, "it is always absent");
                record(test.at(), (!exists).then(problem));
            }
        }
        drmaa::check_rules(command, findings);
        for at in profile.rules_that_replace(&command.name) {
            let cause = format!(
                "these rules replace the file's top-level rules, so those do not apply to {}",
                command.name
            );
            let fix = format!(
                "to keep both, write them as [[rule]] with the test command = \"{}\"",
                command.name
            );
            findings.warn("no-effect", Error::new(cause).at(at).fix(fix));
        }
    }
    for command in commands.iter().chain(variants) {
        let (Some(semantics), submit) = (command.job_grammar(), &command.settings.submit) else {
            continue;
        };
        for entry in submit.defaults.iter().chain(&submit.set) {
            let exists = match entry.key {
                // The `effect` module reports a `requeue` that has no effect.
                RequestKey::Named(NamedKey::Requeue) | RequestKey::Resource(_) => true,
                RequestKey::Named(key) => has_key(key, semantics, &command.settings),
                RequestKey::Option(name) => has_option(name, semantics, &command.settings),
            };
            record(entry.at, (!exists).then(|| unsupported(semantics, entry.key, "it is skipped")));
        }
    }
    if !commands.is_empty() {
        idle.problems().for_each(|problem| findings.warn("no-effect", problem));
    }
}

/// Returns the fix for a rule that matches no command. The fix mentions only the kinds of test that
/// the rule has.
fn fix_for_unmatched_rule(head: &RuleHead) -> &'static str {
    let tests = |wanted: Fact| head.tests().any(|test| test.fact == wanted);
    match (tests(Fact::Command), head.tests_job() || tests(Fact::Submits)) {
        (true, true) => "correct its test of `command`, or link a command that creates jobs",
        (true, false) => "correct its test of `command`, or link that command",
        (false, true) => "it needs a job, so give it to a command that creates jobs, and link that",
        (false, false) => "link a command that it is meant for, or remove it",
    }
}

/// Returns a problem if the rule's hook runs for no call of this command.
fn idle_hook(rule: &Rule, head: &RuleHead, command: &Command) -> Option<Error> {
    let is_submits = |test: &Test| test.fact == Fact::Submits;
    let passes_for_job =
        |test: &Test| test.passes_without_variables(Some(&FactValue::Switch(true)));
    let excludes_jobs =
        |table: &Vec<Test>| table.iter().any(|it| is_submits(it) && !passes_for_job(it));
    let why = if rule.refusal().is_some() {
        "its rule refuses the call first"
    } else if command.role().job_grammar().is_none() || when_tables(head).iter().all(excludes_jobs)
    {
        "a hook judges a job, and no call that its rule matches creates one"
    } else {
        return None;
    };
    let fix = "remove it, or move it to a rule that matches a job and does not refuse it";
    Some(Error::new(format!("this hook never runs: {why}")).fix(fix))
}

/// Whether the scheduler has this option, either built in or declared in `spank_options`.
fn has_option(name: &str, semantics: &dyn Semantics, settings: &Settings) -> bool {
    let is_declared = semantics.has_site_options()
        && settings.spank_options.iter().any(|option| option.name.text == name);
    is_declared || semantics.option_takes(name.as_bytes()).is_some()
}

/// Whether the scheduler has an option for this key of `set` and `defaults`.
fn has_key(key: NamedKey, semantics: &dyn Semantics, settings: &Settings) -> bool {
    // Any value will do: only a scheduler that lacks the key answers `Ok(None)`.
    !matches!(semantics.translate(key, b"1", &settings.resource_names), Ok(None))
}

fn unsupported(semantics: &dyn Semantics, what: impl std::fmt::Display, result: &str) -> Error {
    Error::new(format!("{} has no `{what}`, so here {result}", semantics.title()))
        .fix("nothing, if it is meant for another scheduler")
}
