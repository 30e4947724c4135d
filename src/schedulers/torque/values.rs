//! How a job on TORQUE gets a resource from `set` or `defaults`, and which options and resources
//! TORQUE rejects in combination.

use super::gpus;
use super::size::{self, PER_PROCESS, bytes};
use crate::base::bytes::{Bytes, show};
use crate::job::{Force, JobOptions, Translated};
use crate::profile::ResourceNames;
use crate::schedulers::pbs::dialect::Changes;
use crate::schedulers::pbs::keys::{self, MEM_PER_CPU, MEM_PER_NODE};
use crate::schedulers::pbs::quantities::spelled_size;
use crate::schedulers::pbs::size::given;

/// The resources of which qsub accepts only one (`is_resource_request_valid`).
const MUTUALLY_EXCLUSIVE: &str = "nodes size ncpus mppwidth";
/// The resources that qsub rejects beside `-L` (`is_resource_request_valid`).
const NOT_WITH_TASKS: &str = "nodes size mppwidth ncpus procs mem pmem vmem pvmem hostlist \
    reqattr software geometry opsys tpn trl";

pub fn resource_changes(
    wanted: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Changes {
    let Translated { key, mut value } = wanted.clone();
    let in_the_way = match key.as_slice() {
        MEM_PER_NODE | MEM_PER_CPU => return memory_changes(wanted, options, names),
        b"-L" if options.value("-L").is_some_and(|own| own != value) => {
            return Err("qsub adds the tasks of every -L together".into());
        }
        b"gpus" => return gpus::changes(&value, force, options),
        b"gres" | b"ncpus" => keys::rivals(&key),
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

/// Converts memory per node or per CPU into a resource of TORQUE's. `mem` is a total for the job,
/// and `pmem` is for each process. Where a job has both, whichever comes last limits it
/// (`mom_set_limits`). So the user's other resource gets an empty value, which also cancels a
/// directive's.
fn memory_changes(wanted: &Translated, options: &JobOptions, names: &ResourceNames) -> Changes {
    let layout = size::layout(options).map_err(|_| "its nodes and CPUs cannot be counted")?;
    let (each, name) = (bytes(&wanted.value).unwrap_or_default(), keys::memory_name(names));
    let is_per_node = wanted.key == MEM_PER_NODE;
    if is_per_node && layout.spread_nodes > layout.nodes && given(options, "-L").is_none() {
        return Err("procs leaves the number of nodes open, unlike nodes=N:ppn=P".into());
    }
    let key = if is_per_node || name.is_one_of(PER_PROCESS) { name } else { b"pmem" };
    let size = match (is_per_node, key.is_one_of(PER_PROCESS)) {
        (true, true) => each / layout.widest,
        (true, false) => each * layout.nodes,
        (false, _) => each,
    };
    let (total, per_process) = size::memory_options(options, names);
    let others = total.into_iter().chain(per_process).filter(|own| own.key != key);
    let cancelled = others.map(|own| Translated::new(&own.key[..], ""));
    Ok([Translated::new(key, spelled_size(size))]
        .into_iter()
        .chain(cancelled)
        .map(Into::into)
        .collect())
}

pub fn incompatibilities(options: &JobOptions, _: &ResourceNames) -> Vec<String> {
    let has = |key: &&str| options.get(key).is_some();
    let mut all = Vec::new();
    let mut exclusive = MUTUALLY_EXCLUSIVE.split(' ').filter(has);
    if let Some(first) = exclusive.next() {
        all.extend(exclusive.map(|other| format!("qsub rejects {first} beside {other}")));
    }
    if has(&"-L") {
        let rejected = NOT_WITH_TASKS.split(' ').filter(has);
        all.extend(rejected.map(|key| format!("qsub rejects {key} beside -L")));
    }
    // A TORQUE with cgroups rejects a limit on virtual memory that is below the job's memory
    // (`is_memory_request_valid`). Without cgroups, the smaller limit would apply.
    let first_of = |keys: [&str; 2]| keys.into_iter().find_map(|key| given(options, key));
    if let (Some(limit), Some(memory)) = (first_of(["vmem", "pvmem"]), first_of(["mem", "pmem"]))
        && bytes(&limit.value).is_some_and(|it| it > 0.0 && Some(it) < bytes(&memory.value))
    {
        all.push(format!("{} must not be less than {}", show(&limit.key), show(&memory.key)));
    }
    // These are checked by `validate_array_options` and `process_opts`.
    let unmet =
        [("-i", "-t"), ("-J", "-P")].into_iter().filter(|(one, other)| has(one) && !has(other));
    all.extend(unmet.map(|(one, other)| format!("{one} needs {other}")));
    all
}
