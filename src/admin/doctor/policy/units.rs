//! Finds tests such as `resource.scratch = "> 4G"` where hpcshim does not know the unit of a bare
//! number. A request for `scratch=500` fails such a test, whatever 500 means to the scheduler.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::variants::rules_for;
use crate::base::error::Error;
use crate::profile::fact::{Fact, JobFact, Measure};

pub fn check(command: &Command, findings: &mut Findings) {
    let Some(semantics) = command.role().job_grammar() else { return };
    for (_, head) in rules_for(command) {
        for test in head.tests() {
            let fact = match test.fact {
                Fact::Job(fact @ JobFact::Resource(_)) => fact,
                // The `skipped` module reports an option that this scheduler lacks.
                Fact::Job(fact @ JobFact::Option(name))
                    if semantics.option_takes(name.as_bytes()).is_some() =>
                {
                    fact
                }
                _ => continue,
            };
            let known = semantics.measure_of(fact, &command.settings.resource_names);
            let measures = test.measures();
            let unknown = measures.iter().find(|&&measure| Some(measure) != known);
            // A bound without a unit shows that the administrator has thought of bare numbers.
            let Some(&measure) = unknown.filter(|_| !measures.contains(&Measure::Count)) else {
                continue;
            };
            let kind = if measure == Measure::Time { "time" } else { "size" };
            let cause = format!(
                "hpcshim does not know `{}` as a {kind} on {}, so a bare number there, \
                 such as 500, fails this test",
                test.fact,
                semantics.title()
            );
            let fix = format!(
                "add a test without a unit for such a number, as in [{}, \"> 500\"]",
                test.text().trim_matches(['[', ']'])
            );
            findings.warn("unit", Error::new(cause).at(test.at()).fix(fix));
        }
    }
}
