//! Decides how a job gets the values of `submit.set` and `submit.defaults`.

use super::amount::amount;
use super::lists::{self, BY_HOST, OF_ITEMS};
use super::queues;
use super::resources::{Resource, could_abbreviate, is_built_in, is_listed};
use super::scope::Scope;
use super::size::{is_memory_per_slot, slots_per_node};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::units;
use crate::job::{
    Force, JobOption, JobOptions, KeyChange, Translated, ValueSource, mail_letters, yes_or_no,
};
use crate::profile::{NamedKey, ResourceNames};

/// The keys for memory that is given per node where the site's resource counts for each slot, and
/// the reverse. `changes_for` converts such a size once it knows the job.
const PER_NODE: &[u8] = b"mem-per-node";
const PER_SLOT: &[u8] = b"mem-per-slot";

pub fn translate(
    key: NamedKey,
    value: &[u8],
    names: &ResourceNames,
) -> Result<Option<Translated>, &'static str> {
    Ok(Some(match key {
        NamedKey::Queue | NamedKey::Partition => Translated::new("-q", value),
        NamedKey::Account => Translated::new("-A", value),
        NamedKey::Name => Translated::new("-N", value),
        NamedKey::Time if value == b"unlimited" || value.eq_ignore_ascii_case(b"infinity") => {
            Translated::new("h_rt", "INFINITY")
        }
        NamedKey::Time => {
            let as_clock = || amount(value).filter(|it| value.contains(&b':') && it.is_finite());
            let seconds = units::duration(value).or(units::decimal(value)).or_else(as_clock);
            let expected = "seconds, hours:minutes:seconds, or a time such as 90m";
            Translated::new("h_rt", units::clock(seconds.ok_or(expected)?))
        }
        NamedKey::Mem | NamedKey::MemPerCpu => {
            let name = names.mem.first().ok_or("resource_names.mem too, such as \"h_vmem\"")?;
            // The profile's `all` cannot be translated, because the master rejects INFINITY for a
            // consumable.
            let bytes = amount(value).filter(|it| it.is_finite()).or(units::size(value));
            let key = match (key, is_memory_per_slot(names)) {
                (NamedKey::Mem, true) => PER_NODE,
                (NamedKey::MemPerCpu, false) => PER_SLOT,
                _ => name.bytes(),
            };
            Translated::new(key, units::whole_size(bytes.ok_or("a size such as 4G")?))
        }
        NamedKey::Requeue => Translated::new("-r", yes_or_no(value)),
        NamedKey::MailType => {
            let letters = mail_letters(value)?;
            if !letters.iter().all(|letter| b"beasn".contains(letter)) {
                return Err("some of the letters beas, or BEGIN, END, FAIL, ALL or NONE");
            }
            Translated::new("-m", letters)
        }
        NamedKey::MailUser => Translated::new("-M", value),
        NamedKey::Qos | NamedKey::Wckey | NamedKey::Comment => return Ok(None),
    }))
}

pub fn objection(key: &[u8]) -> Option<&'static str> {
    match key {
        b"-l" => Some("use resource.NAME"),
        b"-v" => Some("use `forward`"),
        b"-t" => Some("it changes how often a job's program runs; limit `array` with a rule"),
        _ if key.is_one_of("-@ -b -C -clear -hard -scope -soft") => {
            Some("it changes how the request is read; use `args`")
        }
        _ => None,
    }
}

pub fn rivals(key: &[u8]) -> &'static str {
    match key {
        b"-q" => {
            "q qname -ar -masterq -q:master -q:slave q:master q:slave qname:master qname:slave"
        }
        b"-masterq" => "-q:master -q:slave",
        b"-par" => "-par:master -par:slave",
        b"-ac" => "-dc -sc",
        b"h_rt" => "s_rt -ar",
        b"-cwd" | b"-wd" => "-cwd -wd",
        _ => "",
    }
}

