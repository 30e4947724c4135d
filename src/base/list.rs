//! Edits variables that contain lists, such as PATH. Every edit is idempotent: applying it twice
//! gives the same result as applying it once.

use std::collections::BTreeSet;

use super::environment::DEFAULT_PATH;
use crate::base::bytes::Word;
use crate::sys::matches_pattern;

pub const LIBRARY_PATH: &[u8] = b"LD_LIBRARY_PATH";
pub const PRELOAD: &[u8] = b"LD_PRELOAD";

/// The entries to prepend to, append to and remove from one list variable.
///
/// The planner builds these edits from the profile's `[env]` and `[libraries]`, and `capture`
/// derives them from a changed environment. `apply` performs an edit on this host. Under
/// `[remote]`, the shell function `hpcshim_edit_list` does the same on the remote host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListEdit {
    pub front: Vec<Word>,
    pub back: Vec<Word>,
    /// The entries to remove, as literal text or shell patterns. Entries that this edit adds are
    /// never removed.
    pub remove: Vec<Word>,
    /// The character between entries. `None` means a colon, with the special cases of `entries`.
    pub separator: Option<u8>,
}

/// Returns whether the variable `name` is one of the two lists that the dynamic loader reads.
pub fn is_loader_list(name: &[u8]) -> bool {
    name == LIBRARY_PATH || name == PRELOAD
}

/// Returns the second separator that the dynamic loader accepts in the variable `name`, besides the
/// colon. For any other variable, returns the colon.
pub fn other_separator(name: &[u8]) -> u8 {
    match name {
        LIBRARY_PATH => b';',
        PRELOAD => b' ',
        _ => b':',
    }
}

/// Splits the value of the list variable `name` into entries. An unset PATH yields the default
/// search path. Empty entries are dropped from the loader's lists, where they would mean the
/// current directory.
pub fn entries<'v>(
    name: &[u8],
    value: Option<&'v [u8]>,
) -> impl Iterator<Item = &'v [u8]> + use<'v> {
    let value = match (name, value) {
        (b"PATH", None) => Some(DEFAULT_PATH),
        // An empty entry stands for the system's manual pages, so an unset MANPATH has one.
        (b"MANPATH", _) => Some(value.unwrap_or_default()),
        _ => value.filter(|value| !value.is_empty()),
    };
    let (other, keeps_empty) = (other_separator(name), !is_loader_list(name));
    let split = value
        .into_iter()
        .flat_map(move |value| value.split(move |&byte| byte == b':' || byte == other));
    split.filter(move |entry| keeps_empty || !entry.is_empty())
}

/// Returns whether `text` contains a character that is special in a shell pattern.
pub fn is_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'\\'))
}

impl ListEdit {
    /// Applies the edit to `value`, the current value of the variable `name`. Returns the new
    /// value, or `None` if the variable is to be unset.
    pub fn apply(&self, name: &[u8], value: Option<&[u8]>) -> Option<Word> {
        let separator = self.separator.unwrap_or(b':');
        let (mut result, back) = self.additions();
        let mut added = BTreeSet::new();
        added.extend(result.iter().chain(&back).copied());
        let mut is_changed = !added.is_empty();
        for entry in self.entries_of(name, value) {
            if added.contains(entry) || self.removes(entry) {
                is_changed = true;
            } else {
                result.push(entry);
            }
        }
        if !is_changed {
            return value.map(<[u8]>::to_vec);
        }
        result.extend(back);
        if result.is_empty() && is_loader_list(name) {
            return None;
        }
        Some(result.join(&separator))
    }

    /// Returns the entries to prepend and the entries to append. Only the first occurrence of a
    /// repeated entry is kept.
    pub fn additions(&self) -> (Vec<&[u8]>, Vec<&[u8]>) {
        let mut seen = BTreeSet::new();
        let [front, back] = [&self.front, &self.back].map(|entries| {
            entries.iter().map(Word::as_slice).filter(|&entry| seen.insert(entry)).collect()
        });
        (front, back)
    }

    /// Returns the items of this edit that contain the separator, such as `-I /opt` in a list
    /// separated by spaces. Such a phrase is matched as a single entry, so that editing it does not
    /// move or remove another `-I`.
    pub fn phrases(&self) -> impl Iterator<Item = &[u8]> {
        let texts = self.front.iter().chain(&self.back).chain(&self.remove).map(Word::as_slice);
        texts.filter(|text| self.separator.is_some_and(|separator| text.contains(&separator)))
    }

