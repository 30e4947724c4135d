//! Computes how many nodes, tasks, CPUs and GPUs a request to PBS amounts to, and how much memory.
//!
//! A request has one of three forms: `select=2:ncpus=4+1:ngpus=1`, the older `nodes=2:ppn=4`, or
//! job-wide resources, which make one chunk. Each chunk is counted as a node.

use std::collections::BTreeSet;

use super::chunks::{Chunk, chunks, node_list};
use super::quantities::{bytes, number};
use crate::base::bytes::Bytes;
use crate::base::units::KIB;
use crate::job::{JobOption, JobOptions, Size, Unreadable, names_or, parse_value};
use crate::profile::ResourceNames;

/// A number of equal chunks, with the tasks and CPUs of each.
pub struct Group {
    pub count: f64,
    pub tasks: f64,
    pub cpus: f64,
}

/// Returns the option with this key, unless its value is empty. `-l mem=` on the command line
/// cancels a directive's `mem`.
pub fn given(options: &JobOptions, key: impl AsRef<[u8]>) -> Option<&JobOption> {
    options.get(key).filter(|option| !option.value.is_empty())
}

pub fn total(groups: &[Group], of_each: fn(&Group) -> f64) -> f64 {
    groups.iter().map(|group| group.count * of_each(group)).sum()
}

/// Returns the new value of a running maximum, which is `None` before the first amount.
pub fn larger(so_far: Option<f64>, amount: f64) -> Option<f64> {
    Some(amount.max(so_far.unwrap_or(0.0)))
}

pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let mut size = Size::default();
    let groups = groups(options);
    if let Ok(groups) = &groups {
        size.nodes = total(groups, |_| 1.0);
        size.spread_nodes = size.nodes;
        size.tasks = total(groups, |group| group.tasks);
        size.cpus = total(groups, |group| group.cpus);
    }
    size.unreadable_gpus = add_gpus(&mut size, options, names).err();
    size.unreadable_mem = add_memory(&mut size, &groups, options, names).err();
    size.unreadable_counts = groups.err();
    size
}

/// Returns the chunks that the server makes of a request in any form (`set_select_and_place`).
pub fn groups(options: &JobOptions) -> Result<Vec<Group>, Unreadable> {
    let job_wide = |name| parse_value(options.get(name), number);
    let in_list = |list: &[u8]| chunks(list).map(group_of).collect::<Option<Vec<_>>>();
    if let Some(groups) = parse_value(options.get("select"), in_list)? {
        return Ok(groups);
    }
    if let Some(nodes) = given(options, "nodes").filter(|nodes| repeats_count(&nodes.value)) {
        let why = "has a part without a count, for which the server repeats the count before it";
        return Err(Unreadable::because(nodes, why));
    }
    let cpus = job_wide("ncpus")?;
    match parse_value(options.get("nodes"), |nodes| in_list(&node_list(nodes)))? {
        // `nodes=2:ppn=2,ncpus=8` gives each process 2 CPUs (`cvt_nodespec_to_select`).
        Some(mut groups) => {
            let listed = total(&groups, |group| group.cpus).max(1.0);
            let factor = cpus.map_or(1.0, |cpus| (cpus / listed).max(1.0));
            groups.iter_mut().for_each(|group| group.cpus *= factor);
            Ok(groups)
        }
        None => {
            let tasks = job_wide("mpiprocs")?.unwrap_or(1.0);
            Ok(vec![Group { count: 1.0, tasks, cpus: cpus.unwrap_or(1.0) }])
        }
    }
}

/// Whether a part of `nodes` without a count follows a part with a count above 1. Such a request
/// has no clear size: the server makes 8 chunks of `nodes=4+n7`, but divides the job's memory and
/// CPUs by 5 (`cvt_nodespec_to_select`).
fn repeats_count(nodes: &[u8]) -> bool {
    let parts = || nodes.fields(b'+').zip(chunks(nodes).map(Chunk::count));
    parts().zip(parts().skip(1)).any(|((_, count), (next, _))| {
        count > Some(1.0) && next.first().is_some_and(u8::is_ascii_alphabetic)
    })
}

