//! Splits the lists in `-l` and `-W` as OpenPBS does.

use std::ops::Range;
use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};
use crate::grammar::quoting::is_quote;
use crate::job::JobOption;

/// The resource whose value is the whole rest of its list, as in
/// `preempt_targets=queue=a,queue=b` (`set_resources`).
pub const ENDS_LIST: &[u8] = b"preempt_targets";

/// One `NAME=VALUE` in the list of a `-l` or a `-W`.
pub struct Item {
    pub name: Word,
    /// The value without its quotes.
    pub value: Word,
    /// Where the whole item stands in its list.
    pub range: Range<usize>,
}

/// Returns the resources in a `-l`, which `split` finds in its value.
pub fn resources_of(
    list: &JobOption,
    split: fn(&[u8]) -> Vec<Item>,
) -> impl Iterator<Item = Rc<JobOption>> {
    let resource = |item: Item| JobOption::new(item.name, item.value, list.source.clone()).into();
    split(&list.value).into_iter().map(resource)
}

/// Returns the offset of the first byte from `start` on that is not to be skipped.
pub fn skip(list: &[u8], start: usize, is_skipped: impl Fn(&u8) -> bool) -> usize {
    start + list[start..].iter().take_while(|byte| is_skipped(byte)).count()
}

/// Splits a resource list into its items. A comma or white space ends a value unless it is quoted,
/// so `a=1 b = 2,c` has three items (src/lib/Libcmds/set_resource.c, `set_resources`).
pub fn resources_in(list: &[u8]) -> Vec<Item> {
    split_resources(list, |name, rest| {
        if name == ENDS_LIST { (rest.to_vec(), rest.len()) } else { first_value(rest) }
    })
}

/// Splits a resource list into its items. The dialects differ only in where a value ends, so
/// `read_value` gets an item's name and the text after its `=`, and returns the value and the
/// number of bytes that the value occupies there.
pub fn split_resources(list: &[u8], read_value: fn(&[u8], &[u8]) -> (Word, usize)) -> Vec<Item> {
    let (mut items, mut end) = (Vec::new(), 0);
    loop {
        let start = skip(list, end, |&byte| byte == b',' || byte.is_ascii_whitespace());
        if start == list.len() {
            return items;
        }
        end = skip(list, start, |byte| !b"=,".contains(byte));
        let name = list[start..end].words().next().unwrap_or_default().to_vec();
        let mut value = Word::new();
        if list.get(end) == Some(&b'=') {
            end = skip(list, end + 1, u8::is_ascii_whitespace);
            let length;
            (value, length) = read_value(&name, &list[end..]);
            end += length;
        }
        items.push(Item { name, value, range: start..end });
    }
}

/// Returns the value at the start of `text` without its quotes, and its length with them. Only the
/// kind of quote that comes first is special, so `'a'"b"` is `a"b"` (`pbs_quote_parse`).
fn first_value(text: &[u8]) -> (Word, usize) {
    let (mut value, mut quote, mut is_quoted) = (Word::new(), None, false);
    for (offset, &byte) in text.iter().enumerate() {
        if is_quote(&byte) && *quote.get_or_insert(byte) == byte {
            is_quoted = !is_quoted;
        } else if !is_quoted && (byte == b',' || byte.is_ascii_whitespace()) {
            return (value, offset);
        } else {
            value.push(byte);
        }
    }
    (value, text.len())
}

/// Spells a resource's value so that either dialect reads it as one value, with any quotes in it.
pub fn quoted(value: &[u8]) -> Word {
    let is_special = |byte: &u8| is_quote(byte) || *byte == b',' || byte.is_ascii_whitespace();
    let quote: &[u8] = if value.contains(&b'\'') { b"\"" } else { b"'" };
    if value.iter().any(is_special) { [quote, value, quote].concat() } else { value.to_vec() }
}

/// Splits an attribute list into its items. A value ends at the last comma before the next `=`
/// outside its quotes, so `Mail_Users=a,b,umask=22` has two items (`parse_equal_string`).
pub fn attributes_in(list: &[u8]) -> Vec<Item> {
    let (mut items, mut start) = (Vec::new(), 0);
    while let Some((name, _)) = list[start..].cut(b'=') {
        let value_start = skip(list, start + name.len() + 1, u8::is_ascii_whitespace);
        let quote = list.get(value_start).filter(|byte| is_quote(byte));
        let past_quotes =
            quote.map_or(value_start, |quote| skip(list, value_start + 1, |byte| byte != quote));
        let next_equals = skip(list, past_quotes, |&byte| byte != b'=');
        let comma = list[past_quotes..next_equals].iter().rposition(|&byte| byte == b',');
        let comma = comma.filter(|_| next_equals < list.len());
        let end = comma.map_or(list.len(), |offset| past_quotes + offset);
        let value = list[value_start..end].trim_ascii().iter().filter(|&byte| Some(byte) != quote);
        let (name, value) = (name.trim_ascii().to_vec(), value.copied().collect());
        items.push(Item { name, value, range: start..end });
        start = list.len().min(end + 1);
    }
    items
}

/// Shows items as `NAME=VALUE|...`, for the tests of both dialects.
#[cfg(test)]
pub fn shown(items: &[Item]) -> String {
    let items: Vec<Word> = items.iter().map(|it| [&it.name[..], &it.value].join(&b'=')).collect();
    crate::base::bytes::lossy(&items.join(&b'|'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_are_split_as_qsub_does() {
        for (list, expected) in [
            ("a=1 b = 2,c", "a=1|b=2|c="),
            ("a='x, y',b='1'\"2\"", "a=x, y|b=1\"2\""),
            ("a=1,preempt_targets=queue=a,b=2", "a=1|preempt_targets=queue=a,b=2"),
        ] {
            assert_eq!(shown(&resources_in(list.as_bytes())), expected);
        }
    }

    #[test]
    fn a_quoted_value_is_read_back() {
        for value in ["1", "a b", "a,b", "1:arch=\"a+b\"", "it's"].map(str::as_bytes) {
            assert_eq!(first_value(&quoted(value)).0, value);
        }
    }

    #[test]
    fn attributes_are_split_as_qsub_does() {
        for (list, expected) in [
            ("Mail_Users=a,b, umask = 22", "Mail_Users=a,b|umask=22"),
            ("a='x,y=1' ,b=\"2\"", "a=x,y=1|b=2"),
            ("a=", "a="),
            ("a='", "a="),
            ("a", ""),
        ] {
            assert_eq!(shown(&attributes_in(list.as_bytes())), expected);
        }
    }
}
