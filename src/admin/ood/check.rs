//! Implements `ood --check`, which reports where a cluster file bypasses the links or contradicts
//! the profile.

use std::path::Path;

use super::cluster_file::JobSection;
use super::setup::PortalSetup;
use super::yaml::scalar;
use crate::admin::cli::ProfileChoice;
use crate::admin::findings::{Findings, Severity};
use crate::admin::output::Report;
use crate::base::bytes::{Bytes, show, show_path};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::family::portal::KeyVariable;
use crate::profile::lookup;

/// Checks the cluster file `file` against the profile, and returns a report of all findings.
pub fn check(file: &Path, choice: &ProfileChoice, env: &Environment) -> Result<Report> {
    let job = JobSection::read(file)?;
    let source = profile_for(&job, choice, env)?;
    let setup = PortalSetup::new(&source, env)?;

    let mut findings = Findings::default();
    let (expected, preset) = (setup.scheduler.portal.name, setup.scheduler.family.name);
    if expected != job.adapter.name {
        let cause = format!("the adapter is {}, and the profile is for {preset}", job.adapter.name);
        findings.error("adapter", Error::new(cause).fix(format!("adapter: \"{expected}\"")));
    }
    check_commands(&job, &source, &setup.directory, &mut findings);
    check_variables(&job, &setup, &mut findings);
    check_submit_host(&job, &setup, &mut findings);
    if let Some(line) = job.erb_line {
        let cause =
            format!("line {line} has ERB, which the portal takes as plain text in this file");
        findings.warn("erb", Error::new(cause).fix("write out what it would give"));
    }
    if let Some(problem) = setup.unforwarded_variables(job.adapter) {
        findings.warn("not-forwarded", problem);
    }
    // An adapter that ignores `bin_overrides` uses its library whether or not the file names it.
    if let Some(library) = &job.adapter.own_library
        && (job.has(library.key) || !job.adapter.reads_overrides)
    {
        findings.warn("own-library", Error::new(library.problem).fix(library.fix));
    }
    Ok(findings.text(&[], &show_path(file).to_string()))
}

/// Returns the profile to check against. Without `-p`, this is the profile of the first link that
/// the cluster file names. If it names no link, the usual lookup applies.
fn profile_for(job: &JobSection, choice: &ProfileChoice, env: &Environment) -> Result<Source> {
    let applied = |command: &&str| profile_applied_by(&job.program(command), command);
    if choice.profile.is_none()
        && let Some(source) = job.adapter.commands.iter().find_map(applied)
    {
        return Ok(source);
    }
    choice.read(env)
}

/// Returns the profile that a call of `program` would apply, or `None` if `program` is not an
/// hpcshim link that runs `command`.
fn profile_applied_by(program: &Path, command: &str) -> Option<Source> {
    if !(program.is_absolute() && program.is_file() && is_hpcshim(program)) {
        return None;
    }
    match lookup::beside_links(program) {
        Ok(Some((source, name))) if name == command.as_bytes() => Some(source),
        _ => None,
    }
}

/// Reports each of the adapter's commands that would not go through a link with this profile. Also
/// warns about a `bin` key that the adapter ignores.
fn check_commands(job: &JobSection, source: &Source, directory: &Path, findings: &mut Findings) {
    let adapter = job.adapter;
    for command in adapter.commands {
        let (program, link) = (job.program(command), directory.join(command));
        let why = match profile_applied_by(&program, command) {
            Some(found) if found.identity == source.identity => continue,
            Some(found) => format!(
                "{} has another profile, {}",
                show_path(&program),
                show_path(found.real_path().unwrap_or(&found.path))
            ),
            None if !program.is_absolute() => "the portal looks for it on its own PATH".into(),
            None if program.exists() => format!("the portal runs {}", show_path(&program)),
            None => format!("{} does not exist", show_path(&program)),
        };
        let fix = if !link.exists() {
            format!("add {command} to the profile's links, and run hpcshim install again")
        } else if adapter.reads_overrides {
            format!("put this under bin_overrides:\n{command}: {}", scalar(&link))
        } else {
            let line = format!("{}: {}", adapter.directory_key, scalar(directory));
            format!("this adapter ignores bin_overrides, so set:\n{line}")
        };
        let cause = format!("{command} would miss the wrapper: {why}");
        findings.error("misses-wrapper", Error::new(cause).fix(fix));
    }
    if adapter.directory_key != "bin" && job.has("bin") {
        let problem = Error::new(format!("the {} adapter ignores `bin`", adapter.name));
        findings.warn("ignored-key", problem.fix(format!("it reads `{}`", adapter.directory_key)));
    }
}

/// Reports each key whose environment variable the profile overrides with a different value. Also
/// warns if the adapter would point a variable of the real clients at the link directory.
fn check_variables(job: &JobSection, setup: &PortalSetup, findings: &mut Findings) {
    let adapter = job.adapter;
    for KeyVariable { key, variable } in adapter.variables {
        if let (Some(theirs), Some(ours)) = (job.text(key), setup.forced_value(adapter, variable))
            && Path::new(theirs) != ours.as_path()
        {
            let cause = format!(
                "`{key}` is {}, and the profile sets {variable} to {}, which wins",
                show(theirs.as_bytes()),
                show(&ours)
            );
            let fix = format!("correct the profile, or write:\n{key}: {}", scalar(ours.as_path()));
            findings.error("contradiction", Error::new(cause).fix(fix));
        }
    }
    if job.directory().is_some_and(|directory| directory.join(lookup::FILE_NAME).exists())
        && let Some(problem) = setup.misleading_variable(adapter)
    {
        findings.warn("contradiction", problem);
    }
}

/// Reports a `submit_host` key, with which the portal runs each command on another host. This is an
/// error if the profile has `[remote]` too, and otherwise a warning.
fn check_submit_host(job: &JobSection, setup: &PortalSetup, findings: &mut Findings) {
    let Some(host) = job.text("submit_host") else { return };
    let is_remote = setup.settings(job.adapter).remote.is_some();
    let clash = if is_remote {
        "and the profile's [remote] would go on from there"
    } else {
        "where the links must exist too, and with its arguments unquoted"
    };
    let cause = format!("`submit_host` runs each command on {}, {clash}", show(host.as_bytes()));
    let fix = "remove submit_host, and name the host in the profile's [remote]";
    findings.add(Severity::error_if(is_remote), "contradiction", Error::new(cause).fix(fix));
}
