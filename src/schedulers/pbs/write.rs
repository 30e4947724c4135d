//! Spells changes on the command line of the qsub of PBS or TORQUE.

use std::collections::BTreeMap;

use super::dialect::Dialect;
use super::resources;
use crate::base::bytes::{Word, assignment};
use crate::job::{Change, Request, ValueSource};

pub fn write(dialect: &Dialect, changes: &[Change], request: &mut Request) {
    let (options, resources): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.key.starts_with(b"-"));
    let write_options = |request: &mut Request, is_wanted: fn(&ValueSource) -> bool| {
        for change in options.iter().filter(|it| is_wanted(&it.source)) {
            let (segment, key, value) = (&mut request.segments[0], &change.key, change.new_value());
            // A second -W adds to the first, so the user's attributes stay.
            if key == b"-W" {
                segment.push_short(key, value)
            } else {
                segment.set_short(key, value)
            }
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

/// Edits each resource that is on the command line in place, so that the order of the options does
/// not matter, and adds one more `-l` for the other resources.
fn write_resources(dialect: &Dialect, changes: &[&Change], request: &mut Request) {
    let sent = resources::sent(dialect, request);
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
        added.extend(names.iter().map(|name| assignment(name, value)));
        by_key.insert(key, change);
    }

    let segment = &mut request.segments[0];
    for list in segment.with_key(b"-l") {
        let mut text = list.value.clone();
        for item in resources::items(&list.value).into_iter().rev() {
            let change = by_key.get(&dialect.resource_key(item.name));
            if let Some(change) = change.filter(|change| !change.allows(&item.value)) {
                let value = change.new_value().to_vec();
                // A licence's value is the user's own spelling of a count, which may be `+3`.
                let count =
                    resources::amount(&value).map(|it| (it as u64).to_string().into_bytes());
                let value =
                    count.filter(|_| change.source == ValueSource::Licenses).unwrap_or(value);
                text.splice(item.range, assignment(item.name, &value));
            }
        }
        list.set_value(&text);
    }
    if !added.is_empty() {
        segment.push_short(b"-l", &added.join(&b','));
    }
}