pub fn beaten_by<'o>(
    wanted: &Translated,
    options: &'o JobOptions,
    names: &ResourceNames,
) -> Option<&'o JobOption> {
    let key = resource_key(&wanted.key, names);
    let rival = || options.strongest(rivals(key));
    if key.starts_with(b"-") {
        let leaves_nothing = |own: &&JobOption| {
            !key.is_one_of(OF_ITEMS)
                || lists::items_to_add(&own.value, &wanted.value, Force::Default).is_empty()
        };
        let own = options.get(key).filter(leaves_nothing);
        return own.or_else(rival).or_else(|| counterpart(key, options));
    }
    let in_same_list = || {
        let list = [&names.mem, &names.gpus].into_iter().find(|list| is_listed(key, list))?;
        Resource::of_list(list).request(options)
    };
    let own = Resource::named(key).request(options).or_else(in_same_list);
    own.or_else(rival).or_else(|| counterpart(key, options))
}

/// Returns the user's request that a default would undercut, although the two are no rivals and a
/// site may give both. A default for `s_rt` would end a job before the user's `h_rt`, and one for
/// `qname` or `-masterq` might leave none of the user's queues. Any default for the queue might
/// shut out a soft one.
fn counterpart<'o>(key: &[u8], options: &'o JobOptions) -> Option<&'o JobOption> {
    if key.is_one_of("-q q qname -masterq")
        && let Some(soft) = queues::soft_requests(options).next()
    {
        return Some(soft);
    }
    let other = match key {
        [b'h', b'_', limit @ ..] if is_built_in(key) => [b"s_", limit].concat(),
        [b's', b'_', limit @ ..] if is_built_in(key) => [b"h_", limit].concat(),
        b"q" | b"qname" | b"-masterq" => b"-q".to_vec(),
        _ => return None,
    };
    let request = Resource::named(&other).request(options);
    request.filter(|option| !matches!(option.source, ValueSource::SiteValue { .. }))
}

