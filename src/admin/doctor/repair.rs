//! Finds all the errors in a command's settings, although planning stops at the first.
//!
//! After each error, the setting at fault is removed from the command's copy of the settings, and
//! the command is planned again. The profile's files are not changed.

use crate::admin::commands::Command;
use crate::admin::findings::{Findings, Severity};
use crate::admin::remove_setting::remove_setting;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::policy::Machine;

/// Plans the command, and reports and removes each setting that causes an error. Returns whether
/// the command gets a link.
pub fn plan_until_valid(command: &mut Command, env: &Environment, findings: &mut Findings) -> bool {
    loop {
        let error = match command.gets_link(env) {
            Ok(gets_link) => return gets_link,
            Err(error) => error,
        };
        let place = error.details().place.clone();
        findings.add(severity(&error, command.machine), "plan", error);
        // The search ends at a setting that cannot be removed, such as `target`, `bin` or `remote`.
        // Without those there would be nothing left to plan.
        if !place.is_some_and(|place| remove_setting(&mut command.settings, &place)) {
            return true;
        }
    }
}

/// Returns how serious an error in a setting is. `--offline` runs in places such as a site's CI,
/// which lack the variables that real callers have. So an unset variable is only a warning there.
pub fn severity(error: &Error, machine: Machine) -> Severity {
    Severity::error_if(machine == Machine::Real || !error.details().is_unset_variable)
}
