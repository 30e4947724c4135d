//! Says which facts Slurm's hook is told, and which keys it can give a job.

use super::table;
use crate::base::bytes::Bytes;
use crate::job::Force;
use crate::profile::ResourceNames;
use crate::profile::fact::{Fact, JobFact};

/// The options whose field does not show exactly what the user gave: the client also fills it from
/// other options, or respells the value, or some releases do not show the field to Lua.
const INEXACT_OPTIONS: &str = "chdir core-spec cores-per-socket mail-type mincpus ntasks-per-core \
    ntasks-per-node ntasks-per-socket sockets-per-node thread-spec threads-per-core";
/// The options that can be told from the fields although they have no row in the table.
const OTHER_OPTIONS: &str = "cpus-per-gpu cpus-per-task gpus gpus-per-socket mem-per-gpu wrap";

const SETTABLE: &str = "--account --acctg-freq --batch --comment --container --contiguous \
    --dependency --exclude --exclusive --extra --gpus-per-node --gres --hold --job-name \
    --mail-type --mail-user --mem --mem-per-cpu --mincpus --nice --no-requeue --oversubscribe \
    --partition --qos --requeue --reservation --time --time-min --tmp --wckey";
/// The keys that the hook can give only to a job whose user has not asked for the same thing.
const DEFAULTS_ONLY: &str = "--cpus-per-gpu --cpus-per-task --mem-per-gpu";
const SIZE_OPTIONS: &str = "--cores-per-socket --cpus-per-gpu --cpus-per-task --distribution \
    --extra-node-info --hint --nodefile --nodelist --nodes --sockets-per-node --threads-per-core";

pub fn is_told(fact: Fact, _: &ResourceNames) -> bool {
    match fact {
        Fact::Job(JobFact::Option(name)) => {
            let has_row = table::row_of(format!("--{name}").as_bytes()).is_some();
            let name = name.as_bytes();
            has_row && !name.is_one_of(INEXACT_OPTIONS) || name.is_one_of(OTHER_OPTIONS)
        }
        Fact::Job(_) => true,
        // The other facts are `cwd` and `host`. The field `work_dir` is not the caller's directory
        // if the job has `--chdir`. The field `alloc_node` is the name of the client's address,
        // which need not be its host name.
        _ => false,
    }
}

pub fn why_cannot_set(key: &[u8], force: Force) -> Option<&'static str> {
    Some(match key {
        _ if !key.starts_with(b"-") || key.is_one_of(SETTABLE) => return None,
        _ if force == Force::Default && key.is_one_of(DEFAULTS_ONLY) => return None,
        b"--mem-per-gpu" => "Slurm's Lua cannot take a job's --mem or --mem-per-cpu back",
        b"--chdir" | b"--output" | b"--error" | b"--input" => {
            "the client has already resolved the job's paths, and srun opens its own files"
        }
        _ if key.is_one_of(SIZE_OPTIONS) || key.starts_with(b"--ntasks") => {
            "the client has already counted the job's tasks, and srun keeps its own counts"
        }
        _ if key.starts_with(b"--gpus") || key == b"--tres-per-task" => {
            "the hook can add generic resources only per node, as `resource.NAME` does"
        }
        _ => "Slurm's hook cannot give a job this option",
    })
}
