//! Parses the resource lists of `-l` as OpenPBS does (src/lib/Libcmds/set_resource.c,
//! `set_resources`).

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::dialect::Dialect;
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, Request};

/// One `NAME=VALUE` in the list of a `-l`.
pub struct Item<'t> {
    pub name: &'t [u8],
    /// The value without its quotes.
    pub value: Word,
    /// Where the whole item stands in its list.
    pub range: Range<usize>,
}

/// Returns the resources that qsub sends to the server, in order and with their names as written.
///
/// qsub sends all of the command line's resources, and then each of the script's whose name it has
/// not sent yet. So among directives the first wins. The server takes the last value of a name, and
/// ignores case: `#PBS -l LIC=0` beats `-l lic=2` on the command line. TORQUE differs in that its
/// names are case-sensitive, and its last directive wins.
pub fn sent(dialect: &Dialect, request: &Request) -> Vec<Rc<JobOption>> {
    let lists = request.segments[0].iter().filter(|option| option.key == b"-l");
    let mut sent: Vec<_> = lists.flat_map(|list| in_list(list)).collect();
    let mut names: BTreeSet<Word> = sent.iter().map(|resource| resource.key.clone()).collect();
    for resource in request.in_files[0].iter().filter(|option| option.is_resource()) {
        if !names.contains(&resource.key) {
            sent.push(resource.clone());
        }
        if dialect.has_chunks {
            names.insert(resource.key.clone());
        }
    }
    sent
}

/// Returns the resources in the list of a `-l`.
pub fn in_list(list: &JobOption) -> impl Iterator<Item = Rc<JobOption>> {
    let resource = |item: Item| JobOption::new(item.name, item.value, list.source.clone()).into();
    items(&list.value).into_iter().map(resource)
}

/// Parses a resource's value as a number. An empty value is 0.
pub fn amount(value: &[u8]) -> Option<f64> {
    if value.is_empty() { Some(0.0) } else { value.trim_ascii().number() }
}

/// Splits a resource list into its items. A comma or white space ends a value unless it is quoted,
/// so `a=1 b = 2,c` has three items.
pub fn items(list: &[u8]) -> Vec<Item<'_>> {
    let skip = |from: usize, is_skipped: fn(&u8) -> bool| {
        from + list[from..].iter().take_while(|byte| is_skipped(byte)).count()
    };
    let (mut items, mut end) = (Vec::new(), 0);
    loop {
        let start = skip(end, |&byte| byte == b',' || byte.is_ascii_whitespace());
        if start == list.len() {
            return items;
        }
        end = skip(start, |byte| !b"=,".contains(byte));
        let name = list[start..end].words().next().unwrap_or_default();
        let mut value = Word::new();
        if list.get(end) == Some(&b'=') {
            end = skip(end + 1, u8::is_ascii_whitespace);
            let mut open = None;
            while let Some(&byte) = list.get(end) {
                match open {
                    Some(quote) if quote == byte => open = None,
                    None if b"'\"".contains(&byte) => open = Some(byte),
                    None if byte == b',' || byte.is_ascii_whitespace() => break,
                    _ => value.push(byte),
                }
                end += 1;
            }
        }
        items.push(Item { name, value, range: start..end });
    }
}
