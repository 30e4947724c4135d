//! What the checks are given.

use crate::admin::commands::Command;
use crate::base::environment::Environment;
use crate::plan::Plan;
use crate::profile::Profile;

/// A command that would get a link.
pub struct LinkedCommand<'a> {
    pub command: &'a Command<'a>,
    /// Absent if it is refused, or cannot be planned.
    pub plan: Option<Plan<'a>>,
}

impl<'a> LinkedCommand<'a> {
    pub fn all(
        commands: &'a [Command<'a>],
        profile: &'a Profile<'a>,
        env: &'a Environment<'a>,
    ) -> Vec<Self> {
        commands
            .iter()
            .map(|command| Self { command, plan: command.plan(profile, env).ok() })
            .collect()
    }
}
