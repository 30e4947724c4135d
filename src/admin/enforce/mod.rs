//! `enforce`: prints the hook through which a scheduler's server applies a profile.

mod inactive;
mod judged_twice;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::Path;

use nix::unistd::getuid;

use super::cli::OnError;
use super::clients::Clients;
use super::commands::{Command, env_for_checks};
use super::findings::Findings;
use super::output::Report;
use super::{paths, sample, variants};
use crate::base::bytes::path_bytes;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::invocation::Invocation;
use crate::base::source::Source;
use crate::base::user;
use crate::family::server::{HookSetup, HookUser};
use crate::policy::on_server::drop_settings_of_link;
use crate::profile::{Expander, Profile};
use crate::server::Server;
use crate::server::trust::Trust;
use crate::{policy, presets};

pub fn report(
    mut source: Source,
    on_error: OnError,
    called: &Invocation,
    env: &Environment,
) -> Result<Report> {
    // The paths are made absolute, but their symlinks are not resolved, so that a site can point a
    // symlink at a new profile or release without printing the hook again.
    source.path = paths::absolute(&source.path)?;
    let binary = paths::own_binary(called)?;
    let env = &env_for_checks(env);
    let profile = &Profile::parse(&source, env, presets::NAMES)?;
    let server = Server::of_profile(profile)?;
    let mut warnings = Vec::from_iter(check_owners(server, profile, &binary, env)?);
    let launchers = &launchers(server, profile, env);
    launchers.iter().try_for_each(|command| check_usable(server, command, env))?;
    warnings.append(&mut inactive::find(server, launchers, profile));
    warnings.append(&mut rules_that_judge_twice(server, profile, env));
    // The commands share most of a profile, and so have the same warnings.
    let mut seen = BTreeSet::new();
    warnings.retain(|warning| seen.insert(warning.to_string()));

    let preset = server.scheduler.family.name.as_bytes();
    let words = [path_bytes(&binary), b"judge", preset, path_bytes(&source.path)];
    let setup = HookSetup {
        command: words.map(<[u8]>::to_vec).into(),
        accepts_on_error: on_error == OnError::Accept,
    };
    let instructions = server.hook.instructions;
    Ok(Report { warnings, instructions, ..Report::fine((server.hook.print)(&setup)) })
}

/// Returns a warning for each rule that may refuse or change a job which a link has made.
pub fn rules_that_judge_twice(server: Server, profile: &Profile, env: &Environment) -> Vec<Error> {
    launchers(server, profile, env).iter().flat_map(|it| judged_twice::find(server, it)).collect()
}

fn launchers<'p>(server: Server, profile: &'p Profile, env: &Environment) -> Vec<Command<'p>> {
    server.launchers().map(|name| Command::new(profile, name, env)).collect()
}

/// Fails if the profile has a mistake, in any of its rules, that would make the hook fail.
fn check_usable(server: Server, command: &Command, env: &Environment) -> Result<()> {
    let Some(grammar) = command.role().job_grammar() else { return Ok(()) };
    variants::invalid_tests(command).into_iter().try_for_each(Err)?;
    let owner = sample::owners_variables();
    for variant in [command].into_iter().chain(&variants::of(command, env)) {
        let mut settings = variant.settings.clone();
        drop_settings_of_link(&mut settings);
        policy::validate_constraint(&settings.submit, server.scheduler)?;
        policy::read_licenses(&settings.submit, server.scheduler)?;
        policy::read_values(&settings.submit, &settings, grammar, &Expander::new(&owner))?;
    }
    Ok(())
}

/// Fails if the hook would open a path that a user controls. If the scheduler does not say which
/// account the server runs as, the caller of `enforce` is assumed to be that account, and a warning
/// about that assumption is returned.
fn check_owners(
    server: Server,
    profile: &Profile,
    binary: &Path,
    env: &Environment,
) -> Result<Option<Error>> {
    let HookUser::Server(ask_for_name) = server.hook.user else { return Ok(None) };
    let (servers_uid, warning) = (OnceCell::new(), RefCell::new(None));
    let find_uid = || {
        let name = ask_for_name(&mut Clients::new(profile, env, &mut Findings::default()));
        let account = name.and_then(|name| user::account_named(&name).ok()?);
        account.map(|account| account.uid).unwrap_or_else(|| {
            let cause = "some of the files are yours and not root's, and the scheduler did not say \
                whether the server runs as you. If it does not, the hook fails for every job";
            warning.replace(Some(Error::new(cause).fix("give the files to root")));
            getuid().as_raw()
        })
    };
    let trust = Trust { is_servers_uid: &|uid| uid == *servers_uid.get_or_init(find_uid) };
    trust.check_path(binary)?;
    trust.check_path(&profile.source().path)?;
    trust.check_profile(&trust.parse(profile.source())?, server)?;
    Ok(warning.take())
}
