//! Computes how many nodes, tasks, CPUs and GPUs a request to PBS amounts to, and how much memory.
//!
//! A request has one of three forms: `select=2:ncpus=4+1:ngpus=1`, the older `nodes=2:ppn=4`, or
//! job-wide resources, which make one chunk. Each chunk is counted as a node.

use super::chunks::{Chunk, chunks, node_list};
use super::quantities::{bytes, number};
use crate::base::units::KIB;
use crate::job::{JobOption, JobOptions, Parsed, Size, Unreadable, names_or, parse_value};
use crate::profile::ResourceNames;

/// A number of equal chunks, with the tasks and CPUs of each.
pub struct Group {
    pub count: f64,
    pub tasks: f64,
    pub cpus: f64,
}

/// Returns the option with this key, unless its value is empty. `-l mem=` cancels a directive's.
pub fn given(options: &JobOptions, key: impl AsRef<[u8]>) -> Option<&JobOption> {
    options.get(key).filter(|option| !option.value.is_empty())
}

pub fn total(groups: &[Group], of_each: fn(&Group) -> f64) -> f64 {
    groups.iter().map(|group| group.count * of_each(group)).sum()
}

pub fn of(options: &JobOptions, names: &ResourceNames) -> Size {
    let mut size = Size::default();
    let groups = groups(options);
    if let Ok(groups) = &groups {
        size.nodes = total(groups, |_| 1.0);
        size.most_nodes = size.nodes;
        size.tasks = total(groups, |group| group.tasks);
        size.cpus = total(groups, |group| group.cpus);
    }
    size.has_gpus_per_node = given(options, "select").is_some();
    match gpus(options, names) {
        Ok(gpus) => size.gpus = gpus.unwrap_or(0.0),
        Err(unreadable) => size.unreadable_gpus = Some(unreadable),
    }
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

/// In `nodes`, `ppn` counts the processes, and `cpp` or `ncpus` the CPUs of each (`proplist`).
fn group_of(chunk: Chunk) -> Option<Group> {
    let processes = chunk.number_or("ppn", 1.0)?;
    let cpus = processes * chunk.number_or("cpp", chunk.number_or("ncpus", 1.0)?)?;
    Some(Group { count: chunk.count()?, tasks: chunk.number_or("mpiprocs", processes)?, cpus })
}

fn gpus(options: &JobOptions, names: &ResourceNames) -> Parsed<f64> {
    let names = names_or(&names.gpus, "ngpus");
    if let Some(job_wide) = names.clone().find_map(|it| given(options, it.to_ascii_lowercase())) {
        return parse_value(Some(job_wide), number);
    }
    let of_chunk = |chunk: Chunk| match names.clone().find_map(|name| chunk.value(name)) {
        Some(gpus) => Some(chunk.count()? * number(gpus)?),
        None => Some(0.0),
    };
    parse_value(options.get("select"), |list| chunks(list).map(of_chunk).sum())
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
        Some(_) => job_wide.map(|total| (total / KIB / size.nodes).floor() * KIB),
        None => job_wide,
    };
    for (index, group) in groups.as_ref().map_err(Clone::clone)?.iter().enumerate() {
        let by_processes = per_process.map(|each| each * group.tasks.max(1.0));
        if let Some(memory) = in_chunks.get(index).copied().flatten().or(share).or(by_processes) {
            let per_cpu = (memory / group.cpus.max(1.0)).ceil();
            size.mem = Some(memory.max(size.mem.unwrap_or(0.0)));
            size.mem_per_cpu = Some(per_cpu.max(size.mem_per_cpu.unwrap_or(0.0)));
        }
    }
    Ok(())
}
