//! Hides the values that a request gives to environment variables, because they may be secrets.
//!
//! The log must never contain such a value. Where there is doubt, too much is hidden.

use std::ops::Range;

use super::patch::ValuePosition;
use super::quoting::unquoted_fields;
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, Semantics};

/// The text that stands in place of a hidden value.
pub const HIDDEN: &[u8] = b"...";

/// Finds the values of variables on a launcher's command line.
pub trait SecretFinder {
    /// Returns where the option at `index` gives values to variables, if it does.
    ///
    /// The log asks about every word, because a refused or mistyped call has no complete parse. To
    /// stay in step with the parser, use the function with which the parser reads one option.
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret>;
}

/// A part of a command line that contains the values of variables.
#[derive(Debug, PartialEq)]
pub struct Secret {
    pub position: ValuePosition,
    pub form: SecretForm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecretForm {
    /// The text is a bare value.
    Value,
    /// The text is `NAME` or `NAME=VALUE`.
    Item,
    /// The text is a list of such items, separated by commas.
    List,
}

/// Returns the value of an option with its secrets hidden. A list of variables keeps its names,
/// which `replay` needs to merge `forward` into it.
pub fn hidden_value(option: &JobOption, semantics: &dyn Semantics) -> Word {
    if option.key == semantics.export_key().as_bytes() {
        hide(&option.value, value_ranges(&option.value, 0, SecretForm::List))
    } else if option.key.is_one_of(semantics.secret_keys()) {
        HIDDEN.to_vec()
    } else {
        option.value.clone()
    }
}

/// Returns where the values stand in `word`, whose text from `start` on has the given form.
pub fn value_ranges(word: &[u8], start: usize, form: SecretForm) -> Vec<Range<usize>> {
    let whole = start..word.len();
    let items = match form {
        SecretForm::Value => return vec![whole],
        SecretForm::Item => vec![whole],
        SecretForm::List => item_ranges(word, start),
    };
    let value_of = |item: Range<usize>| {
        let (name, _) = word[item.clone()].cut(b'=')?;
        Some(item.start + name.len() + 1..item.end)
    };
    items.into_iter().filter_map(value_of).collect()
}

/// Splits a list only at the commas at which every client would split it. Some clients let quotes
/// protect a comma, and some a backslash.
fn item_ranges(word: &[u8], start: usize) -> Vec<Range<usize>> {
    let (mut items, mut next) = (Vec::<Range<usize>>::new(), start);
    for field in unquoted_fields(&word[start..], b',') {
        let item = next..next + field.len();
        next = item.end + 1;
        match items.last_mut() {
            _ if item.is_empty() => {}
            Some(before) if word[..before.end].ends_with(b"\\") => before.end = item.end,
            _ => items.push(item),
        }
    }
    items
}

/// Replaces each range of the word by `HIDDEN`. The ranges may overlap.
pub fn hide(word: &[u8], mut ranges: Vec<Range<usize>>) -> Word {
    ranges.sort_by_key(|range| range.start);
    let mut shown = Word::new();
    let mut hidden_up_to = None;
    for range in ranges {
        if hidden_up_to.is_none_or(|end| end < range.start) {
            shown.extend_from_slice(&word[hidden_up_to.unwrap_or(0)..range.start]);
            shown.extend_from_slice(HIDDEN);
        }
        hidden_up_to = hidden_up_to.max(Some(range.end));
    }
    shown.extend_from_slice(&word[hidden_up_to.unwrap_or(0)..]);
    shown
}
