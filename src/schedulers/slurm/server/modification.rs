//! Works out the job that `scontrol update` would make, from the job's record and the change.
//!
//! The plugin shows only a part of a record (lua/slurm_lua.c, `slurm_lua_job_record_field`), with
//! the controller's defaults filled in. Of the job's tasks and CPUs it shows just the totals.

use std::collections::BTreeSet;

use super::super::gres::Item;
use super::super::hosts;
use super::super::options::Client;
use super::fields::Fields;
use super::table::{NICE_OFFSET, ROWS};
use super::{request, tres};
use crate::base::bytes::{Bytes, Word};
use crate::family::server::{ExistingJob, JobDescription};

/// The fields of a request that a record does not show on every release.
pub const NOT_IN_RECORD: &str = "acctg_freq clusters contiguous cores_per_socket cpus_per_task \
    dependency exc_nodes extra mail_type mail_user network ntasks_per_core ntasks_per_node \
    ntasks_per_socket ntasks_per_tres num_tasks pn_min_tmp_disk prefer req_nodes requeue shared \
    sockets_per_node threads_per_core";
/// The fields of a change that do not replace the job's. Its `array_inx` only limits how many
/// elements run at once.
const NOT_CHANGES: &str = "array_inx bitflags het_job_offset script";
/// The facts that depend on the number of tasks when a job asks for resources per task, as with
/// `--gpus-per-task`.
const FACTS_OF_RESOURCES: &str = "gpus gpus-per-node cpus-per-gpu resource.*";

/// The value of `--cpus-per-task` when the size after a change cannot be known. The grammar cannot
/// parse it, so the size becomes unreadable, and the change is refused only if a rule needs the
/// size. The log and `explain` quote the value, which is why it is worded as advice.
const HIDDEN_SIZE: &str = "unknown unless NumTasks and CPUsPerTask are given together";
/// The bits of `job_state` that encode the state itself, which is 0 for a pending job.
const STATE_BITS: u64 = 0xff;

/// Returns the job as the change would leave it.
pub fn describe(record: &Fields, change: &Fields) -> JobDescription {
    let client =
        if record.has("script") { Client::Sbatch } else { request::interactive_client(record) };
    let before = as_request(record);
    let change = &with_required_nodes(record, change);
    let mut after = before.clone();
    for (field, value) in change.iter().filter(|(it, _)| !it.as_bytes().is_one_of(NOT_CHANGES)) {
        after.set(field, value);
    }
    if let (Some(start), Some(end)) = (record.count("start_time"), change.count("end_time")) {
        after.set_number("time_limit", end.saturating_sub(start).div_ceil(60).max(1));
    }
    update_total(&before, change, &mut after);
    let is_hidden = hides_size(&before, change);
    if is_hidden {
        after.set("cpus_per_task", HIDDEN_SIZE);
        after.set("tres_per_task", tres::per_task_without_cpus(&after));
    }

    let unknown = unknown_facts(&after, change);
    raise_cpus_per_node(&before, change, &mut after);

    let mut job = request::describe(client, &after, unknown);
    if is_hidden {
        job.args.insert(0, format!("--cpus-per-task={HIDDEN_SIZE}").into());
    }
    job.existing = ExistingJob::Known(request::describe(client, &before, Vec::new()).args);
    job
}

pub fn has_started(record: &Fields) -> bool {
    record.number("job_state").is_some_and(|state| state & STATE_BITS != 0)
}

/// Rewords a refusal that is due to `HIDDEN_SIZE`, which would blame an option that the user has
/// not typed. Returns `None` for any other refusal.
pub fn reword_hidden_size(refusal: &str) -> Option<String> {
    let (start, _) = refusal.split_once(&format!("your --cpus-per-task={HIDDEN_SIZE}"))?;
    Some(format!(
        "{start}Slurm does not show how many tasks and CPUs the job would have after this change. \
        Fix: give NumTasks and CPUsPerTask together, in one `scontrol update`"
    ))
}

/// Returns the change with the number of nodes that its `ReqNodeList` implies. A client derives
/// that number for a new job, but scontrol does not, and an older release still gives the job each
/// listed node. A newer one picks from the list only as many as the job needs. For a job that has
/// started, the list only gives nodes back.
fn with_required_nodes(record: &Fields, change: &Fields) -> Fields {
    let mut change = change.clone();
    let gets_each_node = tres::is_before_24_05(&change) && !has_started(record);
    let names = change.text("req_nodes").filter(|_| gets_each_node).and_then(hosts::expand);
    let listed = names.map_or(0, |names| BTreeSet::from_iter(names).len() as u64);
    let count = |field| change.number(field).or(record.number(field)).filter(|&it| it > 0);
    let nodes = listed.min(count("max_nodes").unwrap_or(listed));
    if nodes > count("min_nodes").unwrap_or(1) {
        change.set_number("min_nodes", nodes);
    }
    change
}

