//! How a job on TORQUE gets the `resource.gpus` of `set` or `defaults`.
//!
//! qsub sends a job-wide `gpus=1` as `gres=gpus:1`, for which the server allocates nothing. It
//! allocates the GPUs in `nodes=1:ppn=2:gpus=1`, so beside `nodes` the value goes into each part.

use super::size::leading_count;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{Force, JobOptions, Translated};
use crate::schedulers::pbs::chunks::{Chunk, chunks, resources_in_chunks};
use crate::schedulers::pbs::dialect::Changes;
use crate::schedulers::pbs::size::given;

/// The words that are a mode of the GPUs if they come after `gpus=N`. Anywhere else they are a
/// property of the node (`proplist`).
const MODES: &str = "exclusive exclusive_thread exclusive_process default shared reseterr";

pub fn changes(value: &[u8], force: Force, options: &JobOptions) -> Changes {
    if force == Force::Default && resources_in_chunks(options).any(|(name, _)| name == b"gpus") {
        return Err("the request counts its GPUs by node or by task".into());
    }
    let mut changes = Vec::new();
    if let Some(tasks) = given(options, "-L") {
        let complies = |request: Chunk| request.value(b"gpus").unwrap_or(b"0") == value;
        if !chunks(&tasks.value).all(complies) {
            return Err("each -L counts its own GPUs, and qsub adds every -L together".into());
        }
    } else if let Some(nodes) = given(options, "nodes") {
        changes.push(Translated::new("nodes", on_each_node(&nodes.value, value)));
    } else if let Some(cpus) = given(options, "ncpus").filter(|it| has_gpus(&it.value)) {
        changes.push(Translated::new("ncpus", with_gpus(&cpus.value, value)));
    }
    // Moab reads a job-wide count, so one of the user's must not stay beside the site's.
    let gres = || options.value("gres").into_iter().flat_map(|list| list.fields(b'+'));
    let is_gpus = |item: &[u8]| item.fields(b':').next() == Some(b"gpus");
    let has_no_place = changes.is_empty() && given(options, "-L").is_none();
    if has_no_place || given(options, "gpus").is_some() || gres().any(is_gpus) {
        if !gres().all(is_gpus) {
            return Err("it would change the meaning of gres".into());
        }
        changes.push(Translated::new("gpus", value));
    }
    Ok(changes.into_iter().map(Into::into).collect())
}

/// Gives each part of `nodes` the GPUs. What follows a `#` applies to every part, so a count that
/// stands there is replaced there.
fn on_each_node(nodes: &[u8], value: &[u8]) -> Word {
    let mut sections = nodes.fields(b'#');
    let list = sections.next().unwrap_or_default();
    let for_all: Vec<_> = sections.collect();
    let has_common_count = for_all.iter().any(|section| has_gpus(section));
    let replaced = |part: &[u8]| if has_gpus(part) { with_gpus(part, value) } else { part.into() };
    let in_list = |part| if has_common_count { replaced(part) } else { with_gpus(part, value) };
    let list = list.fields(b'+').map(in_list).collect::<Vec<_>>().join(&b'+');
    let sections = [list].into_iter().chain(for_all.into_iter().map(replaced));
    sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join(&b'#')
}

fn is_count(field: &[u8]) -> bool {
    field.starts_with(b"gpus=")
}

fn has_gpus(part: &[u8]) -> bool {
    part.fields(b':').any(is_count)
}

/// Replaces the count where it stands, so that the user's mode still follows it. That mode is
/// dropped if the site has its own, as in `1:shared`. The server rejects `gpus=0` (`number`), so a
/// part without GPUs has no count.
fn with_gpus(part: &[u8], value: &[u8]) -> Word {
    let (site, is_zero) = (assignment(b"gpus", value), leading_count(value) == Some(0.0));
    let drops_modes = is_zero || value.contains(&b':');
    let is_dropped = |field: &[u8]| {
        is_count(field) || drops_modes && field.to_ascii_lowercase().is_one_of(MODES)
    };
    let fields: Vec<_> = part.fields(b':').collect();
    let place = fields.iter().position(|field| is_count(field)).unwrap_or(fields.len());
    let mut result = fields[..place].to_vec();
    result.extend((!is_zero).then_some(&site[..]));
    result.extend(fields[place..].iter().filter(|field| !is_dropped(field)));
    result.join(&b':')
}
