//! Options that contain a list of named items, such as `--gres=gpu:1,tmp:2` or `-W
//! umask=22,block=y`. `set` and `defaults` judge and replace single items of such a list, and keep
//! the user's others.

use super::options::Force;
use crate::base::bytes::{Bytes, Word};

/// The syntax of one such list.
#[derive(Clone, Copy)]
pub struct ItemList {
    pub separator: u8,
    /// Whether two items are about the same thing, so that only one of them can apply.
    pub is_same: fn(&[u8], &[u8]) -> bool,
}

impl ItemList {
    /// Whether the user's list leaves nothing for a default with the site's items to add.
    pub fn covers(self, user: &[u8], site: &[u8]) -> bool {
        self.items(site).all(|item| self.has_same(user, item))
    }

    /// Returns the user's list with the site's items. Where both have an item, `force` says whose
    /// is kept. A list that has the site's values already is returned as it is.
    pub fn merged(self, user: &[u8], site: &[u8], force: Force) -> Word {
        let is_kept = |item: &&[u8]| {
            force == Force::Default || !self.has_same(site, item) || self.contains(site, item)
        };
        let is_added = |item: &&[u8]| match force {
            Force::Set => !self.contains(user, item),
            Force::Default => !self.has_same(user, item),
        };
        let items = self.items(user).filter(is_kept).chain(self.items(site).filter(is_added));
        items.collect::<Vec<_>>().join(&self.separator)
    }

    fn contains(self, list: &[u8], wanted: &[u8]) -> bool {
        self.items(list).any(|item| item == wanted)
    }

    fn has_same(self, list: &[u8], wanted: &[u8]) -> bool {
        self.items(list).any(|item| (self.is_same)(item, wanted))
    }

    fn items(self, list: &[u8]) -> impl Iterator<Item = &[u8]> {
        list.fields(self.separator).filter(|item| !item.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: ItemList = ItemList { separator: b',', is_same: |one, other| one[0] == other[0] };

    #[test]
    fn only_the_sites_items_are_touched() {
        let cases = [
            // The user's list, the site's, and the results of `set` and of `defaults`.
            ("", "a1", "a1", "a1"),
            ("b2", "a1", "b2,a1", "b2,a1"),
            ("a2,b2,a3", "a1", "b2,a1", "a2,b2,a3"),
            ("a1,b2", "a1", "a1,b2", "a1,b2"),
            ("a2", "a1,c1", "a1,c1", "a2,c1"),
            ("b2", "a1,a2", "b2,a1,a2", "b2,a1,a2"),
            ("a1,a2,b2", "a1,a2", "a1,a2,b2", "a1,a2,b2"),
        ];
        for (user, site, by_set, by_default) in cases {
            let (user, site) = (user.as_bytes(), site.as_bytes());
            assert_eq!(LIST.merged(user, site, Force::Set), by_set.as_bytes());
            assert_eq!(LIST.merged(user, site, Force::Default), by_default.as_bytes());
            assert_eq!(LIST.covers(user, site), user == by_default.as_bytes());
        }
    }
}