pub fn changes_for(
    wanted: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Vec<KeyChange>, String> {
    let Translated { key, value } = wanted;
    if key.starts_with(b"-") {
        return option_changes(key, value, force, options);
    }
    if value.contains(&b' ') {
        return Err("Grid Engine would take a space for the end of the value".into());
    }
    let name = resource_key(key, names);
    if name == key {
        return Ok(resource_changes(name, value, force, options, names));
    }
    let Some(slots) = slots_per_node(options) else {
        let (counted, other_key) =
            if key == PER_NODE { ("slot", "mem-per-cpu") } else { ("job or node", "mem") };
        return Err(format!(
            "{} counts for each {counted}, and only the server knows how many slots of -pe share \
             a node; the site can give {other_key} instead",
            show(name)
        ));
    };
    let bytes = amount(value).unwrap_or_default();
    let size = units::whole_size(if key == PER_NODE { bytes / slots } else { bytes * slots });
    Ok(resource_changes(name, size.as_bytes(), force, options, names))
}

/// Returns the site's name for memory in place of `PER_NODE` or `PER_SLOT`, or else the key.
fn resource_key<'k>(key: &'k [u8], names: &'k ResourceNames) -> &'k [u8] {
    let name = names.mem.first().filter(|_| key == PER_NODE || key == PER_SLOT);
    name.map_or(key, |name| name.bytes())
}

/// Returns the changes that give an option its value and remove the options that would add to it,
/// or else the reason why the job cannot get that value.
fn option_changes(
    key: &[u8],
    value: &[u8],
    force: Force,
    options: &JobOptions,
) -> Result<Vec<KeyChange>, String> {
    let change = |value: &[u8]| vec![(key.to_vec(), Some(value.to_vec()))];
    // The master rejects these options in a job that is not an array, or that is not parallel. They
    // would mean nothing to such a job, so it is left unchanged.
    if key.is_one_of("-tc -hold_jid_ad") && options.get("-t").is_none()
        || key.is_one_of("-masterq -par") && options.get("-pe").is_none()
    {
        return Ok(Vec::new());
    }
    if key.is_one_of(OF_ITEMS) {
        let added = lists::items_to_add(options.value(key).unwrap_or_default(), value, force);
        return Ok(if added.is_empty() { Vec::new() } else { change(&added) });
    }
    if key == b"-q" && Resource::named(b"qname").request(options).is_some() {
        return Err("Grid Engine would keep the queue of -l q= beside it".into());
    }
    // If an option of a `-@` file were repeated, qsub would print a warning in front of the job's
    // id, where a calling program expects the id alone.
    let is_in_options_file =
        |own: &JobOption| matches!(own.source, ValueSource::OptionsFile(_)) && own.value != value;
    let may_be_repeated = key.is_one_of("-q -m -masterq -par -wd") || key.is_one_of(BY_HOST);
    if !may_be_repeated && options.get(key).is_some_and(is_in_options_file) {
        return Err("Grid Engine warns of an option that is given twice".into());
    }
    let is_in_the_way = |option: &&JobOption| match key {
        b"-q" if option.key == b"-masterq" => option.value != value,
        b"-q" | b"-par" => Scope::split(&option.key).1 == key,
        b"-masterq" => option.key == key || option.key == b"-q:master",
        _ if key.is_one_of(BY_HOST) && option.key == key => {
            lists::for_other_hosts(key, &option.value, value).next().is_some()
        }
        _ => false,
    };
    let mut changes = change(value);
    for option in options.iter().filter(is_in_the_way) {
        if option.key == key && option.value == value {
            continue;
        }
        // A `-q` of the command line replaces every `-q` of the script and of the defaults, and a
        // `-par` replaces one in its own scope. Anything else can only be removed if it is on the
        // command line.
        let is_replaced = match key {
            b"-q" => {
                option.key != b"-masterq" && !matches!(option.source, ValueSource::OptionsFile(_))
            }
            _ => key == b"-par" && option.key == key,
        };
        if !is_replaced && !option.source.is_on_command_line() {
            let (kept, source) = (option.spelled(), &option.source);
            return Err(format!("Grid Engine would keep {} of {source} beside it", show(&kept)));
        }
        if option.key != key {
            changes.push((option.key.clone(), None));
        }
    }
    Ok(changes)
}

/// Returns the changes that give a resource its value, whichever name or scope the job uses for it.
fn resource_changes(
    name: &[u8],
    value: &[u8],
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Vec<KeyChange> {
    let resource = Resource::of_site(name, names);
    let scoped = [Scope::Master, Scope::Slave].map(|it| (it, resource.request_in(it, options)));
    if scoped.iter().any(|(_, request)| request.is_some()) {
        // The master would reject a global request beside these. It also rejects a resource that is
        // counted for each job or node if both scopes have it.
        let is_for_each_task = match is_listed(name, &names.mem) {
            true => is_memory_per_slot(names),
            false => is_built_in(name) || resource.is_per_task(names),
        };
        let keys = scoped.into_iter().filter_map(|(scope, request)| {
            request.map(|it| it.key.clone()).or(is_for_each_task.then(|| scope.key(name)))
        });
        return keys.map(|key| (key, Some(value.to_vec()))).collect();
    }

    // Only the server knows the short names of the site's resources. So the request that must win
    // is repeated last, as a change of `-l`, if another could be for the same resource. If it is
    // for a different one, the repetition does no harm.
    let could_be_same = |option: &&JobOption| {
        let other = &option.key[..];
        let looks_alike = could_abbreviate(other, name) || could_abbreviate(name, other);
        option.is_resource() && looks_alike && !is_built_in(name) && !is_built_in(other)
            || resource.has_name(other)
    };
    let later = options.iter().rev().take_while(|option| option.key != name);
    let mut repeated: Vec<Word> =
        later.filter(could_be_same).map(|it| assignment(&it.key, &it.value)).collect();
    repeated.reverse();
    if force == Force::Set {
        let is_outranked = options.value(name) == Some(value) && !repeated.is_empty();
        repeated = Vec::from_iter(is_outranked.then(|| assignment(name, value)));
    }
    let mut changes = vec![(name.to_vec(), Some(value.to_vec()))];
    if !repeated.is_empty() {
        repeated.splice(..0, options.value("-l").map(<[u8]>::to_vec));
        changes.push((b"-l".to_vec(), Some(repeated.join(&b','))));
    }
    changes
}
