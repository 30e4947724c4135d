//! `ood --check`: what in a cluster file misses the links, or contradicts the profile.

use std::path::{Path, PathBuf};

use super::cluster_file::Job;
use super::{adapter_of, forced_value, link_directory, misleading_variable, scalar};
use crate::admin::cli::ProfileChoice;
use crate::admin::findings::{Findings, Severity};
use crate::admin::output::Report;
use crate::base::bytes::{Bytes, show, show_path};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::profile::{Profile, Source, lookup};

pub fn check(file: &Path, choice: &ProfileChoice, env: &Environment) -> Result<Report> {
    let job = Job::read(file)?;
    // Without -p, the file's own paths say which profile is meant.
    let own = job
        .adapter
        .commands
        .iter()
        .filter(|_| choice.profile.is_none())
        .find_map(|command| profile_behind(&job.program(command), command));
    let source = own.map_or_else(|| choice.read(env), Ok)?;
    let (profile, directory) = (Profile::parse(&source)?, link_directory(&source)?);

    let mut findings = Findings::default();
    let expected = adapter_of(&profile)?;
    if expected.name != job.adapter.name {
        let cause = format!(
            "the adapter is {}, and the profile is for {}",
            job.adapter.name,
            expected.preset.name()
        );
        findings.error("adapter", Error::new(cause).fix(format!("adapter: \"{}\"", expected.name)));
    }
    check_commands(&job, &source, &directory, &mut findings);
    check_settings(&job, &profile, env, &mut findings);
    Ok(findings.report(&show_path(file).to_string(), false))
}

/// The profile that a call of `program` would apply, if it would run `command`.
fn profile_behind(program: &Path, command: &str) -> Option<Source> {
    let is_link = program.is_absolute() && program.is_file() && is_hpcshim(program);
    let (source, name) = is_link.then(|| lookup::beside_links(program))?.ok()??;
    (name == command.as_bytes()).then_some(source)
}

fn check_commands(job: &Job, source: &Source, directory: &Path, findings: &mut Findings) {
    let adapter = job.adapter;
    for command in adapter.commands {
        let (program, link): (PathBuf, PathBuf) = (job.program(command), directory.join(command));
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
        let fix = match (link.exists(), adapter.reads_overrides) {
            (false, _) => {
                format!("add {command} to the profile's links, and run hpcshim install again")
            }
            (true, true) => format!("put this under bin_overrides:\n{command}: {}", scalar(&link)),
            (true, false) => format!(
                "this adapter ignores bin_overrides, so set:\n{}: {}",
                adapter.directory_key,
                scalar(directory)
            ),
        };
        findings.error(
            "misses-wrapper",
            Error::new(format!("{command} would miss the wrapper: {why}")).fix(fix),
        );
    }
    if adapter.directory_key != "bin" && job.has("bin") {
        findings.warn(
            "ignored-key",
            Error::new(format!("the {} adapter ignores `bin`", adapter.name))
                .fix(format!("it reads `{}`", adapter.directory_key)),
        );
    }
}

fn check_settings(job: &Job, profile: &Profile, env: &Environment, findings: &mut Findings) {
    let adapter = job.adapter;
    for (key, variable) in adapter.variables {
        if let (Some(theirs), Some(ours)) =
            (job.text(key), forced_value(adapter, profile, variable, env))
            && Path::new(theirs) != ours.as_path()
        {
            let cause = format!(
                "`{key}` is {}, and the profile sets {variable} to {}, which wins",
                show(theirs.as_bytes()),
                show(&ours)
            );
            findings.error(
                "contradiction",
                Error::new(cause).fix(format!(
                    "correct the profile, or write:\n{key}: {}",
                    scalar(ours.as_path())
                )),
            );
        }
    }
    if job
        .text(adapter.directory_key)
        .is_some_and(|named| Path::new(named).join(adapter.below).join(lookup::FILE_NAME).exists())
        && let Some(problem) = misleading_variable(adapter, profile, env)
    {
        findings.warn("contradiction", problem);
    }
    if let Some(host) = job.text("submit_host") {
        let is_remote = profile.settings(adapter.commands[0].as_bytes()).remote.is_some();
        let clash = if is_remote {
            "and the profile's [remote] would go on from there"
        } else {
            "where the links must exist too, and with its arguments unquoted"
        };
        let cause =
            format!("`submit_host` runs each command on {}, {clash}", show(host.as_bytes()));
        findings.add(
            Severity::error_if(is_remote),
            "contradiction",
            Error::new(cause)
                .fix("remove submit_host, and name the host in the profile's [remote]"),
        );
    }
    if let Some((_, note)) =
        adapter.own_library.filter(|(key, _)| job.has(key) || !adapter.reads_overrides)
    {
        let (cause, fix) = note.split_once(". ").unwrap_or((note, ""));
        findings.warn("own-library", Error::new(cause).fix(fix));
    }
}
