//! Quotes and backslashes, as several programs read them.

use crate::base::bytes::Word;

pub fn is_quote(byte: &u8) -> bool {
    matches!(byte, b'\'' | b'"')
}

/// Splits at each separator outside quotes, and keeps empty fields. Between quotes of one kind, the
/// other kind is an ordinary character.
pub fn unquoted_fields(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut open = None;
    text.split(move |&byte| {
        match open {
            Some(quote) if quote == byte => open = None,
            None if is_quote(&byte) => open = Some(byte),
            _ => {}
        }
        open.is_none() && byte == separator
    })
}

/// Puts a backslash before each backslash in the text, and before each of the `special` bytes.
pub fn with_backslashes(text: &[u8], special: &[u8]) -> Word {
    let mut escaped = Word::with_capacity(text.len());
    for &byte in text {
        if byte == b'\\' || special.contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}
