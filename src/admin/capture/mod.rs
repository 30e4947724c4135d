//! The `capture` subcommand, which writes a profile that has the same effect on the environment as
//! a piece of shell code, such as `module load slurm`. That code is called "the text" throughout
//! this module.
//!
//! The profile must be right for any caller, and not only for the user who runs `capture` (the
//! "real caller"). So `callers.rs` runs the text in several different environments, and
//! `captured_edit.rs` infers for each variable an edit that reproduces all of those runs. This file
//! formats the edits as TOML.

mod callers;
mod captured_edit;
mod shell;
mod template;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;

use super::output::Report;
use super::paths;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::presets::Preset;
use crate::profile::toml_text;
use callers::{Sample, Samples};
use captured_edit::CapturedEdit;
use shell::{Differences, Tracing, VariableNames};
use template::Template;

/// The edit of each variable, keyed by the variable's name.
type CapturedEdits = BTreeMap<Word, CapturedEdit>;

/// Runs `text` and returns the profile that reproduces its effect on the environment.
///
/// Where a profile cannot express that effect, the profile records what the text did for the real
/// caller. The report then has a warning and counts as a failure.
pub fn report(text: &OsStr) -> Result<Report> {
    let samples = callers::sample(text, run_for_real_caller(text)?)?;
    let (mut edits, mut inexact) = (CapturedEdits::new(), VariableNames::new());
    // A name that contains a wildcard is skipped, because a profile would treat it as a pattern.
    for name in samples.written.iter().filter(|name| !list::is_pattern(name)) {
        let is_expressible =
            |edit: &CapturedEdit| !matches!(edit, CapturedEdit::Set(it) if !it.is_expressible());
        let edit =
            captured_edit::find(name, &samples).filter(is_expressible).unwrap_or_else(|| {
                inexact.insert(name.clone());
                captured_edit::for_real_caller(name, &samples.real)
            });
        edits.insert(name.clone(), edit);
    }
    let caveats = caveats(&inexact, &edits, &samples);
    edits.retain(|_, edit| !matches!(edit, CapturedEdit::Unchanged));

    let mut lines =
        vec![format!("# What `{}` does to the environment.", show(text.as_encoded_bytes()))];
    if edits.is_empty() {
        lines.push(
            "# It changed nothing. If that module is loaded already, unload it and capture again."
                .into(),
        );
    }
    lines.extend(
        samples.pinned.iter().map(|name| format!("# It only runs with your own {}.", show(name))),
    );
    lines.extend(caveats.iter().map(|caveat| format!("# TO DO: {caveat}.")));
    lines.push(preset_line(&edits));
    let libraries = take_libraries(&mut edits, &samples.varied)?;
    for (title, mut table) in
        [("libraries", libraries), ("env", variable_lines(&edits, &samples.varied)?)]
    {
        if !table.is_empty() {
            lines.push(format!("\n[{title}]"));
            lines.append(&mut table);
        }
    }
    let fix =
        "the profile has what it did for you; correct that, or add a rule that tests env.NAME";
    let warnings: Vec<Error> =
        caveats.into_iter().map(|caveat| Error::new(caveat).fix(fix)).collect();
    Ok(Report { is_fine: warnings.is_empty(), warnings, ..Report::lines(&lines) })
}

/// Runs the text in the unmodified environment, without tracing. Returns an error if the text fails
/// or exits the shell.
fn run_for_real_caller(text: &OsStr) -> Result<Sample> {
    let run = shell::run(text, &Differences::new(), Tracing::Off)?;
    // The text's own output is meant for the user, and must stay out of the profile.
    let _ = std::io::stderr().write_all(&run.output);
    let after = run.after.map_err(|what| {
        let cause = format!("`{}` {what}, so there is no profile", show(text.as_encoded_bytes()));
        Error::new(cause).fix("make it succeed in bash first")
    })?;
    Ok(Sample { before: run.before, after })
}

/// Returns the reasons why the profile may behave differently from the text for another caller.
/// `inexact` names the variables for which no exact edit was found.
fn caveats(inexact: &VariableNames, edits: &CapturedEdits, samples: &Samples) -> Vec<String> {
    // Comparing a list is harmless: a script may inspect a list to avoid adding an entry twice.
    let is_list = |name: &Word| matches!(edits.get(name), Some(CapturedEdit::List(_)));
    let compared =
        samples.compared.iter().filter(|name| !is_list(name) && !inexact.contains(*name));
    let unexpressed = inexact.iter().map(|name| {
        format!(
            "what the text does to {} depends on the caller in a way that a profile cannot say",
            show(name)
        )
    });
    unexpressed
        .chain(compared.map(|name| {
            format!(
                "the text compares {} with a value, so it may do something else for another caller",
                show(name)
            )
        }))
        .collect()
}

/// Returns the `preset` line for the family whose programs the text added to PATH. If there is no
/// such family, returns a comment that asks the user to name the commands.
fn preset_line(edits: &CapturedEdits) -> String {
    if let Some(CapturedEdit::List(edit)) = edits.get(&b"PATH"[..]) {
        let mut added = edit.front.iter().chain(&edit.back);
        if let Some(preset) = added.find_map(|bin| Preset::installed_in(bin.as_path())) {
            return format!("preset = \"{}\"", preset.name());
        }
    }
    let examples = "preset = \"slurm\", or links = [\"solver\"]";
    format!("# For hpcshim install, name the commands here: {examples}.")
}

/// Returns the lines of the `[libraries]` table, which cover the entries that the text prepends to
/// or removes from LD_LIBRARY_PATH and LD_PRELOAD. Those entries are taken out of `edits`, so that
/// `[env]` does not repeat them.
fn take_libraries(edits: &mut CapturedEdits, varied: &VariableNames) -> Result<Vec<String>> {
    let (mut lines, mut dropped) = (Vec::new(), Vec::new());
    for (name, key) in [(LIBRARY_PATH, "path"), (PRELOAD, "preload")] {
        let Some(CapturedEdit::List(edit)) = edits.get_mut(name) else { continue };
        let mut front = std::mem::take(&mut edit.front);
        // A profile would resolve a relative path against its own directory, and not against the
        // current one.
        for entry in front.iter_mut().filter(|entry| paths::is_relative_entry(name, entry)) {
            *entry = path_bytes(&paths::absolute(entry.as_path())?).to_vec();
        }
        lines.extend(list_item(key, &front, varied)?);
        dropped.append(&mut edit.remove);
    }
    lines.extend(list_item("drop", &dropped, varied)?);
    Ok(lines)
}

/// Returns the lines of the `[env]` table, one for each variable that is edited.
fn variable_lines(edits: &CapturedEdits, varied: &VariableNames) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (name, edit) in edits {
        let value = match edit {
            CapturedEdit::Set(template) => template.to_toml()?,
            CapturedEdit::Unset => "false".into(),
            CapturedEdit::Unchanged => continue,
            CapturedEdit::List(edit) if *edit == ListEdit::default() => continue,
            CapturedEdit::List(edit) => {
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

/// Formats `entries` as `key = [...]`. Returns `None` if there are no entries.
fn list_item(key: &str, entries: &[Word], varied: &VariableNames) -> Result<Option<String>> {
    let texts = entries.iter().map(|entry| Template::parse(entry, varied).to_toml());
    let texts = texts.collect::<Result<Vec<_>>>()?;
    Ok((!texts.is_empty()).then(|| format!("{key} = [{}]", texts.join(", "))))
}
