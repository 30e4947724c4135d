//! Computes how many nodes, tasks, CPUs and GPUs a request to Slurm amounts to.
//!
//! A request rarely gives every count, so this module derives the missing ones as Slurm does: in
//! the clients (`_opt_verify` in each opt.c), and for GPUs in the controller
//! (`gres_job_state_validate`).

use std::collections::BTreeMap;

use super::options::Client;
use super::quantity::{self, count};
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, JobOptions, Size, ValueSource, names_or};
use crate::profile::ResourceNames;

pub const NODE_KEYS: &str = "--nodes --nodelist --ntasks --ntasks-per-node";
pub const CPU_KEYS: &str = "--nodes --ntasks --ntasks-per-node --ntasks-per-gpu \
    --cpus-per-task --cpus-per-gpu --mincpus --tres-per-task --extra-node-info";
pub const GPU_KEYS: &str = "--gres --gpus --gpus-per-node --gpus-per-socket \
    --gpus-per-task --tres-per-task --ntasks-per-gpu";
pub const MEMORY_KEYS: &str = "--mem --mem-per-cpu --mem-per-gpu";

/// The number of GPUs that a request asks for in each of Slurm's four ways, or 0 if it does not.
struct Gpus {
    in_all: f64,
    per_node: f64,
    per_task: f64,
    per_socket: f64,
}

/// Returns the count that an option gives. A count of zero is treated as missing.
fn number(options: &JobOptions, key: &str) -> Option<f64> {
    options.value(key).and_then(count).filter(|&number| number > 0.0)
}

pub fn of(client: Client, options: &JobOptions, names: &ResourceNames) -> Size {
    let requested = Gpus::read(options, names);
    let range = options.value("--nodes").and_then(node_range);
    // With a smaller `--nodes`, newer releases use only some of the listed hosts, so the list gives
    // the count only without that option. A list with a slash is the name of a file.
    let list = options.value("--nodelist").filter(|list| range.is_none() && !list.contains(&b'/'));
    let listed = list.map(quantity::hosts);
    let tasks_per_node =
        number(options, "--ntasks-per-node").or(ratio(requested.per_node, requested.per_task));
    let ntasks = number(options, "--ntasks").filter(|_| !drops_inherited_tasks(client, options));
    let given_tasks = ntasks
        .or(tasks_by_layout(client, options, range.or(listed.zip(listed))))
        .or(ratio(requested.in_all, requested.per_task));

    let by_gpus = ratio(requested.in_all, requested.per_node);
    let most_nodes = range.map(|(_, most)| most).or(listed).unwrap_or(f64::INFINITY);
    let by_tasks =
        given_tasks.zip(tasks_per_node).map(|(tasks, each)| (tasks / each).ceil().min(most_nodes));
    let nodes = [range.map(|(least, _)| least), listed, by_gpus, by_tasks]
        .into_iter()
        .flatten()
        .fold(1.0, f64::max)
        // `-N4 -n2` gets two nodes, with a warning.
        .min(ntasks.unwrap_or(f64::INFINITY));

    let sockets = layout(options)[0].unwrap_or(1.0);
    let mut gpus = requested
        .in_all
        .max(requested.per_node * nodes)
        .max(requested.per_socket * sockets * nodes);
    let mut known_tasks = given_tasks.or(tasks_per_node.map(|each| each * nodes));
    match number(options, "--ntasks-per-gpu") {
        Some(per_gpu) if gpus > 0.0 => known_tasks = Some(per_gpu * gpus),
        // If no option asks for GPUs, --ntasks-per-gpu implies as many as the tasks need.
        Some(per_gpu) => {
            let tasks = *known_tasks.get_or_insert(per_gpu * nodes);
            gpus = (tasks / per_gpu).floor();
        }
        None if requested.per_task > 0.0 => known_tasks = known_tasks.or(Some(nodes)),
        None => {}
    }
    let tasks = known_tasks.unwrap_or(nodes);
    gpus = gpus.max(requested.per_task * tasks);

    let is_exact = range.is_some_and(|(_, most)| most <= nodes)
        || by_gpus.is_some()
        || given_tasks == Some(nodes);
    let may_spread = given_tasks.is_some() || requested.in_all > nodes;
    let leaves_nodes_open = may_spread && !is_exact && tasks_per_node.is_none();
    let cpus = cpus(options, nodes, known_tasks, gpus);
    let most_nodes =
        if leaves_nodes_open { tasks.max(requested.in_all).min(most_nodes) } else { nodes };
    let has_gpus_per_node = requested.per_node > 0.0 || requested.per_socket > 0.0;
    with_memory(
        Size { nodes, most_nodes, tasks, cpus, gpus, has_gpus_per_node, ..Size::default() },
        options,
    )
}

