//! `libs`: the libraries of a command and its plugins, as a tree.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use termtree::Tree;

use super::commands;
use super::linker::{self, FAMILIES, Library, Place, Plugin, Rule, State, System, Usage};
use super::output::{BAD, FAINT, Report, count, paint};
use crate::base::bytes::{Bytes, lossy, path_bytes, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::profile::{Profile, Source};

pub fn report(
    source: &Source,
    command: &[u8],
    as_json: bool,
    shows_all: bool,
    env: &Environment,
) -> Result<Report> {
    let profile = Profile::parse(source)?;
    let settings = profile.settings(command.file_name());
    let plan = commands::plan(&profile, &settings, command, &[], env)?;
    let Some(survey) = linker::survey(&System::probe(), &plan) else {
        return Err(Error::new(format!(
            "{} runs on another host, whose libraries cannot be seen from here",
            show(command)
        ))
        .fix("run hpcshim libs there, with a profile that has no [remote]"));
    };
    let problems: Vec<String> = survey.problems.iter().map(Error::to_string).collect();
    let mut is_fine = problems.is_empty();
    survey
        .root
        .walk(&mut |visit| is_fine &= visit.usage != Usage::Required || !visit.library.is_faulty());

    let report = if as_json {
        Report::json(
            &json!({ "ok": is_fine, "problems": problems, "program": to_json(&survey.root) }),
        )
    } else {
        let tree = draw(&survey.root, shows_all).to_string().trim_end().to_owned();
        Report::lines(&[vec![tree], families(&survey.root), problems].concat())
    };
    Ok(Report { is_fine, ..report })
}

fn draw(library: &Library, shows_all: bool) -> Tree<String> {
    let name = show(library.name.file_name());
    let mut tree = Tree::new(match &library.state {
        State::Found { path, rule: Rule::Program | Rule::Opened, is_repeat: false } => {
            show_path(path).to_string()
        }
        State::Found { path, rule, is_repeat } => {
            let repeat = if *is_repeat { ", loaded already" } else { "" };
            format!(
                "{name} => {} {}",
                show_path(path),
                paint(FAINT, format!("[{}{repeat}]", rule.name()))
            )
        }
        State::Missing { .. } => format!("{name} => {}", paint(BAD, "not found")),
        State::Broken { path, why } => format!(
            "{name} => {} {}",
            show_path(path),
            paint(BAD, format!("cannot be loaded: {why}"))
        ),
        State::Script { path } => {
            format!("{} is a script, which loads no library itself", show_path(path))
        }
    });
    if let State::Missing { tried } = &library.state {
        tree.extend(tried.iter().map(|Place { rule, directory, note }| {
            let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            paint(FAINT, format!("looked in {} [{}]{note}", show_path(directory), rule.name()))
        }));
    }
    tree.extend(
        library
            .missing_versions
            .iter()
            .map(|version| paint(BAD, format!("lacks the symbol version {}", show(version)))),
    );
    tree.extend(library.mixed.iter().map(|(family, _)| {
        paint(BAD, format!("mixes {family} libraries from several directories"))
    }));

    let is_noise = |library: &Library| !is_new(library) && !library.is_faulty();
    tree.extend(
        library
            .needs
            .iter()
            .filter(|library| shows_all || !is_noise(library))
            .map(|library| draw(library, shows_all)),
    );
    let (shown, hidden): (Vec<&Plugin>, Vec<&Plugin>) =
        library.plugins.iter().partition(|plugin| shows_all || is_telling(plugin));
    for Plugin { kind, usage, library } in shown {
        let mut branch = draw(library, shows_all);
        branch.root += &paint(FAINT, format!(" [{kind}, {}]", usage.name()));
        tree.push(branch);
    }
    tree.extend((!hidden.is_empty()).then(|| {
        paint(
            FAINT,
            format!(
                "{}, unused or with nothing new to load (--all)",
                count(hidden.len(), "other plugin")
            ),
        )
    }));
    tree
}

/// A preload counts wherever it is needed: that is where it has replaced another copy.
fn is_new(library: &Library) -> bool {
    !matches!(library.state, State::Found { rule, is_repeat: true, .. } if rule != Rule::Preload)
}

fn is_telling(Plugin { usage, library, .. }: &Plugin) -> bool {
    let mut has_fault = false;
    library.walk(&mut |visit| has_fault |= visit.library.is_faulty());
    has_fault
        || *usage == Usage::Required
        || *usage == Usage::Optional && library.needs.iter().any(is_new)
}

/// The short answer to "which UCX is it?".
fn families(root: &Library) -> Vec<String> {
    let mut lines = BTreeSet::new();
    root.walk(&mut |visit| {
        if let State::Found { path, rule, is_repeat: false } = &visit.library.state
            && let Some((family, _)) = FAMILIES.iter().find(|(_, stems)| {
                visit.library.name.file_name().starts_with(format!("{}.so", stems[0]).as_bytes())
            })
            && *rule != Rule::Program
            && visit.usage != Usage::Unused
        {
            lines.insert(format!(
                "{family} comes from {} [{}]",
                show_path(path.parent().unwrap_or(path)),
                rule.name()
            ));
        }
    });
    lines.into_iter().collect()
}

fn to_json(library: &Library) -> Value {
    let text = |path: &Path| lossy(path_bytes(path));
    let place = |Place { rule, directory, note }: &Place| json!({ "rule": rule.name(), "directory": text(directory), "note": note });
    let plugin = |Plugin { kind, usage, library }: &Plugin| json!({ "kind": kind, "usage": usage.name(), "library": to_json(library) });
    let mut value = match &library.state {
        State::Found { rule, is_repeat, .. } => {
            json!({ "state": "found", "rule": rule.name(), "repeat": is_repeat })
        }
        State::Missing { tried } => {
            json!({ "state": "missing", "tried": tried.iter().map(place).collect::<Value>() })
        }
        State::Broken { why, .. } => json!({ "state": "broken", "why": why }),
        State::Script { .. } => json!({ "state": "script" }),
    };
    value["name"] = lossy(&library.name).into();
    value["path"] = library.path().map(text).into();
    value["missing_versions"] =
        library.missing_versions.iter().map(|version| lossy(version)).collect();
    value["needs"] = library.needs.iter().map(to_json).collect();
    value["plugins"] = library.plugins.iter().map(plugin).collect();
    value
}
