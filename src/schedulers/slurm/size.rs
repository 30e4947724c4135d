//! How many nodes, tasks, CPUs and GPUs a request comes to.
//!
//! The clients fill in what is missing (`_opt_verify` in each opt.c), and the controller does the
//! same for GPUs (`gres_job_state_validate`).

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

/// How many GPUs are asked for in each way.
struct Gpus {
    in_all: f64,
    per_node: f64,
    per_task: f64,
    per_socket: f64,
}

/// A count that an option gives. Zero is none.
fn number(options: &JobOptions, key: &str) -> Option<f64> {
    options.value(key).and_then(count).filter(|&number| number > 0.0)
}

pub fn of(client: Client, options: &JobOptions, names: &ResourceNames) -> Size {
    let asked = Gpus::read(options, names);
    let range = options.value("--nodes").and_then(node_range);
    // Beside a smaller `--nodes`, newer releases only choose from the list.
    let list = options.value("--nodelist").filter(|list| range.is_none() && !list.contains(&b'/'));
    let listed = list.map(quantity::hosts);
    let tasks_per_node =
        number(options, "--ntasks-per-node").or(ratio(asked.per_node, asked.per_task));
    let ntasks = number(options, "--ntasks").filter(|_| !drops_inherited_tasks(client, options));
    let given_tasks = ntasks
        .or(tasks_by_layout(client, options, range.or(listed.zip(listed))))
        .or(ratio(asked.in_all, asked.per_task));

    let by_gpus = ratio(asked.in_all, asked.per_node);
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
    let mut gpus = asked.in_all.max(asked.per_node * nodes).max(asked.per_socket * sockets * nodes);
    let mut known_tasks = given_tasks.or(tasks_per_node.map(|each| each * nodes));
    match number(options, "--ntasks-per-gpu") {
        Some(per_gpu) if gpus > 0.0 => known_tasks = Some(per_gpu * gpus),
        // Then it asks for the GPUs.
        Some(per_gpu) => {
            let tasks = *known_tasks.get_or_insert(per_gpu * nodes);
            gpus = (tasks / per_gpu).floor();
        }
        None if asked.per_task > 0.0 => known_tasks = known_tasks.or(Some(nodes)),
        None => {}
    }
    let tasks = known_tasks.unwrap_or(nodes);
    gpus = gpus.max(asked.per_task * tasks);

    let is_exact = range.is_some_and(|(_, most)| most <= nodes)
        || by_gpus.is_some()
        || given_tasks == Some(nodes);
    let may_spread = given_tasks.is_some() || asked.in_all > nodes;
    let is_open = may_spread && !is_exact && tasks_per_node.is_none();
    let cpus = cpus(options, nodes, known_tasks, gpus);
    with_memory(Size { nodes, tasks, cpus, gpus, is_open, mem: None, mem_per_cpu: None }, options)
}

/// `srun -N2 --ntasks-per-node=4` overrides SLURM_NTASKS.
fn drops_inherited_tasks(client: Client, options: &JobOptions) -> bool {
    let is_inherited = |option: &JobOption| matches!(option.source, ValueSource::Variable(_));
    client == Client::Srun
        && options.get("--ntasks").is_some_and(is_inherited)
        && options.get("--ntasks-per-node").is_some()
        && options
            .get("--nodes")
            .or(options.get("--nodelist"))
            .is_some_and(|option| !is_inherited(option))
}

/// `-N2 --sockets-per-node=2` has a task for each socket, unless the tasks are counted otherwise.
/// srun wants the cores and the threads as well.
fn tasks_by_layout(client: Client, options: &JobOptions, range: Option<(f64, f64)>) -> Option<f64> {
    let (least, most) = range.or(options.get("--extra-node-info").map(|_| (1.0, 1.0)))?;
    let layout = layout(options);
    if client == Client::Srun && layout.contains(&None) {
        return None;
    }
    let per_node = layout.into_iter().flatten().reduce(|product, it| product * it)?;
    (least == most && options.get("--ntasks-per-node").is_none()).then_some(least * per_node)
}

