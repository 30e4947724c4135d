//! Sees to it that a launcher which starts other programs finds those of its own installation.

use std::path::{self, Path};

use super::reasons::Reasons;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::elf::{self, Startup, is_hpcshim};
use crate::base::environment::{DEFAULT_PATH, Environment};
use crate::base::place::FileId;
use crate::family::Helper;

/// The program's file name, but a full path if it finds a helper by that. `profile` is the file
/// that stands beside the links, if there are any.
pub fn argv0(helpers: &[Helper], program: &[u8], profile: &Path) -> Word {
    for helper in helpers {
        match *helper {
            Helper::Beside(name) if program.as_path().with_file_name(name).exists() => {
                return program.to_vec();
            }
            // The link comes first, because only it gives the client what is private to a command.
            Helper::ClientBeside(name) => {
                for neighbour in [profile, program.as_path()] {
                    let own_path = neighbour.with_file_name(program.file_name().as_path());
                    if let Ok(own_path) = path::absolute(own_path)
                        && path_bytes(&own_path).is_alphanumeric_or(b"/._-+,:@%")
                        && own_path.with_file_name(name).exists()
                    {
                        return path_bytes(&own_path).to_vec();
                    }
                }
            }
            _ => {}
        }
    }
    program.file_name().to_vec()
}

/// Puts the program's directory first on PATH, if it would otherwise miss a helper there.
pub fn extend_path(
    helpers: &[Helper],
    program: &[u8],
    env: &mut Environment,
    reasons: &mut Reasons,
) {
    for helper in helpers {
        let Helper::OnPath(name) = helper else { continue };
        let own = program.as_path().with_file_name(name);
        let is_script = matches!(elf::startup(program.as_path()), Ok(Startup::NotElf));
        if is_script
            && is_missed(&own, env)
            && let Some(directory) = own.parent().map(path_bytes)
        {
            let rest = env.get(b"PATH").unwrap_or(DEFAULT_PATH);
            env.set(&b"PATH"[..], Some([directory, rest].join(&b':')));
            let why = || format!("begins with {}, where the program needs {name}", show(directory));
            reasons.add(None, "PATH", why);
        }
    }
}

/// Whether the file exists, and a search for its name would find neither it nor a link.
fn is_missed(file: &Path, env: &Environment) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| FileId::of(&metadata));
    let Some(wanted) = identity(file) else { return false };
    let name = path_bytes(file).file_name().as_path();
    let mut candidates = env.search_path().map(|directory| directory.as_path().join(name));
    match candidates.find(|candidate| candidate.is_file()) {
        Some(first) => identity(&first) != Some(wanted) && !is_hpcshim(&first),
        None => true,
    }
}
