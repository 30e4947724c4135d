//! `doctor`: every problem at once, each with its fix.

mod access;
mod libraries;
mod links;
mod log;
mod repair;
mod rules;
mod scheduler;

use super::commands::{self, Command};
use super::findings::{Findings, Severity};
use super::output::{Report, count};
use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result, describe};
use crate::plan::libraries::{directory, has_loader_token};
use crate::plan::{Environment, Plan};
use crate::profile::{Expander, Profile, Source};

/// A command that would get a link.
pub struct Linked<'a> {
    command: &'a Command<'a>,
    /// Absent if it is refused, or cannot be planned.
    plan: Option<Plan<'a>>,
}

pub fn report(source: Result<Source>, as_json: bool, caller: &Environment) -> Report {
    let mut findings = Findings::default();
    let checked = source
        .and_then(|source| check(&source, &commands::for_checks(caller), &mut findings))
        .unwrap_or_else(|error| {
            findings.error("profile", error);
            "the profile".into()
        });
    findings.report(&checked, as_json)
}

/// Returns what was checked, in words.
fn check(source: &Source, env: &Environment, findings: &mut Findings) -> Result<String> {
    Profile::errors(source).into_iter().for_each(|error| findings.error("profile", error));
    let profile = Profile::parse(source)?;
    let mut candidates = commands::candidates(&profile)?;
    candidates.retain_mut(|command| repair::until_it_plans(command, &profile, env, findings));
    if let Err(error) = commands::check_linked(&profile, &candidates.iter().collect::<Vec<_>>()) {
        let is_for_run = candidates.is_empty() && profile.common_settings().preset.is_none();
        findings.add(Severity::error_if(!is_for_run), "commands", error);
    }
    if candidates.is_empty() {
        // With no command to go by, the common settings are still worth checking.
        let mut stand_in = Command::new(&profile, "/bin/sh");
        stand_in.settings.libraries.command_scope = None;
        repair::until_it_plans(&mut stand_in, &profile, env, findings);
        check_directories(&stand_in, source, env, findings);
    }

    let linked: Vec<Linked> = candidates
        .iter()
        .map(|command| Linked { command, plan: command.plan(&profile, env).ok() })
        .collect();
    for Linked { command, .. } in &linked {
        check_directories(command, source, env, findings);
        log::check(&command.settings.log, &Expander::new(source, env), findings);
    }
    let files = libraries::check(&linked, source, env, findings);
    access::check(&linked, source, env, findings);
    links::check(&linked, source, env, findings);
    rules::check(&linked, source, env, findings);
    scheduler::check(&linked, &profile, env, findings);
    Ok(format!("{} and {}", count(linked.len(), "command"), count(files, "ELF file")))
}

fn check_directories(
    command: &Command,
    source: &Source,
    env: &Environment,
    findings: &mut Findings,
) {
    let (settings, expander) = (&command.settings, Expander::new(source, env));
    let bin = settings.bin.iter().map(|text| (text, expander.path(text).ok()));
    let libraries = settings
        .libraries
        .path
        .iter()
        .map(|text| (text, directory(text, &expander).ok().flatten()));
    for (text, path) in bin.chain(libraries).filter(|_| settings.remote.is_none()) {
        if let Some(path) = path.filter(|path| !path.is_empty() && !has_loader_token(path))
            && let Err(error) = path.as_path().read_dir()
        {
            let cause =
                format!("the directory {} cannot be used: {}", show(&path), describe(&error));
            findings.error(
                "directory",
                Error::new(cause)
                    .at(text.at)
                    .fix("correct the path, or remove it from the profile"),
            );
        }
    }
}
