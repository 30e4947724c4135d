//! `doctor`: checks a profile, and reports all of its problems at once, each with a fix.
//!
//! Each module here is one kind of check. A check adds what it finds to `Findings`, and does not
//! stop the others.

mod access;
mod args;
mod directories;
mod drmaa;
mod effect;
mod failure;
mod hiding;
mod libraries;
mod license;
mod linked;
mod links;
mod log;
mod login;
mod mpi;
mod policy;
mod repair;
mod scheduler;
mod server;
mod trials;
mod variables;

use serde_json::json;

use super::cli::Format;
use super::clients::Clients;
use super::commands::{self, Command};
use super::findings::{Findings, Severity};
use super::output::{Report, count};
use super::variants;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::policy::Machine;
use crate::presets;
use crate::profile::{Expander, Profile};
use linked::LinkedCommand;
use trials::TrialResults;

pub fn report(
    source: Result<Source>,
    format: Format,
    machine: Machine,
    caller: &Environment,
) -> Report {
    let mut findings = Findings::default();
    let env = commands::env_for_checks(caller);
    let checked = source.and_then(|source| check(&source, machine, &env, &mut findings));
    let Checked { what, hook } = checked.unwrap_or_else(|error| {
        findings.error("profile", error);
        Checked { what: "the profile".into(), hook: None }
    });
    if format.json {
        findings.json(hook.map_or(json!({}), |state| json!({ "server_hook": state })))
    } else {
        findings.text(hook.map(|state| state.sentence().into()).as_slice(), &what)
    }
}

/// What the end of the report says.
struct Checked {
    /// A description of what was checked.
    what: String,
    hook: Option<server::HookState>,
}

/// Runs every check. An error means that the profile is too broken to go on.
fn check(
    source: &Source,
    machine: Machine,
    env: &Environment,
    findings: &mut Findings,
) -> Result<Checked> {
    for error in Profile::errors(source, env, presets::NAMES) {
        findings.error("profile", error);
    }
    let profile = Profile::parse(source, env, presets::NAMES)?;
    effect::check_falses(&profile, findings);
    let mut candidates = commands::candidates(&profile, env)?;
    candidates.iter_mut().for_each(|command| command.machine = machine);
    let from_modules = candidates.iter().filter(|command| command.link_depends_on_module());
    let from_modules: Vec<String> = from_modules.map(|command| command.name.clone()).collect();
    candidates.retain_mut(|command| repair::plan_until_valid(command, env, findings));
    check_commands(&candidates, &profile, machine, env, findings);

    let variant_env = &variants::environment(&profile, env);
    check_lists(&profile, machine, variant_env, findings);
    let variants = plan_variants(&candidates, variant_env, findings);
    policy::check(&candidates, &variants, &profile, machine, env, findings);

    let mut linked = LinkedCommand::all(&candidates, env);
    mpi::skip_other_mpis(&mut linked);
    for command in &candidates {
        args::check(command, env, findings);
        drmaa::check_native_specification(command, findings);
    }
    mpi::check(&linked, findings);
    let trial_results = match machine {
        Machine::Real => trials::check(&linked, env, findings),
        Machine::Offline => TrialResults::default(),
    };
    let variants = LinkedCommand::all(&variants, variant_env);
    let clients = &mut Clients::new(&profile, env, findings);
    clients.has_given_up = trial_results.has_failed_query;
    scheduler::check(&linked, &variants, env, clients);
    clients.is_command_usable = machine == Machine::Real
        && linked.iter().any(|it| it.command.starts_batch_jobs() && it.plan.is_some());
    let hook = server::check(&profile, env, clients);
    for command in &candidates {
        variables::check(&command.settings, env, findings);
    }
    if machine == Machine::Offline {
        let what = format!("{}, without a look at this machine", count(linked.len(), "command"));
        return Ok(Checked { what, hook: None });
    }

    for command in &candidates {
        directories::check(&command.settings, env, findings);
        log::check(&command.settings.log, &Expander::new(env), findings);
    }
    let files = libraries::check(&linked, &trial_results, env, findings);
    access::check(&linked, &profile, source, env, findings);
    let what = format!("{} and {}", count(linked.len(), "command"), count(files, "ELF file"));
    mpi::remove_unlinked(&mut linked, source, findings);
    links::check(&linked, &from_modules, source, env, findings);
    hiding::check(&linked, &profile, env, findings);
    Ok(Checked { what, hook })
}

/// Checks that at least one command gets a link, and that each key affects some linked command.
fn check_commands(
    commands: &[Command],
    profile: &Profile,
    machine: Machine,
    env: &Environment,
    findings: &mut Findings,
) {
    let Err(error) = commands::check_linked(profile, commands) else {
        return effect::check(commands, findings);
    };
    // A profile that names no command may be meant for `hpcshim run`.
    let is_for_run = commands.is_empty() && profile.common_settings().preset.is_empty();
    findings.add(Severity::error_if(!is_for_run), "commands", error);
    if commands.is_empty() {
        // The common settings are worth checking even without a command, so a placeholder is
        // planned.
        let mut placeholder = Command::new(profile, "/bin/sh", env);
        (placeholder.settings.libraries.scope, placeholder.machine) = (None, machine);
        repair::plan_until_valid(&mut placeholder, env, findings);
        if machine == Machine::Real {
            directories::check(&placeholder.settings, env, findings);
        }
    }
}

/// Checks that the file of each `{ file = PATH }` test can be read.
fn check_lists(profile: &Profile, machine: Machine, env: &Environment, findings: &mut Findings) {
    for list in variants::read_lists(profile, env) {
        match list {
            Ok(list) if machine == Machine::Real => access::check_readable(&list.path, findings),
            Ok(_) => {}
            Err(error) => findings.add(repair::severity(&error, machine), "profile", error),
        }
    }
}

/// Reports the errors in the commands' rules, and returns the variants that would get a link.
fn plan_variants<'p>(
    commands: &[Command<'p>],
    env: &Environment,
    findings: &mut Findings,
) -> Vec<Command<'p>> {
    for error in commands.iter().flat_map(variants::invalid_tests) {
        findings.error("profile", error);
    }
    let mut all: Vec<_> = commands.iter().flat_map(|it| variants::of(it, env)).collect();
    all.retain_mut(|variant| repair::plan_until_valid(variant, env, findings));
    all
}
