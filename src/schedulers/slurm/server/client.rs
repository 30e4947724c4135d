//! Makes the fields that a client would send for a job's options. The answer is worked out from
//! these, and `explain` and `test` use them in place of a real server.

use super::super::counts::{self, Counts};
use super::super::gres::is_explicit;
use super::super::hosts;
use super::super::options::Client;
use super::super::size::MEMORY_KEYS;
use super::fields::{CPUS_ARE_GIVEN, Fields, MEMORY, TASKS_ARE_GIVEN};
use super::modification::{self, NOT_IN_RECORD};
use super::request::{self, WRAP_HEADER};
use super::{table, tres};
use crate::base::bytes::{Bytes, Word};
use crate::family::server::JobDescription;
use crate::job::{Job, JobKind, JobOption, JobOptions, Size};
use crate::profile::ResourceNames;

/// Returns the fields into which a client copies the options, without those that it derives from
/// them.
pub fn fields_for(options: &JobOptions, prefix: &str) -> Fields {
    let mut fields = Fields::default();
    options.iter().for_each(|option| _ = add_field(option, &mut fields));
    tres::add_fields(options, prefix, &mut fields);
    // An option overrides a variable that asks for the same thing in another way.
    let memory = options.iter().filter(|option| option.key.is_one_of(MEMORY_KEYS));
    if let Some(winner) = memory.max_by_key(|option| is_explicit(option)) {
        MEMORY.iter().for_each(|field| _ = fields.remove(field));
        if add_field(winner, &mut fields) {
            fields.remove("mem_per_tres");
        }
    }
    if let Some(cpus) = counts::cpus_per_task(options) {
        fields.set_number("cpus_per_task", cpus as u64);
        fields.remove("cpus_per_tres");
    }
    if let Some(tasks) = counts::number(options, "--ntasks") {
        fields.set_number("num_tasks", tasks as u64);
    }
    fields
}

/// Sets the option's field, and returns whether the table has one for it.
fn add_field(option: &JobOption, fields: &mut Fields) -> bool {
    let Some(row) = table::row_of(&option.key) else { return false };
    if let Some(value) = row.field_value(&option.value) {
        fields.set(row.field, value);
    }
    true
}

/// Returns what the hook would read if a client submitted this component of a job.
pub fn describe(job: &Job, component: usize) -> JobDescription {
    let fields = request_for(job, component);
    request::describe(request::client_of(&fields), &fields, Vec::new())
}

/// Returns what the hook would read if `scontrol update` turned one job into the other.
pub fn describe_modification(before: &Job, after: &Job) -> Option<JobDescription> {
    let (old, new) = (request_for(before, 0), request_for(after, 0));
    let mut change = Fields::default();
    for (field, value) in old.changes_to(&new).iter() {
        change.receive(field.as_bytes(), value);
    }
    // The hook can judge either of these counts only together with the other.
    if ["num_tasks", "cpus_per_task", "ntasks_per_node"].iter().any(|field| change.has(field)) {
        let size = after.semantics.size(&after.components()[0], &ResourceNames::default());
        change.set_number("num_tasks", size.tasks as u64);
        change.set_number("cpus_per_task", new.count("cpus_per_task").unwrap_or(1));
    }
    let size = before.semantics.size(&before.components()[0], &ResourceNames::default());
    Some(modification::describe(&record_of(old, &size), &change))
}

/// Returns what the plugin shows of a job that was submitted with these fields.
fn record_of(mut job: Fields, size: &Size) -> Fields {
    job.set_number("min_cpus", size.cpus as u64);
    job.set_number("min_nodes", size.nodes as u64);
    let per_task = job.count("cpus_per_task");
    let per_node = per_task.unwrap_or(1).saturating_mul(job.count("ntasks_per_node").unwrap_or(1));
    job.set_number("pn_min_cpus", per_node.max(job.count("pn_min_cpus").unwrap_or(1)));
    if per_task.is_some() {
        job.set("tres_per_task", tres::per_task_with_cpus(&job));
    }
    NOT_IN_RECORD.split(' ').chain(["bitflags"]).for_each(|field| _ = job.remove(field));
    job
}

fn request_for(job: &Job, component: usize) -> Fields {
    let options = &job.components()[component];
    let has_key = |variable: &str| job.semantics.key_of_variable(variable.as_bytes()).is_some();
    let client = match job.request.kind {
        JobKind::Batch => Client::Sbatch,
        _ if has_key("SALLOC_TIMELIMIT") => Client::Salloc,
        _ => Client::Srun,
    };
    let mut fields = fields_for(options, "gres/");
    add_derived_counts(client, options, &mut fields);
    fields.set_number("het_job_offset", component as u64);
    if let Some(resources) = options.value("--resources") {
        let lists: Vec<_> = fields.text("licenses").into_iter().chain([resources]).collect();
        fields.set("licenses", lists.join(&b','));
    }
    let (program, args) = job.semantics.script_and_args(&job.request, options);
    fields.argv = program.into_iter().chain(args).collect();
    if client == Client::Sbatch {
        fields.set("script", script_of(job));
    } else if fields.argv.is_empty() {
        fields.argv.push(b"sh".into());
    }
    if client == Client::Salloc && !fields.has("name") {
        fields.set("name", "interactive");
    }
    fields
}

fn script_of(job: &Job) -> Word {
    if let Some(command) = job.components()[0].get("--wrap") {
        return [WRAP_HEADER, &command.value, b"\n"].concat();
    }
    let content = job.request.script_content.as_ref().and_then(|content| content.whole().ok());
    content.map(|script| script.to_vec()).unwrap_or_default()
}

/// Adds the counts that a client works out before it submits (`_opt_verify` in each opt.c).
fn add_derived_counts(client: Client, options: &JobOptions, fields: &mut Fields) {
    let counts = Counts::of(client, options, &ResourceNames::default());
    fields.remove("req_nodes");
    if let Ok(Some(hosts)) = hosts::required(options) {
        fields.set("req_nodes", hosts.names.join(&b','));
    }
    if let Some((least, most)) = counts.range {
        let tasks = counts.ntasks.unwrap_or(f64::INFINITY);
        fields.set_number("min_nodes", least.min(tasks) as u64);
        if most.is_finite() {
            fields.set_number("max_nodes", most.min(tasks) as u64);
        }
    }
    let names = ["sockets_per_node", "cores_per_socket", "threads_per_core"];
    for (field, count) in names.into_iter().zip(counts::layout(options)) {
        if let Some(count) = count {
            fields.set_number(field, count as u64);
        }
    }
    let hint = options.value("--hint").unwrap_or_default().to_ascii_lowercase();
    if hint.is_one_of("nomultithread compute_bound memory_bound") {
        fields.set_number("threads_per_core", 1);
    }
    fields.remove("num_tasks");
    if let Some(tasks) = counts.ntasks.or(counts.fixed_tasks) {
        fields.set_number("num_tasks", tasks as u64);
    }
    let given_tasks = if counts.ntasks.is_some() { TASKS_ARE_GIVEN } else { 0 };
    fields.set_number("bitflags", given_tasks | CPUS_ARE_GIVEN);
}
