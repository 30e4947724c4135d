//! Decides whether a value of `set` or `defaults` can be given to a job, and by which changes.

use super::conf::{self, Product};
use super::options::IN_VOLCLAVA;
use super::{layout, numbers, requirement, rusage, size};
use crate::base::bytes::{Bytes, Word, name_of, show};
use crate::base::units::{self, MIB};
use crate::job::{
    Force, ItemList, JobOption, JobOptions, KeyChange, Translated, ValueSource, names_or,
};
use crate::profile::ResourceNames;
use crate::profile::fact::Measure;

/// The keys for memory per node and per CPU. LSF has no such resources, so `changes_for` converts
/// them into `mem`, in the site's unit.
pub const PER_NODE: &[u8] = b"mem-per-node";
pub const PER_CPU: &[u8] = b"mem-per-cpu";
pub const GPU_KEYS: &str = "-gpu ngpus_physical ngpus_excl_p ngpus_excl_t ngpus_shared";
/// The options that make bsub wait for the job. A job can have one of them, and an array none.
const WAITING: &str = "-K -I -Ip -Is -IS -ISp -ISs -IX";
/// The groups of options of which bsub accepts only one.
const MUTUALLY_EXCLUSIVE: [&str; 3] = ["-r -rn", "-i -is", WAITING];
const UNKNOWN_UNIT: &str = "the unit of a size is not known, because lsf.conf cannot be read or \
    does not say; the site can give it as env.LSF_UNIT_FOR_LIMITS";

/// Returns the rivals of a key. `-M` has none, because a profile may give both a limit and a
/// reservation of memory. A user's reservation still beats a default limit, in `beaten_by`.
pub fn rivals(key: &[u8]) -> &'static str {
    let is_in = |group: &&str| key.is_one_of(group);
    match key {
        PER_NODE | PER_CPU | b"mem" => "mem -M mem-per-node mem-per-cpu",
        _ => [GPU_KEYS, "-o -oo", "-e -eo"]
            .into_iter()
            .chain(MUTUALLY_EXCLUSIVE)
            .find(is_in)
            .unwrap_or(""),
    }
}

pub fn beaten_by<'o>(
    Translated { key, value }: &Translated,
    options: &'o JobOptions,
    names: &ResourceNames,
) -> Option<&'o JobOption> {
    let key = rusage::canonical(key);
    if let Some(own) = options.get(key) {
        let leaves_room = match list_syntax(key) {
            Some(list) => value != b"-" && !list.covers(&own.value, value),
            // `-J [1-9]` has an array, but no name.
            None => key == b"-J" && own.value.starts_with(b"["),
        };
        return (!leaves_room).then_some(own);
    }
    let is_about_memory = key.is_one_of(rivals(b"mem"));
    let reserved = || names_or(&names.mem, "mem").find_map(|name| options.get(name));
    let gpus = || size::gpu_resources(names).find_map(|name| options.get(name));
    options
        .strongest(rivals(key))
        .or_else(|| reserved().filter(|_| is_about_memory))
        .or_else(|| gpus().filter(|_| key == b"-gpu"))
}

