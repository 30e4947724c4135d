//! Parses counts, times, sizes, generic resources and host lists as Slurm's clients do.

use crate::base::bytes::Bytes;
use crate::base::units::{self, KIB, MIB};
use crate::job::indices;

/// Parses a count such as `4`, `+4` or `2k`.
pub fn count(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii();
    match units::split_number(text.strip_prefix(b"+").unwrap_or(text))? {
        (number, []) => Some(number),
        (number, unit) => Some(number * units::size_unit(unit)?),
    }
}

/// Parses a time limit into seconds, rounded up to a whole minute (common/parse_time.c,
/// `time_str2mins`). A time of zero means no limit, and is returned as infinity.
pub fn time(text: &[u8]) -> Option<f64> {
    if text.to_ascii_uppercase().is_one_of("UNLIMITED INFINITE -1") {
        return Some(f64::INFINITY);
    }
    let (days, clock) = text.cut(b'-').map_or((None, text), |(days, clock)| (Some(days), clock));
    // Without days the format is `M`, `M:S` or `H:M:S`. After days it is `H`, `H:M` or `H:M:S`.
    let last_field = match (days, clock.fields(b':').count()) {
        (Some(_), 1) => 3600.0,
        (None, 1) | (Some(_), 2) => 60.0,
        (_, 2 | 3) => 1.0,
        _ => return None,
    };
    let days = days.map_or(Some(0.0), units::decimal)?;
    let seconds = days * 86_400.0 + units::in_sixties(clock)? * last_field;
    match seconds {
        _ if text.contains(&b'.') => None,
        0.0 => Some(f64::INFINITY),
        _ => Some((seconds / 60.0).ceil() * 60.0),
    }
}

/// Parses a memory size into bytes, rounded up to a whole mebibyte. A number without a unit is in
/// mebibytes. Zero requests all of a node's memory, and is returned as infinity
/// (common/proc_args.c, `str_to_mbytes`).
pub fn memory(text: &[u8]) -> Option<f64> {
    let (number, unit) = units::split_number(text.strip_prefix(b"+").unwrap_or(text))?;
    let unit = match unit.to_ascii_uppercase() {
        none if none.is_empty() => MIB,
        unit if unit.is_one_of("K M G T KB MB GB TB") => units::size_unit(&unit)?,
        _ => return None,
    };
    match number {
        _ if text.contains(&b'.') => None,
        0.0 => Some(f64::INFINITY),
        _ => Some((number * unit / KIB / KIB).ceil() * MIB),
    }
}

/// Returns the name of the generic resource in an item such as `gpu`, `gpu:v100:2` or `gres/gpu=2`.
pub fn resource_name(item: &[u8]) -> &[u8] {
    kind_and_count(item).0.fields(b':').next().unwrap_or_default()
}

/// Splits a generic resource such as `gpu:v100:2` into the part before its count, and the count.
/// The count is 1 if it is omitted.
pub fn kind_and_count(item: &[u8]) -> (&[u8], f64) {
    let item = item.strip_prefix(b"gres/").or(item.strip_prefix(b"gres:")).unwrap_or(item);
    let mut parts = item.rsplitn(2, |byte| b":=".contains(byte));
    match parts.next().and_then(count) {
        Some(count) => (parts.next().unwrap_or_default(), count),
        None => (item, 1.0),
    }
}

/// Returns the number of hosts in a list such as `a1,b[01-04,7]`.
pub fn hosts(list: &[u8]) -> f64 {
    let (mut total, mut of_name, mut rest) = (0.0, 1.0, list);
    loop {
        let plain = rest.iter().take_while(|byte| !b"[, ".contains(byte)).count();
        match rest[plain..].split_first() {
            Some((b'[', inside)) => {
                let (ranges, after) = inside.cut(b']').unwrap_or((inside, b""));
                of_name *= indices::count(ranges).unwrap_or(1.0);
                rest = after;
            }
            Some((_, after)) if !after.is_empty() => {
                (total, of_name, rest) = (total + of_name, 1.0, after)
            }
            _ => return total + of_name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_slurms_meaning() {
        let minutes = [
            ("90", 90),
            ("1:01", 2),
            ("1:30:00", 90),
            ("2-0", 2880),
            ("1-1:30", 1530),
            ("0-0:1:1", 2),
        ];
        for (text, minutes) in minutes {
            assert_eq!(time(text.as_bytes()), Some(f64::from(minutes) * 60.0), "{text}");
        }
        assert!(
            ["0", "unlimited", "-1"].iter().all(|it| time(it.as_bytes()) == Some(f64::INFINITY))
        );
        assert!(
            ["1h", "1:2:3:4", "1-", ":30", "1.5"].iter().all(|it| time(it.as_bytes()).is_none())
        );
        let sizes = ["512", "4gb", "1K", "0", "4.5G", "4GiB"]
            .map(|it| memory(it.as_bytes()).map(|it| it / MIB));
        assert_eq!(sizes, [Some(512.0), Some(4096.0), Some(1.0), Some(f64::INFINITY), None, None]);
        assert_eq!(
            ["gpu", "gpu:v100", "gres/gpu:a=2"].map(|it| kind_and_count(it.as_bytes()).1),
            [1.0, 1.0, 2.0]
        );
        assert_eq!(
            ["a", "a,b[01-04,7]x", "r[1-2]n[1-3]"].map(|it| hosts(it.as_bytes())),
            [1.0, 6.0, 6.0]
        );
    }
}
