//! The `rusage[...]` section of a resource requirement, such as `select[big] rusage[mem=9:clc=2]`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::License;

const OPENING: &[u8] = b"rusage[";

pub struct Amount<'r> {
    pub resource: &'r [u8],
    /// Where the amount stands in the requirement.
    pub range: Range<usize>,
    /// The same with any method behind it, as in `2/job`.
    pub with_method: Range<usize>,
}

/// The inside of the section.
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
            let length = value.iter().take_while(|&&byte| byte != b'/').count();
            amounts.push(Amount {
                resource: resource.trim_ascii(),
                range: start..start + length,
                with_method: start..start + value.len(),
            });
        }
        item_start += item.len() + 1;
    }
    amounts
}

pub fn is_unclosed(requirement: &[u8]) -> bool {
    requirement.find(OPENING).is_some() && section(requirement).is_none()
}

/// Whether it has alternatives or parts, each of which would need the licence: `rusage[a=1||b=1]`,
/// or `1*{...} + 4*{...}`.
pub fn is_compound(requirement: &[u8]) -> bool {
    requirement.contains(&b'{')
        || section(requirement).is_some_and(|section| requirement[section].find(b"||").is_some())
}

pub fn section_for(licenses: &[License]) -> Word {
    let requests: Vec<Word> = licenses.iter().map(License::request).collect();
    [OPENING, &requests.join(&b':'), b"]"].concat()
}

/// Makes the requirements ask for at least each licence's count.
pub fn raise(requirements: &mut Vec<Word>, licenses: &[License]) {
    let counts: BTreeMap<_, _> = licenses.iter().map(|it| (it.name, it.count)).collect();
    let mut found = BTreeSet::new();
    for requirement in requirements.iter_mut() {
        let (mut raised, mut copied) = (Word::new(), 0);
        for Amount { resource, range, .. } in amounts(requirement) {
            let Some((&name, &count)) = counts.get_key_value(resource) else { continue };
            found.insert(name);
            let given = requirement[range.clone()].trim_ascii().number::<f64>();
            if given.is_some_and(|given| given < count as f64) {
                raised.extend_from_slice(&requirement[copied..range.start]);
                raised.extend(count.to_string().bytes());
                copied = range.end;
            }
        }
        requirement.splice(..copied, raised);
    }
    let missing = licenses.iter().filter(|license| !found.contains(license.name));
    let requests: Vec<Word> = missing.map(License::request).collect();
    if !requests.is_empty() {
        add(requirements, &requests);
    }
}

/// Makes them ask for exactly this.
pub fn set(requirements: &mut Vec<Word>, resource: &[u8], value: &[u8]) {
    let mut is_there = false;
    for requirement in requirements.iter_mut() {
        let own = amounts(requirement).into_iter().filter(|amount| amount.resource == resource);
        for range in own.map(|amount| amount.with_method).rev().collect::<Vec<_>>() {
            is_there = true;
            requirement.splice(range, value.iter().copied());
        }
    }
    if !is_there {
        add(requirements, &[assignment(resource, value)]);
    }
}

/// To the last section there is, or else in a new one.
fn add(requirements: &mut Vec<Word>, requests: &[Word]) {
    for requirement in requirements.iter_mut().rev() {
        if let Some(section) = section(requirement) {
            let inside = &requirement[section.clone()];
            let separator = separator_behind(inside);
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

/// Every bsub takes a colon, and volclava nothing else. But in IBM's, `mem=9:duration=5:clc=1`
/// would give the licence back after five minutes, where a comma begins a group of its own.
fn separator_behind(section: &[u8]) -> u8 {
    let has_groups = [&b","[..], b"duration", b"decay"].iter().any(|it| section.find(it).is_some());
    if has_groups { b',' } else { b':' }
}
