//! Parses counts, times, sizes and the indices of arrays as Slurm does.

use crate::base::bytes::{Bytes, Word};
use crate::base::units::{self, KIB, MIB};
use crate::job::indices;

/// Splits off the number that strtol(3) finds, which allows blanks and a `+` before the digits.
fn leading_number(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = text.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let (digits, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    Some((units::decimal(digits)?, rest))
}

/// Parses a count such as `4`, `+4` or `2k` (common/proc_args.c, `parse_int` and `str_to_nodes`).
pub fn count(text: &[u8]) -> Option<f64> {
    match leading_number(text.trim_ascii_end())? {
        (number, b"") => Some(number),
        (number, b"k" | b"K") => Some(number * KIB),
        (number, b"m" | b"M") => Some(number * MIB),
        _ => None,
    }
}

/// Returns the least and the most nodes of `2`, `2-4`, `2,4,8` or `2-8:2`. The minimum of `-4` is
/// 1, and `2-0` has no maximum (common/proc_args.c, `verify_node_count`).
pub fn node_range(text: &[u8]) -> Option<(f64, f64)> {
    let span = |text: &[u8]| {
        let (ends, step) = text.cut(b':').unwrap_or((text, b"1"));
        let (least, most) = ends.cut(b'-').unwrap_or((ends, ends));
        let least = if least.is_empty() { 1.0 } else { count(least)? };
        match count(most)? {
            0.0 if least > 0.0 => Some((least, f64::INFINITY)),
            most => Some((least, most - (most - least) % count(step)?.max(1.0))),
        }
    };
    let mut spans = text.fields(b',').filter(|it| !it.is_empty()).map(span);
    let first = spans.next()??;
    spans.try_fold(first, |(least, most), it| it.map(|it| (least.min(it.0), most.max(it.1))))
}

/// Parses a time into seconds (common/parse_time.c, `time_str2secs`).
pub fn seconds(text: &[u8]) -> Option<f64> {
    if text.to_ascii_uppercase().is_one_of("UNLIMITED INFINITE -1") {
        return Some(f64::INFINITY);
    }
    let (days, clock): (_, &[u8]) = match text.cut(b'-') {
        // `7-` is seven days.
        Some((days, b"")) => (Some(days), b"0"),
        Some((days, clock)) => (Some(days), clock),
        None => (None, text),
    };
    // Without days the format is `M`, `M:S` or `H:M:S`. After days it is `H`, `H:M` or `H:M:S`.
    let last_field = match (days, clock.fields(b':').count()) {
        (Some(_), 1) => 3600.0,
        (None, 1) | (Some(_), 2) => 60.0,
        (_, 2 | 3) => 1.0,
        _ => return None,
    };
    let days = days.map_or(Some(0.0), units::decimal)?;
    let seconds = days * 86_400.0 + units::in_sixties(clock)? * last_field;
    // Slurm adds up the seconds in an int, so a time of 68 years or more comes out as another.
    (!text.contains(&b'.') && seconds <= i32::MAX.into()).then_some(seconds)
}

/// Parses a time limit into seconds, rounded up to a whole minute (common/parse_time.c,
/// `time_str2mins`). A time of zero means no limit, and is returned as infinity.
pub fn time(text: &[u8]) -> Option<f64> {
    match seconds(text)? {
        0.0 => Some(f64::INFINITY),
        seconds => Some((seconds / 60.0).ceil() * 60.0),
    }
}

/// Parses a size into bytes, rounded up to a whole mebibyte. A number without a unit is in
/// mebibytes (common/proc_args.c, `str_to_mbytes`).
pub fn size(text: &[u8]) -> Option<f64> {
    let (number, unit) = leading_number(text)?;
    let unit = match unit.to_ascii_uppercase() {
        none if none.is_empty() => MIB,
        unit if unit.is_one_of("K M G T KB MB GB TB") => units::size_unit(&unit)?,
        _ => return None,
    };
    Some((number * unit / MIB).ceil() * MIB)
}

/// Parses a size of memory. Zero requests all of a node's memory, and is returned as infinity.
pub fn memory(text: &[u8]) -> Option<f64> {
    size(text).map(|bytes| if bytes == 0.0 { f64::INFINITY } else { bytes })
}

/// Parses the count of a generic resource. `2k` and `2kib` are 2048, but `2kb` is 2000
/// (common/slurm_protocol_defs.c, `suffix_mult`).
pub fn resource_count(text: &[u8]) -> Option<f64> {
    let (number, suffix) = leading_number(text).filter(|_| text[0].is_ascii_digit())?;
    let suffix = suffix.to_ascii_lowercase();
    let Some((letter, ending)) = suffix.split_first() else { return Some(number) };
    let base: u64 = match ending {
        b"" | b"ib" => 1024,
        b"b" => 1000,
        _ => return None,
    };
    let power = b"kmgtp".iter().position(|known| known == letter)? as u32 + 1;
    Some(number * base.pow(power) as f64)
}

/// Returns the number of elements of a job array. Each range may have brackets and a limit of its
/// own, as in `[1-50]%5,70`, and a missing number is 0 (`slurm_parse_array_tok`).
pub fn array_elements(text: &[u8]) -> Option<f64> {
    let plain = |range: &[u8]| {
        let range = range.cut(b'%').map_or(range, |(range, _)| range);
        let mut plain = Word::new();
        for part in range.split_inclusive(|byte| b"-:".contains(byte)) {
            plain.push(b'0');
            plain.extend(part.iter().filter(|byte| !b"[]+ \t".contains(byte)));
        }
        if plain.last().is_none_or(|&last| last == b'-') {
            plain.push(b'0');
        }
        plain
    };
    let ranges: Vec<Word> = text.fields(b',').filter(|it| !it.is_empty()).map(plain).collect();
    indices::count(&ranges.join(&b','))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_parses(parse: fn(&[u8]) -> Option<f64>, cases: &[(&str, f64)], invalid: &[&str]) {
        for &(text, expected) in cases {
            assert_eq!(parse(text.as_bytes()), Some(expected), "{text}");
        }
        for text in invalid {
            assert_eq!(parse(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn times() {
        let finite = [("90", 90.0), ("1:01", 2.0), ("1:30:00", 90.0), ("0-0:1:1", 2.0)];
        let in_days = [("2-0", 2880.0), ("2-", 2880.0), ("1-1:30", 1530.0)];
        let unlimited = ["0", "0-", "unlimited", "-1"].map(|it| (it, f64::INFINITY));
        assert_parses(
            |text| Some(time(text)? / 60.0),
            &[&finite[..], &in_days, &unlimited].concat(),
            &["1h", "1:2:3:4", "1-:30", ":30", "1.5", "-5", "99999-0"],
        );
    }

    #[test]
    fn sizes_and_counts() {
        assert_parses(
            |text| Some(memory(text)? / MIB),
            &[("512", 512.0), (" +4gb", 4096.0), ("1K", 1.0), ("0G", f64::INFINITY)],
            &["4.5G", "4GiB", "G", "-1"],
        );
        assert_parses(
            resource_count,
            &[("2", 2.0), ("2k", 2048.0), ("2KiB", 2048.0), ("2mb", 2e6)],
            &["", "+2", "2b", "1g.5gb", "v100"],
        );
    }

    #[test]
    fn arrays() {
        assert_parses(
            array_elements,
            &[
                ("[1-50]%5", 50.0),
                ("1-3%2,7,", 4.0),
                ("[1,3,5-9:2]", 5.0),
                ("%2", 1.0),
                ("0-", 1.0),
            ],
            &["a", "5-1", "1-5:0", ","],
        );
    }

    #[test]
    fn ranges_of_nodes() {
        let cases = [("2", 2, 2), ("-4", 1, 4), ("8,2", 2, 8), ("2-7:2", 2, 6)];
        for (text, least, most) in cases {
            assert_eq!(node_range(text.as_bytes()), Some((least.into(), most.into())), "{text}");
        }
        assert_eq!(node_range(b"2-0"), Some((2.0, f64::INFINITY)));
        assert!(["", "*", "2-", "a"].iter().all(|it| node_range(it.as_bytes()).is_none()));
    }
}
