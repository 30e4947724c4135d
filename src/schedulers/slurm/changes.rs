//! Works out the changes that give a job one value of `set` or `defaults`, without altering the
//! rest of what the job asks for.

use super::counts::{Counts, cpus_per_task};
use super::licenses::Licenses;
use super::options::Client;
use super::task_count::{self, TaskCount};
use super::{clashes, lists, quantity, rivals};
use crate::base::bytes::Bytes;
use crate::job::{Force, JobOption, JobOptions, KeyChange, Translated, ValueSource};
use crate::profile::ResourceNames;

/// The options that say nothing about a job without a GPU, and that Slurm rejects there.
const PER_GPU_KEYS: &str = "--cpus-per-gpu --mem-per-gpu";
/// The options with which a site deliberately changes a job's nodes. A batch script runs once
/// however many nodes it gets, so under these options only srun must keep its number of tasks.
const NODE_CHOOSING_KEYS: &str = "--nodes --nodelist --nodefile --distribution --spread-job \
    --gres --gpus --gpus-per-node --gpus-per-socket --gpus-per-task";

pub fn changes_for(
    client: Client,
    wanted: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Vec<KeyChange>, String> {
    if rivals::is_label(&wanted.key) {
        return Ok(vec![wanted.clone().into()]);
    }
    let mut site = rivals::as_option(wanted, options);
    if site.key.is_one_of(PER_GPU_KEYS) && Counts::of(client, options, names).gpus == 0.0 {
        return if force == Force::Set { Ok(Vec::new()) } else { Err("the job has no GPU".into()) };
    }
    if force == Force::Default && site.key.is_one_of(lists::KEYS) {
        site = rivals::unclaimed(&site, options);
        if site.value.is_empty() {
            return Err("another default asks for that".into());
        }
    }
    let Translated { key, value } = &site;
    let is_list = key.is_one_of(lists::KEYS);
    let own = if is_list { lists::merged(&site, force, options)? } else { value.clone() };
    let mut changes = vec![(key.clone(), Some(own))];
    let is_above = |least: &[u8]| quantity::time(least) > quantity::time(value);
    if key == b"--time" && options.value("--time-min").is_some_and(is_above) {
        changes.push(Translated::new("--time-min", value.clone()).into());
    }
    changes.append(&mut rivals::take_back(&site, force, options)?);
    if affects_tasks(client, key, options) || key.is_one_of(clashes::OTHER_KEYS) {
        let tasks = tasks_to_spell_out(client, key, &changes, options, names)?;
        changes.extend(tasks.map(KeyChange::from));
    }
    Ok(changes)
}

/// Whether a value for this key can alter the number of tasks without naming it.
fn affects_tasks(client: Client, key: &[u8], options: &JobOptions) -> bool {
    key.is_one_of(task_count::KEYS)
        || client == Client::Srun
            && key.is_one_of(task_count::CPU_RAISING_KEYS)
            && cpus_per_task(options).is_some()
}

/// Checks that Slurm would accept the changed request, and would start as many tasks as before. If
/// srun's number of tasks was implicit and the change would alter it, returns the option that
/// spells that number out.
///
/// sbatch and salloc never get such an option, because each step would inherit it. In a job with
/// `-N2 --ntasks=2`, `srun --ntasks-per-node=4` starts two tasks instead of eight.
#[cold]
fn tasks_to_spell_out(
    client: Client,
    key: &[u8],
    changes: &[KeyChange],
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Option<Translated>, &'static str> {
    let counts = Counts::of(client, options, names);
    let (old_tasks, old_clashes) =
        (TaskCount::of(options, &counts, false), clashes::all(options, &counts));
    let changed = with_changes(options, changes);
    let (is_srun, affects_tasks) = (client == Client::Srun, affects_tasks(client, key, options));
    let has_other_memory =
        key.is_one_of(task_count::CPU_RAISING_KEYS) && changed.value(key) != options.value(key);
    // This closure returns whether a changed request keeps its number of tasks. It fails with the
    // reason if the change brings about a new clash.
    let keeps_tasks = |changed: &JobOptions| {
        let new = Counts::of(client, changed, names);
        if let Some(why) = clashes::all(changed, &new).iter().find(|it| !old_clashes.contains(it)) {
            return Err(*why);
        }
        let has_other_cpus = cpus_per_task(changed) != cpus_per_task(options);
        let may_get_spare_cpus = is_srun && (has_other_cpus || has_other_memory);
        // A number of tasks per node must not turn into a fixed total. `-G4` may come to two tasks,
        // but only if the job gets two nodes.
        let gets_total = matches!(old_tasks, TaskCount::PerNode(..)) && new.fixed_tasks.is_some();
        Ok(!affects_tasks
            || !is_srun && key.is_one_of(NODE_CHOOSING_KEYS)
            || !gets_total && old_tasks.allows(&TaskCount::of(changed, &new, may_get_spare_cpus)))
    };
    let verdict = keeps_tasks(&changed);
    if is_srun
        && verdict.is_ok()
        && changed.get("--ntasks").is_none()
        && old_tasks.depends_on_hardware(&counts)
        && !task_count::are_placed_alike(options, &changed)
    {
        return Err("without --ntasks, the job could have another number of tasks on other nodes");
    }
    if verdict == Ok(true) {
        return Ok(None);
    }
    let can_add = |it: &Translated| is_srun && affects_tasks && changed.get(&it.key).is_none();
    if let Some(tasks) = old_tasks.as_option().filter(can_add) {
        let spelled_out = with_changes(&changed, &[tasks.clone().into()]);
        // A licence per task is multiplied only by a number of tasks that is spelled out.
        let has_same_licenses =
            Licenses::of(&spelled_out).counts() == Licenses::of(&changed).counts();
        if has_same_licenses && keeps_tasks(&spelled_out) == Ok(true) {
            return Ok(Some(tasks));
        }
    }
    verdict?;
    Err(match counts.ntasks {
        Some(_) => "the job would have another number of tasks",
        None => "without --ntasks, the job would have another number of tasks",
    })
}

fn with_changes(options: &JobOptions, changes: &[KeyChange]) -> JobOptions {
    let mut changed = options.clone();
    for (key, value) in changes {
        match value {
            Some(value) => changed.put(JobOption::new(&key[..], &value[..], ValueSource::SiteArgs)),
            None => _ = changed.remove(key),
        }
    }
    changed
}
