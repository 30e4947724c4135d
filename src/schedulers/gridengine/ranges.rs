//! Parses the ranges of `-t` and `-pe` (libs/sgeobj/sge_range.c, `range_parse_from_string`).

use super::amount::real;
use super::lists::items;
use crate::base::bytes::Bytes;
use crate::job::indices;

/// Returns the number of elements in the value of `-t`. A list is allowed if its items add up to
/// one range, as in `1-3,4-6`.
pub fn array_size(list: &[u8]) -> Option<f64> {
    let in_common_syntax = |item: &[u8]| {
        let (first, last, rest) = range(item)?;
        let step = if rest.is_empty() { 1.0 } else { real(rest.strip_prefix(b":")?)? };
        Some(format!("{first}-{last}:{step}"))
    };
    let items: Vec<String> = items(list).map(in_common_syntax).collect::<Option<_>>()?;
    indices::count(items.join(",").as_bytes())
}

/// Returns the fewest and the most slots in a list of ranges such as `4`, `2-8`, `-8` or `2,4`.
pub fn slot_bounds(list: &[u8]) -> Option<(f64, f64)> {
    let bounds = |item| range(item).filter(|it| it.2.is_empty()).map(|it| (it.0, it.1));
    let all: Vec<_> = items(list).map(bounds).collect::<Option<_>>()?;
    all.into_iter().reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
}

/// Parses one range into its lower bound, its upper bound and the text that follows them.
///
/// Any byte can stand for the hyphen, so `1:29` is `1-29`. The bounds may come in either order.
fn range(text: &[u8]) -> Option<(f64, f64, &[u8])> {
    let (one, rest) = if text.starts_with(b"-") { (1.0, text) } else { integer(text)? };
    let (other, rest) = match rest {
        [] => (one, rest),
        [_] => (f64::INFINITY, &rest[1..]),
        [_, rest @ ..] => integer(rest)?,
    };
    Some((one.min(other), one.max(other), rest))
}

/// Parses the integer at the start of `text` like C's `strtol`, and returns it with the rest.
fn integer(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = text.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let (digits, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    Some((digits.number::<u32>()?.into(), rest))
}
