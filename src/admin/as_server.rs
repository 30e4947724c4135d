//! Turns a call of a client into what the server's hook would be told, for `explain` and `test`.

use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::server::JobDescription;
use crate::grammar::{ClientContext, ParseError, Scripts};
use crate::job::{Job, JobKind, Request};
use crate::policy::Role;
use crate::profile::Profile;
use crate::server::Server;

/// The real client of a scheduler, called without a link.
pub struct DirectClient<'c> {
    pub profile: &'c Profile<'c>,
    pub env: &'c Environment<'c>,
    /// Whether the client reads this machine's files.
    pub reads_files: bool,
    /// Returns a new reader for the script of one call.
    pub scripts: &'c dyn Fn() -> Scripts,
}

impl DirectClient<'_> {
    /// Returns the server that `call` submits to, and one description for each component of the
    /// job. If `existing` is given, the result instead describes a change: `existing` has submitted
    /// the job, and `call` says what the job should become. Both are a command followed by its
    /// arguments.
    pub fn submit(
        &self,
        call: &[Word],
        existing: Option<&[Word]>,
    ) -> Result<(Server, Vec<JobDescription>)> {
        let (server, job) = self.job_of(call)?;
        let Some(existing) = existing else {
            let describe = |component| (server.hook.describe)(&job, component);
            return Ok((server, (0..job.own.len()).map(describe).collect()));
        };
        let (other_server, before) = self.job_of(existing)?;
        let title = server.scheduler.family.title;
        if other_server.scheduler.family.title != title || before.own.len() + job.own.len() > 2 {
            return Err(Error::new("a change is about one component of one job")
                .fix("give two calls for the same scheduler, without a `:`"));
        }
        let change = (server.hook.describe_modification)(&before, &job).ok_or_else(|| {
            Error::new(format!("{title} does not ask its hook about a change of a job"))
        })?;
        Ok((server, vec![change]))
    }

    fn job_of(&self, call: &[Word]) -> Result<(Server, Job)> {
        let (command, args) = (call[0].file_name(), &call[1..]);
        let no_job = |why: &str| {
            Error::new(format!("no server's hook sees this call of {}: {why}", show(command)))
        };
        let settings = &self.profile.settings(command);
        let role = Role::of(settings, command, command);
        let (Some(scheduler), Some(grammar)) = (role.submits_to(settings), role.job_grammar())
        else {
            return Err(no_job("it is no client that submits jobs"));
        };
        let server = Server::of(scheduler)?;
        let without_files = ClientContext::without_files(self.env, settings);
        let context = ClientContext { reads_files: self.reads_files, ..without_files };
        let scripts = &mut (self.scripts)();
        let request = match grammar.parse(args, &context, scripts) {
            Ok(request) if request.kind != JobKind::Step => request,
            Err(ParseError::MissingScript(error) | ParseError::Failed(error)) => return Err(error),
            Err(ParseError::UnknownOption(name)) => {
                return Err(Error::new(format!("the option {} is unknown", show(&name))));
            }
            Err(ParseError::Ambiguous(cause)) => return Err(Error::new(cause)),
            Err(ParseError::Rejected) => return Err(no_job("the client itself would reject it")),
            _ => return Err(no_job("it creates no job")),
        };
        let (script, script_content) = (scripts.state, scripts.content());
        let variables = grammar.variables_in(self.env);
        let request = Request { script, script_content, variables, ..request };
        Ok((server, Job::merge(grammar, request)))
    }
}
