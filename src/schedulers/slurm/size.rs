//! How many nodes, tasks, CPUs and GPUs a request comes to.
//!
//! The clients fill in what is missing (`_opt_verify` in each opt.c), and the controller does the
//! same for GPUs (`gres_job_state_validate`).

use super::quantity::{self, count, generic_resource};
use crate::base::bytes::Bytes;
use crate::job::{Asks, Size, Whence, names_or};
use crate::profile::ResourceNames;

pub const NODE_KEYS: &str = "--nodes --nodelist --ntasks --ntasks-per-node";
pub const CPU_KEYS: &str = "--nodes --ntasks --ntasks-per-node --ntasks-per-socket \
    --ntasks-per-gpu \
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

pub fn of(asks: &Asks, names: &ResourceNames) -> Size {
    let number = |key: &str| asks.value(key).and_then(count).filter(|&number| number > 0.0);
    let asked = Gpus::read(asks, names);
    let [sockets, cores, threads] = layout(asks);
    let tasks_per_node =
        number("--ntasks-per-node").or_else(|| Some(number("--ntasks-per-socket")? * sockets?));
    let given_tasks = number("--ntasks").or(ratio(asked.in_all, asked.per_task));

    let range = asks.value("--nodes").and_then(node_range);
    let listed = asks.value("--nodelist").filter(|list| !list.contains(&b'/')).map(quantity::hosts);
    let by_gpus = ratio(asked.in_all, asked.per_node);
    let by_tasks =
        given_tasks.zip(tasks_per_node).map(|(tasks, per_node)| (tasks / per_node).ceil());
    let mut nodes = [range.map(|(least, _)| least), listed, by_gpus, by_tasks]
        .into_iter()
        .flatten()
        .fold(1.0, f64::max);
    // `-N4 -n2` gets two nodes, with a warning.
    nodes = nodes.min(given_tasks.unwrap_or(nodes));

    let mut gpus = asked
        .in_all
        .max(asked.per_node * nodes)
        .max(asked.per_socket * sockets.unwrap_or(1.0) * nodes);
    let by_gpu = number("--ntasks-per-gpu").filter(|_| gpus > 0.0).map(|per_gpu| per_gpu * gpus);
    let by_layout = sockets.unwrap_or(1.0) * cores.unwrap_or(1.0) * threads.unwrap_or(1.0);
    let uses_layout = asks.get("--nodes").or(asks.get("--extra-node-info")).is_some();
    let per_node = tasks_per_node.unwrap_or(if uses_layout { by_layout } else { 1.0 });
    let tasks = given_tasks.or(by_gpu).unwrap_or(nodes * per_node);
    gpus = gpus.max(asked.per_task * tasks);
    if let Some(per_gpu) = number("--ntasks-per-gpu") {
        gpus = gpus.max((tasks / per_gpu).ceil());
    }

    let cpus_per_task = number("--cpus-per-task")
        .or(total(asks.value("--tres-per-task"), &[b"cpu"]))
        .unwrap_or(1.0);
    // With --overcommit the tasks share one task's CPUs on each node.
    let busy = if asks.get("--overcommit").is_some() { nodes } else { tasks };
    let others =
        [number("--mincpus").map(|it| it * nodes), number("--cpus-per-gpu").map(|it| it * gpus)];
    let cpus = others.into_iter().flatten().fold(busy * cpus_per_task, f64::max);

    let is_exact = range.is_some_and(|(_, most)| most <= nodes)
        || by_gpus.is_some()
        || given_tasks == Some(nodes);
    let may_spread = given_tasks.is_some() || asked.in_all > nodes;
    let is_open = may_spread && !is_exact && tasks_per_node.is_none();
    with_memory(Size { nodes, tasks, cpus, gpus, is_open, mem: None, mem_per_cpu: None }, asks)
}

/// An option or a directive beats a variable for another kind of memory
/// (`_validate_memory_options`).
fn with_memory(size: Size, asks: &Asks) -> Size {
    let memory = asks.iter().filter(|ask| ask.key.is_one_of(MEMORY_KEYS));
    let Some(ask) = memory.max_by_key(|ask| !matches!(ask.from, Whence::Variable(_))) else {
        return size;
    };
    let bytes = quantity::memory(&ask.value);
    match ask.key.as_slice() {
        b"--mem" => Size { mem: bytes, ..size },
        b"--mem-per-cpu" => Size { mem_per_cpu: bytes, ..size },
        _ if size.is_open || size.gpus == 0.0 => size,
        _ => Size { mem: bytes.map(|per_gpu| per_gpu * (size.gpus / size.nodes).ceil()), ..size },
    }
}

impl Gpus {
    fn read(asks: &Asks, names: &ResourceNames) -> Self {
        let names: Vec<&[u8]> = names_or(&names.gpus, "gpu").collect();
        let named = |key: &str| total(asks.value(key), &names).unwrap_or(0.0);
        // These have no name, as in `2` or `v100:1,a100:1`.
        let plain = |key: &str| -> f64 {
            let items = asks.value(key).into_iter().flat_map(|list| list.fields(b','));
            items
                .map(|item| item.fields(b':').next_back().and_then(count).unwrap_or(1.0))
                .fold(0.0, |sum, it| sum + it)
        };
        Self {
            in_all: plain("--gpus"),
            per_node: plain("--gpus-per-node").max(named("--gres")),
            per_task: plain("--gpus-per-task").max(named("--tres-per-task")),
            per_socket: plain("--gpus-per-socket"),
        }
    }
}

/// What a list of generic resources has under any of these names, of whatever types.
pub fn total(list: Option<&[u8]>, names: &[&[u8]]) -> Option<f64> {
    let items = list?.fields(b',').map(generic_resource);
    items
        .filter(|(name, _)| names.contains(name))
        .map(|(_, count)| count)
        .reduce(|sum, it| sum + it)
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
fn layout(asks: &Asks) -> [Option<f64>; 3] {
    let mut parts = asks.value("--extra-node-info").into_iter().flat_map(|text| text.fields(b':'));
    ["--sockets-per-node", "--cores-per-socket", "--threads-per-core"].map(|key| {
        let in_all = parts.next();
        asks.value(key).or(in_all).and_then(node_range).map(|(least, _)| least)
    })
}
