//! The steps that lead from a call to its Plan: evaluate the profile, finish the arguments and the
//! environment, and work out how the program is started on this host or on a remote one.

use std::process::Command;
use std::time::Duration;

use super::guard::Guard;
use super::launch::LauncherCall;
use super::local::LocalCall;
use super::planned::{ClientCall, Launch, Plan};
use super::remote::{self, RemoteCall};
use super::source::{Destination, Identity, Prepared, ProcessCaller, ProcessSource, ScriptUse};
use super::{drmaa, forward};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::children::output_within;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::job::{Caller, Job, JobKind, Reasons};
use crate::policy::{self, Accepted, Call, Evaluation, Machine, Reading, Role};
use crate::profile::{ParsedRule, Profile, Settings};

/// The result of planning a call, with what the log and `explain` want to know about it.
pub struct PlannedCall<'p> {
    pub caller: ProcessCaller<'p>,
    pub evaluation: Evaluation<'p>,
    /// The error is the evaluator's refusal, or else the reason why the program cannot be started.
    pub plan: Result<Plan<'p>>,
}

/// Plans a call as its link runs it.
pub fn plan_call<'p>(profile: &'p Profile<'p>, call: Call<'p>) -> PlannedCall<'p> {
    let settings = boxed_settings(profile, call.command.file_name());
    let rules = policy::rules_to_try(&settings, call);
    plan_under(profile, settings, &rules, call, None)
}

/// Plans a call as its link would run it for another user, or for a member of other groups.
#[cold]
pub fn plan_call_as<'p>(
    identity: &Identity,
    profile: &'p Profile<'p>,
    call: Call<'p>,
) -> PlannedCall<'p> {
    let settings = boxed_settings(profile, call.command.file_name());
    let rules = settings.parsed_rules();
    plan_under(profile, settings, &rules, call, Some(identity))
}

/// The settings are large, and each copy on the stack would cost a call part of a page fault.
#[inline(never)]
fn boxed_settings<'p>(profile: &'p Profile<'p>, command: &[u8]) -> Box<Settings<'p>> {
    Box::new(profile.settings(command))
}

/// Plans a call under the given settings, without trying any rule. `doctor` and `libs` use this
/// with `settings_without_job`, to see a command as its link would run it.
pub fn plan_without_rules<'p>(
    profile: &'p Profile<'p>,
    settings: &Settings<'p>,
    call: Call<'p>,
) -> Result<Plan<'p>> {
    plan_under(profile, Box::new(settings.clone()), &[], call, None).plan
}

/// Returns a command's settings from the profile's files and from the rules that match this caller
/// without a job. They suit a command that hpcshim runs for itself, or does not run at all.
pub fn settings_without_job<'p>(profile: &'p Profile<'p>, call: Call) -> Result<Settings<'p>> {
    let mut settings = profile.settings(call.command.file_name());
    let rules = settings.parsed_rules();
    policy::add_callers_rules(&mut settings, &rules, &ProcessCaller::new(call), |_| true)?;
    Ok(settings)
}

/// Removes the settings that edit a call's arguments, for a plan that serves only to reach a host
/// or to load libraries. They may need a caller's variable, or a family that the profile does not
/// name. `submit.drmaa` stays, because it names a library.
pub fn clear_argument_edits(settings: &mut Settings) {
    let drmaa = settings.submit.drmaa.take();
    (settings.args, settings.args_after, settings.args_before_program) = Default::default();
    (settings.forward, settings.submit) = Default::default();
    settings.submit.drmaa = drmaa;
}

/// Evaluates a call under the given settings and rules, and plans it if it is accepted.
fn plan_under<'p>(
    profile: &'p Profile<'p>,
    settings: Box<Settings<'p>>,
    rules: &[ParsedRule<'p>],
    call: Call<'p>,
    identity: Option<&Identity>,
) -> PlannedCall<'p> {
    let guard = &Guard::read(call.env, profile, call.command);
    let call = Call { is_repeat: guard.has_applied_profile(), ..call };
    let mut caller = ProcessCaller::new(call);
    if let Some(identity) = identity {
        caller.assume(identity);
    }
    let ask = &|words: &[&[u8]]| match call.machine {
        Machine::Real => output_of(&mut client_command(profile, words, call.env).ok()?),
        Machine::Offline => None,
    };
    let (script, prepared) = (ScriptUse::default(), None);
    let mut source = ProcessSource { profile, call, caller: &caller, guard, ask, script, prepared };

    let mut evaluation = policy::evaluate(profile, settings, rules, call, &caller, &mut source);
    let plan = match &mut evaluation.verdict {
        Ok(accepted) => plan_accepted(
            accepted,
            &evaluation.settings,
            &evaluation.component_settings,
            &mut source,
        ),
        Err(refusal) => Err(refusal.clone()),
    };
    PlannedCall { caller, evaluation, plan }
}

