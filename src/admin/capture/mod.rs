//! `capture`: a profile that does to the environment what a shell text does.

mod difference;

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::helper::output_within;
use super::links;
use super::output::Report;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::presets::Preset;
use crate::profile::toml_text;
use difference::{Change, Changes, Variables};

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub fn report(text: &OsStr) -> Result<Report> {
    let mut changes = run(text)?;
    let shown = show(text.as_encoded_bytes());
    let mut lines = vec![format!("# What `{shown}` does to the environment.")];
    if changes.is_empty() {
        let note = "# It changed nothing. \
            If that module is loaded already, unload it and capture again.";
        lines.push(note.into());
    }
    lines.push(preset_line(&changes));

    let libraries = take_libraries(&mut changes)?;
    for (title, mut table) in [("libraries", libraries), ("env", variable_lines(&changes)?)] {
        if !table.is_empty() {
            lines.push(format!("\n[{title}]"));
            lines.append(&mut table);
        }
    }
    Ok(Report::lines(&lines))
}

fn run(text: &OsStr) -> Result<Changes> {
    let mut bash = Command::new("bash");
    bash.args(["--noprofile", "--norc", "-c", include_str!("shell.bash"), "capture"]).arg(text);
    let output = output_within(bash.stdin(Stdio::null()), TIME_LIMIT)
        .map_err(|error| Error::io("run the text in", Path::new("bash"), error))?;
    // What the text printed is for the user, and must stay out of the profile.
    let _ = std::io::stderr().write_all(&output.stderr);

    // A NUL ends each variable, and a second one each of the two dumps.
    let records: Vec<&[u8]> = output.stdout.fields(0).collect();
    let dumps: Vec<Variables> = records
        .split(|record| record.is_empty())
        .map(|dump| dump.iter().filter_map(|record| record.cut(b'=')).collect())
        .collect();
    let what = match dumps.as_slice() {
        _ if !output.status.success() => format!("failed ({})", output.status),
        [before, after, _, _] => return Ok(difference::between(before, after)),
        _ => "left the shell before its end".into(),
    };
    let cause = format!("`{}` {what}, so there is no profile", show(text.as_encoded_bytes()));
    Err(Error::new(cause).fix("make it succeed in bash first"))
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
fn take_libraries(changes: &mut Changes) -> Result<Vec<String>> {
    let (mut lines, mut dropped) = (Vec::new(), Vec::new());
    for (name, key) in [(LIBRARY_PATH, "path"), (PRELOAD, "preload")] {
        let Some(Change::List(edit)) = changes.get_mut(name) else { continue };
        let mut front = std::mem::take(&mut edit.front);
        // In a profile a relative path would count from the profile's directory.
        for entry in front.iter_mut().filter(|entry| is_relative_path(name, entry)) {
            *entry = path_bytes(&links::absolute(entry.as_path())?).to_vec();
        }
        lines.extend(list_item(key, &front)?);
        dropped.append(&mut edit.remove);
    }
    lines.extend(list_item("drop", &dropped)?);
    Ok(lines)
}

/// `$ORIGIN/lib` is the loader's to resolve, and so is a preload without a slash.
fn is_relative_path(list: &[u8], entry: &[u8]) -> bool {
    let is_path = list == LIBRARY_PATH || entry.contains(&b'/');
    is_path && !entry.starts_with(b"/") && !entry.starts_with(b"$")
}

fn variable_lines(changes: &Changes) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    // In a profile such a name would be a pattern.
    for (name, change) in changes.iter().filter(|(name, _)| !list::is_pattern(name)) {
        let value = match change {
            Change::Set(value) => {
                toml_text::check(value)?;
                toml_text::value(value)
            }
            Change::Unset => "false".into(),
            Change::List(edit) if *edit == ListEdit::default() => continue,
            Change::List(edit) => {
                let items = [
                    list_item("prepend", &edit.front)?,
                    list_item("append", &edit.back)?,
                    list_item("remove", &edit.remove)?,
                ];
                format!("{{ {} }}", items.into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
        };
        lines.push(format!("{} = {value}", toml_text::key(name)));
    }
    Ok(lines)
}

/// `key = [...]`, unless the list is empty.
fn list_item(key: &str, entries: &[Word]) -> Result<Option<String>> {
    if entries.is_empty() {
        return Ok(None);
    }
    entries.iter().try_for_each(|entry| toml_text::check(entry))?;
    Ok(Some(format!("{key} = {}", toml_text::list(entries))))
}
