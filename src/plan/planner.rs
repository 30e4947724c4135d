//! The steps from a call to its Plan, in their order.

use std::process::Command;
use std::time::Duration;

use super::arguments::{self, Arguments};
use super::call::{Call, IN_HOOK, Machine, Reading};
use super::edit::Pass;
use super::edits::Edits;
use super::guard::Guard;
use super::local::LocalCall;
use super::planned::Plan;
use super::program::{Program, Wanted};
use super::reasons::Reasons;
use super::remote::{FarCall, Host};
use super::request::{Earlier, Request, Rewritten};
use super::role::Role;
use super::world::settings_without_job;
use super::{drmaa, forward, listed};
use crate::base::bytes::{Word, show};
use crate::base::children::output_within;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::grammar::Surroundings;
use crate::job::Rules;
use crate::policy;
use crate::presets::KnownLauncher;
use crate::profile::{Expander, Profile, Settings};

/// Where the real program runs.
enum Destination<'a> {
    Here(Program),
    There(Host<'a>),
}

/// For settings that no rule has had a part in by way of the job.
pub fn plan<'a>(
    profile: &'a Profile<'a>,
    settings: &'a Settings<'a>,
    call: Call<'a>,
) -> Result<Plan<'a>> {
    plan_after(Earlier::default(), profile, settings, call)
}

pub(super) fn plan_after<'a>(
    earlier: Earlier<'a>,
    profile: &'a Profile<'a>,
    settings: &'a Settings<'a>,
    call: Call<'a>,
) -> Result<Plan<'a>> {
    let expander = Expander::new(call.env);
    let mut reasons = if call.wants_reasons { Reasons::wanted() } else { Reasons::unwanted() };
    let is_bypassed = call.is_bypassed();
    if is_bypassed {
        let text = "is set, so the profile only finds the program";
        reasons.add(None, "HPCSHIM_BYPASS", || text.into());
    } else if let Some(message) = &settings.refuse {
        let text = message.text.trim_end();
        return Err(message.error(format!("{} is refused: {text}", show(call.command))));
    }

    let wanted = Wanted::new(settings, call.command, &expander)?;
    let role = Role::of(settings, call.command, &wanted.name);
    let guard = Guard::read(call.env, profile, call.command);
    let pass = if guard.has_applied_profile() { Pass::Repeat } else { Pass::First };

    // The environment comes first, because the program may be on the PATH that the profile gives.
    let edits = edits_for(call, settings, &wanted, &expander)?;
    let mut env = call.env.clone();
    edits.apply(&mut env, pass, &mut reasons);
    if env.get(IN_HOOK.as_bytes()).is_some() {
        env.set(IN_HOOK.as_bytes(), None);
    }

    // Before any script is read: a program that is missing must not cost the caller's input.
    let destination = match &settings.remote {
        None => Destination::Here(wanted.find_on(call.machine, &env, &guard, &mut reasons)?),
        Some(remote) => Destination::There(Host::new(remote, &expander)?),
    };

    let typed: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
    let gets_args = pass == Pass::First && (!is_bypassed || wanted.is_another_than(call.command));
    let (mut args, mut of_components) =
        (Arguments { words: typed, ..Arguments::default() }, Vec::new());
    if gets_args {
        args = arguments::with_profiles(
            args.words,
            settings,
            call.command,
            &wanted,
            &expander,
            &mut reasons,
        )?;
        for own in earlier.components {
            of_components.push(arguments::expand(
                &own.args,
                "in front of a component of",
                &expander,
                &mut reasons,
            )?);
        }
    }
    let (mut rules, mut tree) = (Rules::default(), None);
    if is_bypassed {
        env = call.env.clone();
    } else {
        rules = read_rules(settings, earlier.components, role, &edits, &env, &expander)?;
        if let Some(library) = role.drmaa_library(settings) {
            tree = drmaa::carry(
                library,
                settings,
                &mut rules,
                call.machine,
                &expander,
                &mut env,
                &mut reasons,
            )?;
        }
    }

    let (program, directory) = match &destination {
        Destination::Here(program) => (Some(program.path.as_slice()), None),
        Destination::There(host) => (None, host.directory_seen_from(call.env)),
    };
    let directory = directory.as_deref();
    let site_options = &settings.spank_options;
    let around = Surroundings { env: &env, program, directory, is_blind: false, site_options };
    let ask = |words: &[&[u8]]| match call.machine {
        Machine::Real => answer_of(&mut client_command(profile, words, call.env).ok()?),
        Machine::Offline => None,
    };
    let request = Request { profile, settings, call, role, rules: &rules, ask: &ask, earlier };
    let mut rewritten = request.rewrite(args.words, of_components, &around, &mut reasons)?;
    rewritten.args.splice(..0, args.for_target);
    let absent_script = rewritten.absent_script.take();
    let listed = adjust_to_request(&mut rewritten, &edits, &mut env, &mut reasons);

    let exec = match destination {
        Destination::Here(program) => {
            let local = LocalCall { profile, settings, role, guard: &guard, edits: &edits };
            local.run(program, rewritten, env, &mut reasons)?
        }
        Destination::There(host) => {
            let forward = &rules.forward;
            let far =
                FarCall { call, wanted: &wanted, role, edits: &edits, env: &env, forward, listed };
            host.run(&far, rewritten, &mut reasons)?
        }
    };
    let is_repeat = pass == Pass::Repeat;
    let drmaa_library = role.drmaa_library(settings).and_then(|it| expander.path(it).ok());
    Ok(Plan { exec, tree, drmaa_library, is_repeat, absent_script, reasons: reasons.into_vec() })
}

