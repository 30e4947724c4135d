//! Counts the elements of a job array. All schedulers use nearly the same syntax: `1-9:2,12%4`.

use crate::base::bytes::Bytes;

/// The highest index for which duplicates are detected, which bounds the memory and time of a
/// count. No scheduler accepts an array this large.
const MAX_INDEX: usize = 5_000_000;

/// Returns the number of elements, or `None` if the text is not a valid list of indices. An index
/// that is listed twice counts once.
pub fn count(list: &[u8]) -> Option<f64> {
    let without_limit = list.fields(b'%').next()?;
    let ranges: Vec<[usize; 3]> = without_limit.fields(b',').map(range).collect::<Option<_>>()?;
    let sum: f64 =
        ranges.iter().map(|[first, last, step]| ((last - first) / step) as f64 + 1.0).sum();
    let highest = ranges.iter().map(|[_, last, _]| *last).max()?;
    if ranges.len() == 1 || highest > MAX_INDEX || sum > MAX_INDEX as f64 {
        return Some(sum);
    }
    let mut is_named = vec![false; highest + 1];
    for [first, last, step] in ranges {
        (first..=last).step_by(step).for_each(|index| is_named[index] = true);
    }
    Some(is_named.into_iter().filter(|&it| it).count() as f64)
}

/// Parses `FIRST[-LAST][:STEP]` into the first index, the last index and the step.
fn range(text: &[u8]) -> Option<[usize; 3]> {
    let (span, step) = text.trim_ascii().cut(b':').unwrap_or((text.trim_ascii(), b"1"));
    let (first, last) = span.cut(b'-').unwrap_or((span, span));
    let [first, last, step]: [usize; 3] = [first.number()?, last.number()?, step.number()?];
    if first <= last && step > 0 { Some([first, last, step]) } else { None }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_index_counts_once() {
        let cases = [
            ("5", 1),
            ("0-9", 10),
            ("1-10:3%2", 4),
            ("1,5-9", 6),
            ("1-4,3-6:2", 5),
            ("1-4000000000", 4_000_000_000u32),
        ];
        for (list, count) in cases {
            assert_eq!(super::count(list.as_bytes()), Some(count.into()), "{list}");
        }
        assert!(
            ["", "9-1", "1-5:0", "a"].iter().all(|list| super::count(list.as_bytes()).is_none())
        );
    }
}
