//! Spells changes on the command line of the qsub of PBS or TORQUE.

use std::collections::BTreeMap;

use super::dialect::Dialect;
use super::{attributes, lists, merge, quantities};
use crate::base::bytes::{Word, assignment};
use crate::job::{Change, JobOption, Request, Segment, ValueSource};

pub fn write(dialect: &Dialect, changes: &[Change], request: &mut Request) {
    let (options, resources): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.key.starts_with(b"-"));
    let write_options = |request: &mut Request, is_wanted: fn(&ValueSource) -> bool| {
        for change in options.iter().filter(|it| is_wanted(&it.source)) {
            write_option(dialect, &change.key, change.new_value(), &mut request.segments[0]);
        }
    };
    // The order means nothing to qsub. It only keeps command lines and logs comparable.
    write_options(request, |source| *source == ValueSource::Licenses);
    write_options(request, |source| matches!(source, ValueSource::SiteValue { .. }));
    if !resources.is_empty() {
        write_resources(dialect, &resources, request);
    }
    write_options(request, |source| *source == ValueSource::Forward);
}

/// Replaces an option's value in place. But a `-W` adds to the user's attributes, and an option
/// whose attribute the user has set by `-W` must come after that.
fn write_option(dialect: &Dialect, key: &[u8], value: &[u8], segment: &mut Segment) {
    let lists = segment.iter().filter(|option| option.key == b"-W");
    let mut typed = lists.flat_map(|list| (dialect.attributes_in)(&list.value));
    let must_be_last = key == b"-W" || typed.any(|it| attributes::option_for(&it) == Some(key));
    drop(typed);
    if !must_be_last {
        return segment.set_short(key, value);
    }
    // TORQUE also takes options after the script's name.
    match segment.rest.iter().rposition(|option| option.key == b"-W" || option.key == key) {
        Some(last) => {
            let option = JobOption::new(key, value, ValueSource::CommandLine);
            let words = vec![key.to_vec(), value.to_vec()];
            segment.rest.insert(last + 1, JobOption { words, ..option }.into());
        }
        None => segment.push_short(key, value),
    }
}

/// Edits each resource that is on the command line in place, so that the order of the options does
/// not matter, and adds one more `-l` for the other resources.
fn write_resources(dialect: &Dialect, changes: &[&Change], request: &mut Request) {
    let sent = merge::sent_resources(request, dialect.resources_in);
    // This maps each resource that qsub sends to the spellings of its name in the script. qsub
    // sends a directive unless the command line has exactly its spelling, so each one must be
    // added.
    let mut in_script: BTreeMap<Word, Vec<&[u8]>> = BTreeMap::new();
    for resource in &sent {
        let spellings = in_script.entry(dialect.resource_key(&resource.key)).or_default();
        if !resource.source.is_on_command_line() && !spellings.contains(&&resource.key[..]) {
            spellings.push(&resource.key);
        }
    }
    let (mut by_key, mut added) = (BTreeMap::new(), Vec::new());
    for change in changes {
        let (key, value) = (dialect.resource_key(&change.key), change.new_value());
        let names = in_script.remove(&key).unwrap_or_else(|| vec![&change.key]);
        added.extend(names.iter().map(|name| assignment(name, &spelled(name, value))));
        by_key.insert(key, change);
    }

    let segment = &mut request.segments[0];
    for list in segment.with_key(b"-l") {
        let mut text = list.value.clone();
        for item in (dialect.resources_in)(&list.value).into_iter().rev() {
            let change = by_key.get(&dialect.resource_key(&item.name));
            if let Some(change) = change.filter(|change| !change.allows(&item.value)) {
                let value = change.new_value().to_vec();
                // A licence's value is the user's own spelling of a count, which may be `+3`.
                let count =
                    quantities::amount(&value).map(|it| (it as u64).to_string().into_bytes());
                let value =
                    count.filter(|_| change.source == ValueSource::Licenses).unwrap_or(value);
                text.splice(item.range, assignment(&item.name, &spelled(&item.name, &value)));
            }
        }
        list.set_value(&text);
    }
    if !added.is_empty() {
        added.sort_by_key(|item| item.starts_with(lists::ENDS_LIST));
        segment.push_short(b"-l", &added.join(&b','));
    }
}

fn spelled(name: &[u8], value: &[u8]) -> Word {
    if name == lists::ENDS_LIST { value.to_vec() } else { lists::quoted(value) }
}
