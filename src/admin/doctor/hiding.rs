//! Checks that a search of PATH finds the links, and that one link directory does not hide the
//! settings of another, whether by a link of the same name or by a `target`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::linked::LinkedCommand;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::links::directory_of;
use crate::admin::links::on_path::{self, LinkDirectory};
use crate::admin::paths::show_quoted;
use crate::admin::variants::{self, rules_for};
use crate::base::bytes::{Bytes, path_bytes, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::source::Source;
use crate::presets;
use crate::profile::Profile;

pub fn check(
    linked: &[LinkedCommand],
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) {
    for LinkedCommand { command, .. } in linked.iter().filter(|linked| linked.plan.is_some()) {
        check_target(command, env, findings);
        if command.settings.rule.iter().any(|rule| rule.has("target")) {
            let variants = variants::of(command, env);
            variants.iter().for_each(|variant| check_target(variant, env, findings));
        }
    }
    let Some(directory) = directory_of(profile.source()) else { return };
    let names: Vec<&str> = linked.iter().map(|linked| linked.command.name.as_str()).collect();
    let position_on_path =
        |wanted: &Path| env.search_path().position(|it| is_same(it.as_path(), wanted));
    let others = on_path::with_any_of(&names, env);

    let own_position = position_on_path(&directory);
    for other in others.iter().filter(|other| !is_same(&other.path, &directory)) {
        // A directory that is not on PATH yet is assumed to go in front, and `None` compares as
        // less than any position.
        if own_position < position_on_path(&other.path) {
            if !has_file(profile, &other.profile) {
                findings.warn(
                    "hidden-profile",
                    loss_error(&directory, profile.source(), &other.path, other),
                );
            }
        } else if Profile::parse(&other.profile, env, presets::NAMES)
            .is_ok_and(|theirs| !has_file(&theirs, profile.source()))
        {
            findings
                .error("hidden-link", loss_error(&other.path, &other.profile, &directory, other));
        }
    }

    let fix = format!("export PATH={}:\"$PATH\"", show_quoted(&directory));
    if own_position.is_none() {
        let cause = format!(
            "{} is not on PATH, which is fine only if the links are called by their full paths",
            show_path(&directory)
        );
        return findings.warn("not-on-path", Error::new(cause).fix(fix));
    }
    let mut hiding: Vec<PathBuf> =
        names.iter().filter_map(|name| first_on_path(name, env)).collect();
    hiding.retain(|program| !on_path::is_link(program));
    hiding.retain(|program| !program.parent().is_some_and(|found| is_same(found, &directory)));
    hiding.sort();
    for group in hiding.chunk_by(|one, other| one.parent() == other.parent()) {
        let hidden: Vec<&[u8]> = group.iter().map(|path| path_bytes(path).file_name()).collect();
        let cause = format!(
            "{} comes earlier on PATH, and hides the links {}",
            show_path(group[0].parent().unwrap_or(&group[0])),
            show(&hidden.join(&b' '))
        );
        findings.error("hidden-link", Error::new(cause).fix(&fix));
    }
}

/// Warns if the command's `target` is a program that a link on PATH wraps, as srun is for
/// `srun-ucx`. The search for a target skips every link, so the command loses that link's settings.
fn check_target(command: &Command, env: &Environment, findings: &mut Findings) {
    let Command { profile, name, settings, .. } = command;
    let (Some(target), None) = (&settings.target, &settings.remote) else { return };
    let Ok(program) = str::from_utf8(command.role().program) else { return };
    for other in on_path::with_any_of(&[program], env) {
        // Two kinds of directory are skipped. One whose profile includes this profile only adds to
        // it. One that has a link with the command's own name is left to the comparison by name in
        // `check`, and may be an earlier installation of this profile.
        let builds_on_this = Profile::parse(&other.profile, env, presets::NAMES)
            .is_ok_and(|theirs| has_file(&theirs, profile.source()));
        if builds_on_this || on_path::is_link(&other.path.join(name)) {
            continue;
        }
        let links = show_path(&other.path);
        let cause = format!("{name} runs {program} without its link in {links}");
        let error = if !has_file(profile, &other.profile) {
            target
                .error(format!("{cause}, so that the settings of that link are lost"))
                .fix(include_fix(profile.source(), &other.path))
        } else if let Some(at) = setting_lost_by_renaming(program, command, &other.profile, env) {
            target
                .error(format!("{cause}, and {at} applies only to the name {program}"))
                .fix(format!("name the command {program} too, or have that setting cover {name}"))
        } else {
            continue;
        };
        findings.warn("hidden-profile", error);
    }
}

/// Returns the place of a table or a rule that the included profile `theirs` has for `program`, and
/// that `command` does not get because of its different name.
fn setting_lost_by_renaming(
    program: &str,
    command: &Command,
    theirs: &Source,
    env: &Environment,
) -> Option<String> {
    let theirs = Profile::parse(theirs, env, presets::NAMES).ok()?;
    if theirs.commands().iter().all(|table| table.text != command.name)
        && let Some(table) = theirs.commands().iter().find(|table| table.text == program)
    {
        return Some(table.at.to_string());
    }
    let own: BTreeSet<_> = rules_for(command).iter().map(|(rule, _)| rule.at.key()).collect();
    let of_program = rules_for(&Command::new(command.profile, program, env));
    let mut places = of_program.iter().map(|(rule, _)| rule.at);
    places
        .find(|at| !own.contains(&at.key()) && has_file(&theirs, at.source()))
        .map(|at| at.to_string())
}

/// Whether `file` is the profile's own file or one that it includes.
fn has_file(profile: &Profile, file: &Source) -> bool {
    profile.files().any(|own| own.is_same_file(file))
}

/// Returns the error for links in `front` that hide those in `behind`. `profile` belongs to
/// `front`. `other` is whichever of the two directories is not the one being checked.
fn loss_error(front: &Path, profile: &Source, behind: &Path, other: &LinkDirectory) -> Error {
    let cause = format!(
        "{} hides the links {} of {} on PATH, so that the settings of those are lost",
        show_path(front),
        other.shared.join(" "),
        show_path(behind)
    );
    Error::new(cause).fix(include_fix(profile, behind))
}

fn include_fix(profile: &Source, links: &Path) -> String {
    let file = show_path(profile.origin(0).file());
    format!("to keep them, put this at the top of {file}:\n{}", on_path::include_line(links))
}

/// Returns the program that a search of PATH finds for this name.
fn first_on_path(name: &str, env: &Environment) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    env.search_path().map(|directory| directory.as_path().join(name)).find(is_program)
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
