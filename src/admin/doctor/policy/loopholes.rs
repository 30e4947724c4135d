//! Finds two kinds of test that let more jobs through than they seem to.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::rules_for;
use crate::base::error::Error;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Condition, RuleHead, Test};

pub fn check(command: &Command, findings: &mut Findings) {
    for (_, head) in rules_for(command).iter().filter(|(rule, _)| rule.refusal().is_some()) {
        check_node_ranges(head, findings);
        check_queue_lists(head, findings);
    }
}

fn tests_in<'h>(condition: &'h Option<Condition<'h>>, fact: JobFact<'h>) -> Vec<&'h Test<'h>> {
    condition
        .iter()
        .flat_map(Condition::tests)
        .filter(|test| test.fact == Fact::Job(fact))
        .collect()
}

/// `nodes` is the least that a job can get, so a limit on it lets a range through.
fn check_node_ranges(head: &RuleHead, findings: &mut Findings) {
    if head.facts().any(|fact| fact == Fact::Job(JobFact::MaxNodes)) {
        return;
    }
    let in_when = tests_in(&head.when, JobFact::Nodes);
    let in_unless = tests_in(&head.unless, JobFact::Nodes);
    let passes =
        |test: &Test, nodes| test.passes_without_variables(Some(&FactValue::Number(nodes)));
    let limits = (in_when.into_iter().filter(|test| passes(test, f64::MAX) && !passes(test, 1.0)))
        .chain(in_unless.into_iter().filter(|test| passes(test, 1.0) && !passes(test, f64::MAX)));
    for test in limits {
        let cause = "`nodes` is the fewest that a job can get, so a job with a range of nodes, \
            or with tasks alone, can run on more than this limit";
        let fix = format!("test max-nodes = {}", test.text());
        findings.warn("loophole", Error::new(cause).at(test.at()).fix(fix));
    }
}

/// A job passes a pattern if any of its queues matches, so one allowed queue excuses all others.
fn check_queue_lists(head: &RuleHead, findings: &mut Findings) {
    let exceptions = tests_in(&head.unless, JobFact::Queue);
    for test in exceptions.into_iter().filter(|test| test.accepts_any_of_list()) {
        let cause = "this exception applies if any of a job's queues matches, \
            so a job that lists another queue beside it is let through";
        let fix = format!("test queue = {{ all = {} }}", test.text());
        findings.warn("loophole", Error::new(cause).at(test.at()).fix(fix));
    }
}
