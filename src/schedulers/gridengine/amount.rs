//! Parses the amount of a resource. Grid Engine reads an amount as a real number even if the
//! resource's type is INT (libs/uti/sge_parse_num_par.c, `sge_parse_num_val`).

use crate::base::bytes::Bytes;

/// Returns the integer part of an amount, or 0 if `text` is not a valid amount.
pub fn whole_part(text: &[u8]) -> u64 {
    amount(text).map_or(0, |amount| amount as u64)
}

/// Parses an amount such as `2`, `2.0`, `0x2`, `2k`, `2K`, `0:0:2`, `true` or `INFINITY`. A
/// lower-case suffix is a power of 1000, and an upper-case suffix is a power of 1024.
pub fn amount(text: &[u8]) -> Option<f64> {
    let power = |letter: u8| {
        b"kmgt".iter().position(|&it| it == letter.to_ascii_lowercase()).map(|it| it as i32 + 1)
    };
    match text {
        _ if text.eq_ignore_ascii_case(b"true") => Some(1.0),
        _ if text.eq_ignore_ascii_case(b"infinity") => Some(f64::INFINITY),
        [b'0', b'x' | b'X', digits @ ..] => {
            Some(u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.into())
        }
        [number @ .., letter] if letter.is_ascii_alphabetic() => {
            let base: f64 = if letter.is_ascii_uppercase() { 1024.0 } else { 1000.0 };
            Some(number.number::<f64>()? * base.powi(power(*letter)?))
        }
        _ => text.fields(b':').try_fold(0.0, |before, part| {
            Some(before * 60.0 + if part.is_empty() { 0.0 } else { part.number::<f64>()? })
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_count() {
        let cases = [("2", 2), ("2.0", 2), ("1.5", 1), ("+2", 2), ("0x10", 16), ("2K", 2048)];
        for (text, count) in
            cases.into_iter().chain([("0:1:2", 62), ("TRUE", 1), ("-1", 0), ("x", 0)])
        {
            assert_eq!(whole_part(text.as_bytes()), count, "{text}");
        }
    }
}
