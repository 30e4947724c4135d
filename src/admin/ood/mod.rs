//! `ood`: the `v2.job` part of an Open OnDemand cluster file.

mod adapter;
mod check;
mod cluster_file;

use std::path::{Path, PathBuf};

pub use check::check;

use super::commands;
use super::links;
use super::output::Report;
use crate::base::bytes::{Word, path_bytes, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::plan::edits::{Action, Edits};
use crate::profile::{Expander, Profile, Source, lookup};
use adapter::{ADAPTERS, Adapter};

pub fn print(source: &Source, wants_overrides: bool, env: &Environment) -> Result<Report> {
    let profile = Profile::parse(source)?;
    let directory = link_directory(source)?;
    let adapter = adapter_of(&profile)?;
    if wants_overrides && !adapter.reads_overrides {
        return Err(Error::new(format!("the {} adapter ignores bin_overrides", adapter.name))
            .fix("leave --bin-overrides out"));
    }
    crate::profile::toml_text::check(path_bytes(&directory))?;

    let mut lines =
        vec!["v2:".to_owned(), "  job:".into(), format!("    adapter: \"{}\"", adapter.name)];
    let mut notes = Vec::new();
    let named = if adapter.below.is_empty() {
        Some(directory.as_path())
    } else {
        directory.parent().filter(|_| directory.ends_with(adapter.below))
    };
    match named.filter(|_| !wants_overrides) {
        Some(named) => {
            lines.push(format!("    {}: {}", adapter.directory_key, scalar(named)));
            notes.extend(
                misleading_variable(adapter, &profile, env)
                    .map(|problem| problem.to_string() + "."),
            );
        }
        None => {
            if !wants_overrides {
                notes.push(format!("The adapter adds /{0} to `{1}`, so a link directory must be named {0} to stand there. These overrides do the same.", adapter.below, adapter.directory_key));
            }
            lines.push("    bin_overrides:".into());
            lines.extend(
                adapter.commands.iter().map(|command| {
                    format!("      {command}: {}", scalar(&directory.join(command)))
                }),
            );
        }
    }
    let missing: Vec<&str> = adapter
        .commands
        .iter()
        .copied()
        .filter(|command| !directory.join(command).exists())
        .collect();
    if !missing.is_empty() {
        notes.push(format!(
            "The portal also calls what has no link: {}. Add it to the profile, and install again.",
            missing.join(", ")
        ));
    }
    notes.extend(adapter.own_library.map(|(_, note)| note.to_owned()));
    // ERB is read before YAML, and knows no comments.
    let comments = notes
        .iter()
        .flat_map(|note| note.split_inclusive(". "))
        .map(|sentence| format!("# {}", sentence.trim_end().replace("<%", "< %")));
    Ok(Report::lines(&comments.chain(lines).collect::<Vec<_>>()))
}

fn link_directory(source: &Source) -> Result<PathBuf> {
    links::directory_of(source).ok_or_else(|| {
        Error::new(format!(
            "{} is not a link directory, and the portal calls links",
            show_path(&source.path)
        ))
        .fix(format!(
            "make one with hpcshim install, and give -p the directory that holds its {}",
            lookup::FILE_NAME
        ))
    })
}

fn adapter_of(profile: &Profile) -> Result<&'static Adapter> {
    let preset = profile.common_settings().preset;
    ADAPTERS.iter().find(|adapter| Some(adapter.preset) == preset).ok_or_else(|| {
        Error::new("Open OnDemand has no adapter for this profile")
            .fix("set its `preset` to slurm, pbs, torque, lsf or gridengine")
    })
}

/// The value that the profile gives a variable for the adapter's submitting command, whatever the portal sets.
fn forced_value(
    adapter: &Adapter,
    profile: &Profile,
    variable: &str,
    env: &Environment,
) -> Option<Word> {
    let command = commands::Command::new(profile, adapter.commands[0]);
    let edits = Edits::new(&command.settings, &Expander::new(profile.source, env)).ok()?;
    edits.list.into_iter().find_map(|edit| match edit.action {
        Action::Set(value) if edit.name == variable.as_bytes() => Some(value),
        _ => None,
    })
}

fn misleading_variable(adapter: &Adapter, profile: &Profile, env: &Environment) -> Option<Error> {
    let variable = adapter
        .misleading_variable
        .filter(|variable| forced_value(adapter, profile, variable, env).is_none())?;
    Some(
        Error::new(format!(
            "The portal sets {variable} to `{}`, where the real clients find nothing of theirs",
            adapter.directory_key
        ))
        .fix(format!("set env.{variable} in the profile")),
    )
}

/// A JSON string is a YAML string. The portal runs the file through ERB first, so no `<%` may stay.
fn scalar(path: &Path) -> String {
    let is_plain = |character: char| {
        !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
    };
    let quoted =
        serde_json::Value::from(path.to_string_lossy()).to_string().replace("<%", "\\u003c%");
    quoted
        .chars()
        .map(|character| {
            if is_plain(character) {
                character.to_string()
            } else {
                format!("\\u{:04x}", character as u32)
            }
        })
        .collect()
}
