//! Holds a job's facts against what `scontrol show job` has.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::in_slurm::Record;
use crate::with_accounting::DEFAULT_ACCOUNT;

/// `600M` or `1.50G`.
fn bytes(size: &str) -> f64 {
    let (number, unit) = size.split_at(size.len() - 1);
    number.parse::<f64>().unwrap() * 1024_f64.powi(2 + "MGT".find(unit).unwrap() as i32)
}

/// `01:30:00` or `2-00:00:00`.
fn seconds(limit: &str) -> u64 {
    let fields = limit.rsplit([':', '-']).map(|field| field.parse::<u64>().unwrap());
    fields.zip([1, 60, 3600, 86_400]).map(|(count, unit)| count * unit).sum()
}

/// One item of the resources that a job has in all, or asks for while it waits.
fn total(record: &Record, name: &str) -> f64 {
    let lists = ["AllocTRES", "ReqTRES", "TRES"].into_iter().filter_map(|key| record.get(key));
    let mut items = lists.filter(|list| *list != "(null)").take(1).flat_map(|it| it.split(','));
    let count = items.find_map(|item| item.strip_prefix(name)?.strip_prefix('='));
    count.map_or(0.0, |count| count.parse().unwrap_or_else(|_| bytes(count)))
}

/// `0-20:4%2` or `1,3,5-7`.
fn elements(indices: &str) -> usize {
    let count = |range: &str| {
        let numbers: Vec<usize> = range.split(['-', ':']).map(|it| it.parse().unwrap()).collect();
        (numbers[0]..=*numbers.get(1).unwrap_or(&numbers[0]))
            .step_by(*numbers.get(2).unwrap_or(&1))
            .count()
    };
    indices.split('%').next().unwrap().split(',').map(count).sum()
}

pub const SIZES: [&str; 4] = ["nodes", "tasks", "cpus", "gpus"];

pub fn sizes(record: &Record) -> [f64; 4] {
    let tasks = record["NumTasks"].parse().unwrap_or(1.0);
    let nodes = total(record, "node");
    // Shards take up a GPU on each node.
    let gpus = if total(record, "gres/shard") > 0.0 { nodes } else { total(record, "gres/gpu") };
    [nodes, tasks, total(record, "cpu"), gpus]
}

/// The facts that are no sizes. An absent one must be what the controller fills in by itself.
pub fn compare_words(client: &str, facts: &Value, record: &Record) -> Result<(), String> {
    let (limit, is_salloc) = (&record["TimeLimit"], client == "salloc");
    let queues: BTreeSet<&str> = record["Partition"].split_terminator(',').collect();
    let has_type = record.iter().any(|(key, it)| key.starts_with("TresPer") && it.contains("v100"));
    let on_record = [
        ("queue", json!(queues), json!(["main"])),
        ("account", json!(record["Account"]), json!(DEFAULT_ACCOUNT)),
        ("qos", json!(in_one_order(&record["QOS"])), json!("normal")),
        ("name", json!(record["JobName"]), json!(if is_salloc { "interactive" } else { "job.sh" })),
        ("workdir", json!(record["WorkDir"].trim_end_matches('/')), json!(null)),
        (
            "time",
            if limit == "UNLIMITED" { json!("unlimited") } else { json!(seconds(limit)) },
            json!("unlimited"),
        ),
        ("exclusive", json!(is_exclusive(record)), json!(null)),
        ("gpu-type", json!(has_type.then_some(["v100"])), json!(null)),
        ("array", json!(record.get("ArrayTaskId").map(|indices| elements(indices))), json!(null)),
    ];
    for (fact, theirs, if_absent) in on_record {
        let mut ours = if facts[fact].is_null() { if_absent } else { facts[fact].clone() };
        if let Some(list) = ours.as_array_mut() {
            list.sort_by_key(Value::to_string);
        }
        if let (Some(names), "account" | "qos") = (ours.as_str(), fact) {
            ours = json!(in_one_order(names));
        }
        // salloc changes the directory itself, once it has the job.
        if ours != theirs && !(is_salloc && fact == "workdir") {
            return Err(format!("{fact} is {ours}, but {theirs} on record"));
        }
    }
    Ok(())
}

