//! Splits the lists in `-l` and `-W` as TORQUE does.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::quoting::is_quote;
use crate::schedulers::pbs::lists::{Item, skip, split_resources};

/// Splits a resource list into its items (`add_verify_resources`). Only a comma ends a value, and
/// not one in brackets, as in `a=n[1,2]`. If a quote comes first, the value is what stands between
/// it and the next quote of either kind, and another item may follow at once: `a=x'1,2'b=3`.
pub fn resources_in(list: &[u8]) -> Vec<Item> {
    split_resources(list, |_, rest| {
        let stop = skip(rest, 0, |byte| *byte != b',' && !is_quote(byte));
        if rest.get(stop).is_some_and(is_quote) {
            let close = skip(rest, stop + 1, |byte| !is_quote(byte));
            (rest[stop + 1..close].to_vec(), skip(rest, close, is_quote))
        } else {
            let length = length_of_bare_value(rest);
            (rest[..length].to_vec(), length)
        }
    })
}

fn length_of_bare_value(text: &[u8]) -> usize {
    let mut is_in_brackets = false;
    let is_end = |&byte: &u8| {
        is_in_brackets = byte == b'[' || is_in_brackets && byte != b']';
        byte == b',' && !is_in_brackets
    };
    text.iter().position(is_end).unwrap_or(text.len())
}

/// Returns what one `-W` sets. That is a single attribute, whatever commas follow, and all quotes
/// are dropped (`get_name_value`). Without a name it is `x`, whose value is a list of requests to
/// Moab, such as `FLAGS:ADVRES;NACCESSPOLICY:SINGLEJOB`. Each of those is returned as an item.
pub fn attributes_in(text: &[u8]) -> Vec<Item> {
    let plain: Word = text.trim_ascii_start().iter().filter(|it| !is_quote(it)).copied().collect();
    let (name, value) = match plain.cut(b'=') {
        Some((name, value)) => (name.trim_ascii(), value.trim_ascii_start()),
        None => (&b"x"[..], &plain[..]),
    };
    let item = |value: &[u8]| Item { name: name.into(), value: value.into(), range: 0..text.len() };
    if name == b"x" { value.fields(b';').map(item).collect() } else { vec![item(value)] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedulers::pbs::lists::shown;

    #[test]
    fn resources_are_split_as_qsub_does() {
        for (list, expected) in [
            ("a=1, b = 2 c=3", "a=1|b=2 c=3"),
            ("a=n[1,2],b=3", "a=n[1,2]|b=3"),
            ("a=x'1,2\"b=3", "a=1,2|b=3"),
            ("a='", "a="),
        ] {
            assert_eq!(shown(&resources_in(list.as_bytes())), expected);
        }
    }

    #[test]
    fn one_option_sets_one_attribute() {
        for (text, expected) in
            [("umask = '022',a=b", "umask=022,a=b"), ("x=A:1;B:2", "x=A:1|x=B:2"), ("A:1", "x=A:1")]
        {
            assert_eq!(shown(&attributes_in(text.as_bytes())), expected);
        }
    }
}
