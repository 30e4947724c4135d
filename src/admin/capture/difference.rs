//! What a text did to each variable, as the edit that repeats it for any caller.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::bytes::{Bytes, Word};
use crate::base::list::{self, ListEdit};
use crate::sys::matches_pattern;

pub type Variables<'v> = BTreeMap<&'v [u8], &'v [u8]>;

/// What the shell and the module systems keep for themselves.
const BOOKKEEPING: &str = "_ SHLVL PWD OLDPWD PS[0-4] BASH_ENV BASH_FUNC_* BASHOPTS SHELLOPTS ENV FPATH hpcshim_* \
    LOADEDMODULES _LMFILES_* MODULEPATH* MODULESHOME MODULE_VERSION* MODULES_* __MODULES_* *_modshare *_modquar \
    LMOD_* __LMOD_* _ModuleTable* __Init_Default_Modules";

/// Lists, even when they hold one entry. A name alone does not tell: CUDA_PATH is no list.
const LISTS: &str = "PATH MANPATH INFOPATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH \
    LD_PRELOAD LD_RUN_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH ACLOCAL_PATH PYTHONPATH PERL5LIB CLASSPATH NLSPATH \
    R_LIBS XDG_DATA_DIRS XDG_CONFIG_DIRS";

pub enum Change {
    Set(Word),
    Unset,
    List(ListEdit),
}

pub fn between<'v>(before: &Variables<'v>, after: &Variables<'v>) -> BTreeMap<&'v [u8], Change> {
    let is_bookkeeping =
        |name: &[u8]| BOOKKEEPING.as_bytes().words().any(|pattern| matches_pattern(pattern, name));
    let names: BTreeSet<&[u8]> = before
        .keys()
        .chain(after.keys())
        .copied()
        .filter(|name| before.get(name) != after.get(name) && !is_bookkeeping(name))
        .collect();
    let change = |name: &'v [u8]| {
        let Some(&new) = after.get(name) else { return Some((name, Change::Unset)) };
        let entries = |value: Option<&'v [u8]>| {
            value
                .into_iter()
                .flat_map(|value| list::entries(name, Some(value)))
                .filter(|entry| !entry.is_empty())
                .collect::<Vec<_>>()
        };
        let (old_entries, new_entries) = (entries(before.get(name).copied()), entries(Some(new)));
        let is_counted = ["__LMOD_REF_COUNT_", "__MODULES_SHARE_"]
            .iter()
            .any(|prefix| after.contains_key(&[prefix.as_bytes(), name].concat()[..]));
        // X=/new:$X leaves the old entries, or an empty one if X was unset.
        let is_paths =
            new_entries.iter().all(|entry| entry.starts_with(b"/") && !entry.starts_with(b"//"));
        let has_grown = if old_entries.is_empty() {
            new.starts_with(b":") || new.ends_with(b":")
        } else {
            old_entries.iter().all(|entry| new_entries.contains(entry))
        };
        if !(name.is_one_of(LISTS)
            || is_counted
            || is_paths && has_grown && !new_entries.is_empty())
        {
            return Some((name, Change::Set(new.to_vec())));
        }
        let mut edit = list_edit(&old_entries, &new_entries);
        if old_entries.is_empty() && new.starts_with(b":") {
            std::mem::swap(&mut edit.front, &mut edit.back);
        }
        (edit != ListEdit::default()).then_some((name, Change::List(edit)))
    };
    names.into_iter().filter_map(change).collect()
}

/// The longest stretch of `new` that keeps the order of `old` is the caller's own part.
fn list_edit(old: &[&[u8]], new: &[&[u8]]) -> ListEdit {
    let stretch = |start: usize| {
        let mut rest = old.iter();
        start
            ..start
                + new[start..].iter().take_while(|entry| rest.any(|known| known == *entry)).count()
    };
    let own = (0..=new.len()).map(stretch).max_by_key(|range| range.len()).unwrap_or_default();
    let owned = |entries: &[&[u8]]| entries.iter().map(|entry| entry.to_vec()).collect();
    let removed: Vec<&[u8]> = old.iter().copied().filter(|entry| !new.contains(entry)).collect();
    ListEdit {
        front: owned(&new[..own.start]),
        back: owned(&new[own.end..]),
        remove: owned(&removed),
    }
}
