//! Computes how many nodes, tasks, CPUs and GPUs a request to TORQUE amounts to, and how much
//! memory.
//!
//! A request has `nodes=2:ppn=4:gpus=1+...`, `procs=8` or `ncpus=4`, or else the form that TORQUE
//! has from 6.0, `-L tasks=2:lprocs=4:memory=1gb`.

use crate::base::bytes::{Bytes, Word};
use crate::base::units::{self, KIB};
use crate::job::{JobOption, JobOptions, Size, Unreadable, indices, names_or, parse_value};
use crate::profile::ResourceNames;
use crate::schedulers::pbs::chunks::{Chunk, chunks, node_list};
use crate::schedulers::pbs::quantities::{bytes_in_unit, number};
use crate::schedulers::pbs::size::{given, larger};

/// The resources that limit each process. Any other resource for memory is a total for the job.
pub const PER_PROCESS: &str = "pmem pvmem";

/// How a job's CPUs are laid out on its nodes.
#[derive(Default)]
pub struct Layout {
    pub nodes: f64,
    pub spread_nodes: f64,
    tasks: f64,
    cpus: f64,
    /// The most CPUs that must be on one node.
    pub widest: f64,
}

pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let mut size = Size::default();
    let layout = layout(options);
    if let Ok(Layout { nodes, spread_nodes, tasks, cpus, .. }) = layout {
        size = Size { nodes, spread_nodes, tasks, cpus, ..size };
    }
    size.unreadable_gpus = add_gpus(&mut size, options, names).err();
    size.unreadable_mem = add_memory(&mut size, &layout, options, names).err();
    size.unreadable_counts = layout.err();
    size
}

pub fn layout(options: &JobOptions) -> Result<Layout, Unreadable> {
    if let Some(option) = given(options, "size").or(given(options, "mppwidth")) {
        return Err(Unreadable::because(option, "counts what only a Cray's scheduler knows"));
    }
    let mut layout = Layout::default();
    parse_value(options.get("nodes"), |nodes| {
        chunks(&node_list(nodes)).try_for_each(|part| {
            let (count, processes) = (part.count()?, part.number_or("ppn", 1.0)?);
            layout.add(count, count, count * processes, 1.0);
            layout.widest = layout.widest.max(processes);
            Some(())
        })
    })?;
    // The tasks of several `-L` may share their nodes, unless each task takes whole ones.
    let mut shared_nodes: f64 = 0.0;
    parse_value(options.get("-L"), |list| {
        chunks(list).try_for_each(|request| {
            let tasks = request.number_or("tasks", 1.0)?;
            let whole_nodes = match request.value(b"place").and_then(|it| it.strip_prefix(b"node"))
            {
                Some(count) => count.strip_prefix(b"=").map_or(Some(1.0), number)?,
                None => 0.0,
            };
            let nodes = tasks * whole_nodes;
            layout.add(nodes, nodes.max(tasks), tasks, cpus_of_task(request)?);
            if whole_nodes == 0.0 {
                let on_each_node = request.number_or("maxtpn", tasks)?.max(1.0);
                shared_nodes = shared_nodes.max((tasks / on_each_node).ceil());
            }
            Some(())
        })
    })?;
    // The processes of `procs` come on top of those of `nodes` (`initialize_procct`).
    let processes = parse_value(options.get("procs"), number)?.unwrap_or(0.0);
    layout.add(0.0, processes, processes, 1.0);
    let on_one_node = parse_value(options.get("ncpus"), leading_count)?.unwrap_or(1.0).max(1.0);
    layout.cpus = layout.cpus.max(on_one_node);
    layout.widest = layout.widest.max(on_one_node);
    layout.nodes = (layout.nodes + shared_nodes).max(1.0);
    Ok(layout)
}

impl Layout {
    fn add(&mut self, nodes: f64, spread_nodes: f64, tasks: f64, cpus_each: f64) {
        self.nodes += nodes;
        self.spread_nodes += spread_nodes;
        self.tasks += tasks;
        self.cpus += tasks * cpus_each;
    }
}

/// `lprocs=all` takes a whole node, which has at least one CPU. TORQUE looks only at the `a`
/// (`req::set_name_value_pair`).
fn cpus_of_task(request: Chunk) -> Option<f64> {
    match request.value(b"lprocs") {
        Some([b'a', ..]) => Some(1.0),
        _ => request.number_or("lprocs", 1.0),
    }
}

/// Parses the count in `gpus=1:shared` or `ncpus=4:gpus=2`.
pub fn leading_count(value: &[u8]) -> Option<f64> {
    number(value.fields(b':').next()?)
}

