//! The last step of planning a call that runs on this host: how its program is started.

use super::command_scope::{self, Lists};
use super::edits::Edits;
use super::guard::{self, Guard};
use super::helpers;
use super::planned::{Client, Exec};
use super::program::Program;
use super::reasons::Reasons;
use super::request::Rewritten;
use super::role::Role;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::job::Job;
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
        Rewritten { mut args, inputs, job, .. }: Rewritten,
        mut env: Environment<'p>,
        reasons: &mut Reasons<'p>,
    ) -> Result<Exec<'p>> {
        if is_from_path && let Some(identity) = identity {
            self.guard.extend(&path, identity, &mut env)?;
            let text = "guards against loops, because the program was found on PATH";
            reasons.add(None, guard::VARIABLE, || text.into());
        }
        helpers::extend_path(self.role.helpers(), &path, &mut env, reasons);
        let argv0 = helpers::argv0(self.role.helpers(), &path, &self.profile.source().path);

        let (mut program, mut argv) = (path.clone(), vec![argv0]);
        let loader_lists = self.lists_for_loader(job.as_ref(), &mut env);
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
        let client = Client::Local { path, arg_count: args.len(), loader_lists };
        argv.append(&mut args);
        Ok(Exec { program, argv, env, inputs, client, prelude: None })
    }

    /// What the program must get from its dynamic loader, and not by a variable.
    fn lists_for_loader(&self, job: Option<&Job>, env: &mut Environment) -> Option<Lists> {
        if let Some(private) = &self.edits.private {
            return private.lists(env);
        }
        if job?.exports.client_wins {
            command_scope::withhold(&self.edits.for_job, env)
        } else {
            None
        }
    }
}
