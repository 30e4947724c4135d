//! The `install` and `uninstall` subcommands, which manage a link directory. Such a directory has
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

use super::cli::InstallOptions;
use super::commands;
use super::output::{Report, count};
use super::paths::{absolute, own_binary};
use crate::base::bytes::{path_bytes, shell_word, show, show_path};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::invocation::Invocation;
use crate::base::source::Source;
use crate::presets;
use crate::profile::{Profile, lookup};
use disk::{lock, remove};
use manifest::{FILE_NAME as MANIFEST, TEMPORARY_NAME, WantedFile};
use update::{FileOperation, Update};

/// Validates the profile in `source`, and then creates or updates the link directory for it.
pub fn install(
    source: &Source,
    options: &InstallOptions,
    called: &Invocation,
    env: &Environment,
) -> Result<Report> {
    let profile = Profile::parse(source, env, presets::NAMES)?;
    let mut warnings = Vec::new();
    let env = &commands::env_for_checks(env);
    let linked = checked::commands(&profile, env, &mut warnings)?;
    let names: Vec<String> = linked.iter().map(|command| command.name.clone()).collect();
    let directory = &absolute(&options.dir)?;

    let target =
        |path: PathBuf| if options.relative { relative::path(directory, &path) } else { path };
    let binary = target(own_binary(called)?);
    let mut wanted = vec![WantedFile::link(lookup::FILE_NAME, &target(profile_path(source)?))];
    for name in &names {
        wanted.push(WantedFile::link(name, &binary));
    }
    let modulefile = options.modulefile.as_deref();
    if let Some(path) = modulefile {
        let text = modulefile::text(path, directory, &manuals::of(&linked, env))?;
        wanted.push(WantedFile::file(absolute(path)?, text));
    }

    let report = if options.check {
        pending_changes(directory, &Update::new(directory, wanted)?.operations())
    } else {
        summary(directory, &names, &update::apply(directory, wanted)?, modulefile)
    };
    Ok(Report { warnings, ..report })
}

/// Returns the report of `install --check`, which fails if there is anything to do.
fn pending_changes(directory: &Path, operations: &[FileOperation]) -> Report {
    if operations.is_empty() {
        return Report::line(format!("{} is unchanged.", show_path(directory)));
    }
    let lines: Vec<_> = operations.iter().map(|operation| format!("would {operation}")).collect();
    Report { is_fine: false, ..Report::lines(&lines) }
}

/// Returns the absolute path that the profile's link should point to. As in `own_binary`, symlinks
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
    let shown = show_path(directory);
    let nothing = || Ok(Report::line(format!("Nothing in {shown} was made by hpcshim install.")));
    if !directory.is_dir() {
        return nothing();
    }
    let _lock = lock(directory)?;
    remove(&directory.join(TEMPORARY_NAME))?;
    let Some(manifest) = Manifest::read(directory)? else { return nothing() };
    // The profile is removed last, because without it a remaining link would fall back to another
    // profile.
    let (profile, others): (Vec<_>, Vec<_>) =
        manifest.0.iter().partition(|entry| entry.name() == Path::new(lookup::FILE_NAME));
    let mut removed = 0;
    for entry in others.into_iter().chain(profile) {
        removed += usize::from(entry.remove(directory)?);
    }
    remove(&directory.join(MANIFEST))?;
    let is_gone =
        manifest.0.contains(&ManifestEntry::Directory) && fs::remove_dir(directory).is_ok();
    let place = if is_gone { "and" } else { "from" };
    Ok(Report::line(format!("Removed {} {place} {shown}.", count(removed, "file"))))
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

/// Returns the link directory through which the profile was named, or `None` if it was not named
/// through one.
pub fn directory_of(source: &Source) -> Option<PathBuf> {
    let directory = absolute(&source.path).ok()?.parent()?.to_owned();
    let has_links = || paths_in(&directory).any(|path| is_link(&path));
    let is_link_directory = source.path.ends_with(lookup::FILE_NAME)
        && (directory.join(MANIFEST).exists() || has_links());
    if is_link_directory { Some(directory) } else { None }
}
