//! Describes the fields of a job as a call of sbatch, srun or salloc.
//!
//! A client fills in more than the user has asked for, such as the job's name and the counts that
//! it derives from other options. The description leaves these out, because a link does not see
//! them either. A request from REST or DRMAA may contain any numbers, so a count is left out only
//! if it equals what a client would have derived.

use super::super::counts::Counts;
use super::super::hosts;
use super::super::options::Client;
use super::super::size::{self, MEMORY_KEYS};
use super::fields::{CPUS_ARE_GIVEN, Fields, TASKS_ARE_GIVEN};
use super::table::ROWS;
use super::tres;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::family::server::{JobDescription, KnownFacts};
use crate::job::{JobOption, JobOptions, Size, ValueSource};
use crate::profile::ResourceNames;

/// What `sbatch --wrap` puts before the command (sbatch/sbatch.c, `_script_wrap`).
pub const WRAP_HEADER: &[u8] = b"#!/bin/sh\n# This script was created by sbatch --wrap.\n\n";
/// This stands for the script's path, because the server must open no path that a user names.
const SCRIPT: &[u8] = b"/dev/null";
/// The names that salloc gives a job whose user has chosen none.
const SALLOC_NAMES: &str = "interactive no-shell";

/// Returns the client that has probably made a new job.
///
/// Only the first component of a batch job has the script, but sbatch gives each one a standard
/// input. Nothing but its name tells a job of salloc from one of srun, except in 22.05, whose
/// salloc sends no command.
pub fn client_of(job: &Fields) -> Client {
    if job.has("script") || job.has("std_in") { Client::Sbatch } else { interactive_client(job) }
}

pub fn interactive_client(job: &Fields) -> Client {
    let is_named_by_salloc = job.text("name").is_some_and(|name| name.is_one_of(SALLOC_NAMES));
    if is_named_by_salloc || job.argv.is_empty() { Client::Salloc } else { Client::Srun }
}

/// Refuses a job whose node list is a path. A client replaces such a path with the file's content,
/// so it can only come from elsewhere, and the server must not open a file that a user names.
pub fn check_hosts(job: &Fields) -> Result<()> {
    match job.text("req_nodes").filter(|list| hosts::names_a_file(list)) {
        Some(list) => Err(Error::conflict(format!("{} is not a list of nodes", show(list)))
            .fix("name the nodes themselves")),
        None => Ok(()),
    }
}

/// Describes a job as a call of `client`. `unknown` has patterns for the facts that cannot be known
/// from this job's fields.
pub fn describe(client: Client, job: &Fields, mut unknown: Vec<String>) -> JobDescription {
    let is_later_component = job.count("het_job_offset").is_some();
    let mut args: Vec<Word> = options_for(client, job).iter().map(JobOption::spelled).collect();
    let mut script = None;
    if client == Client::Sbatch {
        if is_later_component {
            unknown.extend(["script.line", "option.wrap"].map(String::from));
        }
        match wrapped_command(job) {
            Some(command) => args.push([b"--wrap=", command].concat()),
            None => {
                script = job.text("script").filter(|_| !is_later_component).map(Word::from);
                args.push(SCRIPT.into());
                args.extend(job.argv.iter().skip(1).cloned());
            }
        }
    }
    JobDescription {
        command: client.name(),
        args,
        script,
        is_later_component,
        known: KnownFacts::AllBut(unknown),
        ..JobDescription::default()
    }
}

fn wrapped_command(job: &Fields) -> Option<&[u8]> {
    let script = job.text("script").filter(|_| job.argv.is_empty())?;
    script.strip_prefix(WRAP_HEADER)?.strip_suffix(b"\n")
}

fn options_for(client: Client, job: &Fields) -> JobOptions {
    let plain = ROWS.iter().filter_map(|row| Some((row.key, row.option_value(job)?)));
    let all = plain.chain(tres::options_for(job));
    let mut options: JobOptions = all.map(|(key, value)| option(key, value)).collect();
    if has_default_name(client, job) {
        options.remove(b"--job-name");
    }
    add_nodes(job, &mut options);
    add_cpus_per_task(client, job, &mut options);
    keep_larger(client, "--cpus-per-task --cpus-per-gpu", |size| Some(size.cpus), &mut options);
    add_tasks(client, job, &mut options);
    keep_larger(client, MEMORY_KEYS, |size| size.mem, &mut options);
    options
}

