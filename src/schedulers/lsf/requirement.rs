//! Splits a resource requirement into its alternatives, their parts, and the sections of each.
//!
//! IBM's LSF has all three, as in `{1*{select[big]} + 8*{span[ptile=4]}} || {rusage[mem=9]}`.
//! volclava has only sections.

use std::ops::Range;

use super::numbers;
use crate::base::bytes::Bytes;

/// The requirement for some of a job's tasks.
pub struct Part<'r> {
    /// The number of tasks. A part without a count has all the tasks of `-n` that the other parts
    /// leave.
    pub tasks: Option<f64>,
    pub text: &'r [u8],
}

/// Returns the ranges between the brackets of each section with this name. An unclosed section runs
/// to the end. IBM's LSF allows a space before the bracket, as in `rusage [mem=9]`.
pub fn sections<'r>(text: &'r [u8], name: &'r str) -> impl Iterator<Item = Range<usize>> + 'r {
    let mut end = 0;
    text.split_inclusive(|&byte| byte == b']').filter_map(move |piece| {
        end += piece.len();
        let (before, inside) = piece.cut(b'[')?;
        let is_named = before.trim_ascii_end().ends_with(name.as_bytes());
        is_named.then(|| end - inside.len()..end - usize::from(inside.ends_with(b"]")))
    })
}

/// Whether the text's last bracket is an opening one, as in `select[mem>1`.
pub fn ends_inside_section(text: &[u8]) -> bool {
    text.iter().rfind(|byte| b"[]".contains(byte)) == Some(&b'[')
}

/// Whether white space stands before the bracket of a section. volclava then does not see the
/// section: it rejects `rusage [mem=9]`, and beside a `select[...]` it skips it (`parseSection`).
pub fn has_loose_bracket(text: &[u8]) -> bool {
    text.windows(2).any(|pair| pair[0].is_ascii_whitespace() && pair[1] == b'[')
}

/// Returns the parts of each alternative, or `None` if the braces are malformed. A simple
/// requirement is one alternative with one part.
pub fn alternatives(text: &[u8]) -> Option<Vec<Vec<Part<'_>>>> {
    if !text.contains(&b'{') {
        return Some(vec![vec![Part { tasks: None, text }]]);
    }
    split_outside_braces(text, b'|').map(parts).collect()
}

fn parts(alternative: &[u8]) -> Option<Vec<Part<'_>>> {
    let mut terms = terms(alternative)?;
    // An alternative that has parts stands in braces of its own.
    if let [Part { tasks: None, text }] = terms[..]
        && text.contains(&b'{')
    {
        terms = self::terms(text)?;
    }
    terms.iter().all(|part| !part.text.contains(&b'{')).then_some(terms)
}

/// Parses `[COUNT*]{TEXT}[@DELAY] + ...`.
fn terms(sum: &[u8]) -> Option<Vec<Part<'_>>> {
    let terms = split_outside_braces(sum, b'+').map(|term| {
        let (count, rest) = term.cut(b'{')?;
        let (text, after) = rest.split_at(rest.iter().rposition(|&byte| byte == b'}')?);
        let tasks = match count.trim_ascii() {
            [] => None,
            count => Some(numbers::whole(count.strip_suffix(b"*")?)?),
        };
        matches!(after[1..].trim_ascii(), [] | [b'@', ..]).then_some(Part { tasks, text })
    });
    terms.collect()
}

fn split_outside_braces(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut depth = 0;
    let pieces = text.split(move |&byte| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        byte == separator && depth == 0
    });
    pieces.filter(|piece| !piece.is_empty())
}
