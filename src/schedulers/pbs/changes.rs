//! The part of `set` and `defaults` that PBS and TORQUE share. It finds the option that beats a
//! default, changes options and attributes, and checks that the server would still accept the
//! changed request.

use std::collections::BTreeSet;

use super::attributes;
use super::chunks::{LISTS, chunks};
use super::dialect::{Changes, Dialect};
use super::keys::{self, MEM_PER_CPU, MEM_PER_NODE};
use super::lists::Item;
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::grammar::quoting::is_quote;
use crate::job::{Force, JobOption, JobOptions, Translated, ValueSource};
use crate::profile::ResourceNames;

pub fn objection(dialect: &Dialect, key: &[u8]) -> Option<&'static str> {
    match key {
        b"-l" => Some("use resource.NAME"),
        b"-v" => Some("use `forward`"),
        b"-C" | b"-I" | b"-x" => Some("it changes how the request is read; use `args`"),
        _ if key == dialect.array_option.as_bytes() => {
            Some("it would change how often a job's program runs; remove it")
        }
        _ => None,
    }
}

pub fn beaten_by<'o>(
    dialect: &Dialect,
    wanted: &Translated,
    options: &'o JobOptions,
    names: &ResourceNames,
) -> Option<&'o JobOption> {
    let key = dialect.resource_key(&wanted.key);
    let name = match key.as_slice() {
        b"-W" => {
            let items = (dialect.attributes_in)(&wanted.value);
            let is_covered = items.iter().all(|item| has_attribute(item, options));
            let as_option = attributes::option_for(items.first()?).and_then(|key| options.get(key));
            return options.get("-W").or(as_option).filter(|_| is_covered);
        }
        b"-L" => return options.strongest(keys::SIZE).or(options.strongest(keys::MEMORY)),
        [b'-', ..] => {
            let list = attributes::in_place_of(&key, options).and(options.get("-W"));
            return options.get(&key).or(list);
        }
        b"min_walltime" | b"max_walltime" => return options.get(&key).or(options.get("walltime")),
        MEM_PER_NODE | MEM_PER_CPU => dialect.resource_key(keys::memory_name(names)),
        _ => key.clone(),
    };
    // The site may have several names for memory, and for GPUs.
    let synonyms = [&names.mem, &names.gpus].into_iter().map(|list| {
        list.iter().map(|name| dialect.resource_key(name.bytes())).collect::<Vec<Word>>()
    });
    let mut same = synonyms.into_iter().find(|list| list.contains(&name)).unwrap_or(vec![name]);
    if key.is_one_of("mem mem/node mem/cpu") {
        same.push(b"vmem".into());
    }
    let has_it = |list: &&JobOption| {
        chunks(&list.value).any(|chunk| same.iter().any(|name| chunk.value(name).is_some()))
    };
    let in_chunk = || LISTS.iter().filter_map(|key| options.get(key)).find(has_it);
    let job_wide = same.iter().find_map(|name| options.get(name));
    job_wide.or_else(|| options.strongest(keys::rivals(&key))).or_else(in_chunk)
}

fn has_attribute(item: &Item, options: &JobOptions) -> bool {
    options.get(attributes::key_of(item)).is_some()
        || attributes::option_for(item).is_some_and(|key| options.get(key).is_some())
}

