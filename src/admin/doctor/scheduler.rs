//! Validates the profile against the real scheduler. Each scheduler's module has its own checks,
//! and this module runs the clients through which those checks query the scheduler.

use std::collections::BTreeMap;
use std::process::Output;
use std::time::Duration;

use super::linked::LinkedCommand;
use super::policy;
use super::trials::TrialResults;
use crate::admin::findings::Findings;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::children::output_within;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::doctor::{Doctor, SubmitCommand};
use crate::plan;
use crate::policy::Machine;
use crate::profile::Profile;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The `Doctor` that a scheduler's checks get. One value serves all commands, so that each query is
/// run only once.
struct Clients<'a> {
    profile: &'a Profile<'a>,
    env: &'a Environment<'a>,
    findings: &'a mut Findings,
    answers: BTreeMap<Vec<Word>, Output>,
    /// Whether a query has failed. No more are run after that, since each might wait for its
    /// timeout.
    has_given_up: bool,
    /// Whether the command that is being checked can run on this machine. If it cannot, no query is
    /// run for it.
    is_command_usable: bool,
}

/// Checks each command that creates jobs. `variants` are the same commands, each with one rule
/// applied.
pub fn check(
    linked: &[LinkedCommand],
    variants: &[LinkedCommand],
    trial_results: &TrialResults,
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) {
    let answers = BTreeMap::new();
    let mut clients = Clients {
        profile,
        env,
        findings,
        answers,
        has_given_up: trial_results.has_failed_query,
        is_command_usable: false,
    };
    for (index, LinkedCommand { command, plan }) in linked.iter().chain(variants).enumerate() {
        let Some((scheduler, licenses)) = command.licenses() else { continue };
        let submit_command = SubmitCommand {
            command: &command.name,
            client: command.role().launcher.map(|known| known.launcher.names),
            settings: &command.settings,
            licenses: &licenses,
            env: plan.as_ref().map(|plan| &plan.exec.env),
        };
        clients.is_command_usable = plan.is_some() && command.machine == Machine::Real;
        (scheduler.examine)(&submit_command, &mut clients);
        if policy::needs_catalogue(command) {
            let catalogue = (scheduler.catalogue)(&mut clients);
            policy::check_in_scheduler(command, &catalogue, env, clients.findings);
            if let (Some(queues), true) = (&catalogue.queues, index < linked.len()) {
                policy::check_limits(command, queues, profile, env, clients.findings);
                policy::check_default_queue(command, queues, clients.findings);
            }
        }
    }
}

impl Clients<'_> {
    fn output_of(&self, words: &[&[u8]]) -> Result<Output> {
        let mut client = plan::client_command(self.profile, words, self.env)?;
        output_within(&mut client, TIME_LIMIT)
            .map_err(|error| Error::io("run", words[0].as_path(), error))
    }
}

impl Doctor for Clients<'_> {
    fn run(&mut self, words: &[&[u8]]) -> Option<Output> {
        if !self.is_command_usable {
            return None;
        }
        let question: Vec<Word> = words.iter().map(|word| word.to_vec()).collect();
        if !self.answers.contains_key(&question) && !self.has_given_up {
            match self.output_of(words) {
                Ok(answer) => _ = self.answers.insert(question.clone(), answer),
                Err(error) => self.give_up(words, error.details().cause.as_bytes()),
            }
        }
        self.answers.get(&question).cloned()
    }

    fn give_up(&mut self, words: &[&[u8]], why: &[u8]) {
        self.has_given_up = true;
        let cause = format!(
            "the rules were not checked against the scheduler, because `{}` gave no answer: {}",
            show(&words.join(&b' ')),
            show(why)
        );
        let fix = "run doctor where the scheduler can be reached";
        self.findings.warn("scheduler", Error::new(cause).fix(fix));
    }

    fn error(&mut self, check: &'static str, problem: Error) {
        self.findings.error(check, problem);
    }

    fn warn(&mut self, check: &'static str, problem: Error) {
        self.findings.warn(check, problem);
    }
}