/// Works out how the program of an accepted call is started.
#[inline(never)]
fn plan_accepted<'p>(
    accepted: &mut Accepted<'p>,
    settings: &Settings<'p>,
    component_settings: &[Settings<'p>],
    source: &mut ProcessSource<'_, 'p>,
) -> Result<Plan<'p>> {
    let ProcessSource { profile, call, caller, guard, .. } = *source;
    let program = policy::program_name(settings, call.command, call.env);
    let prepared = source.prepared.as_ref().expect("every accepted call has been prepared");
    let role = Role { program: program.file_name(), ..prepared.role };
    let mut reasons = std::mem::take(&mut accepted.reasons);

    let mut client = ClientCall { args: accepted.arguments(call.args), ..ClientCall::default() };
    client.launch = accepted.job.as_ref().map(|job| Launch {
        is_batch: job.request.kind == JobKind::Batch,
        wants_terminal: job.request.wants_terminal,
        exports: job.exports(),
    });
    let target_arg_count = accepted.site_args.for_target.len();
    let launcher = LauncherCall {
        role,
        settings,
        component_settings,
        source,
        client: &mut client,
        start: target_arg_count,
        reasons: &mut reasons,
    };
    launcher.edit()?;
    let missing_script = source.script.missing.take();
    let mut script = std::mem::take(&mut source.script);
    let has_name = |job: Job| job.semantics.name(&job.own[0]).is_some();
    script.scripts.naming_option.take_if(|_| accepted.final_job().is_some_and(has_name));
    restore_script(script, &mut client, target_arg_count, &mut reasons)?;

    let prepared = source.prepared.take().expect("it was there a moment ago");
    let Prepared { search, edits, mut env, destination, forwarding, .. } = prepared;
    let (library, expander) = (role.drmaa_library(settings), caller.expander());
    let mut tree = None;
    if let Some(library) = library {
        let (machine, reasons) = (call.machine, &mut reasons);
        tree =
            drmaa::configure(library, settings, &forwarding, machine, expander, &mut env, reasons)?;
    }
    for name in std::mem::take(&mut accepted.stale_variables) {
        reasons.add(None, show(&name), || "is unset, because it describes another job".into());
        env.set(name, None);
    }
    let listed = client.launch.as_ref().map_or(Vec::new(), |launch| {
        forward::keep_listed_values(&launch.exports, &edits, &mut env, &mut reasons)
    });

    let exec = match destination {
        Destination::Local(program) => {
            let local = LocalCall { profile, settings, role, guard, edits: &edits };
            local.plan(program, client, env, &mut reasons)?
        }
        Destination::Remote(host) => {
            let (search, edits, env, forwarding) = (&search, &edits, &env, &forwarding);
            let remote = RemoteCall { profile, call, search, role, edits, env, forwarding, listed };
            host.plan(&remote, client, &mut reasons)?
        }
    };
    let drmaa_library = library.and_then(|library| expander.path(library).ok());
    let (is_repeat, reasons) = (call.is_repeat, reasons.into_vec());
    Ok(Plan { exec, tree, drmaa_library, is_repeat, missing_script, reasons })
}

/// Arranges for the client to read the same script that hpcshim has read, by refilling a descriptor
/// or by naming a copy. The client's own arguments begin at `start`.
#[inline(never)]
fn restore_script(
    ScriptUse { mut scripts, copy, is_taken_as_empty, .. }: ScriptUse,
    client: &mut ClientCall,
    start: usize,
    reasons: &mut Reasons,
) -> Result<()> {
    if let Some(error) = scripts.lost_input.take() {
        return Err(error);
    }
    if is_taken_as_empty {
        reasons.add(None, "script", || {
            "is taken as empty: name it, or redirect standard input".into()
        });
    }
    client.inputs.append(&mut scripts.inputs);
    let Some((from_end, text)) = copy else { return Ok(()) };
    let index = client.args.len() - from_end;
    if scripts.sends_named {
        client.args[index] = remote::path_for_script(&client.args[index]);
        client.sent_script = Some((client.args[index].clone(), text));
    } else {
        client.args[index] = client.provide_file(text);
        client.args.splice(start..start, scripts.naming_option.take());
    }
    Ok(())
}

/// Returns the command with which hpcshim itself queries a scheduler's client. The client runs as
/// its link would run it, but without `refuse` and `args_before_program`. The profile's `args`
/// are kept only if they are needed to reach the client, as when the target is docker.
#[cold]
pub fn client_command(profile: &Profile, words: &[&[u8]], env: &Environment) -> Result<Command> {
    let call = Call { reading: Reading::Nothing, ..Call::new(words[0], &words[1..], env) };
    command_without_args(profile, call)
}

/// Works like `client_command`, but takes a whole call. If that call allows its request to be
/// parsed, the command also gets the forwarded variables.
#[cold]
pub fn command_without_args(profile: &Profile, call: Call) -> Result<Command> {
    let mut settings = settings_without_job(profile, call)?;
    (settings.refuse, settings.args_before_program) = Default::default();
    let program = policy::program_name(&settings, call.command, call.env);
    if !policy::is_indirect_target(&program, call.command) {
        (settings.args, settings.args_after) = (Vec::new(), Vec::new());
    }
    plan_without_rules(profile, &settings, call)?.exec.to_command()
}

/// Runs a client, and returns its output if it succeeds.
#[cold]
fn output_of(client: &mut Command) -> Option<Word> {
    let output = output_within(client, Duration::MAX).ok()?;
    output.status.success().then_some(output.stdout)
}
