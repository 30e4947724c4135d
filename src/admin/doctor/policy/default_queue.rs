//! Finds refusals that a job gets round by naming no queue.
//!
//! The server picks its default queue after hpcshim is gone. A rule about that queue therefore
//! misses every job that goes there without naming it.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::{rules_for, unless_tables, when_tables};
use crate::base::bytes::show;
use crate::base::error::Error;
use crate::family::doctor::Queue;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{NamedKey, ParsedRule, RequestKey, Test, toml_text};

const QUEUE: Fact = Fact::Job(JobFact::Queue);

pub fn check(command: &Command, queues: &[Queue], findings: &mut Findings) {
    let Some(default) = queues.iter().find(|queue| queue.is_default) else { return };
    let submit = &command.settings.submit;
    let mut keys = submit.defaults.iter().chain(&submit.set).map(|entry| entry.key);
    if submit.license_queue.is_some()
        || keys.any(|key| key.is_same(RequestKey::Named(NamedKey::Queue)))
    {
        return;
    }
    let named = FactValue::List(vec![default.name.clone()]);
    let rules = rules_for(command);
    for (_, head) in rules.iter().filter(|(rule, _)| rule.refusal().is_some()) {
        for table in when_tables(head) {
            let needs_name = |test: &&Test| {
                test.passes_without_variables(Some(&named)) && !test.passes_without_variables(None)
            };
            let excuses_no_name = |test: &&Test| {
                test.passes_without_variables(None) && !test.passes_without_variables(Some(&named))
            };
            let exceptions = unless_tables(head).iter().flatten();
            let evaded = (table.iter().filter(|test| test.fact == QUEUE).find(needs_name))
                .or(exceptions.filter(|test| test.fact == QUEUE).find(excuses_no_name));
            if let Some(test) = evaded
                && !rules.iter().any(|rule| catches_jobs_without_queue(rule, table))
            {
                let cause = format!(
                    "a job that names no queue gets round this refusal, \
                     although it goes to {}, the server's default",
                    show(&default.name)
                );
                let fix = format!(
                    "let the rules see that queue: submit.defaults.queue = {}",
                    toml_text::value(&default.name)
                );
                findings.warn("default-queue", Error::new(cause).at(test.at()).fix(fix));
            }
        }
    }
}

/// Whether a rule refuses, or gives a queue to, every job that names no queue and passes the other
/// tests of `table`.
fn catches_jobs_without_queue((rule, head): &ParsedRule, table: &[Test]) -> bool {
    let gives_queue = rule
        .value_keys()
        .is_some_and(|keys| keys.into_iter().any(|key| key == "queue" || key == "partition"));
    let must_pass = |wanted: &Test| match wanted.fact {
        QUEUE => wanted.passes_without_variables(None),
        _ => table.iter().any(|test| test.implies(wanted)),
    };
    let must_fail = |test: &Test| test.fact == QUEUE && !test.passes_without_variables(None);
    (gives_queue || rule.refusal().is_some())
        && !head.dry_run
        && when_tables(head).iter().any(|tests| tests.iter().all(must_pass))
        && unless_tables(head).iter().all(|tests| tests.iter().any(must_fail))
}
