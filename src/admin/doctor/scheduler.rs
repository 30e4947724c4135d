//! Asks the scheduler whether what the rules name exists.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Output};
use std::time::Duration;

use super::Linked;
use crate::admin::commands::{self, Command};
use crate::admin::findings::Findings;
use crate::admin::helper::output_within;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::launchers::gridengine::could_abbreviate;
use crate::launchers::slurm::options::{Lookup, Options};
use crate::launchers::{License, Rules};
use crate::preset::{Grammar, Preset};
use crate::profile::toml_text;
use crate::profile::{Expander, Profile};

const TIME_LIMIT: Duration = Duration::from_secs(5);

struct Scheduler<'a> {
    profile: &'a Profile<'a>,
    env: &'a Environment<'a>,
    findings: &'a mut Findings,
    answers: BTreeMap<Vec<Word>, Option<Output>>,
    /// After one question has gone unanswered, no more time is spent.
    is_silent: bool,
}

pub fn check(linked: &[Linked], profile: &Profile, env: &Environment, findings: &mut Findings) {
    let mut scheduler =
        Scheduler { profile, env, findings, answers: BTreeMap::new(), is_silent: false };
    for Linked { command, .. } in linked.iter().filter(|linked| linked.plan.is_some()) {
        let Some((family, rules)) = command.job_rules(&Expander::new(profile.source, env)) else {
            continue;
        };
        match family {
            Preset::Slurm => scheduler.check_slurm(command, &rules),
            Preset::Torque => scheduler.check_queue(&rules),
            _ => {}
        }
        for license in rules.licenses.iter().filter(|_| family != Preset::Torque) {
            scheduler.check_license(family, license);
        }
    }
}

