//! `capture`: a profile that does to the environment what a shell text does, for any caller.

mod callers;
mod change;
mod shell;
mod template;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;

use super::links;
use super::output::Report;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::presets::Preset;
use crate::profile::toml_text;
use callers::{Sample, Samples};
use change::Change;
use shell::{Differences, Names, Tracing};
use template::Template;

/// By the variable's name.
type Changes = BTreeMap<Word, Change>;

pub fn report(text: &OsStr) -> Result<Report> {
    let samples = callers::sample(text, run_for_real_caller(text)?)?;
    let (mut changes, mut inexact) = (Changes::new(), Names::new());
    // In a profile such a name would be a pattern.
    for name in samples.written.iter().filter(|name| !list::is_pattern(name)) {
        let is_writable = |change: &Change| !matches!(change, Change::Set(it) if !it.is_writable());
        let change = change::find(name, &samples).filter(is_writable).unwrap_or_else(|| {
            inexact.insert(name.clone());
            change::as_seen(name, &samples.real)
        });
        changes.insert(name.clone(), change);
    }
    let doubts = doubts(&inexact, &changes, &samples);
    changes.retain(|_, change| !matches!(change, Change::Nothing));

    let mut lines =
        vec![format!("# What `{}` does to the environment.", show(text.as_encoded_bytes()))];
    if changes.is_empty() {
        lines.push(
            "# It changed nothing. If that module is loaded already, unload it and capture again."
                .into(),
        );
    }
    lines.extend(
        samples.pinned.iter().map(|name| format!("# It only runs with your own {}.", show(name))),
    );
    lines.extend(doubts.iter().map(|doubt| format!("# TO DO: {doubt}.")));
    lines.push(preset_line(&changes));
    let libraries = take_libraries(&mut changes, &samples.varied)?;
    for (title, mut table) in
        [("libraries", libraries), ("env", variable_lines(&changes, &samples.varied)?)]
    {
        if !table.is_empty() {
            lines.push(format!("\n[{title}]"));
            lines.append(&mut table);
        }
    }
    let fix =
        "the profile has what it did for you; correct that, or add a rule that tests env.NAME";
    let warnings: Vec<Error> = doubts.into_iter().map(|doubt| Error::new(doubt).fix(fix)).collect();
    Ok(Report { is_fine: warnings.is_empty(), warnings, ..Report::lines(&lines) })
}

fn run_for_real_caller(text: &OsStr) -> Result<Sample> {
    let run = shell::run(text, &Differences::new(), Tracing::Off)?;
    // What the text printed is for the user, and must stay out of the profile.
    let _ = std::io::stderr().write_all(&run.output);
    let after = run.after.map_err(|what| {
        let cause = format!("`{}` {what}, so there is no profile", show(text.as_encoded_bytes()));
        Error::new(cause).fix("make it succeed in bash first")
    })?;
    Ok(Sample { before: run.before, after })
}

/// Why the profile may not do for another caller what the text does.
fn doubts(inexact: &Names, changes: &Changes, samples: &Samples) -> Vec<String> {
    // A script may look into a list, so as not to add an entry twice.
    let is_list = |name: &Word| matches!(changes.get(name), Some(Change::List(_)));
    let compared =
        samples.compared.iter().filter(|name| !is_list(name) && !inexact.contains(*name));
    let edits = inexact.iter().map(|name| {
        format!(
            "what the text does to {} depends on the caller in a way that a profile cannot say",
            show(name)
        )
    });
    edits
        .chain(compared.map(|name| {
            format!(
                "the text compares {} with a value, so it may do something else for another caller",
                show(name)
            )
        }))
        .collect()
}

/// The family whose programs the text has put on PATH.
fn preset_line(changes: &Changes) -> String {
    if let Some(Change::List(edit)) = changes.get(&b"PATH"[..]) {
        let mut added = edit.front.iter().chain(&edit.back);
        if let Some(preset) = added.find_map(|bin| Preset::installed_in(bin.as_path())) {
            return format!("preset = \"{}\"", preset.name());
        }
    }
    let examples = "preset = \"slurm\", or links = [\"solver\"]";
    format!("# For hpcshim install, name the commands here: {examples}.")
}

/// The lines of `[libraries]`. What they say is taken out of `changes`.
fn take_libraries(changes: &mut Changes, varied: &Names) -> Result<Vec<String>> {
    let (mut lines, mut dropped) = (Vec::new(), Vec::new());
    for (name, key) in [(LIBRARY_PATH, "path"), (PRELOAD, "preload")] {
        let Some(Change::List(edit)) = changes.get_mut(name) else { continue };
        let mut front = std::mem::take(&mut edit.front);
        // In a profile a relative path would count from the profile's directory.
        for entry in front.iter_mut().filter(|entry| is_relative_path(name, entry)) {
            *entry = path_bytes(&links::absolute(entry.as_path())?).to_vec();
        }
        lines.extend(list_item(key, &front, varied)?);
        dropped.append(&mut edit.remove);
    }
    lines.extend(list_item("drop", &dropped, varied)?);
    Ok(lines)
}

/// `$ORIGIN/lib` is the loader's to resolve, and so is a preload without a slash.
fn is_relative_path(list: &[u8], entry: &[u8]) -> bool {
    let is_path = list == LIBRARY_PATH || entry.contains(&b'/');
    is_path && !entry.starts_with(b"/") && !entry.starts_with(b"$")
}

fn variable_lines(changes: &Changes, varied: &Names) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (name, change) in changes {
        let value = match change {
            Change::Set(template) => template.to_toml()?,
            Change::Unset => "false".into(),
            Change::Nothing => continue,
            Change::List(edit) if *edit == ListEdit::default() => continue,
            Change::List(edit) => {
                let items = [
                    list_item("prepend", &edit.front, varied)?,
                    list_item("append", &edit.back, varied)?,
                    list_item("remove", &edit.remove, varied)?,
                    edit.separator.map(|it| format!("separator = {}", toml_text::value([it]))),
                ];
                format!("{{ {} }}", items.into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
        };
        lines.push(format!("{} = {value}", toml_text::key(name)));
    }
    Ok(lines)
}

/// `key = [...]`, unless the list is empty.
fn list_item(key: &str, entries: &[Word], varied: &Names) -> Result<Option<String>> {
    let texts = entries.iter().map(|entry| Template::of(entry, varied).to_toml());
    let texts = texts.collect::<Result<Vec<_>>>()?;
    Ok((!texts.is_empty()).then(|| format!("{key} = [{}]", texts.join(", "))))
}
