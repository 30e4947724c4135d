//! `capture`: a profile that does to the environment what a shell text does.

mod difference;

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::helper::output_within;
use super::output::Report;
use super::{installation, links};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::profile::toml_text;
use difference::{Change, Variables};

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub fn report(text: &OsStr) -> Result<Report> {
    let shown = show(text.as_encoded_bytes());
    let mut bash = Command::new("bash");
    bash.args(["--noprofile", "--norc", "-c", include_str!("shell.bash"), "capture"]).arg(text);
    let output = output_within(&mut bash, TIME_LIMIT)
        .map_err(|error| Error::io("run the text in", Path::new("bash"), error))?;
    // What the text printed is for the user, and must stay out of the profile.
    let _ = std::io::stderr().write_all(&output.stderr);

    let records: Vec<&[u8]> = output.stdout.fields(0).collect();
    let dumps: Vec<Variables> = records
        .split(|record| record.is_empty())
        .map(|dump| dump.iter().filter_map(|record| record.cut(b'=')).collect())
        .collect();
    let ([before, after, _, _], true) = (dumps.as_slice(), output.status.success()) else {
        let what = if output.status.success() {
            "left the shell before its end".into()
        } else {
            format!("failed ({})", output.status)
        };
        return Err(Error::new(format!("`{shown}` {what}, so there is no profile"))
            .fix("make it succeed in bash first"));
    };

    let mut changes = difference::between(before, after);
    let mut lines = vec![format!("# What `{shown}` does to the environment.")];
    if changes.is_empty() {
        lines.push(
            "# It changed nothing. If that module is loaded already, unload it and capture again."
                .into(),
        );
    }
    let preset = match changes.get(&b"PATH"[..]) {
        Some(Change::List(edit)) => edit
            .front
            .iter()
            .chain(&edit.back)
            .find_map(|bin| installation::preset_of(bin.as_path())),
        _ => None,
    };
    lines.push(match preset {
        Some(preset) => format!("preset = \"{}\"", preset.name()),
        None => "# For hpcshim install, name the commands here: preset = \"slurm\", or links = [\"solver\"].".into(),
    });

    let (mut libraries, mut dropped) = (Vec::new(), Vec::new());
    for (name, key) in [(LIBRARY_PATH, "path"), (PRELOAD, "preload")] {
        let Some(Change::List(edit)) = changes.get_mut(name) else { continue };
        // In a profile a relative path counts from the profile's directory.
        let is_relative = |entry: &Word| {
            !entry.starts_with(b"$")
                && (name == LIBRARY_PATH || entry.contains(&b'/'))
                && !entry.starts_with(b"/")
        };
        let anchored = |entry: Word| {
            if is_relative(&entry) {
                Ok(path_bytes(&links::absolute(entry.as_path())?).to_vec())
            } else {
                Ok(entry)
            }
        };
        let front = std::mem::take(&mut edit.front)
            .into_iter()
            .map(anchored)
            .collect::<Result<Vec<_>>>()?;
        libraries.extend(list_item(key, &front)?);
        dropped.append(&mut edit.remove);
    }
    libraries.extend(list_item("drop", &dropped)?);

    let mut variables = Vec::new();
    for (name, change) in changes.iter().filter(|(name, _)| !list::is_pattern(name)) {
        let value = match change {
            Change::Set(value) => toml_text::check(value).map(|()| toml_text::value(value))?,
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
        variables.push(format!("{} = {value}", toml_text::key(name)));
    }
    for (title, table) in [("libraries", libraries), ("env", variables)]
        .into_iter()
        .filter(|(_, table)| !table.is_empty())
    {
        lines.extend([format!("\n[{title}]")].into_iter().chain(table));
    }
    Ok(Report::lines(&lines))
}

/// `key = [...]`, unless the list is empty.
fn list_item(key: &str, entries: &[Word]) -> Result<Option<String>> {
    entries.iter().try_for_each(|entry| toml_text::check(entry))?;
    Ok((!entries.is_empty()).then(|| format!("{key} = {}", toml_text::list(entries))))
}