/// Accounts for the CPUs that `NumCPUs` puts on each node. It adds no task, and a job has no more
/// nodes than tasks, so the new CPUs cannot be taken to spread over further nodes.
fn raise_cpus_per_node(before: &Fields, change: &Fields, after: &mut Fields) {
    let Some(total) = change.count("min_cpus") else { return };
    let old_tasks =
        before.count("min_cpus").map(|it| it / before.count("cpus_per_task").unwrap_or(1));
    let most_tasks = change.count("num_tasks").or(old_tasks).unwrap_or(1);
    let most_nodes = most_tasks.min(after.count("max_nodes").unwrap_or(most_tasks));
    let per_node = total / most_nodes.max(after.count("min_nodes").unwrap_or(1));
    if per_node > after.count("pn_min_cpus").unwrap_or(1) {
        after.set_number("pn_min_cpus", per_node);
    }
}

/// Returns the request that would give a job this record.
fn as_request(record: &Fields) -> Fields {
    let mut job = record.clone();
    if let Some(name) = job.remove("resv_name") {
        job.set("reservation", name);
    }
    let has_memory_per_gpu = record.text("mem_per_tres").is_some();
    let defaults = [
        ("time_min", record.number("time_min") == Some(0)),
        ("nice", record.number("nice") == Some(NICE_OFFSET as u64)),
        ("wckey", record.text("wckey").is_some_and(|key| key.starts_with(b"*"))),
        ("min_mem_per_node", has_memory_per_gpu && record.count("min_mem_per_node").is_none()),
    ];
    for (field, _) in defaults.iter().filter(|(_, is_default)| *is_default) {
        job.remove(field);
    }
    // The pending elements of an array share one record, which has their count. An element gets a
    // record of its own, with its index, when it starts or is changed by itself.
    if let Some(elements) = record.count("array_task_cnt") {
        job.set("array_inx", format!("1-{elements}"));
    } else if let Some(index) = record.text("array_task_id") {
        job.set("array_inx", index);
    }

    if let Some(cpus) = tres::cpus_per_task(record) {
        job.set("tres_per_task", tres::per_task_without_cpus(record));
        job.set_number("cpus_per_task", cpus);
    }
    // The record's `licenses` includes those from `tres_per_task`. They are removed here, so that
    // they disappear from the job if the change replaces `tres_per_task`.
    let per_task = tres::items(record, "tres_per_task");
    let names: Vec<_> = per_task.filter(|item| item.starts_with(b"license")).collect();
    if let Some(list) = record.text("licenses").filter(|_| !names.is_empty()) {
        let is_own = |it: &&[u8]| names.iter().all(|n| Item::parse(n).name != Item::parse(it).name);
        let own: Word = list.fields(b',').filter(is_own).collect::<Vec<_>>().join(&b',');
        job.set("licenses", own);
    }
    job
}

/// Whether a change alters the job's tasks or CPUs without giving both factors of their total.
///
/// The record shows neither factor reliably, and the controller does not keep its total up to date
/// (slurmctld/job_mgr.c, `_update_job`). So `CPUsPerTask=8` and then `NumTasks=8` would each look
/// like eight CPUs, and `NumCPUs=1` would hide any number of them.
fn hides_size(before: &Fields, change: &Fields) -> bool {
    let nodes = change.count("min_nodes").or(before.count("min_nodes")).unwrap_or(1);
    let total =
        change.count("min_cpus").or(change.count("pn_min_cpus").map(|it| it.saturating_mul(nodes)));
    let lowers_total = total.is_some() && total < before.count("min_cpus");
    let cpus = tres::cpus_per_task(change);
    let gives_factor = change.has("num_tasks") || change.has("ntasks_per_node") || cpus.is_some();
    (lowers_total || gives_factor) && !(change.has("num_tasks") && cpus.is_some())
}

/// Replaces the record's total of CPUs if the change makes that obsolete.
fn update_total(before: &Fields, change: &Fields, after: &mut Fields) {
    if let Some(cpus) = tres::cpus_per_task(change) {
        after.set_number("cpus_per_task", cpus);
        for field in ["min_cpus", "pn_min_cpus"].into_iter().filter(|it| !change.has(it)) {
            after.remove(field);
        }
    } else if let Some(total) = before.count("min_cpus").filter(|_| !change.has("min_cpus"))
        && let (Some(old), Some(new)) = (before.count("min_nodes"), change.count("min_nodes"))
        // The total grows with the nodes only if it comes from CPUs per node, and not from
        // `--ntasks`.
        && (total <= old.saturating_mul(before.count("pn_min_cpus").unwrap_or(1)))
    {
        after.set_number("min_cpus", total.div_ceil(old).saturating_mul(new));
    }
}

fn unknown_facts(after: &Fields, change: &Fields) -> Vec<String> {
    let is_missing = |field: &str| field.as_bytes().is_one_of(NOT_IN_RECORD) && !change.has(field);
    let keys = ROWS.iter().filter(|row| is_missing(row.field)).map(|row| row.key);
    let mut unknown: Vec<_> = keys.map(|key| key.replacen("--", "option.", 1)).collect();
    unknown.push("option.array".into());
    if is_missing("shared") {
        unknown.push("exclusive".into());
    }
    // An older release does not show whether a node's CPUs are those of one task or of several.
    let has_several_cpus = after.count("pn_min_cpus") > Some(1);
    if tres::is_before_24_05(change) && has_several_cpus && !after.has("cpus_per_task") {
        unknown.extend(["tasks", "option.cpus-per-task"].map(String::from));
        if after.text("tres_per_task").is_some() {
            unknown.extend(FACTS_OF_RESOURCES.split(' ').map(String::from));
        }
    }
    unknown
}
