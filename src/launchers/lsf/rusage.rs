//! The `rusage[...]` section of LSF's resource requirements, in which a resource may stand once.

use std::ops::Range;

use crate::base::bytes::{Bytes, Word};
use crate::launchers::License;

const OPENING: &[u8] = b"rusage[";

/// The inside of the section.
fn section(requirement: &[u8]) -> Option<Range<usize>> {
    let start = requirement.find(OPENING)? + OPENING.len();
    Some(start..start + requirement[start..].iter().position(|&byte| byte == b']')?)
}

/// Where the amount of a resource stands.
fn amount(requirement: &[u8], name: &[u8]) -> Option<Range<usize>> {
    let section = section(requirement)?;
    let mut start = section.start;
    for item in requirement[section].split(|byte| b":,".contains(byte)) {
        if let Some((resource, value)) = item.cut(b'=')
            && resource.trim_ascii() == name
        {
            // A method may follow, as in 2/job.
            let length = value.iter().take_while(|&&byte| byte != b'/').count();
            return Some(start + resource.len() + 1..start + resource.len() + 1 + length);
        }
        start += item.len() + 1;
    }
    None
}

pub fn requested<'r>(requirement: &'r [u8], name: &[u8]) -> Option<&'r [u8]> {
    Some(requirement[amount(requirement, name)?].trim_ascii())
}

pub fn is_unclosed(requirement: &[u8]) -> bool {
    requirement.find(OPENING).is_some() && section(requirement).is_none()
}

/// Whether it has alternatives or parts, each of which would need the licence.
pub fn is_compound(requirement: &[u8]) -> bool {
    requirement.contains(&b'{')
        || section(requirement).is_some_and(|section| requirement[section].find(b"||").is_some())
}

/// Makes the requirements ask for at least `count`.
pub fn raise(requirements: &mut Vec<Word>, license: &License, count: u64) {
    let mut is_there = false;
    for requirement in requirements.iter_mut() {
        if let Some(range) = amount(requirement, license.name) {
            is_there = true;
            if requirement[range.clone()]
                .trim_ascii()
                .number::<f64>()
                .is_some_and(|given| given < count as f64)
            {
                requirement.splice(range, count.to_string().into_bytes());
            }
        }
    }
    if is_there {
        return;
    }
    let request = license.request(count);
    let own_section = [OPENING, &request, b"]"].concat();
    if let Some((section, requirement)) = requirements
        .iter_mut()
        .rev()
        .find_map(|requirement| Some((section(requirement)?, requirement)))
    {
        let separator: &[u8] =
            if requirement[section.clone()].trim_ascii().is_empty() { b"" } else { b", " };
        requirement.splice(section.end..section.end, [separator, &request].concat());
    } else if let Some(last) = requirements.last_mut() {
        last.extend([b" ", &own_section[..]].concat());
    } else {
        requirements.push(own_section);
    }
}
