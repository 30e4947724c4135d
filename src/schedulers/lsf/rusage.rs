//! Parses and edits the `rusage[...]` section of a resource requirement, such as
//! `select[big] rusage[mem=9:clc=2]`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::requirement;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::Change;

/// The aliases of the built-in resources, each with the name that it stands for (`initParse`).
pub const ALIASES: [(&[u8], &[u8]); 4] =
    [(b"swap", b"swp"), (b"idle", b"it"), (b"login", b"ls"), (b"cpu", b"r1m")];

/// One `RESOURCE=AMOUNT` entry of a `rusage` section.
pub struct Amount<'r> {
    pub resource: &'r [u8],
    /// Where the amount stands in the requirement, including any method, as in `2/job`.
    pub range: Range<usize>,
}

pub fn sections(requirement: &[u8]) -> impl Iterator<Item = Range<usize>> {
    requirement::sections(requirement, "rusage")
}

pub fn amounts(requirement: &[u8]) -> impl Iterator<Item = Amount<'_>> {
    sections(requirement).flat_map(|section| amounts_in(requirement, section))
}

/// Returns the entries that stand in one range of a requirement. A dash before a name is skipped
/// (volclava's lsf/intlib/resreq.c, `parseUsage`).
pub fn amounts_in(requirement: &[u8], range: Range<usize>) -> impl Iterator<Item = Amount<'_>> {
    let mut next = range.start;
    requirement[range].split(|byte| b":,|".contains(byte)).filter_map(move |item| {
        let item_start = next;
        next += item.len() + 1;
        let (name, value) = item.trim_ascii_end().cut(b'=')?;
        let (start, name) = (item_start + name.len() + 1, name.trim_ascii());
        let resource = canonical(name.strip_prefix(b"-").unwrap_or(name));
        Some(Amount { resource, range: start..start + value.len() })
    })
}

/// Returns the name that an alias stands for, and any other name as it is.
pub fn canonical(resource: &[u8]) -> &[u8] {
    ALIASES.iter().find(|(alias, _)| *alias == resource).map_or(resource, |(_, name)| name)
}

/// Splits an amount such as `2/job` before the slash of its method of reservation.
pub fn split_method(amount: &[u8]) -> (&[u8], &[u8]) {
    amount.split_at(amount.find(b"/").unwrap_or(amount.len()))
}

pub fn is_unclosed(requirement: &[u8]) -> bool {
    sections(requirement).any(|section| section.end == requirement.len())
}

/// Whether the requirement has alternatives, as in `rusage[a=1||b=1]`, or several parts, as in
/// `1*{...} + 4*{...}`. Each of those would need the site's resource.
pub fn is_compound(requirement: &[u8]) -> bool {
    requirement.contains(&b'{') || sections(requirement).any(|it| requirement[it].contains(&b'|'))
}

/// Returns a `rusage` section with these requests of the form `RESOURCE=AMOUNT`.
pub fn section_for(requests: &[Word]) -> Word {
    [b"rusage[", &requests.join(&b':')[..], b"]"].concat()
}

/// Gives each resource its value wherever the requirements name it, and adds the other resources.
pub fn set(requirements: &mut Vec<Word>, changes: &[&Change]) {
    let by_name: BTreeMap<&[u8], &Change> = changes.iter().map(|&it| (&it.key[..], it)).collect();
    let mut found = BTreeSet::new();
    for requirement in requirements.iter_mut() {
        let (mut edited, mut copied) = (Word::new(), 0);
        for Amount { resource, range } in amounts(requirement) {
            let Some((&name, &change)) = by_name.get_key_value(resource) else { continue };
            found.insert(name);
            if !change.allows(&requirement[range.clone()]) {
                edited.extend_from_slice(&requirement[copied..range.start]);
                edited.extend_from_slice(change.new_value());
                copied = range.end;
            }
        }
        requirement.splice(..copied, edited);
    }
    let missing = changes.iter().filter(|change| !found.contains(&change.key[..]));
    let requests: Vec<Word> = missing.map(|it| assignment(&it.key, it.new_value())).collect();
    if !requests.is_empty() {
        add(requirements, &requests);
    }
}

/// Appends the requests to the last `rusage` section. If no requirement has one, adds a new
/// section.
fn add(requirements: &mut Vec<Word>, requests: &[Word]) {
    for requirement in requirements.iter_mut().rev() {
        let Some(section) = sections(requirement).last() else { continue };
        let inside = requirement[section.clone()].trim_ascii_end();
        let (separator, end) = (separator_after(inside), section.start + inside.len());
        let needs_separator = !matches!(inside, [] | [.., b':' | b',']);
        let added = needs_separator.then_some(separator).into_iter();
        requirement.splice(end..end, added.chain(requests.join(&separator)));
        return;
    }
    let section = section_for(requests);
    match requirements.last_mut() {
        Some(last) => last.extend([b" ", &section[..]].concat()),
        None => requirements.push(section),
    }
}

/// Returns the separator with which to append to a section.
///
/// Every bsub accepts a colon, and volclava accepts nothing else. But in IBM's LSF,
/// `mem=9:duration=5:clc=1` would release the licence after five minutes. A comma begins a new
/// group, to which the duration does not apply.
fn separator_after(section: &[u8]) -> u8 {
    let has_groups = [&b","[..], b"duration", b"decay"].iter().any(|it| section.find(it).is_some());
    if has_groups { b',' } else { b':' }
}
