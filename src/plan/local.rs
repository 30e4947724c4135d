//! Plans how the real program is started on this host.

use std::path::{self, Path};

use super::command_scope::{self, LoaderOptions};
use super::edits::Edits;
use super::guard::{self, Guard};
use super::planned::{ClientCall, Exec, RealProgram};
use super::program::Program;
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::elf::{self, Startup, is_hpcshim};
use crate::base::environment::{DEFAULT_PATH, Environment};
use crate::base::error::Result;
use crate::base::place::FileId;
use crate::family::Helper;
use crate::job::{Exports, Reasons};
use crate::policy::Role;
use crate::profile::{Profile, Settings};

/// An accepted call whose program is on this host. `Host` is its counterpart under `[remote]`.
pub struct LocalCall<'l, 'p> {
    pub profile: &'l Profile<'p>,
    pub settings: &'l Settings<'p>,
    pub role: Role<'l>,
    pub guard: &'l Guard,
    pub edits: &'l Edits<'p>,
}

impl<'p> LocalCall<'_, 'p> {
    /// Returns the Exec that starts the program, either directly or through its dynamic loader.
    pub fn plan(
        &self,
        Program { path, identity, is_from_path }: Program,
        ClientCall { mut args, inputs, launch, .. }: ClientCall,
        mut env: Environment<'p>,
        reasons: &mut Reasons<'p>,
    ) -> Result<Exec<'p>> {
        if is_from_path && let Some(identity) = identity {
            self.guard.extend(&path, identity, &mut env)?;
            let text = "guards against loops, because the program was found on PATH";
            reasons.add(None, guard::VARIABLE, || text.into());
        }
        extend_path(self.role.helpers(), &path, &mut env, reasons);
        let argv0 = argv0(self.role.helpers(), &path, &self.profile.source().path);

        let (mut program, mut argv) = (path.clone(), vec![argv0]);
        let loader_options = self.loader_options(launch.as_ref().map(|it| &it.exports), &mut env);
        if let (Some(options), Some(scope)) = (&loader_options, &self.settings.libraries.scope) {
            let text =
                "is started by its dynamic loader, so that its libraries stay apart from the job's";
            reasons.add(Some(scope.at), "program", || text.into());
            // The loader's path is read from the program's file, which may be missing offline.
            if identity.is_some() {
                let command = command_scope::command(&path, &argv[0], options);
                (program, argv) = command.map_err(|error| error.at(scope.at))?;
            }
        }
        let client = RealProgram::Local { path, arg_count: args.len(), loader_options };
        argv.append(&mut args);
        Ok(Exec { program, argv, env, inputs, client, prelude: None })
    }

    /// Returns the libraries that the program must get through options of its dynamic loader
    /// instead of through variables. Returns `None` if the program can be started directly.
    fn loader_options(
        &self,
        exports: Option<&Exports>,
        env: &mut Environment,
    ) -> Option<LoaderOptions> {
        if let Some(libraries) = &self.edits.for_command {
            return libraries.loader_options(env);
        }
        if exports?.client_wins { command_scope::withhold(&self.edits.for_job, env) } else { None }
    }
}

/// Returns the program's `argv[0]`. That is normally its file name, but it is a full path if the
/// program looks for a helper in the directory of `argv[0]`. `profile` is the path of the profile,
/// which is in the same directory as the links if there are any.
fn argv0(helpers: &[Helper], program: &[u8], profile: &Path) -> Word {
    for helper in helpers {
        match *helper {
            Helper::Beside(name) if program.as_path().with_file_name(name).exists() => {
                return program.to_vec();
            }
            // The directory of the links is tried first, because the helper gets the libraries of
            // `scope = "command"` only if it is called through its own link.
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

/// Prepends the program's directory to PATH if the program is a script that looks for a helper on
/// PATH, and would not find the helper of its own installation.
fn extend_path(helpers: &[Helper], program: &[u8], env: &mut Environment, reasons: &mut Reasons) {
    for helper in helpers {
        let Helper::OnPath(name) = helper else { continue };
        let own = program.as_path().with_file_name(name);
        let is_script = matches!(elf::startup(program.as_path()), Ok(Startup::NotElf));
        if is_script
            && is_missed_on_path(&own, env)
            && let Some(directory) = own.parent().map(path_bytes)
        {
            let rest = env.get(b"PATH").unwrap_or(DEFAULT_PATH);
            env.set(&b"PATH"[..], Some([directory, rest].join(&b':')));
            let why = || format!("begins with {}, where the program needs {name}", show(directory));
            reasons.add(None, "PATH", why);
        }
    }
}

/// Whether `file` exists, but a search of PATH for its name would find neither that file nor a link
/// to hpcshim.
#[inline(never)]
fn is_missed_on_path(file: &Path, env: &Environment) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| FileId::of(&metadata));
    let Some(expected) = identity(file) else { return false };
    let name = path_bytes(file).file_name().as_path();
    let mut candidates = env.search_path().map(|directory| directory.as_path().join(name));
    match candidates.find(|candidate| candidate.is_file()) {
        Some(first) => identity(&first) != Some(expected) && !is_hpcshim(&first),
        None => true,
    }
}
