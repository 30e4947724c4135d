//! `install` and `uninstall`.
//!
//! Each file is entered in the manifest before it is made, and appears by one rename. So either can
//! be killed at any point and run again, and a command can be called meanwhile.

mod manifest;
mod modulefile;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use manifest::{Made, Manifest};

use super::commands::{self, Command};
use super::output::{Report, count};
use crate::base::bytes::{Bytes, path_bytes, shell_word, show, show_path};
use crate::base::disk::paths_in;
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, is_absent};
use crate::base::invocation::Called;
use crate::profile::{Profile, Source, lookup};
use manifest::{Content, DRAFT, FILE_NAME as MANIFEST};

pub fn install(
    source: &Source,
    directory: &Path,
    modulefile: Option<&Path>,
    called: &Called,
    env: &Environment,
) -> Result<Report> {
    let names = checked_names(&Profile::parse(source)?, &commands::for_checks(env))?;
    let directory = &absolute(directory)?;
    // Both paths keep their symlinks, so that a link such as "current" can be pointed elsewhere.
    let binary = match called.path {
        Some(path) => absolute(path.as_path())?,
        None => std::env::current_exe()
            .map_err(|error| Error::io("find", Path::new("hpcshim itself"), error))?,
    };
    let profile = absolute(&match source.path.read_link() {
        Ok(target) if source.path.ends_with(lookup::FILE_NAME) => {
            source.path.with_file_name(target)
        }
        _ => source.path.clone(),
    })?;

    let link =
        |name: &str, target: &Path| (Made::link(name, target), Content::Link(target.to_owned()));
    let mut wanted = vec![link(lookup::FILE_NAME, &profile)];
    wanted.extend(names.iter().map(|name| link(name, &binary)));
    if let Some(path) = modulefile {
        let text = modulefile::text(path, directory)?;
        wanted.push((Made::file(absolute(path)?, &text), Content::File(text)));
    }

    let is_new = !directory.exists();
    if is_new {
        // A refusal must leave no directory behind.
        Manifest::default().sort_out(directory, &mut wanted)?;
        fs::create_dir_all(directory).map_err(|error| cannot("create", directory, error))?;
    }
    let _lock = lock(directory)?;
    let before = Manifest::read(directory)?.unwrap_or_default();
    before.sort_out(directory, &mut wanted)?;

    let is_replaced = |old: &Made| wanted.iter().any(|(made, _)| made.name() == old.name());
    let is_lasting = |old: &&Made| !matches!(old, Made::Link { .. }) && !is_replaced(old);
    let mut after = Manifest(
        before
            .0
            .iter()
            .filter(is_lasting)
            .chain(wanted.iter().map(|(made, _)| made))
            .cloned()
            .collect(),
    );
    after.0.extend(is_new.then_some(Made::Directory));
    Manifest(before.0.union(&after.0).cloned().collect()).write(directory)?;

    let mut removed = 0;
    for old in before.0.difference(&after.0).filter(|old| !is_replaced(old)) {
        removed += usize::from(old.remove(directory)?);
    }
    for (made, content) in wanted.iter().filter(|(made, _)| !made.is_there(directory)) {
        content.put(&directory.join(made.name()))?;
    }
    after.write(directory)?;
    Ok(summary(directory, &names, removed, modulefile))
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
    let candidates = commands::candidates(profile)?;
    let mut linked: Vec<&Command> = Vec::new();
    for command in &candidates {
        if command.gets_link(profile, env)? {
            linked.push(command);
        }
    }
    commands::check_linked(profile, &linked)?;
    Ok(linked.into_iter().map(|command| command.name.clone()).collect())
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
        return Report::fine(
            text + "Its name has a colon, so it cannot go on PATH. Call the links by their full paths.\n",
        );
    }
    Report::fine(
        [
            text.as_bytes(),
            b"Put it first on PATH:\n  export PATH=",
            &shell_word(directory),
            b":\"$PATH\"\n",
        ]
        .concat(),
    )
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

fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata().and_then(|_| fs::remove_file(path)) {
        Err(error) if !is_absent(&error) => Err(cannot("remove", path, error)),
        _ => Ok(()),
    }
}

fn cannot(verb: &str, path: &Path, error: std::io::Error) -> Error {
    Error::io(verb, path, error).fix("see that this user can write there and that the disk has room, then run the same command again")
}

/// The link directory through which the profile was named.
pub fn directory_of(source: &Source) -> Option<PathBuf> {
    let directory = absolute(&source.path).ok()?.parent()?.to_owned();
    let has_links = || paths_in(&directory).any(|path| is_link(&path));
    (source.path.ends_with(lookup::FILE_NAME) && (directory.join(MANIFEST).exists() || has_links()))
        .then_some(directory)
}

pub fn is_link(path: &Path) -> bool {
    path.is_symlink() && path.is_file() && is_hpcshim(path)
}
