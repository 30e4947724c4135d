//! A command as one rule would leave it. A fault in a rule must show before any call meets it.

use super::commands::Command;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::LAST_FILE_LAYER;
use crate::policy::{self, Machine};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Expander, Profile, Rule, RuleHead, Test};

/// One for each rule that has settings and may match a call of this command.
pub fn of<'p>(
    command: &Command<'p>,
    profile: &'p Profile<'p>,
    env: &Environment,
) -> Vec<Command<'p>> {
    let mut variants = Vec::new();
    for (rule, head) in rules_for(command) {
        if rule.only_speaks() {
            continue;
        }
        let mut variant = Command::new(profile, &command.name, env);
        variant.add_rule(&rule, LAST_FILE_LAYER + 1 + command.settings.rule.len() as u32, env);
        // What is meant for another host need not be on this one.
        let is_for_elsewhere = head.facts().any(|fact| fact == Fact::Host);
        variant.machine = if is_for_elsewhere { Machine::Offline } else { command.machine };
        variants.push(variant);
    }
    variants
}

/// The caller's, in which every variable that a rule waits for is set.
pub fn environment<'a>(profile: &Profile, caller: &Environment<'a>) -> Environment<'a> {
    let mut env = caller.clone();
    for when in profile.all_rules().iter().filter_map(|rule| rule.head().when) {
        for test in when.tests() {
            if let Fact::Env(name) = test.fact
                && env.get(name.as_bytes()).is_none()
            {
                env.set(name.as_bytes().to_vec(), Some("1".into()));
            }
        }
    }
    env
}

/// The tests that would stop every job of this command with an error.
pub fn faulty_tests(command: &Command) -> Vec<Error> {
    let Some(grammar) = command.role().job_grammar() else {
        return Vec::new();
    };
    let mut errors = Vec::new();
    for (_, head) in rules_for(command) {
        for test in head.tests() {
            if let Fact::Job(fact) = test.fact
                && let Err(error) = policy::check_fact(fact, grammar, &command.settings)
            {
                errors.push(error.at(test.at()));
            }
        }
    }
    errors
}

/// Those that its name does not rule out, and for a command without jobs those that test none.
pub fn rules_for<'p>(command: &Command<'p>) -> Vec<(Rule<'p>, RuleHead<'p>)> {
    let creates_jobs = command.role().job_grammar().is_some();
    let env = Environment::new(&[]);
    let (name, expander) = (FactValue::Text(command.name.as_str().into()), Expander::new(&env));
    let of_command = |test: &Test| match test.fact {
        Fact::Command => test.holds(Some(&name), &expander).ok(),
        Fact::Submits if !creates_jobs => {
            test.holds(Some(&FactValue::Switch(false)), &expander).ok()
        }
        _ => None,
    };
    let may_match = |head: &RuleHead| {
        let may_hold = |table: &Vec<Test>| table.iter().all(|test| of_command(test) != Some(false));
        let must_hold = |table: &Vec<Test>| table.iter().all(|test| of_command(test) == Some(true));
        (creates_jobs || !head.names_job())
            && head.when.as_ref().is_none_or(|when| when.tables.iter().any(may_hold))
            && head.unless.as_ref().is_none_or(|unless| !unless.tables.iter().any(must_hold))
    };
    command.settings.parsed_rules().into_iter().filter(|(_, head)| may_match(head)).collect()
}
