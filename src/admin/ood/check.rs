//! `ood --check`: what in a cluster file misses the links, or contradicts the profile.

use std::path::Path;

use super::cluster_file::JobSection;
use super::site::Site;
use super::yaml::scalar;
use crate::admin::cli::{Format, ProfileChoice};
use crate::admin::findings::{Findings, Severity};
use crate::admin::output::Report;
use crate::base::bytes::{Bytes, show, show_path};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::family::portal::KeyVariable;
use crate::profile::lookup;

pub fn check(file: &Path, choice: &ProfileChoice, env: &Environment) -> Result<Report> {
    let job = JobSection::read(file)?;
    let source = profile_for(&job, choice, env)?;
    let site = Site::new(&source, env)?;

    let mut findings = Findings::default();
    let (expected, preset) = (site.scheduler.portal.name, site.scheduler.family.name);
    if expected != job.adapter.name {
        let cause = format!("the adapter is {}, and the profile is for {preset}", job.adapter.name);
        findings.error("adapter", Error::new(cause).fix(format!("adapter: \"{expected}\"")));
    }
    check_commands(&job, &source, &site.directory, &mut findings);
    check_variables(&job, &site, &mut findings);
    check_submit_host(&job, &site, &mut findings);
    if let Some(line) = job.erb_line {
        let cause =
            format!("line {line} has ERB, which the portal takes as plain text in this file");
        findings.warn("erb", Error::new(cause).fix("write out what it would give"));
    }
    if let Some(problem) = site.what_steps_lack(job.adapter) {
        findings.warn("not-forwarded", problem);
    }
    // An adapter that ignores the overrides uses its library whether or not the file names it.
    if let Some(library) = &job.adapter.own_library
        && (job.has(library.key) || !job.adapter.reads_overrides)
    {
        findings.warn("own-library", Error::new(library.problem).fix(library.fix));
    }
    Ok(findings.report(&show_path(file).to_string(), Format { json: false }))
}

/// Without -p, the file's own paths say which profile is meant.
fn profile_for(job: &JobSection, choice: &ProfileChoice, env: &Environment) -> Result<Source> {
    let behind = |command: &&str| profile_behind(&job.program(command), command);
    if choice.profile.is_none()
        && let Some(source) = job.adapter.commands.iter().find_map(behind)
    {
        return Ok(source);
    }
    choice.read(env)
}

/// The profile that a call of `program` would apply, if it would run `command`.
fn profile_behind(program: &Path, command: &str) -> Option<Source> {
    if !(program.is_absolute() && program.is_file() && is_hpcshim(program)) {
        return None;
    }
    match lookup::beside_links(program) {
        Ok(Some((source, name))) if name == command.as_bytes() => Some(source),
        _ => None,
    }
}

fn check_commands(job: &JobSection, source: &Source, directory: &Path, findings: &mut Findings) {
    let adapter = job.adapter;
    for command in adapter.commands {
        let (program, link) = (job.program(command), directory.join(command));
        let why = match profile_behind(&program, command) {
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

fn check_variables(job: &JobSection, site: &Site, findings: &mut Findings) {
    let adapter = job.adapter;
    for KeyVariable { key, variable } in adapter.variables {
        if let (Some(theirs), Some(ours)) = (job.text(key), site.forced_value(adapter, variable))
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
        && let Some(problem) = site.misleading_variable(adapter)
    {
        findings.warn("contradiction", problem);
    }
}

fn check_submit_host(job: &JobSection, site: &Site, findings: &mut Findings) {
    let Some(host) = job.text("submit_host") else { return };
    let is_remote = site.settings(job.adapter).remote.is_some();
    let clash = if is_remote {
        "and the profile's [remote] would go on from there"
    } else {
        "where the links must exist too, and with its arguments unquoted"
    };
    let cause = format!("`submit_host` runs each command on {}, {clash}", show(host.as_bytes()));
    let fix = "remove submit_host, and name the host in the profile's [remote]";
    findings.add(Severity::error_if(is_remote), "contradiction", Error::new(cause).fix(fix));
}
