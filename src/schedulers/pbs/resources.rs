//! `-l`, as OpenPBS reads it in src/lib/Libcmds/set_resource.c, `set_resources`.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::base::bytes::{Bytes, Word};
use crate::grammar::Spot;
use crate::grammar::getopt::Short;
use crate::job::{Asked, License, Resource, Whence};

/// One `-l` of the command line.
struct TypedList {
    spot: Spot,
    text: Word,
}

struct Item<'t> {
    name: &'t [u8],
    /// Without its quotes.
    value: Word,
    /// Where the whole item stands in its list.
    range: Range<usize>,
}

/// What qsub sends, in its order: all of the command line's items, and then each of the script's
/// whose name it has not seen. So among directives the first wins. The server takes the last of a
/// name, and to it `LIC` is `lic`: `#PBS -l LIC=0` beats `-l lic=2` on the command line.
#[derive(Default)]
pub struct Resources {
    typed: Vec<TypedList>,
    sent: Vec<(Word, Asked)>,
    names: BTreeSet<Word>,
}

impl Resources {
    pub fn add_typed(&mut self, option: &Short) {
        self.typed.push(TypedList { spot: option.spot, text: option.value.to_vec() });
        for item in items(option.value) {
            self.send(item, Whence::CommandLine);
        }
    }

    /// Call it after `add_typed`.
    pub fn add_directive(&mut self, option: &Short) {
        for item in items(option.value) {
            if !self.names.contains(item.name) {
                self.send(item, Whence::Elsewhere("a directive"));
            }
        }
    }

    fn send(&mut self, Item { name, value, .. }: Item, from: Whence) {
        self.names.insert(name.to_vec());
        self.sent.push((name.to_vec(), Asked { value, option: "-l", from }));
    }

    /// By the name in lower case, the last for each name counting.
    pub fn for_job(&self) -> impl Iterator<Item = (Word, Resource)> {
        let resource = |(name, asked): &(Word, Asked)| {
            (name.to_ascii_lowercase(), Resource::counted(asked.clone()))
        };
        self.sent.iter().map(resource)
    }

    /// Each list of the command line that asks for too few of a licence, with its new text.
    pub fn raised_lists(&self, granted: &[License]) -> Vec<(Spot, Word)> {
        let mut raised = Vec::new();
        for list in &self.typed {
            let mut text = list.text.clone();
            for item in items(&list.text).into_iter().rev() {
                let license = granted.iter().find(|it| it.name.eq_ignore_ascii_case(item.name));
                if let Some(license) = license.filter(|it| is_below(&item.value, it.count)) {
                    text.splice(item.range, License { name: item.name, ..*license }.request());
                }
            }
            if text != list.text {
                raised.push((list.spot, text));
            }
        }
        raised
    }

    /// The names to add to the command line: the licence's, unless it stands there, and each
    /// spelling that a directive has, which is then no longer sent.
    pub fn names_to_add<'s>(&'s self, license: &'s [u8]) -> Vec<&'s [u8]> {
        let same: Vec<_> =
            self.sent.iter().filter(|(name, _)| name.eq_ignore_ascii_case(license)).collect();
        if same.is_empty() {
            return vec![license];
        }
        let in_script = same.into_iter().filter(|(_, asked)| asked.from != Whence::CommandLine);
        in_script.map(|(name, _)| name.as_slice()).collect()
    }
}

/// An empty value is 0. What is no number at all is left to the server, which rejects it.
pub fn amount(value: &[u8]) -> Option<f64> {
    if value.is_empty() { Some(0.0) } else { value.trim_ascii().number() }
}

fn is_below(value: &[u8], count: u64) -> bool {
    amount(value).is_some_and(|given| given < count as f64)
}

/// A comma or white space ends a value, unless it stands in quotes: `a=1 b = 2,c` has three items.
fn items(list: &[u8]) -> Vec<Item<'_>> {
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
