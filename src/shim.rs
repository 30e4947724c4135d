//! Handles a call through a link: finds the profile, plans the call, and executes the real program.

use std::convert::Infallible;

use tracing::debug;

use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Stderr};
use crate::base::invocation::Invocation;
use crate::base::source::Source;
use crate::execute;
use crate::plan::{self, PlannedCall};
use crate::policy::{Call, Notice};
use crate::profile::lookup;
use crate::sys::{self, Process};

/// Handles a call through a link. It returns, with an exit status, only if the real program was not
/// started.
pub fn main(process: &Process, called: &Invocation) -> u8 {
    let env = Environment::new(&process.environ);
    let args = process.args.get(1..).unwrap_or_default();
    let Err(error) = begin(&env)
        .and_then(|()| lookup::for_call(called, &env))
        .and_then(|(source, command)| run(&source, &command, args, &env));
    error.report()
}

/// Refuses to run with elevated privileges, and starts tracing if the caller asks for it. This must
/// be called before any profile is read.
pub(crate) fn begin(env: &Environment) -> Result<()> {
    if sys::has_gained_rights() {
        let cause = "running setuid, setgid or with file capabilities is refused: \
            the caller could choose what is executed";
        return Err(Error::new(cause).fix("take them off hpcshim with chmod ug-s or setcap -r"));
    }
    if is_traced(env) {
        start_tracing();
    }
    Ok(())
}

/// Plans a call under the profile in `source`, logs it, and replaces this process with the real
/// program. Links and `hpcshim run` both use this.
pub(crate) fn run(
    source: &Source,
    command: &[u8],
    args: &[&[u8]],
    env: &Environment,
) -> Result<Infallible> {
    let call = Call { wants_reasons: is_traced(env), ..Call::new(command, args, env) };
    let profile = call.read_profile(source)?;
    let planned = plan::plan_call(&profile, call);
    if planned.evaluation.settings.log.is_on() {
        execute::log::record(&profile, &planned, call);
    }
    let PlannedCall { evaluation, plan, .. } = &planned;
    for result in &evaluation.rule_results {
        debug!("{result}");
    }
    let plan = plan.as_ref().map_err(Error::clone)?;
    for reason in &plan.reasons {
        debug!("{reason}");
    }
    debug!("execve {}: {}", show(&plan.exec.program), show(&plan.exec.argv.join(&b' ')));
    // A repeated call has printed its notices on its first pass through the link.
    if !plan.is_repeat {
        evaluation.notices.iter().for_each(Notice::print);
    }
    execute::execute(plan)
}

fn is_traced(env: &Environment) -> bool {
    env.get(b"HPCSHIM_LOG").is_some_and(|level| {
        level.eq_ignore_ascii_case(b"debug") || level.eq_ignore_ascii_case(b"trace")
    })
}

#[cold]
#[inline(never)]
fn start_tracing() {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(|| Stderr)
        .log_internal_errors(false)
        .without_time()
        .init();
}
