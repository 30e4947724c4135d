//! Parses and edits the `rusage[...]` section of a resource requirement, such as
//! `select[big] rusage[mem=9:clc=2]`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{Change, License};

const OPENING: &[u8] = b"rusage[";

/// One `RESOURCE=AMOUNT` entry of a `rusage` section.
pub struct Amount<'r> {
    pub resource: &'r [u8],
    /// Where the amount stands in the requirement, including any method, as in `2/job`.
    pub range: Range<usize>,
}

/// Returns the range between the brackets of the requirement's first `rusage` section.
fn section(requirement: &[u8]) -> Option<Range<usize>> {
    let start = requirement.find(OPENING)? + OPENING.len();
    Some(start..start + requirement[start..].iter().position(|&byte| byte == b']')?)
}

pub fn amounts(requirement: &[u8]) -> Vec<Amount<'_>> {
    let Some(section) = section(requirement) else { return Vec::new() };
    let (mut amounts, mut item_start) = (Vec::new(), section.start);
    for item in requirement[section].split(|byte| b":,".contains(byte)) {
        if let Some((resource, value)) = item.cut(b'=') {
            let start = item_start + resource.len() + 1;
            let range = start..start + value.len();
            amounts.push(Amount { resource: resource.trim_ascii(), range });
        }
        item_start += item.len() + 1;
    }
    amounts
}

pub fn is_unclosed(requirement: &[u8]) -> bool {
    requirement.find(OPENING).is_some() && section(requirement).is_none()
}

/// Whether the requirement has alternatives, as in `rusage[a=1||b=1]`, or several parts, as in
/// `1*{...} + 4*{...}`. Each of those would need the licence.
pub fn is_compound(requirement: &[u8]) -> bool {
    // Several requirements may have been joined, so every section is searched.
    let mut sections = requirement.split_inclusive(|&byte| byte == b']');
    let has_alternatives =
        |part: &[u8]| section(part).is_some_and(|it| part[it].find(b"||").is_some());
    requirement.contains(&b'{') || sections.any(has_alternatives)
}

/// Returns a `rusage` section that requests the licences.
pub fn section_for(licenses: &[License]) -> Word {
    let requests: Vec<Word> = licenses.iter().map(License::as_resource).collect();
    [OPENING, &requests.join(&b':'), b"]"].concat()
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
        if let Some(section) = section(requirement) {
            let inside = &requirement[section.clone()];
            let separator = separator_after(inside);
            let lead = if inside.trim_ascii().is_empty() { None } else { Some(separator) };
            let added = lead.into_iter().chain(requests.join(&separator));
            requirement.splice(section.end..section.end, added);
            return;
        }
    }
    let section = [OPENING, &requests.join(&b':'), b"]"].concat();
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