/// Whether srun ignores the task count in its environment. In `srun -N2 --ntasks-per-node=4`, the
/// two options override SLURM_NTASKS.
fn drops_inherited_tasks(client: Client, options: &JobOptions) -> bool {
    let is_inherited = |option: &JobOption| matches!(option.source, ValueSource::Variable(_));
    let nodes = || options.get("--nodes").or(options.get("--nodelist"));
    client == Client::Srun
        && options.get("--ntasks").is_some_and(is_inherited)
        && options.get("--ntasks-per-node").is_some()
        && nodes().is_some_and(|option| !is_inherited(option))
}

/// Returns the task count that the layout of the nodes implies. `-N2 --sockets-per-node=2` has one
/// task per socket, unless another option counts the tasks. srun applies this rule only if the
/// cores and the threads are given as well.
fn tasks_by_layout(client: Client, options: &JobOptions, range: Option<(f64, f64)>) -> Option<f64> {
    let (least, most) = range.or(options.get("--extra-node-info").map(|_| (1.0, 1.0)))?;
    let layout = layout(options);
    if client == Client::Srun && layout.contains(&None) {
        return None;
    }
    let per_node = layout.into_iter().flatten().reduce(|product, it| product * it)?;
    (least == most && options.get("--ntasks-per-node").is_none()).then_some(least * per_node)
}

/// Returns the total number of CPUs. `known_tasks` is `None` if no option implies a task count.
fn cpus(options: &JobOptions, nodes: f64, known_tasks: Option<f64>, gpus: f64) -> f64 {
    let given_per_task =
        number(options, "--cpus-per-task").or(total(options.value("--tres-per-task"), &[b"cpu"]));
    let per_task = given_per_task.unwrap_or(1.0);
    let busy_tasks = match known_tasks {
        // Under --overcommit, the tasks on each node share the CPUs of one task.
        _ if options.get("--overcommit").is_some() => nodes,
        // If the task count is known, --mincpus only selects nodes and adds no CPUs.
        Some(tasks) => tasks,
        None => (number(options, "--mincpus").unwrap_or(0.0) * nodes / per_task).floor(),
    };
    let per_gpu = number(options, "--cpus-per-gpu").filter(|_| given_per_task.is_none());
    (busy_tasks.max(nodes) * per_task).max(per_gpu.unwrap_or(0.0) * gpus)
}

/// Adds the request's memory to its size. An option or a directive overrides a variable, even one
/// for another kind of memory (`_validate_memory_options`).
fn with_memory(size: Size, options: &JobOptions) -> Size {
    let memory = options.iter().filter(|option| option.key.is_one_of(MEMORY_KEYS));
    let is_explicit = |option: &&JobOption| !matches!(option.source, ValueSource::Variable(_));
    let Some(option) = memory.max_by_key(is_explicit) else { return size };
    let bytes = quantity::memory(&option.value);
    match option.key.as_slice() {
        b"--mem" => Size { mem: bytes, ..size },
        b"--mem-per-cpu" => Size { mem_per_cpu: bytes, ..size },
        _ if size.leaves_nodes_open() || size.gpus == 0.0 => size,
        _ => Size { mem: bytes.map(|per_gpu| per_gpu * (size.gpus / size.nodes).ceil()), ..size },
    }
}

