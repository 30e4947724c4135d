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

/// Whether it leaves a quote open, which would swallow what is added behind it.
pub fn is_open(item: &[u8]) -> bool {
    split(&[item, b",next"].concat()).last() != Some(&&b"next"[..])
}
