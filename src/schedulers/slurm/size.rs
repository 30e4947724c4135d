//! Computes the size of a request to Slurm from its counts: its CPUs, its memory, and how much it
//! has of each resource.

use std::collections::{BTreeMap, BTreeSet};

use super::counts::{Counts, cpus_per_task, number};
use super::gres::{self, Demand, GPU, GPU_SHARES, Item, is_explicit};
use super::licenses::Licenses;
use super::options::Client;
use super::quantity;
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, JobOptions, Size, parse_value};
use crate::profile::ResourceNames;

pub const NODE_KEYS: &str =
    "--nodes --nodelist --nodefile SLURM_HOSTFILE --ntasks --ntasks-per-node";
pub const CPU_KEYS: &str = "--nodes --ntasks --ntasks-per-node --ntasks-per-gpu \
    --cpus-per-task --cpus-per-gpu --mincpus --tres-per-task --extra-node-info";
pub const GPU_KEYS: &str = "--gres --gpus --gpus-per-node --gpus-per-socket \
    --gpus-per-task --tres-per-task --ntasks-per-gpu";
pub const MEMORY_KEYS: &str = "--mem --mem-per-cpu --mem-per-gpu";

pub fn of(client: Client, options: &JobOptions, names: &ResourceNames) -> Size {
    let counts = Counts::of(client, options, names);
    // However small its share is, a job occupies a GPU on each of its nodes.
    let has_shares = names.gpus.is_empty() && !Demand::of(options, &GPU_SHARES, false).is_empty();
    let asked = &counts.asked_gpus;
    let least_gpus = f64::from(has_shares);
    let size = Size {
        nodes: counts.nodes,
        spread_nodes: counts.spread(),
        nodes_if_grown: Some(counts.most_nodes),
        tasks: counts.tasks(),
        cpus: cpus(options, &counts),
        gpus: counts.gpus.max(least_gpus * counts.nodes),
        has_gpus_per_node: asked.per_node > 0.0 || asked.per_socket > 0.0 || has_shares,
        gpus_on_fullest_node: Some(counts.gpus_on_fullest_node().max(least_gpus)),
        gpu_types: gpu_types(options, names),
        unreadable_counts: counts.unreadable.clone(),
        ..Size::default()
    };
    with_memory(size, options, &counts)
}

/// Returns each type of GPU that the request names. A share, as in `shard:a100:2`, has one too.
fn gpu_types(options: &JobOptions, names: &ResourceNames) -> Vec<Word> {
    let is_gpu = |it: &Item| it.subject() == GPU || names.gpus.iter().any(|n| n.bytes() == it.name);
    let asked = gres::all_items(options).filter(|it| is_gpu(it) && it.count > 0.0);
    let types: BTreeSet<_> = asked.map(|it| it.of_type).filter(|it| !it.is_empty()).collect();
    types.into_iter().map(<[u8]>::to_vec).collect()
}

/// Whether the job asks for whole nodes. `--exclusive=user` only keeps other users off its nodes,
/// and `mcs` other groups. Specialised cores take whole nodes (slurmctld/job_mgr.c,
/// `_copy_job_desc_to_job_record`).
pub fn is_exclusive(options: &JobOptions) -> bool {
    let is_whole = |it: &JobOption| {
        it.key == b"--exclusive"
            && !it.value.to_ascii_lowercase().is_one_of("user mcs oversubscribe")
    };
    options.strongest("--exclusive --oversubscribe").is_some_and(is_whole)
        || options.strongest("--core-spec --thread-spec").is_some()
}

/// Returns the total number of CPUs.
fn cpus(options: &JobOptions, counts: &Counts) -> f64 {
    let per_task = cpus_per_task(options).unwrap_or(1.0);
    let busy_tasks = match counts.known_tasks {
        // Under --overcommit, the tasks on each node share the CPUs of one task.
        _ if options.get("--overcommit").is_some() => counts.nodes,
        // If the task count is known, --mincpus only selects nodes and adds no CPUs.
        Some(tasks) => tasks,
        None => (number(options, "--mincpus").unwrap_or(0.0) * counts.nodes / per_task).floor(),
    };
    (busy_tasks.max(counts.nodes) * per_task).max(cpus_per_gpu(options) * counts.gpus)
}

