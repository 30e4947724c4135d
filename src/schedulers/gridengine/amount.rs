//! Parses the amount of a resource. Grid Engine has one grammar for times, sizes and counts, and
//! reads a real number even for the type INT (libs/uti/sge_parse_num_par.c, `sge_parse_num_val`).

use crate::base::bytes::Bytes;

/// Returns the integer part of an amount, or 0 if `text` is not a valid amount.
pub fn whole_part(text: &[u8]) -> u64 {
    amount(text).map_or(0, |amount| amount as u64)
}

/// Parses a time into whole seconds, to which the master rounds it: `h_rt=1.6` is 2
/// (libs/sgeobj/sge_centry.c, `centry_fill_and_check`).
pub fn seconds(text: &[u8]) -> Option<f64> {
    amount(text).map(f64::round_ties_even)
}

/// Parses an amount such as `2`, `2.0`, `0x2`, `2k`, `2K`, `0:0:2`, `true` or `INFINITY`. A
/// negative amount has no meaning as a fact, and so is not valid here.
pub fn amount(text: &[u8]) -> Option<f64> {
    let amount = match text {
        _ if text.eq_ignore_ascii_case(b"true") => 1.0,
        _ if text.eq_ignore_ascii_case(b"false") => 0.0,
        _ if text.contains(&b':') => clock(text)?,
        // Whatever follows a slash is ignored, so `4G/slot` is 4G (`get_multiplier`).
        _ => with_suffix(text.fields(b'/').next()?)?,
    };
    (amount >= 0.0).then_some(amount)
}

/// Parses `HOURS:MINUTES:SECONDS`. All three fields are needed, but each may be empty.
fn clock(text: &[u8]) -> Option<f64> {
    let field = |field: &[u8]| if field.is_empty() { Some(0.0) } else { real(field) };
    let mut fields = text.fields(b':');
    let [hours, minutes, seconds] = [(); 3].map(|()| fields.next().and_then(field));
    fields.next().is_none().then_some(hours? * 3600.0 + minutes? * 60.0 + seconds?)
}

/// A lower-case suffix is a power of 1000 and an upper-case one a power of 1024, also in a time:
/// `h_rt=90m` is 90 million seconds.
fn with_suffix(text: &[u8]) -> Option<f64> {
    let (letter, before) = text.split_last()?;
    let base: u64 = if letter.is_ascii_uppercase() { 1024 } else { 1000 };
    let (number, factor) = match b"kmgt".iter().position(|it| it.eq_ignore_ascii_case(letter)) {
        Some(index) => (before, base.pow(index as u32 + 1)),
        None => (text, 1),
    };
    let number = match number {
        // A leading zero means octal unless there is a fraction: `010` is 8, and `010.0` is 10.
        [b'0', b'0'..=b'9', ..] if !text.contains(&b'.') => in_radix(number, 8),
        _ => real(number),
    };
    Some(number? * factor as f64)
}

/// Parses what C's `strtod` does, including `1e3` and `inf`, but no hexadecimal fraction.
pub fn real(text: &[u8]) -> Option<f64> {
    match text.strip_prefix(b"+").unwrap_or(text) {
        [b'0', b'x' | b'X', digits @ ..] => in_radix(digits, 16),
        _ => text.number(),
    }
}

fn in_radix(digits: &[u8], radix: u32) -> Option<f64> {
    Some(u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_count() {
        let cases = [("2", 2), ("2.0", 2), ("1.5", 1), ("+2", 2), ("0x10", 16), ("2K", 2048)];
        let rarer = [("0:1:2", 62), ("1::", 3600), ("TRUE", 1), ("010", 8), ("010.0", 10)];
        let rarest = [("1e2", 100), ("0x1K", 1024), ("2k/slot", 2000), ("False", 0)];
        for (text, count) in cases.into_iter().chain(rarer).chain(rarest) {
            assert_eq!(amount(text.as_bytes()).map(|it| it as u64), Some(count), "{text}");
        }
        for text in ["", "x", "-1", "1:30", "1:0:0:0", "08", "4gb", "nan"] {
            assert_eq!(amount(text.as_bytes()), None, "{text}");
        }
    }
}