/// Parses one part of `select` or `nodes`. In `nodes`, `ppn` counts the processes, and `cpp` or
/// `ncpus` the CPUs of each (`proplist`).
fn group_of(chunk: Chunk) -> Option<Group> {
    let processes = chunk.number_or("ppn", 1.0)?;
    let cpus = processes * chunk.number_or("cpp", chunk.number_or("ncpus", 1.0)?)?;
    Some(Group { count: chunk.count()?, tasks: chunk.number_or("mpiprocs", processes)?, cpus })
}

fn add_gpus(
    size: &mut Size,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<(), Unreadable> {
    // This is the only built-in resource that names a model. A site's own is `resource.NAME`.
    const MODEL: &str = "accelerator_model";
    let models = options.value("select").into_iter().flat_map(chunks);
    let models =
        models.filter_map(|chunk| chunk.value(MODEL.as_bytes())).chain(options.value(MODEL));
    let mut seen = BTreeSet::new();
    size.gpu_types = models.filter(|model| seen.insert(*model)).map(<[u8]>::to_vec).collect();

    let names = names_or(&names.gpus, "ngpus");
    let job_wide = names.clone().find_map(|name| given(options, name.to_ascii_lowercase()));
    size.gpus = parse_value(job_wide, number)?.unwrap_or(0.0);
    let mut add_chunk = |chunk: Chunk| {
        if let Some(gpus) = names.clone().find_map(|name| chunk.value(name)) {
            size.gpus += chunk.count()? * number(gpus)?;
            size.gpus_on_fullest_node = larger(size.gpus_on_fullest_node, number(gpus)?);
        }
        Some(())
    };
    parse_value(options.get("select"), |list| chunks(list).try_for_each(&mut add_chunk)).map(drop)
}

/// `place=excl` takes whole vnodes, and `exclhost` whole hosts. The server turns the `#excl` of
/// `nodes` into the former (`set_select_and_place`).
pub fn is_exclusive(options: &JobOptions) -> bool {
    let place = options.value("place").unwrap_or_default().to_ascii_lowercase();
    place.fields(b':').any(|word| word.is_one_of("excl exclhost"))
        || options.value("nodes").is_some_and(|nodes| nodes.find(b"#excl").is_some())
}

fn add_memory(
    size: &mut Size,
    groups: &Result<Vec<Group>, Unreadable>,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<(), Unreadable> {
    let names = names_or(&names.mem, "mem");
    let job_wide = names.clone().find_map(|name| given(options, name.to_ascii_lowercase()));
    let (job_wide, per_process) = (parse_value(job_wide, bytes)?, options.get("pmem"));
    let of_chunk = |chunk: Chunk| match names.clone().find_map(|name| chunk.value(name)) {
        Some(memory) => bytes(memory).map(Some),
        None => Some(None),
    };
    let in_chunks = parse_value(options.get("select"), |list| chunks(list).map(of_chunk).collect());
    let in_chunks: Vec<Option<f64>> = in_chunks?.unwrap_or_default();
    let is_reserved = job_wide.is_some() || in_chunks.iter().any(Option::is_some);
    // `pmem` limits each process, and counts only where no memory is reserved.
    let per_process = if is_reserved { None } else { parse_value(per_process, bytes)? };
    if !is_reserved && per_process.is_none() {
        return Ok(());
    }
    // The server divides a total among the `nodes` in whole kb (`cvt_nodespec_to_select`).
    let share = match given(options, "nodes") {
        Some(_) => job_wide.map(|total| ((total / KIB).ceil() / size.nodes).floor() * KIB),
        None => job_wide,
    };
    for (index, group) in groups.as_ref().map_err(Clone::clone)?.iter().enumerate() {
        let by_processes = per_process.map(|each| each * group.tasks.max(1.0));
        if let Some(memory) = in_chunks.get(index).copied().flatten().or(share).or(by_processes) {
            let per_cpu = (memory / group.cpus.max(1.0)).ceil();
            size.mem = larger(size.mem, memory);
            size.mem_per_cpu = larger(size.mem_per_cpu, per_cpu);
            *size.mem_total.get_or_insert_default() += group.count * memory;
        }
    }
    Ok(())
}
