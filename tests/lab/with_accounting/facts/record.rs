//! Holds a job's facts against what `scontrol show job` has.

use std::collections::BTreeSet;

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
    [total(record, "node"), tasks, total(record, "cpu"), total(record, "gres/gpu")]
}

/// The facts that are no sizes. An absent one must be what the controller fills in by itself.
pub fn compare_words(client: &str, facts: &Value, record: &Record) -> Result<(), String> {
    let (limit, is_salloc) = (&record["TimeLimit"], client == "salloc");
    let queues: BTreeSet<&str> = record["Partition"].split(',').collect();
    let on_record = [
        ("queue", json!(queues), json!(["main"])),
        ("account", json!(record["Account"]), json!(DEFAULT_ACCOUNT)),
        ("qos", json!(record["QOS"]), json!("normal")),
        ("name", json!(record["JobName"]), json!(if is_salloc { "interactive" } else { "job.sh" })),
        ("workdir", json!(record["WorkDir"].trim_end_matches('/')), json!(null)),
        (
            "time",
            if limit == "UNLIMITED" { json!("unlimited") } else { json!(seconds(limit)) },
            json!("unlimited"),
        ),
        ("array", json!(record.get("ArrayTaskId").map(|indices| elements(indices))), json!(null)),
    ];
    for (fact, theirs, if_absent) in on_record {
        let mut ours = if facts[fact].is_null() { if_absent } else { facts[fact].clone() };
        if let Some(list) = ours.as_array_mut() {
            list.sort_by_key(Value::to_string);
        }
        // salloc changes the directory itself, once it has the job.
        if ours != theirs && !(is_salloc && fact == "workdir") {
            return Err(format!("{fact} is {ours}, but {theirs} on record"));
        }
    }
    Ok(())
}

/// The kind of memory that the record has must be the same. The other follows from the sizes.
pub fn compare_memory(facts: &Value, record: &Record) -> Result<(), String> {
    let size = |key: &str| record.get(key).filter(|size| *size != "0").map(|size| bytes(size));
    let (fact, theirs) = match (size("MinMemoryNode"), size("MinMemoryCPU")) {
        (Some(per_node), _) => ("mem", per_node),
        (_, Some(per_cpu)) => ("mem-per-cpu", per_cpu),
        _ if record.contains_key("MemPerTres") && facts["mem"].is_number() => {
            let per_gpu: f64 =
                record["MemPerTres"].rsplit([':', '=']).next().unwrap().parse().unwrap();
            let [nodes, gpus] = ["nodes", "gpus"].map(|fact| facts[fact].as_f64().unwrap());
            ("mem", per_gpu * 1024.0 * 1024.0 * (gpus / nodes).ceil())
        }
        _ if facts["mem"].is_null() || facts["mem"] == "all" => return Ok(()),
        _ => ("mem", 0.0),
    };
    if facts[fact].as_f64() == Some(theirs) {
        Ok(())
    } else {
        Err(format!("{fact} is {}, but {theirs} on record", facts[fact]))
    }
}
