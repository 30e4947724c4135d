//! Settings that would beat users' directives, or that a job would not get, under any scheduler.

use super::linked::Linked;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::environment::Environment;
use crate::family::Starts;
use crate::plan::drmaa;

pub fn check(linked: &[Linked], env: &Environment, findings: &mut Findings) {
    for Linked { command, .. } in linked {
        check_args(command, findings);
        check_library(command, env, findings);
    }
}

fn check_args(command: &Command, findings: &mut Findings) {
    if let Some(first) = command.settings.args.first()
        && command.role().launcher.is_some_and(|known| known.launcher.starts == Starts::Batch)
    {
        let cause = format!(
            "`args` go on the command line of {}, where they beat a script's directives",
            command.name
        );
        let fix = "if users are to have the last word, \
            use submit.defaults or the scheduler's own defaults";
        findings.warn("beats-directives", first.error(cause).fix(fix));
    }
}

fn check_library(command: &Command, env: &Environment, findings: &mut Findings) {
    if let Some(library) = command.role().drmaa_library(&command.settings)
        && let Some((scheduler, rules)) = command.job_rules(env)
        && let Some(specification) = drmaa::native_specification(scheduler, &rules)
    {
        let cause = format!(
            "the jobs that {} submits through DRMAA get the rules only from its own settings",
            command.name
        );
        let fix = format!("see that its native specification holds:\n{specification}");
        findings.warn("drmaa", library.error(cause).fix(fix));
    }
}
