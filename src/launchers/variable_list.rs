//! Lists with commas, in which quotes protect a comma: `--export`, `-v`, `-l` and `-env`.

/// The items that are not empty, with their quotes.
pub fn split(list: &[u8]) -> Vec<&[u8]> {
    let mut open = None;
    let items = list.split(|&byte| {
        match (open, byte) {
            (None, b'"' | b'\'') => open = Some(byte),
            (Some(quote), _) if quote == byte => open = None,
            _ => {}
        }
        byte == b',' && open.is_none()
    });
    items.filter(|item| !item.is_empty()).collect()
}
