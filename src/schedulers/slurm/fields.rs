//! The options that the reading and the writing know by name.

use crate::base::bytes::{Bytes, Word};

#[derive(Clone, Copy)]
pub struct LongOption {
    /// With its dashes.
    pub spelled: &'static str,
}

pub const CONSTRAINT: LongOption = LongOption { spelled: "--constraint" };
pub const PREFER: LongOption = LongOption { spelled: "--prefer" };
pub const LICENSES: LongOption = LongOption { spelled: "--licenses" };
pub const EXPORT: LongOption = LongOption { spelled: "--export" };
pub const EXPORT_FILE: LongOption = LongOption { spelled: "--export-file" };
pub const JOB_NAME: LongOption = LongOption { spelled: "--job-name" };
pub const IGNORE_PBS: LongOption = LongOption { spelled: "--ignore-pbs" };

/// Those that common/slurm_opt.c does not mark `reset_each_pass`.
const INHERITED: &str = "--account --acctg-freq --array --batch --bbf --begin --chdir \
    --cluster-constraint --clusters --comment --container --deadline --delay-boot \
    --dependency --epilog \
    --error --exact --exclude --export --export-file --extra --get-user-env --hold \
    --immediate --input \
    --job-name --kill-on-invalid-dep --mcs-label --mem --mpi --nice --no-kill --no-requeue \
    --open-mode \
    --output --prefer --priority --profile --prolog --propagate --pty --qos --reboot --requeue \
    --reservation --signal --task-epilog --task-prolog --time --time-min --wait-all-nodes \
    --wckey --x11";

/// Whether the next component takes it over: in `--time=5 : -n2`, both have five minutes.
pub fn is_inherited(key: &[u8]) -> bool {
    key.is_one_of(INHERITED)
}

/// With its dashes, and under one name if it has two.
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

impl LongOption {
    pub fn name(self) -> &'static str {
        &self.spelled["--".len()..]
    }

    /// `--name=value`.
    pub fn with(self, value: &[u8]) -> Word {
        [self.spelled.as_bytes(), b"=", value].concat()
    }
}
