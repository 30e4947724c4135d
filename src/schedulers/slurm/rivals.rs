//! Finds the user's options that conflict with a site's value, and removes or overrides them.

use super::gres::{self, CPU, GPU, Item};
use super::size::{GPU_KEYS, MEMORY_KEYS};
use super::{lists, mail};
use crate::base::bytes::{Bytes, show};
use crate::job::{Force, JobOption, JobOptions, KeyChange, Translated, ValueSource};

/// The rivals of an option for GPUs alone: those of `GPU_KEYS`, and `resource.gpu`.
const GPU_RIVALS: &str = "gpu --gres --gpus --gpus-per-node --gpus-per-socket --gpus-per-task \
    --tres-per-task --ntasks-per-gpu";

/// Returns the keys beside which Slurm rejects this one, or whose meaning it would change.
pub fn of(key: &[u8]) -> &'static str {
    match key {
        b"--time" => "--time-min --deadline",
        b"--partition" => "--reservation",
        b"--requeue" | b"--no-requeue" => "--requeue --no-requeue",
        b"--bell" | b"--no-bell" => "--bell --no-bell",
        b"--cpus-per-task" | b"--cpus-per-gpu" => "--cpus-per-task --cpus-per-gpu --tres-per-task",
        b"--exclusive" => "--oversubscribe --overlap",
        b"--oversubscribe" | b"--overlap" => "--exclusive",
        b"--hint" => "--threads-per-core --ntasks-per-core --extra-node-info --cpu-bind",
        b"--threads-per-core" => "--hint --extra-node-info",
        b"--sockets-per-node" | b"--cores-per-socket" => "--extra-node-info",
        b"--extra-node-info" => "--sockets-per-node --cores-per-socket",
        b"--nodelist" | b"--nodefile" => "--nodelist --nodefile SLURM_HOSTFILE",
        b"--core-spec" | b"--thread-spec" => "--core-spec --thread-spec",
        b"--bb" | b"--bbf" => "--bb --bbf",
        b"--exact" | b"--whole" => "--exact --whole",
        b"--quiet" | b"--verbose" => "--quiet --verbose",
        GPU | b"--gres" | b"--tres-per-task" => GPU_KEYS,
        _ if key.is_one_of(MEMORY_KEYS) => MEMORY_KEYS,
        _ if key.starts_with(b"--gpus") => GPU_RIVALS,
        _ => "",
    }
}

/// Whether a key only names or labels a job. Most of a site's values are of this kind, and need
/// none of the checks for lists, sizes and tasks.
pub fn is_label(key: &[u8]) -> bool {
    matches!(key, b"--partition" | b"--qos" | b"--account" | b"--job-name" | b"--comment")
}

/// Whether an option asks for this resource, in whichever way.
fn is_about(subject: &[u8], key: &[u8], value: &[u8]) -> bool {
    match key {
        b"--cpus-per-task" | b"--cpus-per-gpu" => subject == CPU,
        b"--ntasks-per-gpu" => subject == GPU,
        _ => gres::items(key, value).any(|item| item.subject() == subject),
    }
}

/// Whether another option is a rival of the site's value. A list of resources is a rival only if
/// one of its items is for the same resource: `--tres-per-task=gres/gpu=1` is not a rival of
/// `--cpus-per-task`.
fn is_rival(site: &Translated, option: &JobOption) -> bool {
    let (own, other) = ((&site.key[..], &site.value[..]), (&option.key[..], &option.value[..]));
    let shares_item = |(key, list): (&[u8], &[u8]), (other_key, value)| {
        gres::items(key, list).any(|item| is_about(item.subject(), other_key, value))
    };
    match (own.0, other.0) {
        (own_key, other_key) if own_key == other_key => false,
        (b"--ntasks-per-gpu", _) => false,
        (key, _) if key.is_one_of(gres::LIST_KEYS) => shares_item(own, other),
        (_, key) if key.is_one_of(gres::LIST_KEYS) => shares_item(other, own),
        (key, other_key) => other_key.is_one_of(of(key)),
    }
}