/// Keeps only the one of several rival options that asks for the most. A client would reject them
/// together, but REST and scontrol do not.
fn keep_larger(
    client: Client,
    keys: &str,
    amount: fn(&Size) -> Option<f64>,
    options: &mut JobOptions,
) {
    if options.iter().filter(|option| option.key.is_one_of(keys)).count() < 2 {
        return;
    }
    let rivals: Vec<_> = keys.split(' ').filter_map(|key| options.remove(key.as_bytes())).collect();
    let amount_with = |rival: &JobOption| {
        let mut options = options.clone();
        options.put(rival.clone());
        amount(&size::of(client, &options, &ResourceNames::default())).unwrap_or(0.0)
    };
    let largest = rivals.into_iter().max_by(|a, b| amount_with(a).total_cmp(&amount_with(b)));
    options.extend(largest);
}

fn option(key: &str, value: impl Into<Word>) -> JobOption {
    JobOption::new(key, value, ValueSource::CommandLine)
}

fn has_default_name(client: Client, job: &Fields) -> bool {
    let Some(name) = job.text("name") else { return false };
    match (client, job.argv.first()) {
        (Client::Salloc, _) => name.is_one_of(SALLOC_NAMES),
        (_, Some(program)) => name == program.file_name(),
        (_, None) => name.is_one_of("wrap sbatch external"),
    }
}

/// Adds `--nodes`. A client sends a minimum without a maximum if it has derived the minimum. That
/// is written with a maximum of 0, as in `--nodes=2-0`, because `--nodes=2` would set both.
fn add_nodes(job: &Fields, options: &mut JobOptions) {
    let (least, most) = (job.number("min_nodes"), job.count("max_nodes"));
    if least.or(most).is_some() {
        let least = least.unwrap_or(1);
        options.put(option("--nodes", format!("{least}-{}", most.map_or(0, |it| it.max(least)))));
    }
}

fn add_cpus_per_task(client: Client, job: &Fields, options: &mut JobOptions) {
    let cpus = tres::cpus_per_task(job);
    // The clients raise `pn_min_cpus` to the CPUs of one task, so only a larger value shows that
    // the user has given `--mincpus`.
    if job.count("pn_min_cpus") <= cpus.or(Some(1)) {
        options.remove(b"--mincpus");
    }
    let Some(cpus) = cpus else { return };
    let per_gpu = options.value("--cpus-per-gpu").and_then(Bytes::number::<f64>);
    let by_gpus = per_gpu.map(|per_gpu| per_gpu * counts(client, options).asked_gpus.per_task);
    if job.has_flag(CPUS_ARE_GIVEN) || by_gpus != Some(cpus as f64) {
        options.put(option("--cpus-per-task", cpus.to_string()));
    }
}

fn add_tasks(client: Client, job: &Fields, options: &mut JobOptions) {
    // With fewer tasks than nodes, the grammar would lower the number of nodes, as a client does.
    // The controller does not, so the job is described with at least one task per node.
    let put_tasks = |tasks: u64, options: &mut JobOptions| {
        let tasks = tasks.max(job.number("min_nodes").unwrap_or(1));
        options.put(option("--ntasks", tasks.to_string()));
    };
    if let Some(tasks) = job.count("num_tasks")
        && (job.has_flag(TASKS_ARE_GIVEN) || counts(client, options).tasks() != tasks as f64)
    {
        put_tasks(tasks, options);
    }
    // No option asks for a total of CPUs, but REST, DRMAA and scontrol can. Such a job counts as
    // having the tasks for which it has room.
    if let Some(cpus) = job.count("min_cpus").filter(|&cpus| cpus > 1)
        && cpus as f64 > size::of(client, options, &ResourceNames::default()).cpus
    {
        put_tasks(cpus.div_ceil(tres::cpus_per_task(job).unwrap_or(1)), options);
    }
}

fn counts(client: Client, options: &JobOptions) -> Counts {
    Counts::of(client, options, &ResourceNames::default())
}
