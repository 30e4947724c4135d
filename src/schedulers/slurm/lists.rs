//! The options whose items `set` and `defaults` judge one by one, and merge with the user's.
//!
//! Every item of such a list applies to the job, so a site that names one does not mean to drop the
//! others. A list of alternatives, such as `--partition=a,b`, is one value, and so is
//! `--mail-type`.

use super::gres::{self, Item};
use super::hosts;
use crate::base::bytes::{Bytes, Word, name_of};
use crate::job::{Force, ItemList, JobOptions, Translated};

pub const KEYS: &str = "--gres --tres-per-task --resources --acctg-freq --dependency --exclude";

fn syntax(key: &[u8]) -> ItemList {
    let is_same: fn(&[u8], &[u8]) -> bool = match key {
        b"--acctg-freq" => |one, other| name_of(one).eq_ignore_ascii_case(name_of(other)),
        // `afterok:1` and `afterok:2` are two conditions, and not two values of one.
        b"--dependency" => |one, other| one.eq_ignore_ascii_case(other),
        _ => |one, other| Item::parse(one).subject() == Item::parse(other).subject(),
    };
    ItemList { separator: b',', is_same }
}

/// Whether a list explicitly asks for nothing, as `--gres=none` does. Such a list of the user's
/// beats a default.
pub fn is_emptied(key: &[u8], list: &[u8]) -> bool {
    list.is_empty()
        || key == b"--gres" && gres::is_none(list)
        || key == b"--dependency" && list == b"0"
}

/// Returns the user's list with the site's items, or else the reason why the two cannot be joined.
pub fn merged(site: &Translated, force: Force, options: &JobOptions) -> Result<Word, &'static str> {
    let Translated { key, value: items } = site;
    let user = match options.value(key) {
        Some(list) if !is_emptied(key, list) && !is_emptied(key, items) => list,
        _ => return Ok(items.clone()),
    };
    match &key[..] {
        _ if user == items => Ok(items.clone()),
        b"--dependency" if user.contains(&b'?') || items.contains(&b'?') => {
            Err("Slurm joins nothing to dependencies with ?")
        }
        b"--exclude" if hosts::names_a_file(user) || hosts::names_a_file(items) => {
            Err("Slurm joins nothing to a file of hosts")
        }
        // A comma may stand inside an entry, as in `a[1,3]`.
        b"--exclude" => {
            let missing =
                hosts::entries(items).filter(|it| hosts::entries(user).all(|own| own != *it));
            Ok([user].into_iter().chain(missing).collect::<Vec<_>>().join(&b','))
        }
        _ => Ok(syntax(key).merged(user, items, force)),
    }
}

/// Returns a list of resources without some items. `is_dropped` gets each item's `Item::subject`.
pub fn without(list: &[u8], is_dropped: impl Fn(&[u8]) -> bool) -> Word {
    let kept = list.fields(b',').filter(|item| !is_dropped(Item::parse(item).subject()));
    kept.collect::<Vec<_>>().join(&b',')
}
