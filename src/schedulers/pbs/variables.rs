//! Parses and extends the list of variables in qsub's `-v`.
//!
//! Only the last `-v` counts, and one on the command line overrides the script's. The user's text
//! is edited in place and never spelled anew, because each qsub treats quotes and backslashes
//! differently.

use std::ops::Range;

use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::grammar::variable_list::cannot_list;
use crate::job::{Exports, Forwarding};

/// How a dialect's qsub splits the value of `-v` into items.
#[derive(Clone, Copy, PartialEq)]
pub enum ListSyntax {
    /// Quotes and a backslash protect a comma (OpenPBS, `comma_token` in src/cmds/qsub.c).
    Quoted,
    /// Every comma separates two items, and the name of an unset variable makes qsub drop the next
    /// item: `UNSET,A` loses A (TORQUE, `parse_variable_list` in src/cmds/common_cmds.c).
    Bare,
}

/// The value of the winning `-v`, with the syntax in which qsub will parse it. `semantics.rs` makes
/// one to find the variables that a job gets, and to add the forwarded ones.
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

    /// Returns the list with the site's values merged into the user's, and with the forwarded
    /// variables added. The error is a conflict: qsub would misread one of the new items.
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

        // The new items go first, where nothing in the user's text can affect how they are parsed,
        // and where a later item still wins. TORQUE may drop a user's item, so it gets them all.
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

    /// Returns the range of each item in the text, leaving out empty items.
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

    /// Returns an item as the job gets it: without leading space, and without the quotes and
    /// backslashes that protect a comma.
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
