//! Which of the caller's variables go to the far host.

use crate::base::bytes::Bytes;
use crate::base::environment::Environment;
use crate::launchers::Exports;
use crate::preset::Preset;

/// Under "all variables", these keep the far host's values. docs/submit-host.md lists them.
const HOST_BOUND: &str = "HOSTNAME HOST HOME USER LOGNAME SHELL MAIL TMPDIR DISPLAY XAUTHORITY \
    KRB5CCNAME DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX TMUX_PANE STY";
const HOST_BOUND_PREFIXES: &str = "SSH_ XDG_SESSION_ HPCSHIM_";

/// The far shell's own. It would refuse some, and others would change how it runs.
const OF_THE_SHELL: &str =
    "PWD OLDPWD SHLVL _ UID EUID PPID OPTIND SHELLOPTS BASHOPTS BASH_VERSINFO";

/// The caller's variables that the far command gets, with their values as the profile leaves them.
pub fn to_send<'e>(
    env: &'e Environment,
    family: Option<Preset>,
    exports: &Exports,
    is_hidden: bool,
) -> Vec<(&'e [u8], &'e [u8])> {
    // What the clients read themselves.
    let client_prefixes = match family {
        Some(Preset::Slurm) => {
            "SLURM_ SBATCH_ SALLOC_ SRUN_ SQUEUE_ SINFO_ SCANCEL_ SCONTROL_ SACCT_ SPRIO_"
        }
        Some(Preset::GridEngine) => "SGE_",
        Some(Preset::Pbs | Preset::Torque) => "PBS_",
        Some(Preset::Lsf) => "LSF_ LSB_ BSUB_",
        Some(Preset::OpenMpi | Preset::Mpich) | None => "",
    };
    let begins = |name: &[u8], prefixes: &str| {
        prefixes.as_bytes().words().any(|prefix| name.starts_with(prefix))
    };
    let is_sent = |name: &[u8]| {
        let is_host_bound = name.is_one_of(HOST_BOUND) || begins(name, HOST_BOUND_PREFIXES);
        let is_wanted = exports.names.iter().any(|named| named == name)
            || begins(name, client_prefixes)
            || exports.all && !is_host_bound;
        // A token that lets anyone act as the user never goes on a command line.
        is_wanted
            && !name.is_empty()
            && !name.is_one_of(OF_THE_SHELL)
            && (is_hidden || name != b"SLURM_JWT")
    };
    // What only the profile sets is applied there, to the far host's own values.
    env.variables().filter(|&(name, _)| env.inherited(name).is_some() && is_sent(name)).collect()
}