impl Scheduler<'_> {
    /// Runs a client as its link would, less the profile's arguments and refusal.
    fn run(&self, words: &[&[u8]]) -> Result<Output> {
        let mut settings = self.profile.settings(words[0]);
        (settings.args, settings.args_after, settings.refuse) = (Vec::new(), Vec::new(), None);
        let plan = commands::plan(self.profile, &settings, words[0], &words[1..], self.env)?;
        let mut client = process::Command::new(plan.program.as_path());
        client
            .arg0(OsStr::from_bytes(&plan.argv[0]))
            .args(plan.argv[1..].iter().map(|word| OsStr::from_bytes(word)));
        client.env_clear().envs(
            plan.env
                .variables()
                .map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value))),
        );
        output_within(&mut client, TIME_LIMIT)
            .map_err(|error| Error::io("run", words[0].as_path(), error))
    }

    fn answer(&mut self, words: &[&[u8]]) -> Option<Output> {
        let key: Vec<Word> = words.iter().map(|word| word.to_vec()).collect();
        if !self.answers.contains_key(&key) && !self.is_silent {
            let answer = self
                .run(words)
                .map_err(|error| self.unanswered(words, &error.details().cause))
                .ok();
            self.answers.insert(key.clone(), answer);
        }
        self.answers.get(&key).cloned().flatten()
    }

    fn unanswered(&mut self, words: &[&[u8]], why: &str) {
        self.is_silent = true;
        let cause = format!(
            "the rules were not checked against the scheduler, because `{}` gave no answer: {why}",
            show(&words.join(&b' '))
        );
        self.findings.warn(
            "scheduler",
            Error::new(cause).fix("run doctor where the scheduler can be reached"),
        );
    }

    /// The output of a question that succeeds.
    fn ask(&mut self, question: &str) -> Option<Word> {
        let words: Vec<&[u8]> = question.as_bytes().words().collect();
        let answer = self.answer(&words)?;
        if !answer.status.success() {
            self.unanswered(
                &words,
                &show(answer.stderr.fields(b'\n').next().unwrap_or_default()).to_string(),
            );
        }
        answer.status.success().then_some(answer.stdout)
    }

    fn check_slurm(&mut self, command: &Command, rules: &Rules) {
        let lacks = |answer: &[u8], name: &[u8]| {
            !answer.words().flat_map(|list| list.fields(b',')).any(|known| known == name)
        };
        if let Some(constraint) = &rules.constraint
            && let Some(answer) = self.ask("sinfo -h -a -o %f")
        {
            for feature in
                constraint.features().into_iter().filter(|feature| lacks(&answer, feature))
            {
                let problem = Error::new(format!("no node has the feature {}", show(feature)))
                    .at(constraint.at);
                self.findings.error(
                    "feature",
                    problem.fix(
                        "correct the constraint, or add it to the nodes' Features= in slurm.conf",
                    ),
                );
            }
        }
        if let Some(default) = rules.defaults.iter().find(|default| default.name == "partition")
            && let Some(answer) = self.ask("sinfo -h -a -o %R")
        {
            for partition in
                default.value().fields(b',').filter(|partition| lacks(&answer, partition))
            {
                self.findings.error(
                    "queue",
                    Error::new(format!("there is no partition {}", show(partition)))
                        .at(default.at)
                        .fix("name one that sinfo lists"),
                );
            }
        }
        // From 23.02 a client lists its own options, those of SPANK plugins too.
        if let Some(Grammar::Slurm(client)) = command.grammar().filter(|_| rules.first().is_some())
            && let Some(answer) = self
                .answer(&[command.name.as_bytes(), b"--autocomplete=--"])
                .filter(|answer| answer.status.success())
        {
            let options = Options { client, spank: &command.settings.spank_options };
            let listed: Vec<&[u8]> =
                answer.stdout.words().filter_map(|word| word.strip_prefix(b"--")).collect();
            for name in listed.iter().map(|word| word.strip_suffix(b"=").unwrap_or(word)) {
                let takes =
                    match (listed.contains(&name), listed.contains(&&[name, b"="].concat()[..])) {
                        (true, true) => "optional",
                        (true, false) => "flag",
                        _ => "value",
                    };
                if !matches!(options.long(name), Lookup::Found(known) if known.name == name) {
                    let fix = format!(
                        "put this in the profile:\nspank_options.{} = \"{takes}\"",
                        toml_text::key(name)
                    );
                    self.findings.warn(
                        "option",
                        Error::new(format!(
                            "Slurm has the option --{}, which hpcshim does not know",
                            show(name)
                        ))
                        .fix(fix),
                    );
                }
            }
        }
    }

    fn check_license(&mut self, family: Preset, license: &License) {
        let name = show(license.name);
        let (question, setup) = match family {
            Preset::Slurm => (
                "scontrol -o show licenses",
                format!("add {name}:COUNT to Licenses= in slurm.conf"),
            ),
            Preset::GridEngine => (
                "qconf -sc",
                format!(
                    "add this line with qconf -mc, and the count with qconf -me global:\n{name} {name} INT <= YES JOB 0 0"
                ),
            ),
            Preset::Pbs => (
                "qstat -Bf",
                format!(
                    "qmgr -c 'create resource {name} type=long, flag=q'\nqmgr -c 'set server resources_available.{name} = COUNT'"
                ),
            ),
            _ => (
                "lsinfo -r",
                format!(
                    "define {name} in lsf.shared, and its count in the cluster file's ResourceMap"
                ),
            ),
        };
        let Some(answer) = self.ask(question) else { return };
        let label: &[u8] = match family {
            Preset::Slurm => b"LicenseName=",
            Preset::Pbs => b"resources_available.",
            _ => b"",
        };
        let mut rows = answer.fields(b'\n').map(|line| line.words().collect::<Vec<_>>());
        let is_named = |word: &&[u8]| word.strip_prefix(label) == Some(license.name);
        let row = rows.find(|row| {
            row.iter().take(if family == Preset::GridEngine { 2 } else { 1 }).any(is_named)
        });
        let total = row.as_ref().and_then(|row| match family {
            Preset::Slurm => {
                row.iter().find_map(|word| word.strip_prefix(b"Total="))?.number::<u64>()
            }
            Preset::Pbs => row.last()?.number(),
            _ => None,
        });
        let problem = |cause: String| Error::new(cause).at(license.at).fix(&setup);
        match (row.as_deref(), total) {
            (None, _) => self
                .findings
                .error("license", problem(format!("the scheduler has no licence {name}"))),
            (_, Some(total)) if total < license.count => self.findings.error(
                "license",
                problem(format!(
                    "the scheduler has {total} of {name}, so no job with {} can start",
                    license.count
                )),
            ),
            (Some([_, _, _, _, _, b"NO", ..]), _) if family == Preset::GridEngine => {
                self.findings.error(
                    "license",
                    problem(format!("{name} is not consumable, so it is not counted")),
                )
            }
            (Some([_, short, ..]), _)
                if family == Preset::GridEngine && !could_abbreviate(short, license.name) =>
            {
                let cause = format!(
                    "a larger request under the short name {} cannot be recognised as {name}",
                    show(short)
                );
                self.findings.warn("license", problem(cause).fix(format!("with qconf -mc, give it a short name whose letters stand in {name} in their order")));
            }
            _ => {}
        }
    }

    fn check_queue(&mut self, rules: &Rules) {
        let Some(queue) = rules.license_queue else { return };
        let question = [b"qstat", b"-Qf".as_slice(), queue.bytes()];
        let Some(answer) = self.answer(&question) else { return };
        let name = show(queue.bytes());
        let cap = format!("qmgr -c 'set queue {name} max_running = COUNT'");
        if answer.stderr.to_ascii_lowercase().find(b"unknown queue").is_some() {
            self.findings.error(
                "queue",
                queue
                    .error(format!("there is no queue {name}"))
                    .fix(format!("qmgr -c 'create queue {name} queue_type=execution'\n{cap}")),
            );
        } else if !answer.status.success() {
            self.unanswered(&question, &show(answer.stderr.trim_ascii()).to_string());
        } else if !answer.stdout.words().any(|word| word == b"max_running") {
            self.findings.error(
                "queue",
                queue
                    .error(format!(
                        "the queue {name} has no max_running, so nothing caps the licensed jobs"
                    ))
                    .fix(cap),
            );
        }
    }
}
