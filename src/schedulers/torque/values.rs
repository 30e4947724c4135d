//! How a job on TORQUE gets a resource from `set` or `defaults`, and what TORQUE takes only apart.

use super::size::{self, PER_PROCESS, bytes};
use crate::base::bytes::{Bytes, show};
use crate::base::units::KIB;
use crate::job::{Force, JobOptions, Translated};
use crate::profile::ResourceNames;
use crate::schedulers::pbs::chunks::resources_in_chunks;
use crate::schedulers::pbs::dialect::Changes;
use crate::schedulers::pbs::keys::{self, MEM_PER_CPU, MEM_PER_NODE};
use crate::schedulers::pbs::quantities::spelled_size;
use crate::schedulers::pbs::size::given;

/// The resources of which qsub takes only one, and those that it rejects beside `-L`
/// (`is_resource_request_valid`).
const EXCLUSIVE: &str = "nodes size ncpus mppwidth";
const NOT_WITH_TASKS: &str = "nodes size mppwidth ncpus procs mem pmem vmem pvmem hostlist \
    reqattr software geometry opsys tpn trl";

pub fn resource_changes(
    wanted: &Translated,
    _: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Changes {
    let Translated { key, mut value } = wanted.clone();
    let in_the_way = match key.as_slice() {
        MEM_PER_NODE | MEM_PER_CPU => return memory_changes(wanted, options, names),
        b"-L" if options.value("-L").is_some_and(|own| own != value) => {
            return Err("qsub adds the tasks of every -L together".into());
        }
        b"gpus" if resources_in_chunks(options).any(|(name, _)| name == b"gpus") => {
            return Err("the request counts its GPUs by node or by task".into());
        }
        b"gpus" if options.value("gres").is_some_and(is_only_gpus) => "",
        b"gpus" | b"gres" | b"ncpus" => keys::rivals(&key),
        b"nodes" | b"procs" => "nodes ncpus procs",
        _ => "",
    };
    if let Some(other) = options.iter().find(|it| it.key != key && it.key.is_one_of(in_the_way)) {
        return Err(format!("it would change the meaning of {}", show(&other.key)));
    }
    // The GPUs in `ncpus=4:gpus=2` are a resource of their own.
    if key == b"ncpus"
        && !value.contains(&b':')
        && let Some((_, gpus)) = options.value("ncpus").and_then(|own| own.cut(b':'))
    {
        value = [&value, gpus].join(&b':');
    }
    Ok(vec![(key, Some(value))])
}

fn is_only_gpus(gres: &[u8]) -> bool {
    gres.fields(b'+').all(|item| item.starts_with(b"gpus:"))
}

/// `mem` is a total for the job, and `pmem` is for each process. Where a job has both, the larger
/// is reserved and the smaller limits it, so the user's other resource is changed to agree.
fn memory_changes(wanted: &Translated, options: &JobOptions, names: &ResourceNames) -> Changes {
    let layout = size::layout(options).map_err(|_| "its nodes and CPUs cannot be counted")?;
    let (each, name) = (bytes(&wanted.value).unwrap_or_default(), keys::memory_name(names));
    let is_per_node = wanted.key == MEM_PER_NODE;
    if is_per_node && layout.most_nodes > layout.nodes && given(options, "-L").is_none() {
        return Err("under `procs`, the number of nodes is left open".into());
    }
    let (total, per_process) = match is_per_node {
        true => (each * layout.nodes, ((each / layout.widest / KIB).floor() * KIB).max(KIB)),
        false => (each * layout.cpus, each),
    };
    let first = if is_per_node || name.is_one_of(PER_PROCESS) { name } else { b"pmem" };
    let (own_total, own_per_process) = size::memory_options(options, names);
    let others = [own_total, own_per_process].into_iter().flatten().map(|it| &it.key[..]);
    let change = |key: &[u8]| {
        let size = if key.is_one_of(PER_PROCESS) { per_process } else { total };
        Translated::new(key, spelled_size(size)).into()
    };
    Ok([first].into_iter().chain(others.filter(|key| *key != first)).map(change).collect())
}

pub fn incompatibility(options: &JobOptions, _: &ResourceNames) -> Option<String> {
    let has = |key: &str| options.get(key).is_some();
    let mut exclusive = EXCLUSIVE.split(' ').filter(|key| has(key));
    if let (Some(one), Some(other)) = (exclusive.next(), exclusive.next()) {
        return Some(format!("qsub rejects {one} beside {other}"));
    }
    if has("-L")
        && let Some(other) = options.strongest(NOT_WITH_TASKS)
    {
        return Some(format!("qsub rejects {} beside -L", show(&other.key)));
    }
    // A TORQUE with cgroups rejects this (`is_memory_request_valid`). In any other, the smaller
    // limit would hold.
    let first_of = |keys: [&str; 2]| keys.into_iter().find_map(|key| given(options, key));
    if let (Some(limit), Some(memory)) = (first_of(["vmem", "pvmem"]), first_of(["mem", "pmem"]))
        && bytes(&limit.value).is_some_and(|it| it > 0.0 && Some(it) < bytes(&memory.value))
    {
        return Some(format!("{} must not be less than {}", show(&limit.key), show(&memory.key)));
    }
    // These are checked by `validate_array_options` and `process_opts`.
    let needs = [("-i", "-t"), ("-J", "-P")];
    let (one, other) = needs.into_iter().find(|(one, other)| has(one) && !has(other))?;
    Some(format!("{one} needs {other}"))
}
