//! Variants of a command: its settings as they would be if one particular rule matched.
//!
//! A call only runs into an error in a rule if that rule matches. `install` and `doctor` plan every
//! variant, so that they find such an error before any user does.

use std::rc::Rc;

use super::commands::Command;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::{LAST_FILE_LAYER, Source};
use crate::policy::{self, Machine};
use crate::profile::fact::{Fact, FactValue};
use crate::profile::{Expander, ParsedRule, Profile, Rule, RuleHead, Test};

/// Returns one variant for each rule that has settings and may match a call of this command.
pub fn of<'p>(command: &Command<'p>, env: &Environment) -> Vec<Command<'p>> {
    let mut variants = Vec::new();
    for (rule, head) in rules_for(command) {
        if rule.only_refuses_or_warns() {
            continue;
        }
        let mut variant = Command::new(command.profile, &command.name, env);
        variant.add_rule(&rule, LAST_FILE_LAYER + 1 + command.settings.rule.len() as u32, env);
        // A rule that tests the host may name files that exist only on another host.
        let tests_host = head.facts().any(|fact| fact == Fact::Host);
        variant.machine = if tests_host { Machine::Offline } else { command.machine };
        variants.push(variant);
    }
    variants
}

/// Returns the caller's environment, with each unset variable that a rule's `when` tests set to
/// `1`. The rule's settings may refer to that variable, and could not be expanded without it.
pub fn environment<'a>(profile: &Profile, caller: &Environment<'a>) -> Environment<'a> {
    let mut env = caller.clone();
    for when in profile.all_rules().iter().filter_map(|rule| rule.head().when.clone()) {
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

/// Returns an error for each test that cannot be evaluated for this command, and so would fail
/// every job that reaches it.
pub fn invalid_tests(command: &Command) -> Vec<Error> {
    let Some(grammar) = command.role().job_grammar() else {
        return Vec::new();
    };
    let error_of = |facts: &[Fact]| {
        facts.iter().find_map(|&fact| match fact {
            Fact::Job(fact) => policy::check_fact(fact, grammar, &command.settings).err(),
            _ => None,
        })
    };
    let mut errors = Vec::new();
    for (rule, head) in rules_for(command) {
        for test in head.tests() {
            errors.extend(error_of(test.facts()).map(|error| error.at(test.at())));
        }
        errors.extend(error_of(head.facts_in_templates()).map(|error| error.at(rule.at)));
    }
    errors
}

/// Reads the file of each `{ file = PATH }` test in the profile.
pub fn read_lists(profile: &Profile, env: &Environment) -> Vec<Result<Rc<Source>, Error>> {
    let (rules, expander) = (profile.all_rules(), Expander::new(env));
    let files_of = |rule: &Rule| {
        let head = rule.head();
        head.tests().flat_map(Test::files).map(|file| file.read(&expander)).collect::<Vec<_>>()
    };
    rules.iter().flat_map(files_of).collect()
}

/// Returns the rules that may match a call of this command. A rule is left out if the command's
/// name excludes it, or if it needs a job and the command creates none.
pub fn rules_for<'p>(command: &Command<'p>) -> Vec<ParsedRule<'p>> {
    let creates_jobs = command.role().job_grammar().is_some();
    let env = Environment::new(&[]);
    let (name, expander) = (FactValue::Text(command.name.as_str().into()), Expander::new(&env));
    // The result of a test, if it is the same for every call of the command.
    let known_result = |test: &Test| match test.fact {
        Fact::Command => test.passes(Some(&name), &expander).ok(),
        Fact::Submits if !creates_jobs => {
            test.passes(Some(&FactValue::Switch(false)), &expander).ok()
        }
        _ => None,
    };
    let may_match = |head: &RuleHead| {
        let may_pass =
            |table: &Vec<Test>| table.iter().all(|test| known_result(test) != Some(false));
        let must_pass =
            |table: &Vec<Test>| table.iter().all(|test| known_result(test) == Some(true));
        (creates_jobs || !head.tests_job())
            && when_tables(head).iter().any(may_pass)
            && !unless_tables(head).iter().any(must_pass)
    };
    command.settings.parsed_rules().into_iter().filter(|(_, head)| may_match(head)).collect()
}

/// Returns the tables of a rule's `when`, of which a call must pass one. A rule without `when` has
/// one empty table, which every call passes.
pub fn when_tables<'h, 'p>(head: &'h RuleHead<'p>) -> &'h [Vec<Test<'p>>] {
    head.when.as_ref().map_or(const { &[Vec::new()] }, |when| &when.tables)
}

/// Returns the tables of a rule's `unless`, of which a call must pass none.
pub fn unless_tables<'h, 'p>(head: &'h RuleHead<'p>) -> &'h [Vec<Test<'p>>] {
    head.unless.as_ref().map_or(&[], |unless| &unless.tables)
}
