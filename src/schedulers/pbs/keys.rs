//! The keys for a job's size and memory in both dialects, and which of them are rivals.

use crate::job::names_or;
use crate::profile::ResourceNames;

/// The keys for the profile's `mem` and `mem-per-cpu`. They are not resources: each dialect
/// converts them, whereas `resource.mem` and `resource.pmem` reach the server as they are written.
pub const MEM_PER_NODE: &[u8] = b"mem/node";
pub const MEM_PER_CPU: &[u8] = b"mem/cpu";

/// The keys that give a job's size. Any two of them conflict, or change each other's meaning.
pub const SIZE: &str = "select nodes ncpus mpiprocs ngpus procs gpus -L";
pub const MEMORY: &str = "mem pmem vmem pvmem -L mem/node mem/cpu";

pub fn rivals(key: &[u8]) -> &'static str {
    match key {
        b"walltime" => "min_walltime max_walltime",
        b"mem" | b"pmem" | MEM_PER_NODE | MEM_PER_CPU => MEMORY,
        b"select" => "nodes ncpus mpiprocs ngpus mem vmem",
        b"nodes" | b"procs" => SIZE,
        b"ncpus" => "nodes procs -L",
        // TORQUE's qsub sends `gpus=2` as `gres=gpus:2` (`add_verify_resources`).
        b"gpus" => "gres",
        b"gres" => "gpus",
        _ => "",
    }
}

/// Returns the resource to which the profile's `mem` is written.
pub fn memory_name<'n>(names: &'n ResourceNames) -> &'n [u8] {
    names_or(&names.mem, "mem").next().unwrap_or_default()
}
