//! Works out the job that `scontrol update` would make, from the job's record and the change.
//!
//! The plugin shows only a part of a record (lua/slurm_lua.c, `slurm_lua_job_record_field`), with
//! the controller's defaults filled in. Of the job's tasks and CPUs it shows just the totals.

use super::super::gres::{CPU, Item};
use super::super::options::Client;
use super::fields::Fields;
use super::table::{NICE_OFFSET, ROWS};
use super::{request, tres};
use crate::base::bytes::{Bytes, Word};
use crate::family::server::{Description, ExistingJob};

/// The fields of a request that a record does not show on every release.
pub const NOT_IN_RECORD: &str = "acctg_freq clusters contiguous cores_per_socket cpus_per_task \
    dependency exc_nodes extra mail_type mail_user network ntasks_per_core ntasks_per_node \
    ntasks_per_socket ntasks_per_tres num_tasks pn_min_tmp_disk prefer req_nodes requeue shared \
    sockets_per_node threads_per_core";
/// The fields of a change that do not replace the job's. Its `array_inx` only limits how many
/// elements run at once.
const NOT_CHANGES: &str = "array_inx bitflags het_job_offset script";
/// The facts that depend on the number of tasks if each task has resources of its own.
const FACTS_OF_RESOURCES: &str = "gpus gpus-per-node cpus-per-gpu resource.*";

/// Returns the job as the change would leave it.
pub fn describe(record: &Fields, change: &Fields) -> Description {
    let client =
        if record.has("script") { Client::Sbatch } else { request::interactive_client(record) };
    let before = as_request(record);
    let mut after = before.clone();
    for (field, value) in change.iter().filter(|(it, _)| !it.as_bytes().is_one_of(NOT_CHANGES)) {
        after.set(field, value);
    }
    if let (Some(start), Some(end)) = (record.count("start_time"), change.count("end_time")) {
        after.set_number("time_limit", end.saturating_sub(start).div_ceil(60).max(1));
    }
    let cpus = CpusPerTask::of(record, change);
    update_cpus(&before, change, cpus, &mut after);

    let existing = ExistingJob::Known(request::describe(client, &before, Vec::new()).args);
    let unknown = unknown_facts(&after, change, cpus);
    Description { existing, ..request::describe(client, &after, unknown) }
}

/// Returns the request that would give a job this record.
fn as_request(record: &Fields) -> Fields {
    let mut job = record.clone();
    if let Some(name) = job.remove("resv_name") {
        job.set("reservation", name);
    }
    let defaults = [
        ("time_min", record.number("time_min") == Some(0)),
        ("nice", record.number("nice") == Some(NICE_OFFSET as u64)),
        ("wckey", record.text("wckey").is_some_and(|key| key.starts_with(b"*"))),
        ("min_mem_per_node", record.text("mem_per_tres").is_some()),
        ("min_mem_per_cpu", record.text("mem_per_tres").is_some()),
    ];
    for (field, _) in defaults.iter().filter(|(_, is_default)| *is_default) {
        job.remove(field);
    }
    // An element gets a record of its own when it starts or is changed by itself.
    if let Some(elements) = record.count("array_task_cnt") {
        job.set("array_inx", format!("1-{elements}"));
    } else if let Some(index) = record.text("array_task_id") {
        job.set("array_inx", index);
    }

    let per_task = || tres::items(record, "tres_per_task");
    if let Some(cpus) = tres::cpus_per_task(record) {
        let others: Vec<_> = per_task().filter(|item| Item::parse(item).name != CPU).collect();
        job.set("tres_per_task", others.join(&b','));
        job.set_number("cpus_per_task", cpus);
    }
    // The record's licences include those for each task, which a change can take away.
    let names: Vec<_> = per_task().filter(|item| item.starts_with(b"license")).collect();
    if let Some(list) = record.text("licenses").filter(|_| !names.is_empty()) {
        let is_own = |it: &&[u8]| names.iter().all(|n| Item::parse(n).name != Item::parse(it).name);
        let own: Word = list.fields(b',').filter(is_own).collect::<Vec<_>>().join(&b',');
        job.set("licenses", own);
    }
    job
}

/// The bounds of the CPUs that each task had before the change. Older releases do not show that
/// number, but it is never more than the least that a node must have.
#[derive(Clone, Copy)]
struct CpusPerTask {
    least: u64,
    most: u64,
}

impl CpusPerTask {
    fn of(record: &Fields, change: &Fields) -> Self {
        let shown = tres::cpus_per_task(record);
        let bound = record.count("pn_min_cpus").filter(|_| tres::is_old_release(change));
        Self { least: shown.unwrap_or(1), most: shown.or(bound).unwrap_or(1) }
    }
}

/// Recomputes the job's total of CPUs, as the controller will (slurmctld/job_mgr.c, `_update_job`).
/// Where the record leaves a doubt, the larger total counts, so that no limit is evaded.
fn update_cpus(before: &Fields, change: &Fields, old: CpusPerTask, after: &mut Fields) {
    let new = tres::cpus_per_task(change);
    if let Some(cpus) = new {
        after.set_number("cpus_per_task", cpus);
    }
    if change.has("min_cpus") {
        return;
    }
    let mut total = before.count("min_cpus").unwrap_or(1);
    if let Some(tasks) = change.count("num_tasks") {
        let cpus = new.unwrap_or(old.most);
        after.set_number("cpus_per_task", cpus);
        return after.set_number("min_cpus", tasks.saturating_mul(cpus));
    }
    // If a node needs more CPUs than a task does, the job has counted its tasks per node.
    if let (Some(nodes), Some(new_nodes)) = (before.count("min_nodes"), change.count("min_nodes"))
        && before.count("pn_min_cpus") > Some(old.most)
    {
        total = total.div_ceil(nodes).saturating_mul(new_nodes);
    }
    if let Some(cpus) = new {
        total = total.div_ceil(old.least).saturating_mul(cpus);
        if !change.has("pn_min_cpus") {
            after.remove("pn_min_cpus");
        }
    }
    after.set_number("min_cpus", total);
}

fn unknown_facts(after: &Fields, change: &Fields, cpus: CpusPerTask) -> Vec<String> {
    let is_missing = |field: &str| field.as_bytes().is_one_of(NOT_IN_RECORD) && !change.has(field);
    let keys = ROWS.iter().filter(|row| is_missing(row.field)).map(|row| row.key);
    let mut unknown: Vec<_> = keys.map(|key| key.replacen("--", "option.", 1)).collect();
    unknown.push("option.array".into());
    if is_missing("shared") {
        unknown.push("exclusive".into());
    }
    if cpus.least != cpus.most && !change.has("cpus_per_task") {
        unknown.push("option.cpus-per-task".into());
    }
    let changes_size = change.has("num_tasks") || change.has("tres_per_task");
    if cpus.least != cpus.most && !changes_size {
        unknown.push("tasks".into());
        if after.text("tres_per_task").is_some() {
            unknown.extend(FACTS_OF_RESOURCES.split(' ').map(String::from));
        }
    }
    unknown
}
