//! Runs the hooks of rules for a call that does not come through a link: a job on the server, a
//! case of `test`, or a line that is replayed.

use crate::base::bytes::Bytes;
use crate::base::error::{ErrorKind, Result};
use crate::base::source::Origin;
use crate::job::Facts;
use crate::plan::hook::{self, HookInput};
use crate::policy::{Call, Evaluation, HookOutput};
use crate::profile::fact::Fact;
use crate::profile::{Hook, HookOutputs, Profile};

/// Runs the hooks for one call, and remembers whether one of them was broken.
///
/// The evaluator reports every error of a hook as that hook's refusal. `--on-error` and `test` must
/// tell a real refusal from a hook that gave no answer, which `refusal_kind` does.
pub struct RuleHookRunner<'p> {
    /// The call, with the environment that the hooks get.
    call: Call<'p>,
    profile: &'p Profile<'p>,
    outputs: &'p HookOutputs<'p>,
    has_broken_hook: bool,
}

impl<'p> RuleHookRunner<'p> {
    pub fn new(call: Call<'p>, profile: &'p Profile<'p>, outputs: &'p HookOutputs<'p>) -> Self {
        Self { call, profile, outputs, has_broken_hook: false }
    }

    /// Does the work of `CallSource::run_hook`. `script` is the text of the job's script.
    pub fn run(
        &mut self,
        hook: &Hook,
        at: Origin,
        components: &[Facts],
        script: Option<&[u8]>,
    ) -> Result<Option<HookOutput<'p>>> {
        let caller = components[0].caller;
        let user = caller.fact(Fact::User);
        let input = HookInput {
            command: self.call.command.file_name(),
            args: self.call.args,
            user: user.iter().flat_map(|name| name.texts()).next().unwrap_or_default(),
            cwd: caller.current_directory(),
            components,
            script,
        };
        let output = match caller.failed_lookup(Fact::User) {
            Some(error) => Err(error.clone().at(at)),
            None => hook::run(hook, at, &input, self.profile, self.outputs, self.call),
        };
        self.has_broken_hook =
            output.as_ref().is_err_and(|error| error.details().kind == ErrorKind::Fault);
        output.map(Some)
    }

    /// Returns the kind of the error that ended the call, if any did. That is `Fault` for a broken
    /// hook.
    pub fn refusal_kind(&self, evaluation: &Evaluation) -> Option<ErrorKind> {
        let kind = evaluation.verdict.as_ref().err()?.details().kind;
        Some(if self.has_broken_hook { ErrorKind::Fault } else { kind })
    }
}