/// Adds the job's GPUs to its size. Moab may multiply a job-wide count by the number of tasks, but
/// the server records only the count, so that is taken as the lower bound.
fn add_gpus(
    size: &mut Size,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<(), Unreadable> {
    let names = names_or(&names.gpus, "gpus");
    let of_each =
        |chunk: Chunk| names.clone().find_map(|name| chunk.value(name)).map_or(Some(0.0), number);
    let mut on_one_node: f64 = 0.0;
    let mut sum = |list: &[u8], count: fn(Chunk) -> Option<f64>| {
        let of_chunk = |chunk| {
            let gpus = of_each(chunk)?;
            on_one_node = on_one_node.max(gpus);
            Some(if gpus > 0.0 { count(chunk)? * gpus } else { 0.0 })
        };
        chunks(list).map(of_chunk).sum::<Option<f64>>()
    };
    let in_gres = |item: &[u8]| match item.cut(b':').unwrap_or((item, b"1")) {
        (name, count) if names.clone().any(|it| it == name) => leading_count(count),
        _ => Some(0.0),
    };
    let counts = [
        parse_value(options.get("nodes"), |nodes| sum(&node_list(nodes), |it| it.count()))?,
        parse_value(options.get("-L"), |list| sum(list, |it| it.number_or("tasks", 1.0)))?,
        // The server splits `ncpus=4:gpus=2` into two resources (`decode_attributes_into_job`).
        parse_value(options.get("ncpus"), |value| sum(value, |_| Some(1.0)))?,
        parse_value(names.clone().find_map(|name| given(options, name)), leading_count)?,
        parse_value(options.get("gres"), |list| list.fields(b'+').map(in_gres).sum())?,
    ];
    size.gpus = counts.into_iter().flatten().fold(0.0, f64::max);
    let even_share = (size.gpus / size.spread_nodes.max(1.0)).ceil();
    size.gpus_on_fullest_node = Some(on_one_node.max(even_share));
    Ok(())
}

/// Returns the resource that gives the job's total memory, and the one that gives the memory of
/// each process.
pub fn memory_options<'o>(
    options: &'o JobOptions,
    names: &ResourceNames,
) -> (Option<&'o JobOption>, Option<&'o JobOption>) {
    let asked =
        names_or(&names.mem, "mem").chain([&b"pmem"[..]]).filter_map(|it| given(options, it));
    let is_per_process = |option: &&JobOption| option.key.is_one_of(PER_PROCESS);
    (asked.clone().find(|option| !is_per_process(option)), asked.clone().find(is_per_process))
}

fn add_memory(
    size: &mut Size,
    layout: &Result<Layout, Unreadable>,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<(), Unreadable> {
    let mut add_request = |request: Chunk| add_memory_of_tasks(size, request);
    parse_value(options.get("-L"), |list| chunks(list).try_for_each(&mut add_request))?;
    let (total, per_process) = memory_options(options, names);
    let total = parse_value(total, bytes)?;
    let per_process = parse_value(per_process, bytes)?;
    let Some(asked) = total.or(per_process) else { return Ok(()) };
    let layout = layout.as_ref().map_err(Clone::clone)?;
    size.mem = Some(match total {
        Some(_) if size.leaves_nodes_open() => (asked * layout.widest / layout.cpus).ceil(),
        Some(_) => (asked / layout.nodes).ceil(),
        None => asked * layout.widest,
    });
    size.mem_per_cpu = per_process.or(Some((asked / layout.cpus).ceil()));
    size.mem_total = total.or(Some(asked * layout.cpus));
    Ok(())
}

/// Adds the memory of one `-L`, each of whose tasks lies on one node. Returns `None` if it cannot
/// be read.
fn add_memory_of_tasks(size: &mut Size, request: Chunk) -> Option<()> {
    if let Some(memory) = request.value(b"memory") {
        let (memory, cpus) = (bytes_of_task(memory)?, cpus_of_task(request)?.max(1.0));
        size.mem = larger(size.mem, memory);
        size.mem_per_cpu = larger(size.mem_per_cpu, (memory / cpus).ceil());
        *size.mem_total.get_or_insert_default() += request.number_or("tasks", 1.0)? * memory;
    }
    Some(())
}

/// Parses a size in `-L`. It may have a fraction, and only the first letter of its unit counts. Any
/// unit below `m` is `kb`, so that `1024b` is 1mb (`read_mem_value`).
fn bytes_of_task(text: &[u8]) -> Option<f64> {
    let (number, unit) = units::split_number(text)?;
    let factor = match unit.to_ascii_lowercase().as_slice() {
        // These continue the number for strtod, as in `1e3` and `0x10`.
        [b'e', b'0'..=b'9' | b'-', ..] | [b'x', ..] => return None,
        [letter @ (b'm' | b'g' | b't' | b'p' | b'e'), ..] => bytes_in_unit(&[*letter])?,
        _ => KIB,
    };
    Some((number * factor / KIB).floor() * KIB)
}

/// Parses a size in `-l` into bytes. The number is read as in C, so `010mb` is 8mb and `0x10mb` is
/// 16mb, and whatever follows a unit of two letters is ignored, as in `4gbs` (`to_size`).
pub fn bytes(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii_start();
    let (radix, text) = match text.strip_prefix(b"+").unwrap_or(text) {
        [b'0', b'x' | b'X', rest @ ..] => (16, rest),
        text @ [b'0', ..] => (8, text),
        text => (10, text),
    };
    let digits = text.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let unit = &text[digits.clone().count()..];
    let number = digits.map(f64::from).reduce(|sum, digit| sum * f64::from(radix) + digit)?;
    Some(number * bytes_in_unit(unit.get(..2).unwrap_or(unit))?)
}

/// Counts the elements of an array. White space separates two ranges as a comma does, and an index
/// may have a plus sign: `1 3,+5,` has three (`translate_range_string_to_vector`).
pub fn count_elements(list: &[u8]) -> Option<f64> {
    let ranges =
        list.fields(b'%').next()?.words().flat_map(|word| word.split(|it| b",+".contains(it)));
    let list: Word = ranges.filter(|range| !range.is_empty()).collect::<Vec<_>>().join(&b',');
    indices::count(&list)
}
