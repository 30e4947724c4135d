//! Converts between the options for generic resources and the fields that store them as lists of
//! trackable resources (TRES), such as `gres/gpu:v100:2`.

use super::super::gres::{self, CPU, GPU, Item};
use super::super::quantity;
use super::fields::Fields;
use crate::base::bytes::{Bytes, Word};
use crate::base::units::MIB;
use crate::job::JobOptions;

/// The options that list GPUs alone and have a field of their own.
const GPU_LISTS: [(&str, &str); 2] =
    [("--gpus", "tres_per_job"), ("--gpus-per-socket", "tres_per_socket")];
const FIELDS: [&str; 6] = [
    "tres_per_job",
    "tres_per_node",
    "tres_per_socket",
    "tres_per_task",
    "cpus_per_tres",
    "mem_per_tres",
];

/// Whether Slurm is older than 24.05. That release dropped `--power`, so only older ones send the
/// field `power_flags`.
pub fn is_before_24_05(request: &Fields) -> bool {
    request.has("power_flags")
}

/// Returns the prefix that Slurm expects before a resource's name. It is `gres:` before 23.11 and
/// `gres/` from then on, and each release rejects the other. 23.11 still has `power_flags`, so it
/// is recognised only if the request has an item with `gres/` already.
pub fn prefix_in(request: &Fields) -> &'static str {
    let mut items = FIELDS.iter().filter_map(|it| request.text(it)).flat_map(|it| it.fields(b','));
    let has_slash = items.any(|item| item.starts_with(b"gres/"));
    if has_slash || !is_before_24_05(request) { "gres/" } else { "gres:" }
}

pub fn without_prefix(item: &[u8]) -> &[u8] {
    item.strip_prefix(b"gres/").or(item.strip_prefix(b"gres:")).unwrap_or(item)
}

/// Yields the items of a field. `scontrol update Gres=` sends a prefix alone, which is no item.
pub fn items<'f>(fields: &'f Fields, name: &str) -> impl Iterator<Item = &'f [u8]> + use<'f> {
    let list = fields.text(name).unwrap_or_default();
    list.fields(b',').filter(|item| !without_prefix(item).is_empty())
}

/// Returns the CPUs of a task, which newer releases also keep as an item of `tres_per_task`.
pub fn cpus_per_task(fields: &Fields) -> Option<u64> {
    let listed = items(fields, "tres_per_task").map(Item::parse).filter(|item| item.name == CPU);
    let counts = listed.map(|item| item.count as u64).chain(fields.count("cpus_per_task"));
    counts.max().filter(|&count| count > 0)
}

pub fn per_task_without_cpus(fields: &Fields) -> Word {
    let others = items(fields, "tres_per_task").filter(|item| Item::parse(item).name != CPU);
    others.collect::<Vec<_>>().join(&b',')
}

/// Returns the list for `tres_per_task` as newer releases have it, with an item for the CPUs.
pub fn per_task_with_cpus(fields: &Fields) -> Word {
    let cpus = fields.count("cpus_per_task").map(|cpus| format!("cpu={cpus}"));
    let items = cpus.as_deref().map(str::as_bytes).into_iter().chain(fields.text("tres_per_task"));
    items.collect::<Vec<_>>().join(&b',')
}

/// Returns the options that ask for the generic resources in these fields.
pub fn options_for(fields: &Fields) -> Vec<(&'static str, Word)> {
    let mut options = Vec::new();
    let mut per_node: Vec<_> = items(fields, "tres_per_node").map(without_prefix).collect();
    for (key, field) in GPU_LISTS {
        let (gpus, others): (Vec<_>, Vec<_>) =
            items(fields, field).map(without_prefix).partition(|it| Item::parse(it).name == GPU);
        let counts = gpus.iter().map(|item| item.get(GPU.len() + 1..).unwrap_or(b"1"));
        options.push((key, counts.collect::<Vec<_>>().join(&b',')));
        // No option asks for another resource in these ways, but REST and scontrol can. It counts
        // as if each node had all of it, so that no rule misses it.
        per_node.extend(others);
    }
    options.push(("--gres", per_node.join(&b',')));
    options.push(("--tres-per-task", per_task_without_cpus(fields)));
    for (key, field) in [("--cpus-per-gpu", "cpus_per_tres"), ("--mem-per-gpu", "mem_per_tres")] {
        let most = items(fields, field).map(|item| Item::parse(item).count as u64).max();
        options.extend(most.map(|most| (key, most.to_string().into())));
    }
    options.retain(|(_, value)| !value.is_empty());
    options
}

/// Adds the fields that a client makes of the options for generic resources.
pub fn add_fields(options: &JobOptions, prefix: &str, fields: &mut Fields) {
    let prefix = prefix.as_bytes();
    let listed = |key| {
        let list = options.value(key).filter(|list| !gres::is_none(list)).unwrap_or_default();
        list.fields(b',').filter(|item| !item.is_empty())
    };
    let gpus = |key| listed(key).map(|count| [prefix, b"gpu:", count].concat());
    let mut add = |field, items: Vec<Word>| {
        if !items.is_empty() {
            fields.set(field, items.join(&b','));
        }
    };
    for (key, field) in GPU_LISTS {
        add(field, gpus(key).collect());
    }
    let others = listed("--gres").map(|item| [prefix, without_prefix(item)].concat());
    add("tres_per_node", gpus("--gpus-per-node").chain(others).collect());
    let others = listed("--tres-per-task").filter(|item| Item::parse(item).name != CPU);
    add("tres_per_task", gpus("--gpus-per-task").chain(others.map(Word::from)).collect());

    let cpus = options.value("--cpus-per-gpu").and_then(quantity::count);
    let memory = options.value("--mem-per-gpu").and_then(quantity::size).map(|bytes| bytes / MIB);
    for (field, amount) in [("cpus_per_tres", cpus), ("mem_per_tres", memory)] {
        let item = amount.map(|amount| [prefix, format!("gpu:{amount}").as_bytes()].concat());
        add(field, item.into_iter().collect());
    }
}
