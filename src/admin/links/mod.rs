//! `install` and `uninstall`.
//!
//! Each file is entered in the manifest before it is made, and appears by one rename. So either can
//! be killed at any point and run again, and a command can be called meanwhile.

mod disk;
mod manifest;
mod modulefile;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use manifest::{Made, Manifest};

use super::commands;
use super::output::{Report, count};
use crate::base::bytes::{Bytes, path_bytes, shell_word, show, show_path};
use crate::base::disk::paths_in;
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::invocation::Called;
use crate::base::source::Source;
use crate::presets;
use crate::profile::{Profile, lookup};
use disk::{cannot, remove};
use manifest::{DRAFT, FILE_NAME as MANIFEST, Wanted};

pub fn install(
    source: &Source,
    directory: &Path,
    modulefile: Option<&Path>,
    called: &Called,
    env: &Environment,
) -> Result<Report> {
    let profile = Profile::parse(source, presets::NAMES)?;
    let names = checked_names(&profile, &commands::for_checks(env))?;
    let directory = &absolute(directory)?;

    let binary = binary_path(called)?;
    let mut wanted = vec![Wanted::link(lookup::FILE_NAME, &profile_path(source)?)];
    for name in &names {
        wanted.push(Wanted::link(name, &binary));
    }
    if let Some(path) = modulefile {
        wanted.push(Wanted::file(absolute(path)?, modulefile::text(path, directory)?));
    }
    let removed = bring_in_line(directory, wanted)?;
    Ok(summary(directory, &names, removed, modulefile))
}

// Both paths keep their symlinks, so that a link such as "current" can be pointed elsewhere.

fn binary_path(called: &Called) -> Result<PathBuf> {
    match called.path {
        Some(path) => absolute(path.as_path()),
        None => std::env::current_exe()
            .map_err(|error| Error::io("find", Path::new("hpcshim itself"), error)),
    }
}

/// A profile that was named by its link directory is the file to which that directory's link leads.
fn profile_path(source: &Source) -> Result<PathBuf> {
    match source.path.read_link() {
        Ok(target) if source.path.ends_with(lookup::FILE_NAME) => {
            absolute(&source.path.with_file_name(target))
        }
        _ => absolute(&source.path),
    }
}

/// Makes what is wanted, and removes the links of an earlier install that are not. Returns how
/// many those were.
fn bring_in_line(directory: &Path, mut wanted: Vec<Wanted>) -> Result<usize> {
    let mut after = Manifest::default();
    if !directory.exists() {
        // A refusal must leave no directory behind.
        Manifest::default().sort_out(directory, &mut wanted)?;
        fs::create_dir_all(directory).map_err(|error| cannot("create", directory, error))?;
        after.0.insert(Made::Directory);
    }
    let _lock = lock(directory)?;
    let before = Manifest::read(directory)?.unwrap_or_default();
    before.sort_out(directory, &mut wanted)?;

    let is_replaced = |old: &Made| wanted.iter().any(|new| new.made.name() == old.name());
    let (stale, lasting): (Vec<&Made>, Vec<&Made>) = before
        .0
        .iter()
        .filter(|old| !is_replaced(old))
        .partition(|old| matches!(old, Made::Link { .. }));
    after.0.extend(lasting.into_iter().cloned());
    after.0.extend(wanted.iter().map(|new| new.made.clone()));
    // Until the work is done, the manifest has both the old files and the new.
    Manifest(before.0.union(&after.0).cloned().collect()).write(directory)?;

    let mut removed = 0;
    for old in stale {
        removed += usize::from(old.remove(directory)?);
    }
    for new in wanted.iter().filter(|new| !new.made.is_there(directory)) {
        new.content.put(&directory.join(new.made.name()))?;
    }
    after.write(directory)?;
    Ok(removed)
}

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
    remove(&directory.join(DRAFT))?;
    let Some(manifest) = Manifest::read(directory)? else { return nothing() };
    // The profile goes last: without it a link would fall back to another.
    let (profile, others): (Vec<_>, Vec<_>) =
        manifest.0.iter().partition(|made| made.name() == Path::new(lookup::FILE_NAME));
    let mut removed = 0;
    for made in others.into_iter().chain(profile) {
        removed += usize::from(made.remove(directory)?);
    }
    remove(&directory.join(MANIFEST))?;
    let is_gone = manifest.0.contains(&Made::Directory) && fs::remove_dir(directory).is_ok();
    let place = if is_gone { "and" } else { "from" };
    Ok(Report::lines(&[format!(
        "Removed {} {place} {}.",
        count(removed, "file"),
        show_path(directory)
    )]))
}

/// The commands to link, if every one of them would work.
fn checked_names(profile: &Profile, env: &Environment) -> Result<Vec<String>> {
    let mut linked = Vec::new();
    for command in commands::candidates(profile, env)? {
        if command.gets_link(profile, env)? {
            linked.push(command);
        }
    }
    commands::check_linked(profile, &linked)?;
    Ok(linked.into_iter().map(|command| command.name).collect())
}

fn summary(
    directory: &Path,
    names: &[String],
    removed: usize,
    modulefile: Option<&Path>,
) -> Report {
    let mut text = format!(
        "{} has {}: {}\n",
        show_path(directory),
        count(names.len(), "link"),
        show(names.join(" ").as_bytes())
    );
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

/// Keeps two installs apart. Some cluster file systems have no locks, and then it goes without.
fn lock(directory: &Path) -> Result<File> {
    let file = File::open(directory).map_err(|error| cannot("open", directory, error))?;
    let _ = file.lock();
    Ok(file)
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(|error| Error::io("resolve", path, error))?;
    Ok(path.components().collect())
}

/// The link directory through which the profile was named.
pub fn directory_of(source: &Source) -> Option<PathBuf> {
    let directory = absolute(&source.path).ok()?.parent()?.to_owned();
    let has_links = || paths_in(&directory).any(|path| is_link(&path));
    let is_link_directory = source.path.ends_with(lookup::FILE_NAME)
        && (directory.join(MANIFEST).exists() || has_links());
    if is_link_directory { Some(directory) } else { None }
}

pub fn is_link(path: &Path) -> bool {
    path.is_symlink() && path.is_file() && is_hpcshim(path)
}
