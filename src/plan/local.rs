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

pub struct LocalCall<'l, 'p> {
    pub profile: &'l Profile<'p>,
    pub settings: &'l Settings<'p>,
    pub role: Role<'l>,
    pub guard: &'l Guard,
    pub edits: &'l Edits<'p>,
}

impl<'p> LocalCall<'_, 'p> {
    pub fn run(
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
        let loader_lists = self.lists_for_loader(launch.as_ref().map(|it| &it.exports), &mut env);
        if let (Some(lists), Some(scope)) = (&loader_lists, &self.settings.libraries.scope) {
            let text =
                "is started by its dynamic loader, so that its libraries stay apart from the job's";
            reasons.add(Some(scope.at), "program", || text.into());
            // Only the program itself says which loader that is, and offline it may be missing.
            if identity.is_some() {
                let command = command_scope::command(&path, &argv[0], lists);
                (program, argv) = command.map_err(|error| error.at(scope.at))?;
            }
        }
        let client = RealProgram::Local { path, arg_count: args.len(), loader_lists };
        argv.append(&mut args);
        Ok(Exec { program, argv, env, inputs, client, prelude: None })
    }

    /// What the program must get from its dynamic loader, and not by a variable.
    fn lists_for_loader(
        &self,
        exports: Option<&Exports>,
        env: &mut Environment,
    ) -> Option<LoaderOptions> {
        if let Some(private) = &self.edits.private {
            return private.lists(env);
        }
        if exports?.client_wins { command_scope::withhold(&self.edits.for_job, env) } else { None }
    }
}

/// The program's file name, but a full path if it finds a helper by that. `profile` is the file
/// that stands beside the links, if there are any.
fn argv0(helpers: &[Helper], program: &[u8], profile: &Path) -> Word {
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
fn extend_path(helpers: &[Helper], program: &[u8], env: &mut Environment, reasons: &mut Reasons) {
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
