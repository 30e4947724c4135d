//! Works out the job that qalter or qmove would make of one that the server has stored.
//!
//! A stored job has its size twice: as `select`, and as job-wide totals such as `ncpus`. The server
//! has derived one from the other, and a hook is not told which. A request may have only one of
//! them, so the change decides: the job is read as its `select`, unless the change names `nodes` or
//! a job-wide resource of a host.

use super::event::{Attributes, Event, EventKind};
use crate::base::bytes::Bytes;
use crate::base::error::{Error, Result};
use crate::schedulers::pbs::chunks::chunks;
use crate::schedulers::pbs::values::OF_HOST;

/// A job before and after a change, each with its size in one form only.
pub struct Change {
    pub before: Attributes,
    pub after: Attributes,
    /// Whether the server may silently ignore the new size. If the user submitted the job with
    /// `select`, the server ignores `-l nodes=2` and the unsetting `-l mem=`, and rejects
    /// `-l mem=4gb` (`req_modifyjob`).
    pub may_be_ignored: bool,
}

/// Returns the change that an event asks for, or `None` for a new job.
pub fn change(event: &Event) -> Result<Option<Change>> {
    match (event.kind, &event.job_o) {
        (EventKind::Queue, _) => Ok(None),
        (EventKind::Move, _) => {
            let after = as_select(&event.job);
            let mut before = after.clone();
            before.others.insert("queue".into(), event.src_queue.clone().unwrap_or_default());
            Ok(Some(Change { before, after, may_be_ignored: false }))
        }
        (EventKind::Modify, Some(old)) => altered(old, &event.job).map(Some),
        // PBS would still apply the rest of the change, which cannot be judged without the job.
        (EventKind::Modify, None) => Err(Error::conflict(
            "there is no such job, or the change has a misspelled attribute or is not UTF-8",
        )),
    }
}

/// Returns the refusal of a change whose effect would depend on a size that the server may ignore.
pub fn uncertain_size() -> Error {
    Error::conflict("PBS does not say whether this job would take its new size")
        .fix("give the size as -l select=...")
}

fn altered(old: &Attributes, change: &Attributes) -> Result<Change> {
    let is_size = |name: &str| name == "nodes" || is_total(name, old);
    let sizes: Vec<_> = change.resources.iter().filter(|(name, _)| is_size(name)).collect();
    let is_job_wide = !sizes.is_empty() && !change.resources.contains_key("select");
    let in_one_form = if is_job_wide { as_job_wide } else { as_select };
    let before = in_one_form(old);

    let mut after = before.clone();
    // The server derives `ncpus` anew from new `nodes`.
    if change.resources.get("nodes").is_some_and(|nodes| !nodes.is_empty()) {
        after.resources.remove("ncpus");
    }
    after.resources.extend(change.resources.clone());
    after.resources.retain(|_, value| !value.is_empty());
    // PBS adds `id` and `Variable_List` to every change, and ignores a `queue` in one.
    let is_changed = |name: &str| !["id", "Variable_List", "queue"].contains(&name);
    let others: Vec<_> = change.others.iter().filter(|(name, _)| is_changed(name)).collect();
    after.others.extend(others.iter().map(|&(name, value)| (name.clone(), value.clone())));
    let after = in_one_form(&after);

    // If the server ignored the new size but applied the rest, a large job could get, say, a time
    // limit that the rules allow only for a small one. So such a size must be changed by itself.
    let may_be_ignored =
        is_job_wide && sizes.iter().all(|(name, value)| *name == "nodes" || value.is_empty());
    if may_be_ignored && (sizes.len() < change.resources.len() || !others.is_empty()) {
        return Err(uncertain_size().fix("use -l select=..., or change the size by itself"));
    }
    Ok(Change { before, after, may_be_ignored })
}

fn as_select(job: &Attributes) -> Attributes {
    let has_select = job.resources.contains_key("select");
    without(job, |name| has_select && (name == "nodes" || is_total(name, job)))
}

/// Beside `nodes`, the server keeps a total such as `ngpus` but no longer allocates it.
fn as_job_wide(job: &Attributes) -> Attributes {
    let has_nodes = job.resources.contains_key("nodes");
    let is_unused =
        |name: &str| has_nodes && is_total(name, job) && !["ncpus", "mem"].contains(&name);
    without(job, |name| name == "select" || is_unused(name))
}

/// Returns the job without some resources, and without `nodect`, which no request can have.
fn without(job: &Attributes, is_left_out: impl Fn(&str) -> bool) -> Attributes {
    let mut rest = job.clone();
    rest.resources.retain(|name, _| name != "nodect" && !is_left_out(name));
    rest
}

/// Whether a job-wide resource belongs to the job's chunks. `schedselect` is the `select` with the
/// server's defaults for a chunk.
fn is_total(name: &str, job: &Attributes) -> bool {
    let lists = job.resources.get("select").into_iter().chain(job.others.get("schedselect"));
    let mut all = lists.flat_map(|list| chunks(list.as_bytes()));
    name.as_bytes().is_one_of(OF_HOST) || all.any(|chunk| chunk.value(name.as_bytes()).is_some())
}