fn cpus_per_gpu(options: &JobOptions) -> f64 {
    number(options, "--cpus-per-gpu").filter(|_| cpus_per_task(options).is_none()).unwrap_or(0.0)
}

/// Returns the least number of CPUs on the node that gets the most. A task is never split, so that
/// is 8 for `-N2 -n3 -c4`.
fn cpus_on_fullest_node(size: &Size, options: &JobOptions, counts: &Counts) -> f64 {
    let is_overcommitted = options.get("--overcommit").is_some();
    let tasks = if is_overcommitted { 1.0 } else { counts.tasks_on_fullest_node() };
    (size.cpus / size.spread_nodes)
        .ceil()
        .max(tasks * cpus_per_task(options).unwrap_or(1.0))
        .max(cpus_per_gpu(options) * counts.gpus_on_fullest_node())
}

/// Adds the request's memory to its size. An option or a directive overrides a variable, even one
/// for another kind of memory (`_validate_memory_options`).
fn with_memory(size: Size, options: &JobOptions, counts: &Counts) -> Size {
    let memory = options.iter().filter(|option| option.key.is_one_of(MEMORY_KEYS));
    let Some(option) = memory.max_by_key(|option| is_explicit(option)) else { return size };
    let bytes = match parse_value(Some(option), quantity::memory) {
        Ok(Some(bytes)) => bytes,
        Ok(None) => return size,
        Err(unreadable) => return Size { unreadable_mem: Some(unreadable), ..size },
    };
    let is_per_cpu = option.key == b"--mem-per-cpu";
    match &size.unreadable_counts {
        _ if option.key == b"--mem" => Size { mem: Some(bytes), ..size },
        Some(_) if is_per_cpu => Size { mem_per_cpu: Some(bytes), ..size },
        Some(unreadable) => Size { unreadable_mem: Some(unreadable.clone()), ..size },
        None if is_per_cpu => {
            let mem = bytes * cpus_on_fullest_node(&size, options, counts);
            let mem_total = Some(bytes * size.cpus);
            Size { mem: Some(mem), mem_per_cpu: Some(bytes), mem_total, ..size }
        }
        // Slurm rejects --mem-per-gpu without a GPU.
        None if counts.gpus == 0.0 => size,
        None => {
            // `-G2` implies one task, but two if the job is spread over two nodes. The memory per
            // CPU is a lower bound, so it is computed from the larger number of CPUs.
            let most_cpus =
                size.cpus.max(size.spread_nodes * cpus_per_task(options).unwrap_or(1.0));
            let per_cpu = (bytes * counts.gpus / most_cpus).ceil();
            let mem = bytes * counts.gpus_on_fullest_node();
            let mem_total = Some(bytes * counts.gpus);
            Size { mem: Some(mem), mem_per_cpu: Some(per_cpu), mem_total, ..size }
        }
    }
}

/// Returns the count of each licence, and of each generic resource on the node that gets the most.
pub fn resources(client: Client, options: &JobOptions) -> BTreeMap<Word, Word> {
    let counts = Counts::of(client, options, &ResourceNames::default());
    let implied = (counts.gpus > 0.0).then_some(GPU);
    let names: BTreeSet<_> = gres::all_items(options).map(|it| it.name).chain(implied).collect();
    let generic = names.into_iter().map(|name| match name {
        GPU => (name, counts.gpus_on_fullest_node()),
        _ => (name, counts.on_fullest_node(&Demand::of_name(name, options))),
    });
    let licenses = Licenses::of(options).counts().into_iter().map(|(name, it)| (name, it as f64));
    let all = generic.chain(licenses);
    all.map(|(name, count)| (name.to_vec(), count.to_string().into_bytes())).collect()
}