pub fn changes_for(
    Translated { key, value }: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Vec<KeyChange>, String> {
    let key = rusage::canonical(key);
    if key == PER_NODE || key == PER_CPU {
        return memory_changes(key == PER_CPU, value, force, options, names);
    }
    if let Some(why) = obstacle(key, options) {
        return Err(why);
    }
    let own = options.value(key).unwrap_or_default();
    if conf::is_volclava(options) {
        match key {
            // volclava has no `-rn`, and reruns a job only if the job or its queue asks for that.
            b"-rn" => return Ok(Vec::new()),
            [b'-', ..] if !key.is_one_of(IN_VOLCLAVA) => {
                return Err(format!("volclava's bsub has no {}", show(key)));
            }
            [b'-', ..] => {}
            _ if value.contains(&b'/') => return Err("volclava has no /task, /host or /job".into()),
            _ => {}
        }
    }
    let value = match (key, list_syntax(key)) {
        (b"-J", _) if value.contains(&b'[') => {
            return Err("the brackets would change how often the job runs".into());
        }
        // `-J` also contains the indices of an array, which a new name must keep.
        (b"-J", _) => [value, &own[own.find(b"[").unwrap_or(own.len())..]].concat(),
        // `-gpu -` has no items, and leaves all of them to the cluster.
        (_, Some(list)) if own != b"-" && value != b"-" => list.merged(own, value, force),
        _ => spell(key, value, options)?,
    };
    Ok(vec![(key.to_vec(), Some(value))])
}

/// Returns the syntax of an option whose value is a list of separate requests.
fn list_syntax(key: &[u8]) -> Option<ItemList> {
    // `smt4` and `smt1` are two values of one flag.
    fn flag(item: &[u8]) -> Option<&[u8]> {
        item.split(u8::is_ascii_digit).next()
    }
    match key {
        b"-gpu" => Some(ItemList {
            separator: b':',
            is_same: |one, other| name_of(one).trim_ascii() == name_of(other).trim_ascii(),
        }),
        b"-alloc_flags" => {
            Some(ItemList { separator: b' ', is_same: |one, other| flag(one) == flag(other) })
        }
        _ => None,
    }
}

/// Converts a time or a size from the notation of a rule's test, such as `90m` or `4G`, if this
/// bsub would reject it. volclava takes no suffix on a size.
fn spell(key: &[u8], value: &[u8], options: &JobOptions) -> Result<Word, String> {
    let converted = match (numbers::measure_of(key), units::size(value)) {
        (Some(Measure::Time), _) => numbers::spell_time(value),
        (Some(_), Some(bytes)) if conf::is_volclava(options) => {
            let unit = numbers::unit_of(key, options).ok_or(UNKNOWN_UNIT)?;
            Some(numbers::spell_size(bytes, unit, key))
        }
        _ => None,
    };
    Ok(converted.unwrap_or_else(|| value.to_vec()))
}

/// Returns why the job cannot get a key, whatever its value.
fn obstacle(key: &[u8], options: &JobOptions) -> Option<String> {
    let is_opposite = |other: &&JobOption| {
        let is_in_group = |group: &&str| key.is_one_of(group) && other.key.is_one_of(group);
        // With both `-gpu` and a resource for GPUs, the server chooses between them.
        let is_other_way = is_in_group(&GPU_KEYS) && (key == b"-gpu" || other.key == b"-gpu");
        other.key != key && (MUTUALLY_EXCLUSIVE.iter().any(is_in_group) || is_other_way)
    };
    if let Some(other) = options.iter().find(is_opposite) {
        return Some(format!("bsub has no way to take {} back", show(&other.key)));
    }
    if key.is_one_of(WAITING) && options.value("-J").is_some_and(|name| name.contains(&b'[')) {
        return Some("bsub cannot wait for an array".into());
    }
    let is_session = |key: &[u8]| key.starts_with(b"-I");
    let has_session = options.iter().any(|option| is_session(&option.key));
    if key == b"-r" && has_session || is_session(key) && options.get("-r").is_some() {
        return Some("an interactive job cannot be rerun".into());
    }
    if key.starts_with(b"-") { None } else { obstacle_to_resource(key, options) }
}

/// Returns why a resource cannot be written into the job's requirement.
pub fn obstacle_to_resource(name: &[u8], options: &JobOptions) -> Option<String> {
    let requirement = options.value("-R")?;
    let is_volclava = conf::is_volclava(options);
    let why = if rusage::is_compound(requirement) {
        "has alternatives or parts"
    } else if requirement::ends_inside_section(requirement) && !rusage::is_unclosed(requirement) {
        // A new `rusage` would become a part of that section. bsub rejects an unclosed `rusage`.
        "has a bracket that is not closed"
    } else if is_volclava && requirement::has_loose_bracket(requirement) {
        "has a space before a bracket, so that volclava does not see that section"
    } else if is_volclava
        && options.get(name).is_none()
        && options.strongest("duration decay").is_some()
    {
        "has a duration or a decay, which volclava would apply to every resource"
    } else {
        return None;
    };
    Some(format!("your -R '{}' {why}", show(requirement)))
}

/// Returns the changes that give each host, or each CPU, this much memory.
fn memory_changes(
    is_per_cpu: bool,
    value: &[u8],
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Vec<KeyChange>, String> {
    let mut resources = names_or(&names.mem, "mem");
    let resource = resources.next().unwrap_or_default();
    if let Some(why) = obstacle_to_resource(resource, options) {
        return Err(why);
    }
    // A bare number is in the cluster's unit already, so it does not matter which that is.
    let known_unit = conf::rusage_unit(options);
    let unit = known_unit.or(numbers::real(value).map(|_| MIB)).ok_or(UNKNOWN_UNIT)?;
    let bytes = numbers::bytes(value, Some(unit)).unwrap_or_default();
    let is_per_task = size::is_per_task(resource, names);
    let (for_host, amount, method) = if is_per_cpu || is_per_task {
        let layout = layout::of_job(options).map_err(|_| "the number of tasks is not known")?;
        let (for_task, (fewest, most)) = (bytes * layout.cpus_per_task, layout.tasks_on_host);
        match (is_per_cpu, is_per_task) {
            (true, true) => (for_task * most, for_task, ""),
            (true, false) if fewest == most => (for_task * most, for_task * most, ""),
            (true, false) => (for_task * most, for_task, "/task"),
            (false, _) if fewest == most => (bytes, bytes / most, ""),
            (false, _) => (bytes, bytes, "/host"),
        }
    } else {
        (bytes, bytes, "")
    };
    if !method.is_empty() && conf::product(options) != Product::Ibm {
        return Err(format!(
            "the number of tasks on a host is open, and only IBM's LSF is known to take {method}; \
             one count for -n with span[hosts=1] or span[ptile=N] settles it"
        ));
    }
    let amount = [numbers::spell_size(amount, unit, resource), method.into()].concat();
    let given = [resource].into_iter().chain(resources.filter(|it| options.get(it).is_some()));
    let mut changes: Vec<_> = given.map(|it| (it.to_vec(), Some(amount.clone()))).collect();

    // The user's `-M` must follow the site's value. A higher limit would let the job use more
    // memory than is reserved, and a lower one would kill the job before it has used that much.
    let is_users = |limit: &&JobOption| !matches!(limit.source, ValueSource::SiteValue { .. });
    if let Some(limit) = options.get("-M").filter(is_users).filter(|_| force == Force::Set) {
        let unit = known_unit.and(conf::limit_unit(options)).ok_or(UNKNOWN_UNIT)?;
        if for_host.is_infinite() {
            return Err("the number of tasks on a host is not known".into());
        }
        let mut new = numbers::spell_size(for_host, unit, b"-M");
        new.extend(limit.value.last().filter(|&&last| last == b'!'));
        changes.push((b"-M".to_vec(), Some(new)));
    }
    Ok(changes)
}
