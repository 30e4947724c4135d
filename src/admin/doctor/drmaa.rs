//! Finds the parts of a profile that cannot reach the jobs of a program that submits through DRMAA.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::error::Error;
use crate::plan::drmaa;

/// Warns if the command's DRMAA library reads no defaults, so that the profile's settings must be
/// pasted into the application.
pub fn check_native_specification(command: &Command, findings: &mut Findings) {
    if let Some(library) = command.role().drmaa_library(&command.settings)
        && let Some((scheduler, licenses)) = command.licenses()
        && let Some(specification) =
            drmaa::native_specification(scheduler, &licenses, &command.settings.submit)
    {
        let cause = format!(
            "the jobs that {} submits through DRMAA get their licences only from its own settings",
            command.name
        );
        let fix = format!("see that its native specification contains:\n{specification}");
        findings.warn("drmaa", library.error(cause).fix(fix));
    }
}

/// Warns if a command that submits through DRMAA has a rule that tests the job or runs a hook.
/// hpcshim never sees such a command's jobs.
pub fn check_rules(command: &Command, findings: &mut Findings) {
    let job_rule =
        command.settings.rule.iter().find(|rule| rule.head().tests_job() || rule.has("hook"));
    if let (Some(rule), true) = (job_rule, command.submits_through_library()) {
        let cause =
            format!("{} submits through DRMAA, where no rule can see its jobs", command.name);
        let fix =
            "check them in the application; rule = false in this command's table ends this warning";
        findings.warn("drmaa", Error::new(cause).at(rule.at).fix(fix));
    }
}
