//! `-l`, as OpenPBS reads it in src/lib/Libcmds/set_resource.c, `set_resources`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::base::bytes::{Bytes, Word, assignment};
use crate::grammar::Spot;
use crate::grammar::getopt::Short;
use crate::job::{Ask, Asked, Resource, Whence};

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
///
/// TORQUE's names have a case, and its last directive wins.
#[derive(Default)]
pub struct Resources {
    is_of_pbs: bool,
    typed: Vec<TypedList>,
    sent: Vec<(Word, Asked)>,
    /// The places in `sent`, by what the server takes for the same resource.
    by_key: BTreeMap<Word, Vec<usize>>,
    /// Those that a further directive cannot send again.
    names: BTreeSet<Word>,
}

impl Resources {
    pub fn new(is_of_pbs: bool) -> Self {
        Self { is_of_pbs, ..Self::default() }
    }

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
        if self.is_of_pbs || from == Whence::CommandLine {
            self.names.insert(name.to_vec());
        }
        self.by_key.entry(self.key(name)).or_default().push(self.sent.len());
        self.sent.push((name.to_vec(), Asked { value, option: "-l", from }));
    }

    pub fn key(&self, name: &[u8]) -> Word {
        if self.is_of_pbs { name.to_ascii_lowercase() } else { name.to_vec() }
    }

    /// The last for each name counts.
    pub fn asks(&self) -> impl Iterator<Item = Ask> {
        self.sent
            .iter()
            .map(|(name, it)| Ask::new(self.key(name), it.value.clone(), it.from.clone()))
    }

    /// The same with their counts.
    pub fn for_job(&self) -> impl Iterator<Item = (Word, Resource)> {
        let resource =
            |(name, asked): &(Word, Asked)| (self.key(name), Resource::counted(asked.clone()));
        self.sent.iter().map(resource)
    }

    /// Each list of the command line that changes, with its new text. `new_value` gets an item's
    /// key and value.
    pub fn edited_lists(
        &self,
        new_value: impl Fn(&[u8], &[u8]) -> Option<Word>,
    ) -> Vec<(Spot, Word)> {
        let mut edited = Vec::new();
        for list in &self.typed {
            let mut text = list.text.clone();
            for item in items(&list.text).into_iter().rev() {
                if let Some(value) = new_value(&self.key(item.name), &item.value) {
                    text.splice(item.range, assignment(item.name, &value));
                }
            }
            if text != list.text {
                edited.push((list.spot, text));
            }
        }
        edited
    }

    /// The names to add to the command line: the resource's, unless it stands there, and each
    /// spelling that a directive has, which is then no longer sent.
    pub fn names_to_add<'s>(&'s self, resource: &'s [u8]) -> Vec<&'s [u8]> {
        let Some(places) = self.by_key.get(&self.key(resource)) else { return vec![resource] };
        let same = places.iter().map(|&place| &self.sent[place]);
        let in_script = same.filter(|(_, asked)| asked.from != Whence::CommandLine);
        let mut names: Vec<&[u8]> = in_script.map(|(name, _)| name.as_slice()).collect();
        names.dedup();
        names
    }
}

/// An empty value is 0. What is no number at all is left to the server, which rejects it.
pub fn amount(value: &[u8]) -> Option<f64> {
    if value.is_empty() { Some(0.0) } else { value.trim_ascii().number() }
}

pub fn is_below(value: &[u8], count: u64) -> bool {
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
