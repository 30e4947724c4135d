//! Lists with commas, in which quotes protect a comma: `--export`, `-v`, `-l` and `-env`.

use std::ops::Range;

use super::rewrite::Rewrite;
use crate::base::bytes::{Word, name_of, show};
use crate::job::{Exports, Forwarding};

/// The user's list of variables, whose items are `NAME` or `NAME=VALUE`.
#[derive(Default)]
pub struct VariableList {
    /// As they were written, with their quotes.
    pub items: Vec<Word>,
    /// Whether the list passes on all of the client's variables, so that none needs naming.
    pub has_all: bool,
}

impl VariableList {
    /// The list that a client assumes if it is given none.
    pub fn all(keyword: &str) -> Self {
        Self { items: vec![keyword.into()], has_all: true }
    }

    pub fn add_to(&self, exports: &mut Exports) {
        exports.all |= self.has_all;
        for item in &self.items {
            exports.add(&unquoted(item));
        }
    }

    /// The items with their merged values, and then the forwarded names that they lack. `None`,
    /// with a conflict in `rewrite`, if the result would not be read as it is meant.
    pub fn merged(&self, forwarding: &Forwarding, rewrite: &mut Rewrite) -> Option<Vec<Word>> {
        let plain_items: Vec<Word> = self.items.iter().map(|item| unquoted(item)).collect();
        let mut items = Vec::new();
        for (item, plain) in self.items.iter().zip(&plain_items) {
            let merged = forwarding.merged_item(plain);
            if leaves_quote_open(item) || merged.as_deref().is_some_and(needs_quotes) {
                return cannot_list(plain, forwarding, rewrite);
            }
            items.push(merged.unwrap_or_else(|| item.clone()));
        }
        for variable in forwarding.missing_from(&plain_items) {
            if needs_quotes(&variable.item()) {
                return cannot_list(variable.name, forwarding, rewrite);
            }
            if !self.has_all || variable.needs_value {
                items.push(variable.item());
            }
        }
        Some(items)
    }
}

fn needs_quotes(item: &[u8]) -> bool {
    item.iter().any(|byte| b",'\"".contains(byte))
}

/// Records the conflict that an item would not be read as it is meant.
#[cold]
pub fn cannot_list<T>(item: &[u8], forwarding: &Forwarding, rewrite: &mut Rewrite) -> Option<T> {
    let why =
        format!("the list's item {} has an open quote or would hold a comma", show(name_of(item)));
    rewrite.cannot_forward(forwarding, why, "export that variable, and list it by its name alone");
    None
}

/// The items that are not empty, with their quotes.
pub fn split(list: &[u8]) -> Vec<Word> {
    item_ranges(list).into_iter().map(|range| list[range].to_vec()).collect()
}

/// Where those items stand.
pub fn item_ranges(list: &[u8]) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut open) = (Vec::new(), 0, None);
    for (offset, &byte) in list.iter().enumerate() {
        match (open, byte) {
            (None, b'"' | b'\'') => open = Some(byte),
            (Some(quote), _) if quote == byte => open = None,
            (None, b',') => {
                ranges.push(start..offset);
                start = offset + 1;
            }
            _ => {}
        }
    }
    ranges.push(start..list.len());
    ranges.retain(|range| !range.is_empty());
    ranges
}

fn unquoted(item: &[u8]) -> Word {
    item.trim_ascii().iter().copied().filter(|byte| !b"'\"".contains(byte)).collect()
}

/// An open quote would swallow what is added behind it.
fn leaves_quote_open(item: &[u8]) -> bool {
    split(&[item, b",next"].concat()).last().is_none_or(|last| last != b"next")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_protects_a_comma() {
        let cases = [
            ("A,,B=1,", "A|B=1"),
            ("A='x,y',B", "A='x,y'|B"),
            (r#"A="it's,so",B"#, r#"A="it's,so"|B"#),
            ("A=it's,B", "A=it's,B"),
        ];
        for (list, items) in cases {
            assert_eq!(split(list.as_bytes()).join(&b'|'), items.as_bytes(), "{list}");
        }
        assert!(leaves_quote_open(b"A=it's") && !leaves_quote_open(b"A='x,y'"));
    }
}
