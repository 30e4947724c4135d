//! `libs`: prints the libraries that a command and its plugins load, as a tree.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use termtree::Tree;

use super::cli::{CommandWords, Format, ProfileChoice};
use super::commands;
use super::find_profile::{find_link, find_profile};
use super::linker::{
    self, Library, LoadReason, Plugin, PluginNeed, SearchPlace, State, Suite, System,
};
use super::output::{BAD, FAINT, Report, count, paint};
use super::paths::show_quoted;
use crate::base::bytes::{Bytes, Word, lossy, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Status};
use crate::base::source::Source;
use crate::plan::Plan;
use crate::profile::{Profile, lookup};
use crate::{plan, presets};

const ADVICE_FOR_SCRIPT: &str =
    "To see which MPI, UCX or other library a program loads, name it: hpcshim libs ./PROGRAM";

/// How much of the tree is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Only the libraries that are loaded for the first time or are faulty, and the plugins that
    /// `is_relevant` selects.
    Relevant,
    All,
}

pub fn report(
    choice: &ProfileChoice,
    words: &CommandWords,
    format: Format,
    detail: Detail,
    env: &Environment,
) -> Result<Report> {
    let mut warnings = Vec::new();
    let (source, command) = &profile_for(choice, words.split().0, env, &mut warnings)?;
    let profile = Profile::parse(source, env, presets::NAMES)?;
    warnings.extend(warning_of_other_names(&profile, command, env));
    let plan = plan_of(&profile, command, env)?;
    let Some(survey) = linker::survey(&System::probe(), &plan) else {
        return Err(Error::new(format!(
            "{} runs on another host, whose libraries cannot be seen from here",
            show(command)
        ))
        .fix("run hpcshim libs there, with a profile that has no [remote]"));
    };
    let problems: Vec<String> = survey.problems.iter().map(Error::to_string).collect();
    let mut is_fine = problems.is_empty();
    survey.root.walk(&mut |visit| {
        if visit.usage == PluginNeed::Required && visit.library.is_faulty() {
            is_fine = false;
        }
    });

    let report = if format.json {
        Report::json(
            &json!({ "ok": is_fine, "problems": problems, "program": to_json(&survey.root) }),
        )
    } else {
        let tree = draw(&survey.root, detail).to_string().trim_end().to_owned();
        let is_script = matches!(survey.root.state, State::Script { .. });
        let advice = Vec::from_iter(is_script.then(|| ADVICE_FOR_SCRIPT.to_owned()));
        Report::lines(&[vec![tree], suite_origins(&survey.root), advice, problems].concat())
    };
    Ok(Report { is_fine, warnings, ..report })
}

/// Finds the profile and the command's name as `explain` does. Where there is no profile at all, an
/// empty one shows the program as the caller's own environment would load it.
fn profile_for(
    choice: &ProfileChoice,
    command: &[u8],
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<(Source, Word)> {
    if choice.profile.is_some()
        || find_link(command, env).is_some()
        || lookup::by_environment(env)?.is_some()
    {
        return find_profile(choice, command, env, warnings);
    }
    Ok((Source::new("/dev/null".into(), String::new()), command.to_vec()))
}

/// Plans the command as its link would run it. The profile may have no link for the command, and
/// its `bin` is then meant for other programs, so PATH is searched too.
fn plan_of<'p>(
    profile: &'p Profile<'p>,
    command: &'p [u8],
    env: &'p Environment<'p>,
) -> Result<Plan<'p>> {
    let call = commands::dry_call(command, &[], env);
    let mut settings = plan::settings_without_job(profile, call)?;
    plan::clear_argument_edits(&mut settings);
    let is_not_found = |error: &Error| error.details().status == Status::NotFound;
    let is_wrapped = || {
        let commands = commands::candidates(profile, env).unwrap_or_default();
        commands.iter().any(|it| it.name.as_bytes() == command)
    };
    match plan::plan_without_rules(profile, &settings, call) {
        Err(error) if is_not_found(&error) && settings.remote.is_none() && !is_wrapped() => {}
        planned => return planned,
    }
    settings.bin.clear();
    plan::plan_without_rules(profile, &settings, call).map_err(|error| {
        if is_not_found(&error) { error.fix(fix_for_missing_program(command)) } else { error }
    })
}

fn fix_for_missing_program(program: &[u8]) -> String {
    if program.contains(&b'/') {
        "correct the path".into()
    } else if program.as_path().is_file() {
        let path = show_quoted(&Path::new(".").join(program.as_path()));
        format!("write {path} for the file in this directory")
    } else {
        "give the program's path, or load the module that has it".into()
    }
}

/// Returns a warning if the profile wraps the program only under other names, such as `mpirun-ucx`
/// for mpirun. The tree is then drawn without the settings of those commands.
fn warning_of_other_names(profile: &Profile, program: &[u8], env: &Environment) -> Option<Error> {
    let commands = commands::candidates(profile, env).ok()?;
    if commands.iter().any(|command| command.name.as_bytes() == program) {
        return None;
    }
    let runs_it = commands.iter().filter(|command| command.role().program == program);
    let names: Vec<&str> = runs_it.map(|command| command.name.as_str()).collect();
    let fix = format!("ask for {} to see what that loads", names.first()?);
    let cause = format!("the profile wraps {} only as {}", show(program), names.join(" and "));
    Some(Error::new(cause).fix(fix))
}

