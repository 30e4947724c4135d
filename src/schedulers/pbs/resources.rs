//! The fact `resource.NAME` on PBS and TORQUE, and how a test reads it.

use std::collections::BTreeMap;

use super::chunks::resources_in_chunks;
use super::dialect::Dialect;
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOptions, matches_in_any_case};
use crate::profile::ResourceNames;
use crate::profile::fact::{JobFact, Measure};
use crate::sys::matches_pattern;

const TIMES: &str = "walltime min_walltime max_walltime soft_walltime cput pcput";
const SIZES: &str = "mem pmem vmem pvmem file hbmem accelerator_memory maxmem";

/// Returns the value of a resource, whether it is job-wide or stands in the job's chunks.
pub fn value_of(dialect: &Dialect, name: &[u8], options: &JobOptions) -> Option<Word> {
    let key = dialect.resource_key(name);
    if let Some(value) = options.value(&key) {
        // TORQUE takes `ncpus=4:gpus=2` and `gpus=1:shared`, which still count 4 and 1.
        let count = value.fields(b':').next().filter(|_| key.is_one_of("ncpus gpus"));
        return Some(count.unwrap_or(value).to_vec());
    }
    let named = nested(options).filter(|(found, _)| found.eq_ignore_ascii_case(name));
    combined(dialect, named.map(|(_, value)| value).collect())
}

/// Returns the name and value of every resource for which `value_of` has one.
pub fn all(dialect: &Dialect, options: &JobOptions) -> BTreeMap<Word, Word> {
    let mut by_name: BTreeMap<Word, Vec<&[u8]>> = BTreeMap::new();
    for (name, value) in nested(options) {
        by_name.entry(dialect.resource_key(name)).or_default().push(value);
    }
    let nested = by_name.into_iter().map(|(name, values)| (name, combined(dialect, values)));
    let job_wide = options.iter().filter(|it| it.is_resource() && !it.value.is_empty());
    let job_wide = job_wide.map(|it| (it.key.clone(), value_of(dialect, &it.key, options)));
    nested.chain(job_wide).filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Returns the resources in the chunks, and those in TORQUE's `gres=matlab+gpus:2`.
fn nested(options: &JobOptions) -> impl Iterator<Item = (&[u8], &[u8])> {
    let generic = options.value("gres").into_iter().flat_map(|list| list.fields(b'+'));
    let generic = generic.filter_map(|item| {
        let mut fields = item.fields(b':');
        Some((fields.next()?, fields.next().unwrap_or(b"1")))
    });
    resources_in_chunks(options).chain(generic)
}

/// Combines the values that several chunks give one resource. Returns the largest if all are
/// amounts, and otherwise all of them, joined by `+`.
fn combined(dialect: &Dialect, mut values: Vec<&[u8]>) -> Option<Word> {
    let with_amount = values.iter().map(|&value| Some(((dialect.bytes)(value)?, value)));
    if let Some(amounts) = with_amount.collect::<Option<Vec<_>>>() {
        let largest = amounts.into_iter().max_by(|one, other| one.0.total_cmp(&other.0));
        return largest.map(|(_, value)| value.to_vec());
    }
    values.dedup();
    Some(values.join(&b'+'))
}

pub fn items(dialect: &Dialect, fact: JobFact, value: &[u8]) -> Vec<Word> {
    let separator = match fact {
        JobFact::Option("W" | "M" | "u" | "S") => b',',
        JobFact::Resource(name) if dialect.resource_key(name.as_bytes()) == b"place" => b':',
        JobFact::Option("L") | JobFact::Resource(_) => b'+',
        _ => return Vec::new(),
    };
    value.fields(separator).map(Word::from).collect()
}

/// Matches a value with a rule's pattern. Case is ignored in a host's name and in `place`, because
/// PBS accepts `place=Scatter:EXCL` (`decode_place`).
pub fn matches(dialect: &Dialect, fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
    let ignores_case = matches!(fact, JobFact::Resource(resource)
        if dialect.resource_key(resource.as_bytes()).is_one_of("place host"));
    match ignores_case {
        true => matches_in_any_case(pattern, name),
        false => matches_pattern(pattern, name),
    }
}

pub fn measure_of(dialect: &Dialect, fact: JobFact, names: &ResourceNames) -> Option<Measure> {
    let JobFact::Resource(name) = fact else { return None };
    let key = dialect.resource_key(name.as_bytes());
    let is_memory = names.mem.iter().any(|name| dialect.resource_key(name.bytes()) == key);
    if key.is_one_of(TIMES) {
        return Some(Measure::Time);
    }
    (key.is_one_of(SIZES) || is_memory).then_some(Measure::Size)
}