fn edits_for<'a>(
    call: Call,
    settings: &'a Settings<'a>,
    wanted: &Wanted,
    expander: &Expander,
) -> Result<Edits<'a>> {
    if call.is_bypassed() {
        return if wanted.searches_path {
            Edits::of_path_alone(settings, expander)
        } else {
            Ok(Edits::default())
        };
    }
    let mut edits = Edits::new(settings, expander)?;
    if call.machine == Machine::Real && !edits.missing.is_empty() {
        return Err(edits.missing.swap_remove(0));
    }
    Ok(edits)
}

/// The changes of the environment that only a request's reading shows to be needed. Returns the
/// names of the variables that were set.
fn adjust_to_request(
    rewritten: &mut Rewritten,
    edits: &Edits,
    env: &mut Environment,
    reasons: &mut Reasons,
) -> Vec<Word> {
    for name in std::mem::take(&mut rewritten.unset) {
        reasons.add(None, show(&name), || "is unset, because it describes another job".into());
        env.set(name, None);
    }
    match &rewritten.job {
        Some(job) => listed::keep_values(&job.exports, edits, env, reasons),
        None => Vec::new(),
    }
}

/// Runs a client for a question of hpcshim's own: as its link would, less the profile's refusal,
/// and the arguments that are not needed to reach it.
#[cold]
pub fn client_command(profile: &Profile, words: &[&[u8]], env: &Environment) -> Result<Command> {
    let call = Call { reading: Reading::Nothing, ..Call::new(words[0], &words[1..], env) };
    command_without_args(profile, call)
}

/// The same, for a call that may be read, and so get what the profile forwards.
#[cold]
pub fn command_without_args(profile: &Profile, call: Call) -> Result<Command> {
    let (command, env) = (call.command, call.env);
    let mut settings = settings_without_job(profile, call)?;
    settings.refuse = None;
    if !Wanted::new(&settings, command, &Expander::new(env))?.is_another_than(command) {
        (settings.args, settings.args_after) = (Vec::new(), Vec::new());
    }
    plan(profile, &settings, call)?.exec.to_command()
}

/// What the profile makes of the arguments if no script, variable or file of options has a say.
#[cold]
pub fn arguments_without_files<'a>(
    profile: &'a Profile<'a>,
    settings: &'a Settings<'a>,
    call: Call<'a>,
) -> Result<Vec<Word>> {
    let (expander, reasons) = (&Expander::new(call.env), &mut Reasons::unwanted());
    let wanted = Wanted::new(settings, call.command, expander)?;
    let role = Role::of(settings, call.command, &wanted.name);
    let typed = call.args.iter().map(|arg| arg.to_vec()).collect();
    let args = arguments::with_profiles(typed, settings, call.command, &wanted, expander, reasons)?;
    let rules =
        &read_rules(settings, &[], role, &Edits::default(), &Environment::new(&[]), expander)?;
    let request = Request {
        profile,
        settings,
        call,
        role,
        rules,
        ask: &|_| None,
        earlier: Earlier::default(),
    };
    let rewritten = request.rewrite(
        args.words,
        Vec::new(),
        &Surroundings::blind(call.env, settings),
        reasons,
    )?;
    Ok([args.for_target, rewritten.args].concat())
}

/// The rules that this command obeys. One that it should obey and cannot is an error.
fn read_rules<'a>(
    settings: &'a Settings<'a>,
    of_components: &'a [Settings<'a>],
    role: Role,
    edits: &Edits<'a>,
    env: &Environment,
    expander: &Expander,
) -> Result<Rules<'a>> {
    if role.launcher.is_none() {
        role.check_that_no_rule_is_lost(settings)?;
        if settings.submit.drmaa.is_none() {
            return Ok(Rules::default());
        }
    }
    let forward = forward::variables(settings, role, edits, env)?;
    let of_scheduler =
        |known: KnownLauncher| known.preset.scheduler().zip(known.launcher.vocabulary);
    let Some((scheduler, vocabulary)) = role.launcher.and_then(of_scheduler) else {
        return Ok(Rules { forward, ..Rules::default() });
    };
    let read = |settings| policy::read_rules(settings, scheduler, vocabulary, expander);
    Ok(Rules {
        forward,
        of_components: of_components.iter().map(read).collect::<Result<_>>()?,
        ..read(settings)?
    })
}

/// What a client prints, if it succeeds.
#[cold]
fn answer_of(client: &mut Command) -> Option<Word> {
    let output = output_within(client, Duration::MAX).ok()?;
    output.status.success().then_some(output.stdout)
}