/// Returns the option that beats the site's value as a default.
pub fn beaten_by<'o>(site: &Translated, options: &'o JobOptions) -> Option<&'o JobOption> {
    if is_label(&site.key) {
        return options.get(&site.key).or_else(|| options.strongest(of(&site.key)));
    }
    let (own, rival) = (options.get(&site.key), options.iter().rfind(|it| is_rival(site, it)));
    if !site.key.is_one_of(lists::KEYS) {
        return own.or(rival);
    }
    let unclaimed = unclaimed(site, options);
    if unclaimed.value.is_empty() {
        return rival.or(own);
    }
    own.filter(|own| {
        lists::is_emptied(&own.key, &own.value)
            || lists::merged(&unclaimed, Force::Default, options).is_ok_and(|it| it == own.value)
    })
}

/// Returns the site's value without the resources that the options ask for in some way.
pub fn unclaimed(site: &Translated, options: &JobOptions) -> Translated {
    if !site.key.is_one_of(gres::LIST_KEYS) {
        return site.clone();
    }
    let is_claimed = |it: &[u8]| options.iter().any(|own| is_about(it, &own.key, &own.value));
    Translated::new(&site.key[..], lists::without(&site.value, is_claimed))
}

/// Returns the changes after which no rival overrides the site's value or makes Slurm reject it.
pub fn take_back(
    site: &Translated,
    force: Force,
    options: &JobOptions,
) -> Result<Vec<KeyChange>, String> {
    let is_typed =
        |it: &JobOption| matches!(it.source, ValueSource::CommandLine | ValueSource::SiteArgs);
    if site.key == mail::KEY
        && options.get(mail::KEY).is_some_and(|it| {
            !it.source.is_on_command_line() && mail::adds_to(&it.value, &site.value)
        })
    {
        return Err("Slurm before 25.05 would send the mail of both".into());
    }
    let mut changes = Vec::new();
    for rival in options.iter().filter(|it| is_rival(site, it) && !can_stay(&site.key, it)) {
        let key = rival.key.clone();
        // Only `set` edits a rival list. A default gets here only if no option of the user's has
        // beaten it, so its rival can only be another default.
        if force == Force::Set && key.is_one_of(gres::LIST_KEYS) {
            // The list is overridden even if nothing is left of it. To remove it from the command
            // line would let a directive's list count again.
            let rest = lists::without(&rival.value, |it| is_about(it, &site.key, &site.value));
            let is_none = rest.is_empty() && key == b"--gres";
            changes.push((key, Some(if is_none { b"none".to_vec() } else { rest })));
        } else if is_typed(rival) {
            changes.push((key, None));
        } else if !is_overridden(&site.key, rival) {
            return Err(format!("Slurm has no way to take {} back", show(&key)));
        }
    }
    Ok(changes)
}

/// Whether a rival only beats a default, and does no harm beside a value of `set`.
fn can_stay(key: &[u8], rival: &JobOption) -> bool {
    key.is_one_of("--time --partition --sockets-per-node --cores-per-socket --extra-node-info")
        || key == b"--threads-per-core" && rival.key == b"--extra-node-info"
        || rival.key == b"--ntasks-per-gpu"
}

/// Whether the site's option on the command line overrides a rival that comes from a directive or a
/// variable.
fn is_overridden(key: &[u8], rival: &JobOption) -> bool {
    let is_variable = !gres::is_explicit(rival);
    key.is_one_of("--requeue --no-requeue --bell --no-bell --nodefile")
        || is_variable && (key.is_one_of(MEMORY_KEYS) || key == b"--nodelist")
}

/// Returns a value for `resource.NAME` as an item of `--gres`. A bare count keeps the type that the
/// user has asked for.
pub fn as_option(wanted: &Translated, options: &JobOptions) -> Translated {
    let Translated { key: name, value } = wanted;
    if name.starts_with(b"-") {
        return wanted.clone();
    }
    let item = [&name[..], value].join(&b':');
    match gres::only_type(name, options).filter(|_| Item::parse(&item).of_type.is_empty()) {
        Some(of_type) => Translated::new("--gres", [name, of_type, value].join(&b':')),
        None => Translated::new("--gres", item),
    }
}
