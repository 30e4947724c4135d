//! The steps from a call to its Plan, in their order.

use std::process::Command;

use super::call::{Call, Reading};
use super::edit::Pass;
use super::edits::Edits;
use super::guard::{self, Guard};
use super::planned::{Client, Exec, Plan};
use super::program::{Program, Wanted};
use super::reasons::Reasons;
use super::remote::Host;
use super::request::{Request, Rewritten};
use super::role::Role;
use super::{command_scope, drmaa, forward, helpers, listed};
use crate::base::bytes::{Word, show};
use crate::base::child::answer_of;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::grammar::Surroundings;
use crate::job::Rules;
use crate::policy;
use crate::profile::{Expander, Profile, Scalar, Settings};

/// Where the real program runs.
enum Destination<'a> {
    Here(Program),
    There(Host<'a>),
}

pub fn plan<'a>(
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
    let mut edits = if !is_bypassed {
        Edits::new(settings, &expander)?
    } else if wanted.searches_path {
        Edits::of_path_alone(settings, &expander)?
    } else {
        Edits::default()
    };
    let mut env = call.env.clone();
    edits.apply(&mut env, pass, &mut reasons);

    // Before any script is read: a program that is missing must not cost the caller's input.
    let destination = match &settings.remote {
        None => Destination::Here(wanted.find(&env, &guard, &mut reasons)?),
        Some(remote) => Destination::There(Host::new(remote, &expander)?),
    };

    let mut args: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
    let (mut rules, mut tree) = (Rules::default(), None);
    if is_bypassed {
        (edits, env) = (Edits::default(), call.env.clone());
    } else {
        if pass == Pass::First {
            args = with_profiles_args(args, settings, &expander, &mut reasons)?;
        }
        rules = read_rules(settings, role, &edits, &env, &expander)?;
        if let Some(library) = role.drmaa_library(settings) {
            tree = drmaa::carry(library, settings, &mut rules, &expander, &mut env, &mut reasons)?;
        }
    }

    let (program, directory) = match &destination {
        Destination::Here(program) => (Some(program.path.as_slice()), None),
        Destination::There(host) => (None, host.directory.as_deref()),
    };
    let around =
        Surroundings { env: &env, program, directory, site_options: &settings.spank_options };
    let ask = |words: &[&[u8]]| answer_of(&mut client_command(profile, words, call.env).ok()?);
    let request = Request { profile, settings, call, role, rules: &rules, ask: &ask };
    let mut rewritten = request.rewrite(args, &around, &mut reasons)?;
    for name in std::mem::take(&mut rewritten.unset) {
        reasons.add(None, show(&name), || "is unset, because it describes another job".into());
        env.set(name, None);
    }
    let mut listed = Vec::new();
    if let Some(job) = &rewritten.job {
        listed = listed::keep_values(&job.exports, &edits, &mut env, &mut reasons);
    }

    let exec = match destination {
        Destination::Here(program) => {
            if program.is_from_path {
                guard.extend(&program.path, program.identity, &mut env)?;
                let text = "guards against loops, because the program was found on PATH";
                reasons.add(None, guard::VARIABLE, || text.into());
            }
            helpers::extend_path(role.helpers(), &program.path, &mut env, &mut reasons);
            let argv0 = helpers::argv0(role.helpers(), &program.path, &profile.source.path);
            run_here(program, &argv0, rewritten, env, &edits, &mut reasons)?
        }
        Destination::There(host) => {
            let job = rewritten.job.as_ref();
            let mut setup = host.setup(&wanted, &edits, &env, role, job, &rules)?;
            for name in &listed {
                setup.export(name, env.get(name).unwrap_or_default());
            }
            host.run(setup, &wanted, rewritten, call.env, &mut reasons)?
        }
    };
    Ok(Plan { exec, tree, is_repeat: pass == Pass::Repeat, reasons: reasons.into_vec() })
}

/// Runs a client for a question of hpcshim's own: as its link would, less the profile's arguments
/// and refusal.
#[cold]
pub fn client_command(profile: &Profile, words: &[&[u8]], env: &Environment) -> Result<Command> {
    let (command, args) = (words[0], &words[1..]);
    let mut settings = profile.settings(command);
    (settings.args, settings.args_after, settings.refuse) = (Vec::new(), Vec::new(), None);
    let call = Call { command, args, env, reading: Reading::Nothing, wants_reasons: false };
    Ok(plan(profile, &settings, call)?.exec.to_command())
}

/// The user's arguments, between `args` and `args_after`.
fn with_profiles_args<'a>(
    mut users: Vec<Word>,
    settings: &Settings<'a>,
    expander: &Expander,
    reasons: &mut Reasons<'a>,
) -> Result<Vec<Word>> {
    if settings.args.is_empty() && settings.args_after.is_empty() {
        return Ok(users);
    }
    let mut expand = |texts: &[Scalar<'a>], place: &str| -> Result<Vec<Word>> {
        let mut args = Vec::new();
        for text in texts {
            let arg = expander.value(text)?;
            let why = || format!("{} goes {place} the user's", show(&arg));
            reasons.add(Some(text.at), "argument", why);
            args.push(arg);
        }
        Ok(args)
    };
    let mut args = expand(&settings.args, "in front of")?;
    args.append(&mut users);
    args.append(&mut expand(&settings.args_after, "behind")?);
    Ok(args)
}

/// The rules that this command obeys. One that it should obey and cannot is an error.
fn read_rules<'a>(
    settings: &'a Settings<'a>,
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
    let forward = forward::variables(settings, edits, env)?;
    let rules = match role.launcher.and_then(|known| known.preset.scheduler()) {
        Some(scheduler) => policy::read_rules(&settings.submit, scheduler, expander)?,
        None => Rules::default(),
    };
    Ok(Rules { forward, ..rules })
}

fn run_here<'a>(
    program: Program,
    argv0: &[u8],
    Rewritten { mut args, inputs, .. }: Rewritten,
    env: Environment<'a>,
    edits: &Edits<'a>,
    reasons: &mut Reasons<'a>,
) -> Result<Exec<'a>> {
    let (path, arg_count) = (program.path, args.len());
    let loader_lists = edits.private.as_ref().and_then(|private| private.lists(&env));
    let (executed, mut argv) = match edits.private.as_ref().zip(loader_lists.as_ref()) {
        Some((private, lists)) => {
            let text = "is started by its dynamic loader, so that only it gets the libraries";
            reasons.add(Some(private.at), "program", || text.into());
            command_scope::command(&path, argv0, lists).map_err(|error| error.at(private.at))?
        }
        None => (path.clone(), vec![argv0.to_vec()]),
    };
    argv.append(&mut args);
    let client = Client::Local { path, arg_count, loader_lists };
    Ok(Exec { program: executed, argv, env, inputs, client })
}