pub fn changes_for(
    dialect: &Dialect,
    wanted: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Changes {
    let changes = match wanted.key.as_slice() {
        b"-W" => attribute_changes(dialect, &wanted.value, force, options)?,
        [b'-', letter] if *letter != b'L' => option_change(dialect, wanted, options)?,
        key => {
            let wanted = Translated::new(key, without_quotes(dialect, &wanted.value));
            (dialect.resource_changes)(&wanted, force, options, names)?
        }
    };
    let mut changed = options.clone();
    for (key, value) in &changes {
        let value = value.clone().unwrap_or_default();
        let option = JobOption::new(&key[..], value, ValueSource::CommandLine);
        if key == b"-W" {
            let items = (dialect.attributes_in)(&option.value);
            changed.extend(items.iter().map(|item| attributes::merged_form(item, &option)));
        } else if options.get(key).is_none_or(|old| old.value != option.value) {
            changed.put(option);
        }
    }
    // What is wrong with the user's own request is left for the server to report.
    let own: BTreeSet<String> = (dialect.incompatibilities)(options, names).into_iter().collect();
    let new =
        (dialect.incompatibilities)(&changed, names).into_iter().find(|why| !own.contains(why));
    new.map_or(Ok(changes), Err)
}

/// Returns a resource's value as the server would get it, if the profile has it in qsub's quotes.
fn without_quotes(dialect: &Dialect, value: &[u8]) -> Word {
    match &(dialect.resources_in)(&assignment(b"name", value))[..] {
        [only] if value.iter().any(is_quote) => only.value.clone(),
        _ => value.to_vec(),
    }
}

fn option_change(dialect: &Dialect, wanted: &Translated, options: &JobOptions) -> Changes {
    let Translated { key, mut value } = wanted.clone();
    // A site's queue that names no server keeps the server of the user's `-q QUEUE@SERVER`.
    if key == b"-q"
        && !value.contains(&b'@')
        && let Some((_, server)) = options.value("-q").and_then(|queue| queue.cut(b'@'))
    {
        value = [&value, server].join(&b'@');
    }
    if options.get(&key).is_none_or(|own| own.value != value) {
        check_replaced(dialect, attributes::in_place_of(&key, options), &key)?;
    }
    if key == b"-N" && value.iter().any(u8::is_ascii_whitespace) {
        return Err("qsub rejects a name with white space".into());
    }
    Ok(vec![(key, Some(value))])
}

/// Returns the changes that add the site's attributes which the job lacks, usually as one more
/// `-W`.
fn attribute_changes(
    dialect: &Dialect,
    list: &[u8],
    force: Force,
    options: &JobOptions,
) -> Changes {
    let items = (dialect.attributes_in)(list);
    let (mut changes, mut added) = (Vec::new(), Vec::new());
    for item in items.iter().filter(|item| force == Force::Set || !has_attribute(item, options)) {
        let key = if item.name == b"interactive" { Some(&b"-I"[..]) } else { None };
        // The user's option would override the attribute, so the site's is written as that option.
        match key.or(attributes::option_for(item)) {
            Some(key) if objection(dialect, key).is_some() || key == b"-r" => {
                return Err(format!("{} cannot be given through -W", show(&item.name)));
            }
            Some(key) => {
                let option = Translated::new(key, item.value.clone());
                changes.extend(option_change(dialect, &option, options)?);
            }
            None => {
                let own = options.get(attributes::key_of(item));
                if own.is_none_or(|own| own.value != assignment(&item.name, &item.value)) {
                    check_replaced(dialect, own, b"-W")?;
                    added.push(item);
                }
            }
        }
    }
    let text = match added.first() {
        _ if added.len() == items.len() => list.to_vec(),
        None => return Ok(changes),
        Some(first) if first.name == b"x" => {
            let requests: Vec<&[u8]> = added.iter().map(|item| &item.value[..]).collect();
            assignment(b"x", &requests.join(&b';'))
        }
        Some(_) => added.iter().map(|it| &list[it.range.clone()]).collect::<Vec<_>>().join(&b','),
    };
    changes.push(Translated::new("-W", text).into());
    Ok(changes)
}

/// Fails if the user's attribute would survive the option `key` at the end of the command line.
fn check_replaced(dialect: &Dialect, own: Option<&JobOption>, key: &[u8]) -> Result<(), String> {
    match own {
        Some(own) if !(dialect.is_replaced_by)(own, key) => {
            Err(format!("qsub would keep -W {} (from {})", show(&own.value), own.source))
        }
        _ => Ok(()),
    }
}