impl Gpus {
    fn read(options: &JobOptions, names: &ResourceNames) -> Self {
        let names: Vec<&[u8]> = names_or(&names.gpus, "gpu").collect();
        // `plain` is an option for GPUs alone, whose items have no resource name, as in `2` or
        // `v100:1,a100:1`. `named` is a list of any resources, as in `gpu:2`.
        let both = |plain: &str, named: &str| {
            let plain = items(options.value(plain)).map(quantity::kind_and_count);
            sum_of_types(plain.chain(types(options.value(named), &names))).unwrap_or(0.0)
        };
        Self {
            in_all: both("--gpus", ""),
            per_node: both("--gpus-per-node", "--gres"),
            per_task: both("--gpus-per-task", "--tres-per-task"),
            per_socket: both("--gpus-per-socket", ""),
        }
    }
}

/// Returns the total count that a list of generic resources has under these names, over all types.
pub fn total(list: Option<&[u8]>, names: &[&[u8]]) -> Option<f64> {
    sum_of_types(types(list, names))
}

/// Yields each name in a list of generic resources, with its total count over all types.
pub fn totals(list: Option<&[u8]>) -> impl Iterator<Item = (Word, f64)> {
    let mut by_name: BTreeMap<&[u8], Vec<_>> = BTreeMap::new();
    for (kind, count) in items(list).map(quantity::kind_and_count) {
        let (name, of_type) = kind.cut(b':').unwrap_or((kind, b""));
        by_name.entry(name).or_default().push((of_type, count));
    }
    let summed = by_name.into_iter().map(|(name, counts)| (name, sum_of_types(counts.into_iter())));
    summed.filter_map(|(name, total)| Some((name.to_vec(), total?)))
}

fn items(list: Option<&[u8]>) -> impl Iterator<Item = &[u8]> {
    list.into_iter().flat_map(|list| list.fields(b','))
}

/// Yields the type and the count of each item that has one of these names.
fn types<'l>(list: Option<&'l [u8]>, names: &[&[u8]]) -> impl Iterator<Item = (&'l [u8], f64)> {
    items(list).map(quantity::kind_and_count).filter_map(move |(kind, count)| {
        let (name, of_type) = kind.cut(b':').unwrap_or((kind, b""));
        names.contains(&name).then_some((of_type, count))
    })
}

/// Adds up the counts of different types. Of two counts for one type the later wins, as in
/// `gpu:3,gpu:1`, unless it is zero. Resources of any type also satisfy a count without a type, so
/// the result is the larger of that count and the sum.
fn sum_of_types<'i>(counts: impl Iterator<Item = (&'i [u8], f64)>) -> Option<f64> {
    let mut by_type = BTreeMap::new();
    for (of_type, count) in counts {
        let known = by_type.entry(of_type).or_insert(0.0);
        if count > 0.0 {
            *known = count;
        }
    }
    let of_any = by_type.remove(&b""[..]);
    by_type.into_values().reduce(|sum, it| sum + it).into_iter().chain(of_any).reduce(f64::max)
}

fn ratio(in_all: f64, each: f64) -> Option<f64> {
    if in_all > 0.0 && each > 0.0 { Some((in_all / each).ceil()) } else { None }
}

/// Returns the minimum and the maximum of a count such as `2`, `2-4`, `2-8:2` or `2,4,8`.
fn node_range(text: &[u8]) -> Option<(f64, f64)> {
    let spans = text.fields(b',').filter_map(|span| span.fields(b':').next());
    let numbers = spans.flat_map(|span| span.fields(b'-')).filter_map(count);
    numbers
        .map(|number| (number, number))
        .reduce(|(least, most), (it, _)| (least.min(it), most.max(it)))
}

/// Returns the sockets per node, the cores per socket and the threads per core. Each comes from its
/// own option, or else from `-B 2:4:1`.
fn layout(options: &JobOptions) -> [Option<f64>; 3] {
    let mut parts =
        options.value("--extra-node-info").into_iter().flat_map(|text| text.fields(b':'));
    ["--sockets-per-node", "--cores-per-socket", "--threads-per-core"].map(|key| {
        let in_all = parts.next();
        options.value(key).or(in_all).and_then(node_range).map(|(least, _)| least)
    })
}
