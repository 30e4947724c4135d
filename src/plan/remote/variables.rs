//! Which of the caller's variables go to the far host.

use crate::base::bytes::Bytes;
use crate::base::environment::Environment;
use crate::job::{Exports, Forward, Job, Kind};
use crate::plan::role::Role;
use crate::schedulers;

/// Under "all variables", these keep the far host's values. docs/submit-host.md lists them.
const HOST_BOUND: &str = "HOSTNAME HOST HOME USER LOGNAME SHELL MAIL TMPDIR DISPLAY XAUTHORITY \
    KRB5CCNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX TMUX_PANE STY";
const HOST_BOUND_PREFIXES: &str = "SSH_ XDG_SESSION_ HPCSHIM_";

/// The far shell's own. It would refuse some, and others would change how it runs.
const OF_THE_SHELL: &str =
    "PWD OLDPWD SHLVL _ UID EUID PPID OPTIND SHELLOPTS BASHOPTS BASH_VERSINFO";

/// Other users can read a command line, so a submission's variables go ahead of its script, on
/// standard input. Every other call needs that for itself.
pub fn travel_unseen(job: Option<&Job>) -> bool {
    job.is_some_and(|job| job.kind == Kind::Batch)
}

/// The caller's variables that the far command gets, with their values as the profile leaves them.
pub fn to_send<'e>(
    env: &'e Environment,
    role: Role,
    job: Option<&Job>,
    forward: &[Forward],
) -> Vec<(&'e [u8], &'e [u8])> {
    let client_prefixes = role.preset.map_or("", |preset| preset.family().client_variables);
    let is_wanted = |name: &[u8]| {
        begins_with_any(name, client_prefixes)
            || job.is_some_and(|job| reaches_job(name, &job.exports, forward))
    };
    let may_go = |name: &[u8]| {
        !name.is_empty() && !name.is_one_of(OF_THE_SHELL) && (travel_unseen(job) || !is_token(name))
    };
    // What only the profile sets is applied there, to the far host's own values.
    let callers = env.variables().filter(|(name, _)| env.inherited(name).is_some());
    callers.filter(|(name, _)| is_wanted(name) && may_go(name)).collect()
}

fn reaches_job(name: &[u8], exports: &Exports, forward: &[Forward]) -> bool {
    let is_host_bound = name.is_one_of(HOST_BOUND) || begins_with_any(name, HOST_BOUND_PREFIXES);
    exports.all && !is_host_bound
        || exports.names.iter().any(|named| named == name)
        || forward.iter().any(|variable| variable.name == name)
}

fn is_token(name: &[u8]) -> bool {
    schedulers::ALL.iter().any(|scheduler| name.is_one_of(scheduler.token_variables))
}

fn begins_with_any(name: &[u8], prefixes: &str) -> bool {
    prefixes.as_bytes().words().any(|prefix| name.starts_with(prefix))
}
