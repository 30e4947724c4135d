//! `enforce`: prints the hook through which a scheduler's server applies a profile.

use std::cell::{OnceCell, RefCell};
use std::path::{self, PathBuf};

use nix::unistd::getuid;

use super::cli::OnError;
use super::clients::Clients;
use super::commands::env_for_checks;
use super::findings::Findings;
use super::output::Report;
use crate::base::bytes::{Bytes, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::invocation::Invocation;
use crate::base::source::Source;
use crate::base::user;
use crate::family::server::{HookSetup, HookUser};
use crate::presets;
use crate::profile::Profile;
use crate::server::Server;
use crate::server::trust::Trust;

pub fn report(
    mut source: Source,
    on_error: OnError,
    called: &Invocation,
    env: &Environment,
) -> Result<Report> {
    // Neither path is resolved, so that a site can switch a symlink to a new profile or release.
    source.path = absolute(Ok(source.path))?;
    let binary =
        absolute(called.path.map_or_else(std::env::current_exe, |it| Ok(it.as_path().into())))?;
    let env = &env_for_checks(env);
    let profile = &Profile::parse(&source, env, presets::NAMES)?;
    let server = Server::of_profile(profile)?;
    let warnings = Vec::from_iter(check_owners(server, profile, &binary, env)?);

    let preset = server.scheduler.family.name.as_bytes();
    let words = [path_bytes(&binary), b"judge", preset, path_bytes(&source.path)];
    let setup = HookSetup {
        command: words.map(<[u8]>::to_vec).into(),
        accepts_on_error: on_error == OnError::Accept,
    };
    let instructions = server.hook.instructions;
    Ok(Report { warnings, instructions, ..Report::fine((server.hook.print)(&setup)) })
}

fn absolute(path: std::io::Result<PathBuf>) -> Result<PathBuf> {
    path.and_then(path::absolute).map_err(|error| Error::io("find", ".".as_ref(), error))
}

/// Fails if the hook would open a path that a user controls. If the scheduler does not say who the
/// server's user is, whoever runs `enforce` is taken to be that, and the result is a warning.
fn check_owners(
    server: Server,
    profile: &Profile,
    binary: &std::path::Path,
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
