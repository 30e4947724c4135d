//! Evaluates a sample job, to see what the profile would give it.

use super::commands::Command;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Facts, Force, Request, ValueSource};
use crate::plan::ProcessCaller;
use crate::policy::{self, Call, CallSource, HookOutput, Need, Purpose};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{Hook, Settings};

/// The value of one fact of a sample job.
pub struct SampleFact<'p> {
    pub value: FactValue,
    /// The entry of `set` or `defaults` that gave the value, if one did.
    pub given_by: Option<(Force, Origin<'p>)>,
}

/// The `CallSource` for a sample job: its script is empty, and every hook accepts it.
pub struct SampleSource;

/// Evaluates a call of the command with these arguments under `settings`, including their rules.
/// Returns the wanted facts of the job that the scheduler would get. All are absent if the job is
/// refused. The caller is whoever runs `doctor`.
pub fn facts_of_sample<'p, const N: usize>(
    wanted: [JobFact; N],
    command: &'p Command,
    args: &'p [&'p [u8]],
    settings: Settings<'p>,
    env: &'p Environment<'p>,
) -> [Option<SampleFact<'p>>; N] {
    let call = Call { purpose: Purpose::Report, ..Call::new(command.name.as_bytes(), args, env) };
    let (rules, caller) = (settings.parsed_rules(), &ProcessCaller::new(call));
    let evaluation =
        policy::evaluate(command.profile, settings.into(), &rules, call, caller, &mut SampleSource);
    let accepted = evaluation.verdict.as_ref().ok();
    let job = accepted.and_then(|accepted| accepted.final_job());
    wanted.map(|fact| {
        let facts =
            Facts { job: job.as_ref()?, component: 0, settings: &evaluation.settings, caller };
        let given_by = facts.options_behind(fact).find_map(|option| match option.source {
            ValueSource::SiteValue { force, list, index } => {
                Some((force, accepted?.values[list][index].at))
            }
            _ => None,
        });
        Some(SampleFact { value: facts.get(fact).ok()??, given_by })
    })
}

/// Returns the variables that a server knows of the owner of a sample job.
pub fn owners_variables() -> Environment<'static> {
    Environment::new(&[c"USER=someone", c"LOGNAME=someone", c"HOME=/home/someone"])
}

impl<'p> CallSource<'p> for SampleSource {
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        env: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        let reads_files = grammar.reads_site_config();
        let context = ClientContext { reads_files, ..ClientContext::without_files(env, settings) };
        let mut scripts = Scripts::default();
        scripts.skips_stdin = true;
        grammar.parse(words, &context, &mut scripts)
    }

    fn run_hook(&mut self, _: &Hook, _: Origin<'p>, _: &[Facts]) -> Result<Option<HookOutput<'p>>> {
        Ok(Some(HookOutput::default()))
    }
}
