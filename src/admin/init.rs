//! The `init` subcommand, which writes a working profile for an installation of a scheduler, an MPI
//! or UCX.
//!
//! It finds the programs and their configuration below the prefix, and uses the model of the
//! dynamic loader to work out which directories `libraries.path` needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::linker::{self, Library, LibraryFinder, PluginNeed, State, System, UCX, Visit};
use super::links::on_path::{self, LinkDirectory};
use super::output::Report;
use super::{commands, installation, paths};
use crate::base::bytes::{Bytes, Word, path_bytes, show, show_path};
use crate::base::disk::LIBRARY_DIRECTORIES;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::base::place::FileId;
use crate::base::source::Source;
use crate::family::{Configuration, Family, Installation};
use crate::mpi;
use crate::presets::{self, Preset};
use crate::profile::{Profile, lookup, toml_text};

/// The maximum number of times that the draft profile is surveyed. One round is not enough, because
/// each added directory can bring in libraries that need a further directory.
const MAX_ROUNDS: usize = 8;

/// Returns the profile for the installation in `prefix`. The report counts as a failure if a
/// required library was not found.
pub fn report(prefix: &Path, caller: &Environment) -> Result<Report> {
    let prefix = checked_prefix(prefix)?;
    let files = installation::files_below(&prefix);
    let Some((preset, bin)) = installation::programs(&files) else {
        return for_ucx(&prefix, &files, caller);
    };
    let head = format!(
        "# The {name} installation in {}.\n{}preset = \"{name}\"\nbin = {}\n",
        show_path(&prefix),
        include_lines(preset.family(), caller),
        toml_text::value(path_bytes(bin)),
        name = preset.name(),
    );
    let tail = configuration_lines(preset, &Installation { files: &files, bin })?;

    // The profile must also work for callers who lack this caller's library path and preloads.
    let mut env = commands::env_for_checks(caller);
    env.set(LIBRARY_PATH, None);
    env.set(PRELOAD, None);
    let system = System::probe();
    let mut needs = LibraryNeeds {
        system: &system,
        nearby: LibraryFinder::new(&system, caller),
        own: LIBRARY_DIRECTORIES.map(|below| prefix.join(below)),
        directories: Vec::new(),
        missing: BTreeMap::new(),
    };
    let text = |needs: &LibraryNeeds| format!("{head}{}{tail}", needs.lines());
    for _ in 0..MAX_ROUNDS {
        let known = needs.directories.len();
        needs.add_from(&Source::new(prefix.join(lookup::FILE_NAME), text(&needs)), &env)?;
        if needs.directories.len() == known {
            break;
        }
    }
    Ok(Report { is_fine: needs.missing.is_empty(), ..Report::fine(text(&needs)) })
}

/// Returns the prefix as an absolute path, after checking that it is readable and valid UTF-8. If
/// the user named the `bin` directory, its parent is returned.
fn checked_prefix(given: &Path) -> Result<PathBuf> {
    let mut prefix = paths::absolute(given)?;
    if let Err(error) = prefix.read_dir() {
        let fix = "name the directory that contains the installation's bin and lib";
        return Err(Error::io("inspect", &prefix, error).fix(fix));
    }
    if prefix.ends_with("bin") {
        prefix.pop();
    }
    toml_text::check(path_bytes(&prefix))?;
    Ok(prefix)
}

/// Returns an `include` of the first suitable link directory on PATH that wraps commands of this
/// family, or an empty string. The new links will hide the existing links of the same names, whose
/// rules would otherwise be lost.
fn include_lines(family: &Family, caller: &Environment) -> String {
    let names: Vec<&str> = family.commands.split(' ').collect();
    let output = Path::new("/dev/stdout").metadata().ok().map(|metadata| FileId::of(&metadata));
    let can_be_built_on = |links: &LinkDirectory| {
        let Ok(profile) = Profile::parse(&links.profile, caller, presets::NAMES) else {
            return false;
        };
        // Two kinds of profile cannot be included. One is the file that standard output goes to,
        // which `init > own.toml` has just emptied. The other is a profile with [remote], whose
        // programs are on another host.
        profile.files().all(|file| Some(file.identity) != output)
            && profile.common_settings().remote.is_none()
    };
    match on_path::with_any_of(&names, caller).into_iter().find(can_be_built_on) {
        Some(links) => format!(
            "\n# These links are on PATH. Without this line, their settings would be lost.\n{}\n\n",
            on_path::include_line(&links.path)
        ),
        None => String::new(),
    }
}

/// Returns the `env` lines that tell a scheduler's clients where their configuration is, or a
/// comment if the prefix has no configuration. An MPI gets no lines.
fn configuration_lines(preset: Preset, installation: &Installation) -> Result<String> {
    let Some(scheduler) = preset.scheduler() else { return Ok(String::new()) };
    let Configuration(variables) = (scheduler.find_configuration)(installation);
    if variables.is_empty() {
        let note = "\n# No configuration lies in the prefix, \
            so the clients use the one that they were built for.\n";
        return Ok(note.into());
    }
    let mut lines = String::from("\n# Where the clients find their configuration.\n");
    for (name, value) in variables {
        toml_text::check(&value)?;
        lines += &format!("env.{name} = {}\n", toml_text::value(value));
    }
    Ok(lines)
}

