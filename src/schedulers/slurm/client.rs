//! The three clients that create a job, and the keys under which their options are kept.

use crate::base::bytes::{Bytes, Word};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Sbatch,
    Srun,
    Salloc,
}

/// The variable that Slurm sets inside a job.
pub const JOB_ID: &str = "SLURM_JOB_ID";

/// The options that common/slurm_opt.c does not mark `reset_each_pass`.
const INHERITED: &str = "--account --acctg-freq --array --batch --bbf --begin --chdir \
    --cluster-constraint --clusters --comment --container --deadline --delay-boot --dependency \
    --epilog --error --exact --exclude --export --export-file --extra --get-user-env --hold \
    --immediate --input --job-name --kill-on-invalid-dep --mcs-label --mem --mpi --nice --no-kill \
    --no-requeue --open-mode --output --prefer --priority --profile --prolog --propagate --pty \
    --qos --reboot --requeue --reservation --signal --task-epilog --task-prolog --time --time-min \
    --wait-all-nodes --wckey --x11";

impl Client {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Srun => "srun",
            Self::Salloc => "salloc",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Sbatch, Self::Srun, Self::Salloc].into_iter().find(|client| client.name() == name)
    }

    /// Returns the prefix of the variables that set this client's options.
    pub fn variable_prefix(self) -> &'static str {
        match self {
            Self::Sbatch => "SBATCH_",
            Self::Srun => "SLURM_",
            Self::Salloc => "SALLOC_",
        }
    }
}

/// Whether the next component inherits this option: in `--time=5 : -n2`, both have five minutes.
pub fn is_inherited(key: &[u8]) -> bool {
    key.is_one_of(INHERITED)
}

/// Returns the key for an option's long name. An option with two names always gets the same key.
pub fn key_of(name: &[u8]) -> Word {
    let name: &[u8] = match name {
        b"tasks-per-node" => b"ntasks-per-node",
        b"ntasks-per-tres" => b"ntasks-per-gpu",
        b"cluster" => b"clusters",
        b"cpu_bind" => b"cpu-bind",
        name => name,
    };
    [b"--", name].concat()
}
