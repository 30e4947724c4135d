//! What a text did to each variable, as the edit that repeats it for any caller.

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word};
use crate::base::list::{self, ListEdit};
use crate::sys::matches_pattern;

pub type Variables<'v> = BTreeMap<&'v [u8], &'v [u8]>;

/// By the variable's name.
pub type Changes = BTreeMap<Word, Change>;

/// What the shell and the module systems keep for themselves.
const BOOKKEEPING: &str = "_ SHLVL PWD OLDPWD PS[0-4] BASH_ENV BASH_FUNC_* BASHOPTS SHELLOPTS ENV \
    FPATH hpcshim_* LOADEDMODULES _LMFILES_* MODULEPATH* MODULESHOME MODULE_VERSION* MODULES_* \
    __MODULES_* *_modshare *_modquar LMOD_* __LMOD_* _ModuleTable* __Init_Default_Modules";

/// Lists, even when they hold one entry. A name alone does not tell: CUDA_PATH is no list.
const LISTS: &str = "PATH MANPATH INFOPATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH \
    LD_LIBRARY_PATH LD_PRELOAD LD_RUN_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH ACLOCAL_PATH \
    PYTHONPATH PERL5LIB CLASSPATH NLSPATH R_LIBS XDG_DATA_DIRS XDG_CONFIG_DIRS";

/// A module system counts the references to a list's entries, in a variable with such a prefix.
const COUNTERS: [&[u8]; 2] = [b"__LMOD_REF_COUNT_", b"__MODULES_SHARE_"];

#[derive(Debug, PartialEq)]
pub enum Change {
    Set(Word),
    Unset,
    List(ListEdit),
}

pub fn between(before: &Variables, after: &Variables) -> Changes {
    let is_bookkeeping =
        |name: &[u8]| BOOKKEEPING.as_bytes().words().any(|pattern| matches_pattern(pattern, name));
    let mut changes = Changes::new();
    for &name in before.keys().chain(after.keys()) {
        if before.get(name) != after.get(name)
            && !is_bookkeeping(name)
            && let Some(change) = change_of(name, before, after)
        {
            changes.insert(name.to_vec(), change);
        }
    }
    changes
}

/// `None` for a list whose entries are the same.
fn change_of(name: &[u8], before: &Variables, after: &Variables) -> Option<Change> {
    let Some(&value) = after.get(name) else { return Some(Change::Unset) };
    let old = before.get(name).map(|old| entries(name, old)).unwrap_or_default();
    let new = entries(name, value);
    let is_counted = COUNTERS.iter().any(|prefix| after.contains_key(&[prefix, name].concat()[..]));
    if !(name.is_one_of(LISTS) || is_counted || looks_extended(&old, &new, value)) {
        return Some(Change::Set(value.to_vec()));
    }
    let mut edit = list_edit(&old, &new);
    // `X=$X:/new`, while X was unset.
    if old.is_empty() && value.starts_with(b":") {
        std::mem::swap(&mut edit.front, &mut edit.back);
    }
    if edit == ListEdit::default() { None } else { Some(Change::List(edit)) }
}

fn entries<'v>(name: &[u8], value: &'v [u8]) -> Vec<&'v [u8]> {
    list::entries(name, Some(value)).filter(|entry| !entry.is_empty()).collect()
}

/// `X=/new:$X` leaves the old entries, or an empty one if X was unset. A URL has a colon too, but
/// its `//` is no path.
fn looks_extended(old: &[&[u8]], new: &[&[u8]], value: &[u8]) -> bool {
    let is_path = |entry: &&[u8]| entry.starts_with(b"/") && !entry.starts_with(b"//");
    let keeps_old = if old.is_empty() {
        value.starts_with(b":") || value.ends_with(b":")
    } else {
        old.iter().all(|entry| new.contains(entry))
    };
    keeps_old && !new.is_empty() && new.iter().all(is_path)
}

/// The longest stretch of `new` that keeps the order of `old` is the caller's own part.
fn list_edit(old: &[&[u8]], new: &[&[u8]]) -> ListEdit {
    let stretch_from = |start: usize| {
        let mut rest_of_old = old.iter();
        let is_next_in_old = |entry: &&&[u8]| rest_of_old.any(|known| known == *entry);
        let length = new[start..].iter().take_while(is_next_in_old).count();
        start..start + length
    };
    let own = (0..=new.len()).map(stretch_from).max_by_key(|range| range.len()).unwrap_or_default();
    let owned = |entries: &[&[u8]]| entries.iter().map(|entry| entry.to_vec()).collect();
    let removed: Vec<&[u8]> = old.iter().copied().filter(|entry| !new.contains(entry)).collect();
    ListEdit {
        front: owned(&new[..own.start]),
        back: owned(&new[own.end..]),
        remove: owned(&removed),
        separator: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(front: &str, back: &str, remove: &str) -> Option<Change> {
        let words = |text: &str| text.split_whitespace().map(Word::from).collect();
        Some(Change::List(ListEdit {
            front: words(front),
            back: words(back),
            remove: words(remove),
            separator: None,
        }))
    }

    #[test]
    fn a_list_becomes_an_edit_and_anything_else_a_value() {
        let cases = [
            ("PATH", Some("/a:/b"), Some("/n:/a:/b:/z"), list("/n", "/z", "")),
            ("PATH", Some("/a:/b:/c"), Some("/a:/c"), list("", "", "/b")),
            ("CPATH", None, Some("/n"), list("/n", "", "")),
            ("OWN", None, Some(":/n"), list("", "/n", "")),
            ("OWN", Some("/a"), Some("/n:/a"), list("/n", "", "")),
            ("OWN", None, Some("/n"), Some(Change::Set("/n".into()))),
            ("OWN", Some("x"), None, Some(Change::Unset)),
            ("SHLVL", Some("1"), Some("2"), None),
        ];
        for (name, before, after, change) in cases {
            let [before, after] = [before, after].map(|value| -> Variables {
                value.iter().map(|value| (name.as_bytes(), value.as_bytes())).collect()
            });
            assert_eq!(between(&before, &after).into_values().next(), change, "{name} {after:?}");
        }
    }
}
