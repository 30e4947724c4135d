//! Finds rules that match no command, hooks that never run, and keys and tests that the command's
//! scheduler does not support.
//!
//! One file may serve several schedulers, so a submission skips an unsupported key without a
//! message. `doctor` is where the administrator learns of it.

use std::collections::BTreeMap;

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::rules_for;
use crate::base::error::Error;
use crate::base::place::FileId;
use crate::base::source::Origin;
use crate::job::Semantics;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{NamedKey, Profile, RequestKey, Rule, RuleHead, Settings, Test};

/// The problem at each place in the profile. An entry becomes `None`, and stays so, once the
/// setting there has an effect on any command.
#[derive(Default)]
struct Places(BTreeMap<(FileId, usize), Option<Error>>);

pub fn check(
    commands: &[Command],
    variants: &[Command],
    profile: &Profile,
    findings: &mut Findings,
) {
    let mut places = Places::default();
    for rule in profile.all_rules() {
        let cause = "this rule can match no call of the commands that get a link";
        places
            .record(rule.at, false, || Error::new(cause).fix(fix_for_unmatched_rule(&rule.head())));
    }
    for command in commands {
        for (rule, head) in rules_for(command) {
            places.0.insert(rule.at.key(), None);
            if let Some(hook) = &head.hook {
                let why = why_hook_never_runs(&rule, &head, command);
                places.record(hook.at, why.is_none(), || {
                    Error::new(format!("this hook never runs: {}", why.unwrap_or_default())).fix(
                        "remove it, or move it to a rule that matches a job and does not refuse it",
                    )
                });
            }
            if command.submits_through_library() {
                continue;
            }
            for (test, semantics) in
                head.tests().filter_map(|test| Some((test, command.job_grammar()?)))
            {
                let exists = match test.fact {
                    Fact::Job(JobFact::Option(name)) => {
                        has_option(name, semantics, &command.settings)
                    }
                    Fact::Job(JobFact::Qos) => has_key(NamedKey::Qos, semantics, &command.settings),
                    _ => continue,
                };
                places.record(test.at(), exists, || {
                    unsupported(semantics, test.fact, "it is always absent")
                });
            }
        }
        warn_about_drmaa(command, findings);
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
            places.record(entry.at, exists, || unsupported(semantics, entry.key, "it is skipped"));
        }
    }
    if !commands.is_empty() {
        places.0.into_values().flatten().for_each(|problem| findings.warn("no-effect", problem));
    }
}

impl Places {
    fn record(&mut self, at: Origin, has_effect: bool, problem: impl FnOnce() -> Error) {
        if has_effect {
            self.0.insert(at.key(), None);
        } else {
            self.0.entry(at.key()).or_insert_with(|| Some(problem().at(at)));
        }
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

fn why_hook_never_runs(rule: &Rule, head: &RuleHead, command: &Command) -> Option<&'static str> {
    let is_submits = |test: &Test| test.fact == Fact::Submits;
    let passes_for_job = |test: &Test| test.holds_without_variables(Some(&FactValue::Switch(true)));
    let excludes_jobs =
        |table: &Vec<Test>| table.iter().any(|it| is_submits(it) && !passes_for_job(it));
    if rule.refusal().is_some() {
        Some("its rule refuses the call first")
    } else if command.role().job_grammar().is_none()
        || head.when.as_ref().is_some_and(|when| when.tables.iter().all(excludes_jobs))
    {
        Some("a hook judges a job, and no call that its rule matches creates one")
    } else {
        None
    }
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

/// Warns if a command that submits through DRMAA has a rule that tests the job or runs a hook.
/// hpcshim never sees such a command's jobs.
fn warn_about_drmaa(command: &Command, findings: &mut Findings) {
    let job_rule =
        command.settings.rule.iter().find(|rule| rule.head().tests_job() || rule.has("hook"));
    if let (Some(rule), true) = (job_rule, command.submits_through_library()) {
        let cause =
            format!("{} submits through DRMAA, where no rule can see its jobs", command.name);
        let fix =
            "check them in the application; rule = false in this command's table ends this warning";
        findings.warn("drmaa", Error::new(cause).at(rule.at).fix(fix));
    }
}
