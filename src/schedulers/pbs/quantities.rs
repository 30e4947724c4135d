//! Parses the numbers, times and sizes in the values of resources.

use crate::base::bytes::Bytes;
use crate::base::units;

/// Parses a count, which may have a plus sign (`decode_l`).
pub fn number(text: &[u8]) -> Option<f64> {
    units::decimal(text.strip_prefix(b"+").unwrap_or(text))
}

/// Parses the amount of a licence. An empty value is 0.
pub fn amount(value: &[u8]) -> Option<f64> {
    if value.is_empty() { Some(0.0) } else { value.trim_ascii().number() }
}

/// Parses `[[[days:]hours:]minutes:]seconds[.fraction]` into whole seconds. An empty field is 0, so
/// `1:` is a minute (OpenPBS's `decode_time`). Only TORQUE accepts the days, and it ignores what
/// follows the fraction, as in `1.5h` (`time_str_to_seconds`).
pub fn seconds(text: &[u8]) -> Option<f64> {
    let (clock, fraction) = text.cut(b'.').unwrap_or((text, b""));
    let field = |text: &[u8]| if text.is_empty() { Some(0.0) } else { units::decimal(text) };
    let (days, clock) = match text.fields(b':').count() {
        ..=3 => (&b""[..], clock),
        4 => clock.cut(b':').unwrap_or((b"", clock)),
        _ => return None,
    };
    let whole = clock.fields(b':').try_fold(0.0, |sum, part| Some(sum * 60.0 + field(part)?))?;
    let is_number = fraction.iter().take(3).all(u8::is_ascii_digit);
    let rounds_up = is_number && matches!(fraction, [b'5'..=b'9', ..]);
    Some(field(days)? * 86_400.0 + whole + f64::from(u8::from(rounds_up)))
}

/// Parses a size of PBS into bytes. It may be a bare number, have a unit as in `4gb` or `4G`, or
/// count words of eight bytes as in `4mw` (`to_size`).
pub fn bytes(text: &[u8]) -> Option<f64> {
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let (digits, unit) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    Some(units::decimal(digits)? * bytes_in_unit(unit)?)
}

pub fn bytes_in_unit(unit: &[u8]) -> Option<f64> {
    let unit = unit.to_ascii_lowercase();
    let power = b"kmgtpe".iter().position(|letter| unit.first() == Some(letter));
    let factor = power.map_or(1.0, |power| (1u64 << (10 * (power + 1))) as f64);
    match &unit[usize::from(power.is_some())..] {
        b"" | b"b" => Some(factor),
        b"w" => Some(factor * 8.0),
        _ => None,
    }
}

/// Spells a size such as `4gb`, rounded up to a whole number of `kb`.
pub fn spelled_size(bytes: f64) -> Vec<u8> {
    (units::whole_size(bytes).to_lowercase() + "b").into_bytes()
}
