//! `-v`. The last one counts alone, and the command line's beats the script's. The user's text is
//! kept as it is, because each qsub has its own ways with quotes and backslashes.

use std::ops::Range;

use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::grammar::variable_list::cannot_list;
use crate::job::{Exports, Forwarding};

#[derive(Clone, Copy, PartialEq)]
pub enum ListSyntax {
    /// Quotes and a backslash protect a comma (OpenPBS, `comma_token` in src/cmds/qsub.c).
    Quoted,
    /// Every comma parts two items, and an unset name spoils the item behind it: in `UNSET,A` the A
    /// is lost (TORQUE, `parse_variable_list` in src/cmds/common_cmds.c).
    Bare,
}

pub struct PbsVariableList<'o> {
    pub text: &'o [u8],
    pub syntax: ListSyntax,
}

impl ListSyntax {
    fn would_misread(self, item: &[u8]) -> bool {
        let special: &[u8] = if self == Self::Quoted { b",'\"\\" } else { b"," };
        item.iter().any(|byte| special.contains(byte))
    }
}

impl PbsVariableList<'_> {
    pub fn add_to(&self, exports: &mut Exports) {
        for range in self.items() {
            exports.add(&self.plain(range));
        }
    }

    /// The list with its values merged, and with the forwarded names. The error is a conflict:
    /// qsub would misread a merged value.
    pub fn merged(&self, forwarding: &Forwarding) -> Result<Word> {
        let mut text = self.text.to_vec();
        let mut names = Vec::new();
        for range in self.items().into_iter().rev() {
            let plain = self.plain(range.clone());
            if let Some(merged) = forwarding.merged_item(&plain) {
                if self.syntax.would_misread(&merged) {
                    return Err(cannot_list(&plain, forwarding));
                }
                text.splice(range, merged);
            }
            names.push(plain);
        }

        // In front, where nothing in the user's text can spoil them, and a later item still wins.
        let added = match self.syntax {
            ListSyntax::Quoted => forwarding.missing_from(&names),
            ListSyntax::Bare => forwarding.variables.iter().collect(),
        };
        let added: Vec<Word> = added.iter().map(|variable| variable.item()).collect();
        if let Some(item) = added.iter().find(|item| self.syntax.would_misread(item)) {
            return Err(cannot_list(item, forwarding));
        }
        let added = added.join(&b',');
        let is_there =
            text.strip_prefix(&added[..]).is_some_and(|rest| matches!(rest, [] | [b',', ..]));
        Ok(if added.is_empty() || is_there {
            text
        } else if text.is_empty() {
            added
        } else {
            [added, text].join(&b',')
        })
    }

    fn items(&self) -> Vec<Range<usize>> {
        let is_quoted = self.syntax == ListSyntax::Quoted;
        let (mut ranges, mut start, mut open) = (Vec::new(), 0, None);
        let mut bytes = self.text.iter().enumerate();
        while let Some((offset, &byte)) = bytes.next() {
            match byte {
                b'\\' if is_quoted => _ = bytes.next(),
                b'\'' | b'"' if is_quoted => {
                    open = if open == Some(byte) { None } else { Some(byte) }
                }
                b',' if open.is_none() => {
                    ranges.push(start..offset);
                    start = offset + 1;
                }
                _ => {}
            }
        }
        ranges.push(start..self.text.len());
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    /// An item as the job gets it: without the space in front of it, and without the quotes and
    /// the backslashes that protect a comma.
    fn plain(&self, range: Range<usize>) -> Word {
        let item = self.text[range].trim_ascii_start();
        if self.syntax == ListSyntax::Bare {
            return item.to_vec();
        }
        let (mut plain, mut open) = (Word::new(), None);
        for (offset, &byte) in item.iter().enumerate() {
            match open {
                Some(quote) if quote == byte => open = None,
                None if b"'\"".contains(&byte) => open = Some(byte),
                _ if item[offset..].starts_with(b"\\,") => {}
                _ => plain.push(byte),
            }
        }
        plain
    }
}
