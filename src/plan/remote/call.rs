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

pub struct RemoteCall<'f, 'p> {
    pub call: Call<'p>,
    pub wanted: &'f ProgramSearch<'p>,
    pub role: Role<'f>,
    pub edits: &'f Edits<'p>,
    /// With those edits.
    pub env: &'f Environment<'p>,
    pub forwarding: &'f Forwarding<'p>,
    /// The variables that have taken a value from the request.
    pub listed: Vec<Word>,
}

impl RemoteCall<'_, '_> {
    /// ssh reads all the input that it can get. For a command that reads none, that would cut a
    /// loop such as `while read id; do scancel $id; done <ids` short.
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

/// A terminal merges the two output streams, so `srun app > file` gets none unless it asks.
pub fn gets_terminal(launch: &Launch) -> bool {
    !launch.is_batch && stdin().is_terminal() && (launch.wants_terminal || stdout().is_terminal())
}

/// Under "all variables", these keep the far host's values. docs/submit-host.md lists them.
const HOST_BOUND: &str = "HOSTNAME HOST HOME USER LOGNAME SHELL MAIL TMPDIR DISPLAY XAUTHORITY \
    KRB5CCNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX TMUX_PANE STY";
const HOST_BOUND_PREFIXES: &str = "SSH_ XDG_SESSION_ HPCSHIM_";

/// The far shell's own. It would refuse some, and others would change how it runs.
const OF_THE_SHELL: &str =
    "PWD OLDPWD SHLVL _ UID EUID PPID OPTIND SHELLOPTS BASHOPTS BASH_VERSINFO";

/// The caller's variables that the far command gets, with their values as the profile leaves them.
pub fn variables_to_send<'f>(
    far: &'f RemoteCall,
    exports: Option<&Exports>,
) -> Vec<(&'f [u8], &'f [u8])> {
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

/// One that no other user can guess.
pub fn unique_name() -> Word {
    format!("hpcshim-call-{:016x}", RandomState::new().hash_one(())).into_bytes()
}

/// Where a script that is sent will lie. It keeps its file name, after which the job is named.
pub fn path_for_script(name: &[u8]) -> Word {
    [b"/tmp/", &unique_name()[..], b"/", name.file_name()].concat()
}
