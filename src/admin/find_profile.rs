//! Finds the profile of a command for which no `--profile` is given.

use std::path::PathBuf;

use super::links::is_link;
use crate::base::bytes::{Bytes, Word, path_bytes, shell_word, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::profile::lookup;

/// Finds the profile when `--profile` is not given. Also returns the command's name under that
/// profile.
///
/// For a bare name, the default profile of all subcommands comes first, with a warning if the
/// command's link on PATH uses another. For the path of a link, the link's own profile comes first.
pub fn find_profile(
    command: &[u8],
    env: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<(Source, Word)> {
    let is_path = command.contains(&b'/');
    let Some(link) = find_link(command, env) else {
        return Ok((lookup::for_admin(None, env)?, command.to_vec()));
    };
    match (lookup::by_environment(env)?, lookup::beside_links(&link)) {
        (Some(default), Ok(Some((other, _)))) if !is_path => {
            if !default.is_same_file(&other) {
                let (default, other) = (default.origin(0).file(), other.origin(0).file());
                let cause = format!(
                    "this is under {}, but the link {} uses {}",
                    show_path(default),
                    show_path(&link),
                    show_path(other)
                );
                let directory = shell_word(path_bytes(link.parent().unwrap_or(&link)));
                warnings.push(
                    Error::new(cause).fix(format!("to see that, add -p {}", show(&directory))),
                );
            }
            Ok((default, command.to_vec()))
        }
        (Some(default), _) if !is_path => Ok((default, command.to_vec())),
        (_, link_profile) => match link_profile? {
            Some(found) => Ok(found),
            None => Ok((lookup::for_admin(None, env)?, command.file_name().to_vec())),
        },
    }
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
