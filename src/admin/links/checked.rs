//! Plans each command of a profile before `install` makes its link.
//!
//! A missing program or an unset variable is only a warning, because the callers may have what the
//! installer lacks. For example, a program may be missing while an image is being built.

use crate::admin::commands::{self, Command};
use crate::admin::remove_setting::remove_setting;
use crate::admin::variants;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Status};
use crate::policy::Machine;
use crate::profile::Profile;

/// Returns the commands to link, or an error if any of them would not work.
pub fn commands<'p>(
    profile: &'p Profile<'p>,
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<Vec<Command<'p>>> {
    let mut linked = Vec::new();
    for command in commands::candidates(profile, env)? {
        if plan_with_warnings(command.clone(), env, warnings)? {
            linked.push(command);
        }
    }
    commands::check_linked(profile, &linked)?;
    // The variants that rules produce are planned offline, because a rule may be meant for programs
    // that only another host has.
    let env = &variants::environment(profile, env);
    for error in variants::read_lists(profile, env).into_iter().filter_map(Result::err) {
        if !error.details().is_unset_variable {
            return Err(error);
        }
        warn_of_variable(error, warnings);
    }
    for command in &linked {
        variants::invalid_tests(command).into_iter().try_for_each(Err)?;
        for mut variant in variants::of(command, env) {
            variant.machine = Machine::Offline;
            plan_with_warnings(variant, env, warnings)?;
        }
    }
    Ok(linked)
}

/// Returns whether the command gets a link. A missing program or an unset variable becomes a
/// warning, and the command is then planned again without that obstacle, so that the warning cannot
/// hide an error.
fn plan_with_warnings(
    mut command: Command,
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<bool> {
    loop {
        let error = match command.gets_link(env) {
            Ok(gets_link) => return Ok(gets_link),
            Err(error) => error,
        };
        let details = error.details();
        if details.status == Status::NotFound && command.machine == Machine::Real {
            if warnings.iter().all(|known| known.details().cause != details.cause) {
                warnings.push(error.fix("put the program there before its link is called"));
            }
            command.machine = Machine::Offline;
        } else if let (true, Some(place)) = (details.is_unset_variable, &details.place) {
            let is_removed = remove_setting(&mut command.settings, place);
            if !is_removed && command.link_depends_on_program() {
                return Err(error);
            }
            warn_of_variable(error, warnings);
            if !is_removed {
                return Ok(true);
            }
        } else {
            return Err(error);
        }
    }
}

fn warn_of_variable(error: Error, warnings: &mut Vec<Error>) {
    let otherwise = error.details().fix.as_deref().unwrap_or_default();
    let fix = format!("nothing, if every caller has it. Or else {otherwise}");
    let warning = error.fix(fix);
    if warnings.iter().all(|known| known.to_string() != warning.to_string()) {
        warnings.push(warning);
    }
}
