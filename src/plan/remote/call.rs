//! A call that will run on another host: which of the caller's variables it gets, whether it needs
//! standard input, and the names of its temporary files.

use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, stdin, stdout};

use nix::sys::stat::{SFlag, fstat, makedev};

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::family::Starts;
use crate::job::{Exports, Forwarding};
use crate::plan::edits::Edits;
use crate::plan::planned::{ClientCall, Launch};
use crate::plan::program::ProgramSearch;
use crate::policy::{Call, Reading, Role};
use crate::profile::Profile;

/// An accepted call whose program is on a remote host. The planner makes it, and `Host` builds the
/// setup script from it.
pub struct RemoteCall<'f, 'p> {
    pub profile: &'f Profile<'p>,
    pub call: Call<'p>,
    pub search: &'f ProgramSearch<'p>,
    pub role: Role<'f>,
    pub edits: &'f Edits<'p>,
    /// The caller's environment with `edits` applied.
    pub env: &'f Environment<'p>,
    pub forwarding: &'f Forwarding<'p>,
    /// The variables that `keep_listed_values` has set to a value from the user's request.
    pub listed: Vec<Word>,
}

impl RemoteCall<'_, '_> {
    /// Whether the remote command must get the caller's standard input. ssh reads all the input
    /// that it can get, even for a command that reads none. That would end a loop such as `while
    /// read id; do scancel $id; done <ids` after its first pass.
    pub fn needs_input(&self, ClientCall { args, inputs, launch, .. }: &ClientCall) -> bool {
        if self.call.reading == Reading::Nothing || !inputs.is_empty() || has_no_input() {
            return false;
        }
        let Role { launcher, preset, program, .. } = self.role;
        match (launch, launcher, preset.map(|preset| preset.family())) {
            (Some(launch), ..) => !launch.is_batch,
            (None, Some(known), _) => known.launcher.starts != Starts::Batch,
            (None, None, Some(family)) if family.has(program) => {
                (family.reads_input)(program, args)
            }
            _ => true,
        }
    }
}

/// Whether standard input is closed, or is /dev/null.
fn has_no_input() -> bool {
    let Ok(status) = fstat(stdin()) else { return true };
    status.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFCHR.bits()
        && status.st_rdev == makedev(1, 3)
}

/// Whether ssh should allocate a terminal. A terminal merges standard output and standard error, so
/// `srun app > file` gets one only if the request asks for it.
pub fn gets_terminal(launch: &Launch) -> bool {
    !launch.is_batch && stdin().is_terminal() && (launch.wants_terminal || stdout().is_terminal())
}

/// The variables that keep the remote host's values even if the request exports all variables.
/// docs/repair/submit-host.md lists them.
const HOST_BOUND: &str = "HOSTNAME HOST HOME USER LOGNAME SHELL MAIL TMPDIR DISPLAY XAUTHORITY \
    KRB5CCNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX TMUX_PANE STY";
const HOST_BOUND_PREFIXES: &str = "SSH_ XDG_SESSION_ HPCSHIM_";

/// The variables that the remote shell maintains itself, which are never sent. The shell would
/// refuse to set some of them, and others would change how it runs.
const SHELL_VARIABLES: &str =
    "PWD OLDPWD SHLVL _ UID EUID PPID OPTIND SHELLOPTS BASHOPTS BASH_VERSINFO";

/// Returns the caller's variables that the remote command gets, with their values after the
/// profile's edits.
pub fn variables_to_send<'f>(
    remote: &'f RemoteCall,
    exports: Option<&Exports>,
) -> Vec<(&'f [u8], &'f [u8])> {
    let client_prefixes = remote.role.preset.map_or("", |preset| preset.family().client_variables);
    let is_wanted = |name: &[u8]| {
        // TZ is always sent, so that a client reads and prints times in the caller's time zone.
        name == b"TZ"
            || begins_with_any(name, client_prefixes)
            || exports.is_some_and(|exports| reaches_job(name, exports, remote.forwarding))
    };
    let is_sent = |name: &[u8]| {
        // A variable that only the profile sets is not sent, because the setup script applies the
        // profile's edits to the remote host's own value.
        let is_callers = remote.env.inherited(name).is_some();
        is_callers && is_wanted(name) || remote.listed.iter().any(|listed| listed == name)
    };
    let can_be_set = |name: &[u8]| !name.is_empty() && !name.is_one_of(SHELL_VARIABLES);
    remote.env.variables().filter(|(name, _)| is_sent(name) && can_be_set(name)).collect()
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

/// Returns a name for a temporary file that no other user can guess.
pub fn unique_name() -> Word {
    format!("hpcshim-call-{:016x}", RandomState::new().hash_one(())).into_bytes()
}

/// Returns the path on the remote host for a script that is sent there. The script keeps its file
/// name, because the scheduler names the job after it.
pub fn path_for_script(name: &[u8]) -> Word {
    [b"/tmp/", &unique_name()[..], b"/", name.file_name()].concat()
}
