//! Finds the profile that applies to a call. The search tries the directory of the link that was
//! called, then `HPCSHIM_PROFILE`, then the user's and the system's default locations.

use std::path::{Path, PathBuf};

use tracing::debug;

use crate::base::bytes::{Bytes, Word, path_bytes, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::invocation::{Invocation, is_admin_name};
use crate::base::source::Source;

pub const FILE_NAME: &str = "hpcshim.toml";
const SYSTEM_PROFILE: &str = "/etc/hpcshim/hpcshim.toml";
/// The maximum length of a chain of symlinks, which is the same as Linux's own limit.
const MAX_LINKS: usize = 40;

/// Returns the profile for a wrapped call, and the name of the command to wrap.
pub fn for_call(called: &Invocation, env: &Environment) -> Result<(Source, Word)> {
    if let Some(path) = called.path
        && let Some(found) = beside_links(path.as_path())?
    {
        return Ok(found);
    }
    Ok((from_environment(env)?, called.name.to_vec()))
}

/// Returns the profile for a subcommand. `given` is the value of `--profile`, which names a file or
/// a link directory. Without it, the environment and the default locations decide.
pub fn for_admin(given: Option<&Path>, env: &Environment) -> Result<Source> {
    let Some(path) = given else { return from_environment(env) };
    if path.is_dir() {
        return in_link_directory(path);
    }
    Source::read(path)?.ok_or_else(|| {
        Error::new(format!("the profile {} does not exist", show_path(path)))
            .fix("give --profile a TOML file or a link directory")
    })
}

pub fn in_link_directory(directory: &Path) -> Result<Source> {
    Source::read(&directory.join(FILE_NAME))?.ok_or_else(|| {
        let directory = show_path(directory);
        Error::new(format!("{directory} is not a link directory: it has no {FILE_NAME}"))
            .fix("make one with hpcshim install -p PROFILE --dir DIR")
    })
}

/// Follows the chain of symlinks from `executed`, and returns the first profile that is in the same
/// directory as one of the links. Also returns the command's name, which is the last link name up
/// to that point that does not begin with `hpcshim`.
pub fn beside_links(executed: &Path) -> Result<Option<(Source, Word)>> {
    let mut link = executed.to_owned();
    let mut command = Word::new();
    for _ in 0..MAX_LINKS {
        let name = path_bytes(&link).file_name();
        if !is_admin_name(name) {
            command = name.to_vec();
        }
        if let Some(source) = attempt(&link.with_file_name(FILE_NAME))? {
            return Ok(Some((source, command)));
        }
        match link.read_link().map(|target| link.with_file_name(target)) {
            Ok(next) if next.is_symlink() => link = next,
            _ => break,
        }
    }
    Ok(None)
}

/// Reads the profile that `HPCSHIM_PROFILE` names, or else the first one in a default location.
/// Returns `None` if the variable is unset or empty and no default profile exists.
pub fn by_environment(env: &Environment) -> Result<Option<Source>> {
    if let Some(path) = env.get_nonempty(b"HPCSHIM_PROFILE").map(Bytes::as_path) {
        return attempt(path)?.map(Some).ok_or_else(|| {
            Error::new(format!("HPCSHIM_PROFILE names {}, which does not exist", show_path(path)))
                .fix("correct or unset the variable")
        });
    }
    default_locations(env).iter().find_map(|path| attempt(path).transpose()).transpose()
}

fn default_locations(env: &Environment) -> Vec<PathBuf> {
    let personal = env.xdg_directory("XDG_CONFIG_HOME", ".config");
    let personal = personal.map(|directory| directory.join("hpcshim").join(FILE_NAME));
    personal.into_iter().chain([SYSTEM_PROFILE.into()]).collect()
}

/// Reads the profile like `by_environment`, but fails if there is none.
#[inline(never)]
fn from_environment(env: &Environment) -> Result<Source> {
    if let Some(source) = by_environment(env)? {
        return Ok(source);
    }
    let places: Vec<String> =
        default_locations(env).iter().map(|path| show_path(path).to_string()).collect();
    let cause = format!(
        "found no profile: no {FILE_NAME} beside a link, no HPCSHIM_PROFILE, no {}",
        places.join(", no ")
    );
    let fix = "make a link directory with hpcshim install -p PROFILE --dir DIR, \
        or give a subcommand -p PROFILE";
    Err(Error::new(cause).fix(fix))
}

/// Reads the profile at `path` if it exists, and records the attempt in the debug trace.
fn attempt(path: &Path) -> Result<Option<Source>> {
    let source = Source::read(path)?;
    debug!("profile {}: {}", show_path(path), if source.is_some() { "found" } else { "absent" });
    Ok(source)
}
