//! What one file says for several schedulers, and this one has no word for. It is skipped in
//! silence when a job is submitted, so it is told here.

use std::collections::BTreeMap;

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::rules_for;
use crate::base::error::Error;
use crate::base::place::FileId;
use crate::base::source::Origin;
use crate::job::Semantics;
use crate::profile::fact::{Fact, JobFact};
use crate::profile::{DefaultKey, Profile, RequestKey, Settings};

/// For each place in the profile: `None` once it has acted for any command, or else the problem.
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
        places.note(rule.at, false, || {
            Error::new(cause)
                .fix("correct its test of `command`, or link a command that creates jobs")
        });
    }
    for command in commands {
        for (rule, head) in rules_for(command) {
            places.0.insert(rule.at.key(), None);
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
                    Fact::Job(JobFact::Qos) => {
                        has_key(DefaultKey::Qos, semantics, &command.settings)
                    }
                    _ => continue,
                };
                places.note(test.at(), exists, || {
                    lacking(semantics, test.fact, "it is always absent")
                });
            }
        }
        warn_of_library(command, findings);
    }
    for command in commands.iter().chain(variants) {
        let (Some(semantics), submit) = (command.job_grammar(), &command.settings.submit) else {
            continue;
        };
        for entry in submit.defaults.iter().chain(&submit.set) {
            let exists = match entry.key {
                // `effect.rs` says where that has no meaning.
                RequestKey::Named(DefaultKey::Requeue) | RequestKey::Resource(_) => true,
                RequestKey::Named(key) => has_key(key, semantics, &command.settings),
                RequestKey::Option(name) => has_option(name, semantics, &command.settings),
            };
            places.note(entry.at, exists, || lacking(semantics, entry.key, "it is skipped"));
        }
    }
    if !commands.is_empty() {
        places.0.into_values().flatten().for_each(|problem| findings.warn("no-effect", problem));
    }
}

impl Places {
    fn note(&mut self, at: Origin, acts: bool, problem: impl FnOnce() -> Error) {
        if acts {
            self.0.insert(at.key(), None);
        } else {
            self.0.entry(at.key()).or_insert_with(|| Some(problem().at(at)));
        }
    }
}

fn has_option(name: &str, semantics: &dyn Semantics, settings: &Settings) -> bool {
    let is_declared = semantics.has_site_options()
        && settings.spank_options.iter().any(|option| option.name.text == name);
    is_declared || semantics.option_takes(name.as_bytes()).is_some()
}

fn has_key(key: DefaultKey, semantics: &dyn Semantics, settings: &Settings) -> bool {
    !matches!(semantics.spell(key, b"1", &settings.resource_names), Ok(None))
}

fn lacking(semantics: &dyn Semantics, what: impl std::fmt::Display, result: &str) -> Error {
    Error::new(format!("{} has no `{what}`, so here {result}", semantics.title()))
        .fix("nothing, if it is meant for another scheduler")
}

fn warn_of_library(command: &Command, findings: &mut Findings) {
    let of_job =
        command.settings.rule.iter().find(|rule| rule.head().names_job() || rule.has("hook"));
    if let (Some(rule), true) = (of_job, command.submits_through_library()) {
        let cause =
            format!("{} submits through DRMAA, where no rule can see its jobs", command.name);
        let fix =
            "check them in the application; rule = false in this command's table ends this warning";
        findings.warn("drmaa", Error::new(cause).at(rule.at).fix(fix));
    }
}
