//! Which of the caller's variables go to the far host.

use super::far_call::FarCall;
use crate::base::bytes::Bytes;
use crate::job::{Exports, Forwarding};

/// Under "all variables", these keep the far host's values. docs/submit-host.md lists them.
const HOST_BOUND: &str = "HOSTNAME HOST HOME USER LOGNAME SHELL MAIL TMPDIR DISPLAY XAUTHORITY \
    KRB5CCNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX TMUX_PANE STY";
const HOST_BOUND_PREFIXES: &str = "SSH_ XDG_SESSION_ HPCSHIM_";

/// The far shell's own. It would refuse some, and others would change how it runs.
const OF_THE_SHELL: &str =
    "PWD OLDPWD SHLVL _ UID EUID PPID OPTIND SHELLOPTS BASHOPTS BASH_VERSINFO";

/// The caller's variables that the far command gets, with their values as the profile leaves them.
pub fn to_send<'f>(far: &'f FarCall, exports: Option<&Exports>) -> Vec<(&'f [u8], &'f [u8])> {
    let client_prefixes = far.role.preset.map_or("", |preset| preset.family().client_variables);
    let is_wanted = |name: &[u8]| {
        // Every client reads and prints times in the caller's zone.
        name == b"TZ"
            || begins_with_any(name, client_prefixes)
            || exports.is_some_and(|exports| reaches_job(name, exports, far.forwarding))
    };
    let is_sent = |name: &[u8]| {
        // What only the profile sets is applied there, to the far host's own values.
        let is_callers = far.env.inherited(name).is_some();
        is_callers && is_wanted(name) || far.listed.iter().any(|listed| listed == name)
    };
    let can_be_held = |name: &[u8]| !name.is_empty() && !name.is_one_of(OF_THE_SHELL);
    far.env.variables().filter(|(name, _)| is_sent(name) && can_be_held(name)).collect()
}

fn reaches_job(name: &[u8], exports: &Exports, forwarding: &Forwarding) -> bool {
    let is_host_bound = name.is_one_of(HOST_BOUND) || begins_with_any(name, HOST_BOUND_PREFIXES);
    exports.all && !is_host_bound
        || exports.names.iter().any(|named| named == name)
        || forwarding.contains(name)
}

fn begins_with_any(name: &[u8], prefixes: &str) -> bool {
    prefixes.as_bytes().words().any(|prefix| name.starts_with(prefix))
}
