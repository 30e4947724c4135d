//! The checks of `[[rule]]`, and of the values that `defaults` and `set` give.

mod default_queue;
mod hooks;
mod limits;
mod loopholes;
mod names;
mod order;
mod skipped;
mod unanimous;
mod units;

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::environment::Environment;
use crate::policy::Machine;
use crate::profile::Profile;

pub use default_queue::check as check_default_queue;
pub use limits::check as check_limits;
pub use names::{check_in_scheduler, needs_catalogue};

/// Runs the checks that need no scheduler. `variants` are the same commands, each with one rule
/// applied.
pub fn check(
    commands: &[Command],
    variants: &[Command],
    profile: &Profile,
    machine: Machine,
    env: &Environment,
    findings: &mut Findings,
) {
    order::check(commands, findings);
    skipped::check(commands, variants, profile, findings);
    for command in commands {
        units::check(command, findings);
        loopholes::check(command, findings);
    }
    if machine == Machine::Real {
        names::check_in_name_service(profile, findings);
        hooks::check(profile, env, findings);
    }
}