fn cpus(options: &JobOptions, nodes: f64, known_tasks: Option<f64>, gpus: f64) -> f64 {
    let given_per_task =
        number(options, "--cpus-per-task").or(total(options.value("--tres-per-task"), &[b"cpu"]));
    let per_task = given_per_task.unwrap_or(1.0);
    let busy_tasks = match known_tasks {
        // The tasks share one task's CPUs on each node.
        _ if options.get("--overcommit").is_some() => nodes,
        // Beside a count of tasks, --mincpus only picks the nodes.
        Some(tasks) => tasks,
        None => (number(options, "--mincpus").unwrap_or(0.0) * nodes / per_task).floor(),
    };
    let per_gpu = number(options, "--cpus-per-gpu").filter(|_| given_per_task.is_none());
    (busy_tasks.max(nodes) * per_task).max(per_gpu.unwrap_or(0.0) * gpus)
}

/// An option or a directive beats a variable for another kind of memory
/// (`_validate_memory_options`).
fn with_memory(size: Size, options: &JobOptions) -> Size {
    let memory = options.iter().filter(|option| option.key.is_one_of(MEMORY_KEYS));
    let Some(option) =
        memory.max_by_key(|option| !matches!(option.source, ValueSource::Variable(_)))
    else {
        return size;
    };
    let bytes = quantity::memory(&option.value);
    match option.key.as_slice() {
        b"--mem" => Size { mem: bytes, ..size },
        b"--mem-per-cpu" => Size { mem_per_cpu: bytes, ..size },
        _ if size.is_open || size.gpus == 0.0 => size,
        _ => Size { mem: bytes.map(|per_gpu| per_gpu * (size.gpus / size.nodes).ceil()), ..size },
    }
}

impl Gpus {
    fn read(options: &JobOptions, names: &ResourceNames) -> Self {
        let names: Vec<&[u8]> = names_or(&names.gpus, "gpu").collect();
        // The items of the first have no name, as in `2` or `v100:1,a100:1`.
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

/// What a list of generic resources has under any of these names, of whatever types.
pub fn total(list: Option<&[u8]>, names: &[&[u8]]) -> Option<f64> {
    sum_of_types(types(list, names))
}

/// The same for each name in the list.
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

/// The type and the count of each item with one of these names.
fn types<'l>(list: Option<&'l [u8]>, names: &[&[u8]]) -> impl Iterator<Item = (&'l [u8], f64)> {
    items(list).map(quantity::kind_and_count).filter_map(move |(kind, count)| {
        let (name, of_type) = kind.cut(b':').unwrap_or((kind, b""));
        names.contains(&name).then_some((of_type, count))
    })
}

/// Of two counts for one type the later wins, as in `gpu:3,gpu:1`, unless it is zero. Different
/// types add up, and they also serve a count that has no type.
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

/// The least and the most of `2`, `2-4`, `2-8:2` or `2,4,8`.
fn node_range(text: &[u8]) -> Option<(f64, f64)> {
    let spans = text.fields(b',').filter_map(|span| span.fields(b':').next());
    let numbers = spans.flat_map(|span| span.fields(b'-')).filter_map(count);
    numbers
        .map(|number| (number, number))
        .reduce(|(least, most), (it, _)| (least.min(it), most.max(it)))
}

/// Sockets, cores and threads, from `-B 2:4:1` or from their own options.
fn layout(options: &JobOptions) -> [Option<f64>; 3] {
    let mut parts =
        options.value("--extra-node-info").into_iter().flat_map(|text| text.fields(b':'));
    ["--sockets-per-node", "--cores-per-socket", "--threads-per-core"].map(|key| {
        let in_all = parts.next();
        options.value(key).or(in_all).and_then(node_range).map(|(least, _)| least)
    })
}
