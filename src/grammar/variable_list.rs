//! Comma-separated lists of variables in which quotes protect a comma: `--export`, `-v`, `-env`.

use super::quoting::{is_quote, unquoted_fields};
use crate::base::bytes::{Word, name_of, show};
use crate::base::error::{Error, Result};
use crate::job::{Exports, Forwarding};

/// The user's list of variables for a job, whose items are `NAME` or `NAME=VALUE`.
pub struct VariableList {
    /// The items as they were written, with their quotes.
    pub items: Vec<Word>,
    /// Whether the list passes on all of the client's variables, so that none needs naming.
    pub has_all: bool,
}

impl VariableList {
    pub fn add_to(&self, exports: &mut Exports) {
        exports.all |= self.has_all;
        for item in &self.items {
            exports.add(&unquoted(item));
        }
    }

    /// Returns the list with the profile's edits in its values, followed by the forwarded names
    /// that it lacks. The error is a conflict: the client would misread the result.
    pub fn merged(&self, forwarding: &Forwarding) -> Result<Word> {
        let plain_items: Vec<Word> = self.items.iter().map(|item| unquoted(item)).collect();
        let mut items = Vec::new();
        for (item, plain) in self.items.iter().zip(&plain_items) {
            let merged = forwarding.merged_item(plain);
            if leaves_quote_open(item) || merged.as_deref().is_some_and(needs_quotes) {
                return Err(cannot_list(plain, forwarding));
            }
            items.push(merged.unwrap_or_else(|| item.clone()));
        }
        for variable in forwarding.missing_from(&plain_items) {
            if needs_quotes(&variable.item()) {
                return Err(cannot_list(&variable.name, forwarding));
            }
            if !self.has_all || variable.needs_value {
                items.push(variable.item());
            }
        }
        Ok(items.join(&b','))
    }
}

fn needs_quotes(item: &[u8]) -> bool {
    item.iter().any(|byte| b",'\"".contains(byte))
}

/// Returns the conflict that the client would misread this item of a list.
#[cold]
pub fn cannot_list(item: &[u8], forwarding: &Forwarding) -> Error {
    let why = format!(
        "the list's item {} has an open quote or would contain a comma",
        show(name_of(item))
    );
    forwarding.conflict(why, "export that variable, and list it by its name alone")
}

/// Splits a list into its items, which keep their quotes. Empty items are dropped.
pub fn split(list: &[u8]) -> Vec<Word> {
    unquoted_fields(list, b',').filter(|item| !item.is_empty()).map(<[u8]>::to_vec).collect()
}

fn unquoted(item: &[u8]) -> Word {
    item.trim_ascii().iter().copied().filter(|byte| !is_quote(byte)).collect()
}

/// Whether the item has an unclosed quote, which would swallow any item that is added after it.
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
