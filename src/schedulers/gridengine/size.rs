//! Works out a job's slots, nodes, GPUs and memory.
//!
//! A slot is a task with one CPU. The parallel environment decides how slots are spread over nodes,
//! and only the server knows its rule. So the nodes are open unless `-par` overrides that rule.

use super::amount::amount;
use super::ranges::slot_bounds;
use super::resources::Resource;
use super::scope::Scope;
use crate::base::bytes::Bytes;
use crate::job::{JobOptions, Parsed, Size, Unreadable, parse_value};
use crate::profile::ResourceNames;

/// The slots of a job, and how they are spread.
#[derive(Clone, Copy)]
struct Slots {
    fewest: f64,
    most: f64,
    /// The fewest slots that the fullest node can have.
    on_one_node: f64,
    /// Whether the request says how slots are spread over nodes.
    has_rule: bool,
}

const ONE_SLOT: Slots = Slots { fewest: 1.0, most: 1.0, on_one_node: 1.0, has_rule: true };

fn slots(options: &JobOptions) -> Result<Slots, Unreadable> {
    let bounds = parse_value(options.get("-pe"), |value| slot_bounds(value.cut(b' ')?.1))?;
    let Some((fewest, most)) = bounds else { return Ok(ONE_SLOT) };
    let fewest = fewest.max(1.0);
    let by_rule = match options.value("-par") {
        Some(b"$pe_slots") => Some(fewest),
        rule => rule.and_then(|it| it.number::<u32>()).filter(|&it| it > 0).map(f64::from),
    };
    let on_one_node = by_rule.map_or(1.0, |slots| slots.min(fewest));
    Ok(Slots { fewest, most, on_one_node, has_rule: by_rule.is_some() || most == 1.0 })
}

/// Returns how many slots each node gets, if the request fixes that.
pub fn slots_per_node(options: &JobOptions) -> Option<f64> {
    let slots = slots(options).ok().filter(|slots| slots.has_rule)?;
    let grows = slots.most > slots.fewest && options.value("-par") == Some(b"$pe_slots");
    (!grows).then_some(slots.on_one_node)
}

/// Whether a request for memory is for each slot. A profile without `per_task` gets the usual case.
pub fn is_memory_per_slot(names: &ResourceNames) -> bool {
    names.per_task.is_empty() || Resource::of_list(&names.mem).is_per_task(names)
}

pub fn size(options: &JobOptions, names: &ResourceNames) -> Size {
    let parsed = slots(options);
    let Slots { fewest, on_one_node, has_rule, .. } = *parsed.as_ref().unwrap_or(&ONE_SLOT);
    let most_nodes = (fewest / on_one_node).ceil();
    let mut size = Size {
        nodes: if has_rule { most_nodes } else { 1.0 },
        most_nodes,
        tasks: fewest,
        cpus: fewest,
        unreadable_counts: parsed.err(),
        ..Size::default()
    };

    let gpus = Resource::of_list(&names.gpus);
    match amounts(&gpus, options, fewest) {
        Ok(None) => {}
        Ok(Some((master, other))) if gpus.is_per_task(names) => {
            size.gpus = master + times(other, fewest - 1.0);
        }
        Ok(Some((master, other))) => size.gpus = master.max(other),
        Err(unreadable) => size.unreadable_gpus = Some(unreadable),
    }
    match amounts(&Resource::of_list(&names.mem), options, fewest) {
        Ok(None) => {}
        Ok(Some((master, other))) if is_memory_per_slot(names) => {
            let masters_node = master + times(other, on_one_node - 1.0);
            let other_node = if most_nodes > 1.0 { other * on_one_node } else { 0.0 };
            size.mem = Some(masters_node.max(other_node));
            size.mem_per_cpu = Some(master.max(other));
        }
        Ok(Some((master, other))) => size.mem = Some(master.max(other)),
        Err(unreadable) => size.unreadable_mem = Some(unreadable),
    }
    size
}

/// Returns how much of a resource the master task asks for, and how much each other task does.
fn amounts(resource: &Resource, options: &JobOptions, slots: f64) -> Parsed<(f64, f64)> {
    let [global, master, slave] =
        Scope::ALL.map(|scope| parse_value(resource.request_in(scope, options), amount));
    let global = global?;
    let (master, other) = (master?.or(global), slave?.or(global));
    let for_others = other.filter(|_| slots > 1.0).unwrap_or(0.0);
    Ok(master.or(other).map(|_| (master.unwrap_or(0.0), for_others)))
}

/// Multiplies so that no tasks need nothing, even of an infinite amount.
fn times(amount: f64, tasks: f64) -> f64 {
    if tasks > 0.0 { amount * tasks } else { 0.0 }
}
