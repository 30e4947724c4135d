//! Works out a job's slots, nodes, GPUs and memory.
//!
//! A slot is a task with one CPU. The parallel environment decides how slots are spread over nodes,
//! and only the server knows its rule. So the number of nodes is unknown unless `-par` overrides
//! that rule.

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
        _ => slots_by_par(options),
    };
    let on_one_node = by_rule.map_or(1.0, |slots| slots.min(fewest));
    Ok(Slots { fewest, most, on_one_node, has_rule: by_rule.is_some() || most == 1.0 })
}

/// Returns the number in `-par 4`. The rules `$fill_up` and `$round_robin` do not fix the number of
/// slots on a node.
fn slots_by_par(options: &JobOptions) -> Option<f64> {
    options.value("-par")?.number::<u32>().filter(|&slots| slots > 0).map(f64::from)
}

/// Returns how many slots each node gets, if the request fixes that.
pub fn slots_per_node(options: &JobOptions) -> Option<f64> {
    let slots = slots(options).ok().filter(|slots| slots.has_rule)?;
    let grows = slots.most > slots.fewest && options.value("-par") == Some(b"$pe_slots");
    (!grows).then_some(slots.on_one_node)
}

/// Whether a request for memory is for each slot. That is the usual setup, so it is assumed if the
/// profile has no `per_task`.
pub fn is_memory_per_slot(names: &ResourceNames) -> bool {
    names.per_task.is_empty() || Resource::of_list(&names.mem).is_per_task(names)
}

pub fn size(options: &JobOptions, names: &ResourceNames) -> Size {
    let parsed = slots(options);
    let Slots { fewest, most, on_one_node, has_rule } = *parsed.as_ref().unwrap_or(&ONE_SLOT);
    let spread_nodes = (fewest / on_one_node).ceil();
    let mut size = Size {
        nodes: if has_rule { spread_nodes } else { 1.0 },
        spread_nodes,
        nodes_if_grown: Some(match options.value("-par") {
            Some(b"$pe_slots") => 1.0,
            _ => (most / slots_by_par(options).unwrap_or(1.0)).ceil(),
        }),
        tasks: fewest,
        cpus: fewest,
        unreadable_counts: parsed.err(),
        ..Size::default()
    };

    // `for_each_slot` and `once` take the amounts of the master task and of each other task. They
    // return the job's total, and the amount on the node that gets the most.
    let for_each_slot = |(master, other): (f64, f64)| {
        let masters_node = master + times(other, on_one_node - 1.0);
        let other_node = if spread_nodes > 1.0 { other * on_one_node } else { 0.0 };
        (master + times(other, fewest - 1.0), masters_node.max(other_node))
    };
    // A consumable of the kind HOST is counted once on each node, so for such a resource this total
    // is a lower bound.
    let once = |(master, other): (f64, f64)| (master.max(other), master.max(other));

    let gpus = Resource::of_list(&names.gpus);
    match amounts(&gpus, options, fewest) {
        Ok(None) => {}
        Ok(Some(each)) => {
            let (total, most) =
                if gpus.is_per_task(names) { for_each_slot(each) } else { once(each) };
            (size.gpus, size.gpus_on_fullest_node) = (total, Some(most));
        }
        Err(unreadable) => size.unreadable_gpus = Some(unreadable),
    }
    match amounts(&Resource::of_list(&names.mem), options, fewest) {
        Ok(None) => {}
        Ok(Some(each)) => {
            let is_per_slot = is_memory_per_slot(names);
            let (total, most) = if is_per_slot { for_each_slot(each) } else { once(each) };
            (size.mem_total, size.mem) = (Some(total), Some(most));
            size.mem_per_cpu = is_per_slot.then_some(each.0.max(each.1));
        }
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

/// Multiplies an amount by a number of tasks. Zero tasks give 0 even for an infinite amount, where
/// the plain product would be NaN.
fn times(amount: f64, tasks: f64) -> f64 {
    if tasks > 0.0 { amount * tasks } else { 0.0 }
}
