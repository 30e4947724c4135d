//! Parses and formats times and sizes. A profile must always give a unit, so that the meaning of a
//! value does not depend on a scheduler's default unit.

use crate::base::bytes::Bytes;

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;
/// An `f64` represents each whole number with up to this many digits exactly.
const EXACT_DIGITS: usize = f64::DIGITS as usize;
const SIZE_LETTERS: &[u8] = b"BKMGTP";

/// Parses digits with an optional fraction. Signs and exponents are rejected.
pub fn decimal(text: &[u8]) -> Option<f64> {
    // Nearly all numbers are small and whole, and the code that parses floats is large.
    if (1..=EXACT_DIGITS).contains(&text.len()) && text.iter().all(u8::is_ascii_digit) {
        return Some(
            text.iter().fold(0.0, |number, digit| number * 10.0 + f64::from(digit - b'0')),
        );
    }
    let is_plain = text.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    if is_plain { text.number() } else { None }
}

/// Parses the number at the start of `text`, and returns it with the remaining text.
pub fn split_number(text: &[u8]) -> Option<(f64, &[u8])> {
    let length = text.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    Some((decimal(&text[..length])?, &text[length..]))
}

/// Parses a duration such as `90m`, `2d`, `1h30m`, `48:00:00` or `2-12:00:00` into seconds.
pub fn duration(mut text: &[u8]) -> Option<f64> {
    if text.fields(b':').count() == 3 {
        let (days, clock) = text.cut(b'-').unwrap_or((b"0", text));
        return Some(decimal(days)? * 86_400.0 + in_sixties(clock)?);
    }
    let mut seconds = 0.0;
    loop {
        let (number, rest) = split_number(text)?;
        let (letter, rest) = rest.trim_ascii_start().split_first()?;
        seconds += number
            * match letter {
                b's' => 1.0,
                b'm' => 60.0,
                b'h' => 3600.0,
                b'd' => 86_400.0,
                b'w' => 604_800.0,
                _ => return None,
            };
        text = rest.trim_ascii_start();
        if text.is_empty() {
            return Some(seconds);
        }
    }
}

/// Parses numbers separated by colons as base 60, so that `1:30` is 90.
pub fn in_sixties(text: &[u8]) -> Option<f64> {
    text.fields(b':').try_fold(0.0, |before, part| Some(before * 60.0 + decimal(part)?))
}

/// Parses a size such as `4G`, `1.5gb` or `512MiB` into bytes. All units are powers of 1024.
pub fn size(text: &[u8]) -> Option<f64> {
    let (number, unit) = split_number(text)?;
    Some(number * size_unit(unit.trim_ascii_start())?)
}

/// Returns the number of bytes in a unit such as `K`, `kb` or `KiB`.
pub fn size_unit(unit: &[u8]) -> Option<f64> {
    let (letter, rest) = unit.split_first()?;
    let power = SIZE_LETTERS.iter().position(|known| known.eq_ignore_ascii_case(letter))?;
    let has_ending =
        power > 0 && (rest.eq_ignore_ascii_case(b"b") || rest.eq_ignore_ascii_case(b"ib"));
    if rest.is_empty() || has_ending { Some((1u64 << (10 * power)) as f64) } else { None }
}

/// Formats seconds as `H:MM:SS`, which every scheduler except LSF interprets in the same way.
pub fn clock(seconds: f64) -> String {
    let seconds = seconds.ceil() as u64;
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Formats a size as a whole number of the largest unit that divides it, such as `1536M`. The size
/// is first rounded up to a whole number of `K`.
pub fn whole_size(bytes: f64) -> String {
    let (mut number, mut power) = ((bytes / KIB).ceil() as u64, 1);
    while number > 0 && number % 1024 == 0 && SIZE_LETTERS[power] != b'T' {
        (number, power) = (number / 1024, power + 1);
    }
    format!("{number}{}", SIZE_LETTERS[power] as char)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_or_a_size_needs_its_unit() {
        let times = [
            ("90m", 5400),
            ("1.5h", 5400),
            ("1h 30m", 5400),
            ("1:30:00", 5400),
            ("1-0:0:1", 86_401),
        ];
        for (text, seconds) in times {
            assert_eq!(duration(text.as_bytes()), Some(f64::from(seconds)), "{text}");
        }
        for (text, mebibytes) in [("4G", 4096), ("1.5gb", 1536), ("2 MiB", 2), ("1048576b", 1)] {
            assert_eq!(size(text.as_bytes()), Some(f64::from(mebibytes) * MIB), "{text}");
        }
        for text in ["", "60", "1:30", "h", "-1h", "1e3s", "4X", "4Gx", "1..5G"].map(str::as_bytes)
        {
            assert_eq!((duration(text), size(text)), (None, None));
        }
        assert_eq!(
            [clock(90_061.0), whole_size(1536.0 * MIB), whole_size(1.0)],
            ["25:01:01", "1536M", "1K"]
        );
    }
}