    /// Splits `value` at this edit's separator, keeping each of its `phrases` in one piece.
    fn entries_of<'v>(&self, name: &[u8], value: Option<&'v [u8]>) -> Vec<&'v [u8]> {
        let Some(separator) = self.separator else { return entries(name, value).collect() };
        let Some(mut rest) = value.filter(|value| !value.is_empty()) else { return Vec::new() };
        let mut found = Vec::new();
        loop {
            let begins_rest = |phrase: &&[u8]| {
                rest.starts_with(phrase)
                    && rest.get(phrase.len()).is_none_or(|&next| next == separator)
            };
            let length = match self.phrases().find(begins_rest) {
                Some(phrase) => phrase.len(),
                None => rest.iter().take_while(|&&byte| byte != separator).count(),
            };
            found.push(&rest[..length]);
            let Some(after) = rest.get(length + 1..) else { return found };
            rest = after;
        }
    }

    fn removes(&self, entry: &[u8]) -> bool {
        self.remove.iter().any(|pattern| {
            pattern == entry || is_pattern(pattern) && matches_pattern(pattern, entry)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(front: &[&str], back: &[&str], remove: &[&str]) -> ListEdit {
        let words = |texts: &[&str]| texts.iter().map(|text| text.as_bytes().to_vec()).collect();
        ListEdit { front: words(front), back: words(back), remove: words(remove), separator: None }
    }

    #[test]
    fn each_list_has_its_own_rules() {
        let cases = [
            ("PATH", None, edit(&["/a"], &[], &[]), Some("/a:/usr/bin:/bin")),
            ("PATH", Some("/b::/a:/b"), edit(&["/a", "/a"], &[], &[]), Some("/a:/b::/b")),
            ("PATH", Some("/z:/b"), edit(&[], &["/z"], &[]), Some("/b:/z")),
            ("MANPATH", None, edit(&["/a"], &[], &[]), Some("/a:")),
            ("PYTHONPATH", Some(""), edit(&["/a"], &[], &[]), Some("/a")),
            ("PYTHONPATH", None, edit(&[], &[], &["/a"]), None),
            ("LD_LIBRARY_PATH", Some(":/b;/c::"), edit(&["/a"], &[], &[]), Some("/a:/b:/c")),
            ("LD_LIBRARY_PATH", Some("/x/conda/lib:"), edit(&[], &[], &["*/conda/*"]), None),
            ("LD_LIBRARY_PATH", Some("/a:/b"), edit(&["/a"], &[], &["*"]), Some("/a")),
            ("LD_PRELOAD", Some("b.so a.so"), edit(&["a.so"], &[], &[]), Some("a.so:b.so")),
            ("LD_PRELOAD", Some("b.so a.so"), edit(&[], &[], &["c*"]), Some("b.so a.so")),
        ];
        for (name, before, edit, after) in cases {
            let result = edit.apply(name.as_bytes(), before.map(str::as_bytes));
            assert_eq!(result.as_deref(), after.map(str::as_bytes), "{name}={before:?} {edit:?}");
        }
    }

    #[test]
    fn a_list_may_have_another_separator() {
        let cases = [
            (b',', "b,a:x,,c", edit(&["c"], &["d"], &["b"]), "c,a:x,,d"),
            (b',', "", edit(&[], &["a"], &[]), "a"),
            (b' ', "-I /b  -I /a -I /ab", edit(&["-I /a"], &[], &[]), "-I /a -I /b  -I /ab"),
            (b' ', "-O2 -x c -g", edit(&[], &["-O3"], &["-O*", "-x c"]), "-g -O3"),
        ];
        for (separator, before, edit, after) in cases {
            let edit = ListEdit { separator: Some(separator), ..edit };
            for value in [before, after] {
                assert_eq!(edit.apply(b"X", Some(value.as_bytes())), Some(after.into()), "{value}");
            }
        }
    }

    #[test]
    fn a_second_edit_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut some = |pool: &[&'static str]| -> Vec<&str> {
            (0..random.usize(..4)).map(|_| pool[random.usize(..pool.len())]).collect()
        };
        for _ in 0..2000 {
            let paths = ["/a", "/b", "/c", "/bin"];
            let edit = edit(&some(&paths), &some(&paths), &some(&["/a", "/b*", "*"]));
            let value = some(&["/a", "/b", "/c", "", "/d"]).join(":");
            for name in
                ["PATH", "MANPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "OTHER"].map(str::as_bytes)
            {
                for before in [None, Some(value.as_bytes())] {
                    let once = edit.apply(name, before);
                    assert_eq!(edit.apply(name, once.as_deref()), once, "{edit:?} on {value}");
                }
            }
        }
    }
}