/// Returns the profile for a prefix that has no known programs, or an error if it has no UCX
/// either. UCX has no launcher of its own, so the profile preloads it for the MPI on PATH.
fn for_ucx(prefix: &Path, files: &[PathBuf], caller: &Environment) -> Result<Report> {
    let library = files.iter().find(|path| path.ends_with("libucp.so.0"));
    let Some(directory) = library.and_then(|library| library.parent()) else {
        let cause = format!("found no scheduler, MPI launcher or UCX in {}", show_path(prefix));
        let fix =
            "name the directory that contains its bin, or use hpcshim capture on its set-up script";
        return Err(Error::new(cause).fix(fix));
    };
    let names = toml_text::list(UCX.stems.iter().map(|stem| format!("{stem}.so.0")));
    let directory = toml_text::value(path_bytes(directory));
    Ok(Report::lines(&[
        format!("# The UCX in {}, under the MPI on PATH.", show_path(prefix)),
        format!(
            "{}preset = \"{}\"\n",
            include_lines(&mpi::any::FAMILY, caller),
            mpi::any::FAMILY.name
        ),
        "# Preloaded, because an RPATH in Open MPI would beat a library path.".into(),
        format!("libraries.preload = [{{ dir = {directory}, names = {names} }}]"),
    ]))
}

/// The directories that `libraries.path` must contain, and the libraries that no directory
/// provides. `report` extends it in each round, and then formats it as part of the profile.
struct LibraryNeeds<'s> {
    system: &'s System,
    nearby: LibraryFinder<'s>,
    /// The prefix's own library directories.
    own: [PathBuf; 3],
    directories: Vec<NeededDirectory>,
    /// The required libraries that were not found anywhere, each with a phrase that says what needs
    /// it.
    missing: BTreeMap<Word, String>,
}

/// A directory for `libraries.path`, with the reason that the profile gives for it in a comment.
struct NeededDirectory {
    directory: PathBuf,
    reason: String,
}

impl LibraryNeeds<'_> {
    /// Surveys each command of the `draft` profile, and records the directories that it still
    /// lacks.
    fn add_from(&mut self, draft: &Source, env: &Environment) -> Result<()> {
        self.missing.clear();
        let profile = Profile::parse(draft, env, presets::NAMES)?;
        for command in commands::candidates(&profile, env)? {
            let plan = match command.plan(env) {
                Err(error) if command.is_absent(&error) => continue,
                plan => plan?,
            };
            let Some(survey) = linker::survey(self.system, &plan) else { continue };
            let program = survey.root.path().unwrap_or(Path::new(""));
            survey.root.walk(&mut |visit| self.add(visit, program));
        }
        Ok(())
    }

    /// Records the directory that provides the visited library, if the loader finds no usable copy
    /// or takes the system's copy instead of the installation's. A required library that is faulty
    /// and has no replacement is recorded as missing.
    fn add(&mut self, Visit { library, needed_by, usage, .. }: Visit, program: &Path) {
        let Some(needer) = needed_by else { return };
        if usage == PluginNeed::Unused {
            return;
        }
        let reason = format!("{} needs {}", show(needer.name.file_name()), show(&library.name));
        let directory = if library.is_faulty() {
            self.nearby.find(&library.name, &library.missing_versions, program)
        } else {
            self.directory_with_own_copy(library, program)
        };
        if let Some(directory) = directory {
            if self.directories.iter().all(|known| known.directory != directory) {
                self.directories.push(NeededDirectory { directory, reason });
            }
        } else if library.is_faulty() && usage == PluginNeed::Required {
            self.missing.insert(library.name.clone(), reason);
        }
    }

    /// Returns the prefix's directory that has its own copy of `library`, if the loader would take
    /// the system's copy instead. The system's copy may be from another release than the one that
    /// came with the clients.
    fn directory_with_own_copy(&self, library: &Library, program: &Path) -> Option<PathBuf> {
        let State::Found { path, reason, .. } = &library.state else { return None };
        if !reason.is_system_library() || program.starts_with("/usr/bin") {
            return None;
        }
        let found = self.system.object(path).ok()?;
        let has_other_copy = |directory: &&PathBuf| {
            let copy = self.system.object(&directory.join(library.name.as_path()));
            copy.is_ok_and(|it| {
                it.architecture == found.architecture && it.identity != found.identity
            })
        };
        self.own.iter().find(has_other_copy).cloned()
    }

    /// Returns the `libraries.path` line, preceded by a comment for each directory and for each
    /// missing library.
    fn lines(&self) -> String {
        let mut text = String::new();
        for NeededDirectory { directory, reason } in &self.directories {
            text += &format!("# {reason}, which is in {}.\n", show_path(directory));
        }
        for reason in self.missing.values() {
            text += &format!(
                "# TO DO: {reason}, which was not found. Add its directory to libraries.path.\n"
            );
        }
        if !self.directories.is_empty() {
            let directories = self.directories.iter().map(|needed| path_bytes(&needed.directory));
            text += &format!("libraries.path = {}\n", toml_text::list(directories));
        }
        if text.is_empty() { text } else { format!("\n{text}") }
    }
}
