//! A resource's amount, which Grid Engine reads as a real number even where its type is INT
//! (libs/uti/sge_parse_num_par.c, `sge_parse_num_val`).

use crate::base::bytes::Bytes;

/// The whole part of `2`, `2.0`, `0x2`, `2k`, `0:0:2` or `true`, and 0 for anything else.
pub fn whole_part(text: &[u8]) -> u64 {
    amount(&text.to_ascii_lowercase()).map_or(0, |amount| amount as u64)
}

fn amount(text: &[u8]) -> Option<f64> {
    match text {
        b"true" => Some(1.0),
        [b'0', b'x', digits @ ..] => {
            Some(u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.into())
        }
        // The capitals count in 1024s, so this is the least that it can be.
        [number @ .., b'k'] => Some(number.number::<f64>()? * 1e3),
        [number @ .., b'm'] => Some(number.number::<f64>()? * 1e6),
        [number @ .., b'g'] => Some(number.number::<f64>()? * 1e9),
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
        let cases = [("2", 2), ("2.0", 2), ("1.5", 1), ("+2", 2), ("0x10", 16), ("2K", 2000)];
        for (text, count) in
            cases.into_iter().chain([("0:1:2", 62), ("TRUE", 1), ("-1", 0), ("x", 0)])
        {
            assert_eq!(whole_part(text.as_bytes()), count, "{text}");
        }
    }
}
