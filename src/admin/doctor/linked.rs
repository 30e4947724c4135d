//! The input of most checks: a command together with its Plan.

use crate::admin::commands::Command;
use crate::base::environment::Environment;
use crate::plan::Plan;

/// A command that would get a link. `doctor` plans each such command once, and passes the results
/// to the checks that need to know how the real program would be run.
pub struct LinkedCommand<'a> {
    pub command: &'a Command<'a>,
    /// This is `None` if the command is refused or cannot be planned.
    pub plan: Option<Plan<'a>>,
}

impl<'a> LinkedCommand<'a> {
    pub fn all(commands: &'a [Command<'a>], env: &'a Environment<'a>) -> Vec<Self> {
        commands.iter().map(|command| Self { command, plan: command.plan(env).ok() }).collect()
    }
}
