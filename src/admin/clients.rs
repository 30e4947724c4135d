//! Runs the clients through which `doctor` and `enforce` query the real scheduler.

use std::collections::BTreeMap;
use std::process::Output;
use std::time::Duration;

use super::findings::Findings;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::children::output_within;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::doctor::Doctor;
use crate::plan;
use crate::profile::Profile;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The `Doctor` that a scheduler's checks get. One value serves all commands, so that each query is
/// run only once.
pub struct Clients<'a> {
    profile: &'a Profile<'a>,
    env: &'a Environment<'a>,
    pub findings: &'a mut Findings,
    answers: BTreeMap<Vec<Word>, Output>,
    /// Whether a query has failed. No more are run after that, since each might wait for its
    /// timeout.
    pub has_given_up: bool,
    pub warns_of_giving_up: bool,
    /// Whether the command that is being checked can run on this machine. If it cannot, no query is
    /// run for it.
    pub is_command_usable: bool,
}

impl<'a> Clients<'a> {
    pub fn new(profile: &'a Profile, env: &'a Environment, findings: &'a mut Findings) -> Self {
        let answers = BTreeMap::new();
        Self {
            profile,
            env,
            findings,
            answers,
            has_given_up: false,
            warns_of_giving_up: true,
            is_command_usable: true,
        }
    }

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

    fn client_variable(&self, client: &str, name: &str) -> Option<Word> {
        let command = plan::client_command(self.profile, &[client.as_bytes()], self.env).ok()?;
        let (_, value) = command.get_envs().find(|(found, _)| *found == name)?;
        Some(value?.as_encoded_bytes().to_vec())
    }

    fn give_up(&mut self, words: &[&[u8]], why: &[u8]) {
        self.has_given_up = true;
        if !self.warns_of_giving_up {
            return;
        }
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
