//! Finds the profile under which `explain` and `libs` look at a command.

use std::path::PathBuf;

use super::cli::ProfileChoice;
use super::links::is_link;
use super::paths::show_quoted;
use crate::base::bytes::{Bytes, Word, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::profile::lookup;

/// Returns the profile, and the command's name under that profile.
///
/// Without `--profile`, a bare name gets the default profile of all subcommands, with a warning if
/// the command's link on PATH uses another. The link's own profile is taken if there is no default,
/// or if the command is the path of that link.
pub fn find_profile(
    choice: &ProfileChoice,
    command: &[u8],
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<(Source, Word)> {
    let (None, Some(link)) = (&choice.profile, find_link(command, env)) else {
        return Ok((choice.read(env)?, command.to_vec()));
    };
    let of_link = lookup::beside_links(&link);
    let Some(default) = lookup::by_environment(env)?.filter(|_| !command.contains(&b'/')) else {
        return match of_link? {
            Some(found) => Ok(found),
            None => Ok((choice.read(env)?, command.file_name().to_vec())),
        };
    };
    if let Ok(Some((other, _))) = of_link
        && !default.is_same_file(&other)
    {
        let cause = format!(
            "this is under {}, but the link {} uses {}",
            show_path(default.origin(0).file()),
            show_path(&link),
            show_path(other.origin(0).file())
        );
        let directory = show_quoted(link.parent().unwrap_or(&link));
        warnings.push(Error::new(cause).fix(format!("to see that, add -p {directory}")));
    }
    Ok((default, command.to_vec()))
}

/// Returns the command itself if it is the path of a link, or else the first link of that name on
/// PATH.
pub fn find_link(command: &[u8], env: &Environment) -> Option<PathBuf> {
    if command.contains(&b'/') {
        return Some(command.as_path().to_owned()).filter(|path| is_link(path));
    }
    let mut paths = env.search_path().map(|directory| directory.as_path().join(command.as_path()));
    paths.find(|path| is_link(path))
}