/// Sorts a list of names in which case does not matter.
fn in_one_order(names: &str) -> String {
    let names: BTreeSet<_> = names.split(',').map(str::to_lowercase).collect();
    Vec::from_iter(names).join(",")
}

/// Returns the range for the least of a total that the fullest node can get. It has at least the
/// average over the most nodes, and each other node needs one too.
fn on_fullest_node(total: f64, facts: &Value) -> RangeInclusive<f64> {
    let [nodes, most] = ["nodes", "max-nodes"].map(|fact| facts[fact].as_f64().unwrap());
    (total / most).ceil()..=(total - nodes + 1.0).max(1.0)
}

/// The kind of memory that the record has must be the same, and the memory per node must follow.
pub fn compare_memory(facts: &Value, record: &Record) -> Result<(), String> {
    let size = |key: &str| record.get(key).filter(|size| *size != "0").map(|size| bytes(size));
    let per_gpu = record.get("MemPerTres").map(|it| it.rsplit([':', '=']).next().unwrap());
    let per_gpu = per_gpu.map(|mebibytes| bytes(&format!("{mebibytes}M")));
    let (mem, per_cpu) = (facts["mem"].as_f64(), facts["mem-per-cpu"].as_f64());
    let follows_from = |each: f64, fact: &str| {
        let units = on_fullest_node(facts[fact].as_f64().unwrap(), facts);
        per_cpu.is_some() && mem.is_some_and(|mem| units.contains(&(mem / each)))
    };
    let holds = match (size("MinMemoryNode"), size("MinMemoryCPU"), per_gpu) {
        (_, _, Some(each)) => follows_from(each, "gpus"),
        (Some(per_node), ..) => mem == Some(per_node) && per_cpu.is_some(),
        (_, Some(each), _) => per_cpu == Some(each) && follows_from(each, "cpus"),
        _ => facts["mem"].is_null() || facts["mem"] == "all",
    };
    let theirs: Vec<_> = record.iter().filter(|(key, _)| key.contains("Mem")).collect();
    if holds { Ok(()) } else { Err(format!("mem is {mem:?} and {per_cpu:?}, but {theirs:?}")) }
}

/// Compares what follows from the sizes with a record that has the same sizes.
pub fn compare_totals(facts: &Value, record: &Record) -> Result<(), String> {
    let number = |fact: &Value| fact.as_str().map_or(fact.as_f64(), |it| it.parse().ok());
    let in_all = |name: &str| total(record, &format!("gres/{name}"));
    let per_node = ["gpu", "shard", "scratch"].map(|name| (&facts["resource"][name], in_all(name)));
    for (ours, in_all) in per_node.into_iter().chain([(&facts["gpus-per-node"], sizes(record)[3])])
    {
        let ours = number(ours).unwrap_or(0.0);
        if (ours, in_all) != (0.0, 0.0) && !on_fullest_node(in_all, facts).contains(&ours) {
            return Err(format!("{ours} of a resource on a node, but {in_all} in all"));
        }
    }
    // A job on whole nodes has the memory for all of their CPUs. Some records have no total.
    if let Some(ours) = facts["mem-total"].as_f64().filter(|_| facts["exclusive"] == false)
        && total(record, "mem") > 0.0
        && (ours / total(record, "mem") - 1.0).abs() > 0.01
    {
        return Err(format!("mem-total is {ours}, but {} on record", total(record, "mem")));
    }
    // The record's maximum is the number of tasks even where each node needs one of fewer GPUs, and
    // where the tasks follow from the GPUs of each node.
    let is_bound = !record.contains_key("TresPerJob") && !record.contains_key("NtasksPerTRES");
    let range = record["NumNodes"].split_once('-').filter(|_| is_bound);
    let top = range.map(|(_, most)| most.parse().unwrap());
    match facts["max-nodes"].as_f64() {
        ours if ours < top => Err(format!("max-nodes is {ours:?}, but {top:?} on record")),
        _ => Ok(()),
    }
}

/// Whether the job takes whole nodes. Only 26.05 has a field for that.
pub fn is_exclusive(record: &Record) -> bool {
    match record.get("Exclusive") {
        Some(kind) => kind == "NODE" || kind == "TOPO",
        None => record["OverSubscribe"] == "NO" || record["OverSubscribe"] == "TOPO",
    }
}
