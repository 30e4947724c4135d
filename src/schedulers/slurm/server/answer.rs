//! Works out which fields the hook must write, so that a job gets the profile's changes.

use super::super::counts;
use super::fields::{self, CPUS_ARE_GIVEN, Fields, MEMORY, TASKS_ARE_GIVEN};
use super::modification::{self, NOT_IN_RECORD};
use super::protocol::Question;
use super::{client, table, tres};
use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result};
use crate::family::server::AcceptedOptions;
use crate::job::KeyChange;

/// The fields from which a client derives a job's tasks and CPUs.
const SIZE_FIELDS: &str = "cpus_per_task cpus_per_tres num_tasks tres_per_job tres_per_task";
/// The fields that decide where a job can start, and that mean nothing once it has.
const FOR_WAITING_JOBS: &str = "batch_features features licenses partition prefer";
/// The fields that the controller lets a user change after a job has started.
const FOR_ANY_JOB: &str =
    "comment extra mail_type mail_user name nice priority requeue time_limit time_min wckey";

pub fn fields_to_write(question: &Question, accepted: &AcceptedOptions) -> Result<Fields> {
    let changed_keys = accepted.changes();
    if changed_keys.is_empty() {
        return Ok(Fields::default());
    }
    for (key, value) in &changed_keys {
        if let (Some(row), Some(value)) = (table::row_of(key), value)
            && row.field_value(value).is_none()
        {
            return Err(Error::conflict(format!(
                "the site's {}={} is invalid",
                row.key,
                show(value)
            )));
        }
    }
    let prefix = tres::prefix_in(&question.job);
    let [old, new] =
        [&accepted.requested, &accepted.result].map(|it| client::fields_for(it, prefix));
    let mut changes = old.changes_to(&new);
    // The value that marks the memory as not given is too large for a number of Lua's.
    if MEMORY.iter().any(|field| changes.has(field) && changes.text(field).is_none()) {
        return Err(Error::conflict("the site's memory cannot replace yours on the server"));
    }
    match &question.record {
        Some(record) => {
            limit_to_modification(record, &question.job, &new, &mut changes)?;
            check_record_is_alone(record, &changed_keys, &changes)?;
        }
        None => update_derived_counts(&question.job, accepted, &new, &mut changes),
    }
    add_cpus_to_list(&question.job, &new, &mut changes);
    // The plugin also accepts `tres_per_node` under the name `gres`, and then adds the right prefix
    // for its release by itself.
    if let Some(list) = changes.remove("tres_per_node") {
        let items: Vec<_> = list.fields(b',').map(tres::without_prefix).collect();
        changes.set("gres", items.join(&b','));
    }
    Ok(changes)
}

/// Removes the fields that would make the controller reject a valid `scontrol update`: those whose
/// present value is not known, and a queue, a constraint or a licence for a job that has started.
/// A field that the user's own change gives is kept. Any other value that the job cannot get is a
/// conflict.
fn limit_to_modification(
    record: &Fields,
    change: &Fields,
    new: &Fields,
    changes: &mut Fields,
) -> Result<()> {
    let has_started = modification::has_started(record);
    let names: Vec<String> = changes.iter().map(|(field, _)| field.into()).collect();
    for field in &names {
        let is_in = |list| field.as_bytes().is_one_of(list);
        if !change.has(field) && (is_in(NOT_IN_RECORD) || has_started && is_in(FOR_WAITING_JOBS)) {
            changes.remove(field);
        } else if has_started && !change.has(field) && !is_in(FOR_ANY_JOB) {
            let cause = format!("this change needs another {field} here, but the job has started");
            return Err(Error::conflict(cause).fix("ask an administrator, or submit a new job"));
        } else if !new.has(field) && record.text(field).is_some() {
            // The plugin turns an empty text into no change at all.
            let cause = format!("the site's values cannot replace this job's {field}");
            return Err(Error::conflict(cause).fix("submit a new job"));
        }
    }
    Ok(())
}

/// Refuses to write any field for a part of a heterogeneous job or of an array.
///
/// The controller passes one request to the hook for each record in turn (slurmctld/job_mgr.c,
/// `update_job_str`). A field that is written for one record would therefore reach the later ones
/// as if the user had given it. The hook is not told whether the user has named one record or all.
fn check_record_is_alone(record: &Fields, keys: &[KeyChange], changes: &Fields) -> Result<()> {
    let (part, id) = if record.count("het_job_id").is_some() {
        ("component", "ID+N")
    } else if record.has("array_task_cnt") || record.has("array_task_id") {
        ("element", "ID_N")
    } else {
        return Ok(());
    };
    if changes.iter().next().is_none() {
        return Ok(());
    }
    let is_written = |key: &[u8]| table::row_of(key).is_none_or(|row| changes.has(row.field));
    let values = keys.iter().filter(|(key, _)| is_written(key)).map(|(key, value)| match value {
        Some(value) if value.is_empty() => show(key).to_string(),
        Some(value) => format!("{}={}", show(key), show(value)),
        None => format!("no {}", show(key)),
    });
    let values = values.collect::<Vec<_>>().join(" and ");
    let cause = format!(
        "this change needs {values} here, and Slurm would pass that on to the job's other {part}s"
    );
    let fix = format!(
        "ask for that in the same `scontrol update`, with JobId={id} if it is for one {part} only"
    );
    Err(Error::conflict(cause).fix(fix))
}

/// Replaces the counts that the client has derived from a field which now changes.
fn update_derived_counts(
    job: &Fields,
    accepted: &AcceptedOptions,
    new: &Fields,
    changes: &mut Fields,
) {
    if !changes.iter().any(|(field, _)| field.as_bytes().is_one_of(SIZE_FIELDS)) {
        return;
    }
    let mut flags = job.number("bitflags").unwrap_or(0);
    for (field, flag) in [("num_tasks", TASKS_ARE_GIVEN), ("cpus_per_task", CPUS_ARE_GIVEN)] {
        if new.has(field) && changes.has(field) {
            flags |= flag;
        } else if !new.has(field) && job.has(field) {
            // The controller derives the count again.
            changes.set(field, fields::missing_value(field));
            flags &= !flag;
        }
    }
    changes.set_number("bitflags", flags);

    let cpus = new.count("cpus_per_task").unwrap_or(1);
    let on_node = changes.count("pn_min_cpus").or(job.count("pn_min_cpus"));
    if changes.has("cpus_per_task") && on_node < new.count("cpus_per_task") {
        changes.set_number("pn_min_cpus", cpus);
    }
    // A client sends fewer CPUs than tasks only under --overcommit, which leaves that total alone.
    if job.has_flag(TASKS_ARE_GIVEN) && job.count("min_cpus") < job.count("num_tasks") {
        return;
    }
    let per_node = counts::number(&accepted.result, "--ntasks-per-node").unwrap_or(1.0) as u64;
    let by_nodes = job.count("min_nodes").unwrap_or(1).saturating_mul(per_node);
    let total = new.count("num_tasks").unwrap_or(by_nodes).saturating_mul(cpus);
    changes.set_number("min_cpus", total.min(i32::MAX as u64));
}

/// Updates the item `cpu=N` in `tres_per_task`. Newer releases take the CPUs per task of a job's
/// steps from that item, so it must agree with `cpus_per_task`.
fn add_cpus_to_list(job: &Fields, new: &Fields, changes: &mut Fields) {
    let is_affected = changes.has("cpus_per_task") || changes.has("tres_per_task");
    if is_affected && !tres::is_before_24_05(job) {
        changes.set("tres_per_task", tres::per_task_with_cpus(new));
    }
}
