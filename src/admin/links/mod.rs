//! The `install` and `uninstall` subcommands, which manage a link directory. Such a directory holds
//! a symlink to hpcshim for each wrapped command, a symlink to the profile, and a manifest.
//!
//! Either subcommand can be killed at any point and run again, and the wrapped commands can be
//! called while it runs.

mod checked;
mod disk;
mod manifest;
mod manuals;
mod modulefile;
pub mod on_path;
mod relative;
mod update;

use std::fs;
use std::path::{Path, PathBuf};

pub use manifest::{Manifest, ManifestEntry};
pub use on_path::is_link;

use super::commands;
use super::output::{Report, count};
use crate::base::bytes::{Bytes, path_bytes, shell_word, show, show_path};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::invocation::Invocation;
use crate::base::source::Source;
use crate::presets;
use crate::profile::{Profile, lookup};
use disk::{lock, remove};
use manifest::{FILE_NAME as MANIFEST, TEMPORARY_NAME, WantedFile};
use update::{FileOperation, Update};

/// The options of `install`, as given on the command line.
pub struct InstallOptions {
    pub directory: PathBuf,
    /// Where to write a modulefile that puts the directory on PATH, if one is wanted.
    pub modulefile: Option<PathBuf>,
    /// Whether the links get relative targets instead of absolute ones.
    pub is_relative: bool,
    /// Whether to only report what would change, without changing anything.
    pub is_check: bool,
}

/// Validates the profile in `source`, and then creates or updates the link directory for it.
pub fn install(
    source: &Source,
    order: &InstallOptions,
    called: &Invocation,
    env: &Environment,
) -> Result<Report> {
    let profile = Profile::parse(source, env, presets::NAMES)?;
    let mut warnings = Vec::new();
    let env = &commands::env_for_checks(env);
    let linked = checked::commands(&profile, env, &mut warnings)?;
    let names: Vec<String> = linked.iter().map(|command| command.name.clone()).collect();
    let directory = &absolute(&order.directory)?;

    let target =
        |path: PathBuf| if order.is_relative { relative::path(directory, &path) } else { path };
    let binary = target(binary_path(called)?);
    let mut wanted = vec![WantedFile::link(lookup::FILE_NAME, &target(profile_path(source)?))];
    for name in &names {
        wanted.push(WantedFile::link(name, &binary));
    }
    let modulefile = order.modulefile.as_deref();
    if let Some(path) = modulefile {
        let text = modulefile::text(path, directory, &manuals::of(&linked, &profile, env))?;
        wanted.push(WantedFile::file(absolute(path)?, text));
    }

    let report = if order.is_check {
        let operations = Update::new(directory, wanted)?.operations();
        let lines: Vec<String> =
            operations.iter().map(|operation| format!("would {operation}")).collect();
        let unchanged = || Report::lines(&[format!("{} is unchanged.", show_path(directory))]);
        if operations.is_empty() {
            unchanged()
        } else {
            Report { is_fine: false, ..Report::lines(&lines) }
        }
    } else {
        summary(directory, &names, &update::apply(directory, wanted)?, modulefile)
    };
    Ok(Report { warnings, ..report })
}

/// Returns the absolute path of the hpcshim binary, which is the target of the commands' links.
/// Symlinks in the path by which it was called are kept, so that a link such as "current" can later
/// be pointed elsewhere.
fn binary_path(called: &Invocation) -> Result<PathBuf> {
    match called.path {
        Some(path) => absolute(path.as_path()),
        None => std::env::current_exe()
            .map_err(|error| Error::io("find", Path::new("hpcshim itself"), error)),
    }
}

/// Returns the absolute path that the profile's link should point to. As in `binary_path`, symlinks
/// are kept.
///
/// The exception is a profile that was named by its link directory. In that case the result is the
/// target of that directory's own link to the profile.
fn profile_path(source: &Source) -> Result<PathBuf> {
    match source.path.read_link() {
        Ok(target) if source.path.ends_with(lookup::FILE_NAME) => {
            Ok(relative::resolved(&absolute(&source.path)?, &target))
        }
        _ => absolute(&source.path),
    }
}

/// Removes the files that the manifest of `directory` lists and that are unchanged. The directory
/// itself is removed if `install` created it and it is then empty.
pub fn uninstall(directory: &Path) -> Result<Report> {
    let directory = &absolute(directory)?;
    let nothing = || {
        Ok(Report::lines(&[format!(
            "Nothing in {} was made by hpcshim install.",
            show_path(directory)
        )]))
    };
    if !directory.is_dir() {
        return nothing();
    }
    let _lock = lock(directory)?;
    remove(&directory.join(TEMPORARY_NAME))?;
    let Some(manifest) = Manifest::read(directory)? else { return nothing() };
    // The profile is removed last, because without it a remaining link would fall back to another
    // profile.
    let (profile, others): (Vec<_>, Vec<_>) =
        manifest.0.iter().partition(|made| made.name() == Path::new(lookup::FILE_NAME));
    let mut removed = 0;
    for made in others.into_iter().chain(profile) {
        removed += usize::from(made.remove(directory)?);
    }
    remove(&directory.join(MANIFEST))?;
    let is_gone =
        manifest.0.contains(&ManifestEntry::Directory) && fs::remove_dir(directory).is_ok();
    let place = if is_gone { "and" } else { "from" };
    Ok(Report::lines(&[format!(
        "Removed {} {place} {}.",
        count(removed, "file"),
        show_path(directory)
    )]))
}

/// Returns the report of a completed install, which includes how to put the links on PATH.
fn summary(
    directory: &Path,
    names: &[String],
    operations: &[FileOperation],
    modulefile: Option<&Path>,
) -> Report {
    let mut text = format!(
        "{} {}has {}: {}\n",
        show_path(directory),
        if operations.is_empty() { "is unchanged, and " } else { "" },
        count(names.len(), "link"),
        show(names.join(" ").as_bytes())
    );
    let removed =
        operations.iter().filter(|operation| matches!(operation, FileOperation::Remove(_))).count();
    if removed > 0 {
        text += &format!("Removed {} that the profile no longer has.\n", count(removed, "link"));
    }
    if let Some(path) = modulefile {
        text += &format!("The modulefile is {}.\n", show_path(path));
    }
    let directory = path_bytes(directory);
    if directory.contains(&b':') {
        text += "Its name has a colon, so it cannot go on PATH. \
            Call the links by their full paths.\n";
        return Report::fine(text);
    }
    text += "Put it first on PATH:\n  export PATH=";
    Report::fine([text.as_bytes(), &shell_word(directory), b":\"$PATH\"\n"].concat())
}

/// Makes `path` absolute and drops `.` components and extra slashes. Symlinks are not resolved.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(|error| Error::io("resolve", path, error))?;
    Ok(path.components().collect())
}

/// Returns the link directory through which the profile was named, or `None` if it was not named
/// through one.
pub fn directory_of(source: &Source) -> Option<PathBuf> {
    let directory = absolute(&source.path).ok()?.parent()?.to_owned();
    let has_links = || paths_in(&directory).any(|path| is_link(&path));
    let is_link_directory = source.path.ends_with(lookup::FILE_NAME)
        && (directory.join(MANIFEST).exists() || has_links());
    if is_link_directory { Some(directory) } else { None }
}