fn draw(library: &Library, detail: Detail) -> Tree<String> {
    let mut tree = Tree::new(title(library));
    if let State::Missing { tried } = &library.state {
        for SearchPlace { reason, directory, note } in tried {
            let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            let line = format!("looked in {} [{}]{note}", show_path(directory), reason.name());
            tree.push(paint(FAINT, line));
        }
    }
    for version in &library.missing_versions {
        tree.push(paint(BAD, format!("lacks the symbol version {}", show(version))));
    }
    for symbol in &library.undefined {
        let when = if symbol.is_lazy { " when it is called" } else { "" };
        tree.push(paint(BAD, format!("lacks the symbol {}{when}", show(&symbol.name))));
    }
    for mixed in &library.mixed {
        let line = format!("mixes {} libraries from several directories", mixed.suite.name);
        tree.push(paint(BAD, line));
    }
    for needed in &library.needs {
        if detail == Detail::All || is_new(needed) || needed.is_faulty() {
            tree.push(draw(needed, detail));
        }
    }
    let (shown, hidden): (Vec<&Plugin>, Vec<&Plugin>) =
        library.plugins.iter().partition(|plugin| detail == Detail::All || is_relevant(plugin));
    for Plugin { kind, usage, library } in shown {
        let mut branch = draw(library, detail);
        branch.root += &paint(FAINT, format!(" [{kind}, {}]", usage.name()));
        tree.push(branch);
    }
    if !hidden.is_empty() {
        let others = count(hidden.len(), "other plugin");
        tree.push(paint(FAINT, format!("{others}, unused or with nothing new to load (--all)")));
    }
    tree
}

fn title(library: &Library) -> String {
    let name = show(library.name.file_name());
    match &library.state {
        State::Found {
            path,
            reason: LoadReason::Program | LoadReason::Opened,
            is_repeat: false,
        } => show_path(path).to_string(),
        State::Found { path, reason, is_repeat } => {
            let repeat = if *is_repeat { ", loaded already" } else { "" };
            let why = paint(FAINT, format!("[{}{repeat}]", reason.name()));
            format!("{name} => {} {why}", show_path(path))
        }
        State::Missing { .. } => format!("{name} => {}", paint(BAD, "not found")),
        State::Broken { path, why } => {
            let fault = paint(BAD, format!("cannot be loaded: {why}"));
            format!("{name} => {} {fault}", show_path(path))
        }
        State::Script { path } => {
            format!("{} is a script, which loads no library itself", show_path(path))
        }
    }
}

/// Whether a library is shown by default, which a repeat of one that is loaded already is not. A
/// preloaded library is shown wherever it is needed, because there it replaces another copy.
fn is_new(library: &Library) -> bool {
    let State::Found { reason, is_repeat, .. } = library.state else { return true };
    !is_repeat || reason == LoadReason::Preload
}

/// Whether a plugin is shown by default: it is required, it or one of its libraries is faulty, or
/// it is optional and loads a new library.
fn is_relevant(Plugin { usage, library, .. }: &Plugin) -> bool {
    let mut has_fault = false;
    library.walk(&mut |visit| has_fault |= visit.library.is_faulty());
    has_fault
        || *usage == PluginNeed::Required
        || *usage == PluginNeed::Optional && library.needs.iter().any(is_new)
}

/// Returns a line that says where each suite in use is loaded from. This answers a question such as
/// "which UCX is it?" without a search through the tree.
fn suite_origins(root: &Library) -> Vec<String> {
    let mut lines = BTreeSet::new();
    root.walk(&mut |visit| {
        if let State::Found { path, reason, is_repeat: false } = &visit.library.state
            && let Some(suite) =
                Suite::ALL.iter().find(|it| it.is_main_library(visit.library.name.file_name()))
            && *reason != LoadReason::Program
            && visit.usage != PluginNeed::Unused
        {
            lines.insert(format!(
                "{} comes from {} [{}]",
                suite.name,
                show_path(path.parent().unwrap_or(path)),
                reason.name()
            ));
        }
    });
    lines.into_iter().collect()
}

fn to_json(library: &Library) -> Value {
    let place = |SearchPlace { reason, directory, note }: &SearchPlace| {
        json!({
            "rule": reason.name(),
            "directory": directory.to_string_lossy(),
            "note": note,
        })
    };
    let plugin = |Plugin { kind, usage, library }: &Plugin| {
        json!({
            "kind": kind,
            "usage": usage.name(),
            "library": to_json(library),
        })
    };
    let mut value = match &library.state {
        State::Found { reason, is_repeat, .. } => {
            json!({ "state": "found", "rule": reason.name(), "repeat": is_repeat })
        }
        State::Missing { tried } => {
            json!({ "state": "missing", "tried": tried.iter().map(place).collect::<Value>() })
        }
        State::Broken { why, .. } => json!({ "state": "broken", "why": why }),
        State::Script { .. } => json!({ "state": "script" }),
    };
    value["name"] = lossy(&library.name).into();
    value["path"] = library.path().map(Path::to_string_lossy).into();
    value["missing_versions"] =
        library.missing_versions.iter().map(|version| lossy(version)).collect();
    value["undefined_symbols"] = library.undefined.iter().map(|it| lossy(&it.name)).collect();
    value["needs"] = library.needs.iter().map(to_json).collect();
    value["plugins"] = library.plugins.iter().map(plugin).collect();
    value
}
