//! The options whose values accumulate when the option is repeated (common/parse_job_cull.c,
//! `cull_parse_job_parameter`). `-l`, `-q` and `-v` have rules of their own, in `merge.rs`.

use crate::base::bytes::{Bytes, Word, name_of};
use crate::job::Force;

/// The options that take a list of independent items: `-hold_jid 1 -hold_jid 2` waits for both
/// jobs.
pub const OF_ITEMS: &str = "-ac -hold_jid -hold_jid_ad";
/// The options that take a list with one item for each host: `-M a@x -M b@y` mails both, but
/// `-M a@x -M b@x` only b.
pub const BY_HOST: &str = "-M -o -e -i -S";

pub fn items(list: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    list.fields(b',').filter(|item| !item.is_empty())
}

/// Returns the site's items that must follow the user's in a list of `OF_ITEMS`. Of two items
/// `NAME=VALUE` with one name, the later wins.
pub fn items_to_add(user: &[u8], site: &[u8], force: Force) -> Word {
    let is_needed = |item: &&[u8]| match items(user).rfind(|own| name_of(own) == name_of(item)) {
        Some(own) => force == Force::Set && own != *item,
        None => true,
    };
    items(site).filter(is_needed).collect::<Vec<_>>().join(&b',')
}

/// Iterates over the items of an `earlier` list of `BY_HOST` that a `later` one does not replace.
pub fn for_other_hosts<'l>(
    key: &[u8],
    earlier: &'l [u8],
    later: &[u8],
) -> impl Iterator<Item = &'l [u8]> {
    // An address is `USER[@HOST]`, and a path is `[[HOST]:]PATH`.
    fn host<'i>(key: &[u8], item: &'i [u8]) -> &'i [u8] {
        let host = match key {
            b"-M" => item.cut(b'@').map(|(_, host)| host),
            _ => item.cut(b':').map(|(host, _)| host),
        };
        host.unwrap_or_default()
    }
    items(earlier).filter(move |own| items(later).all(|item| host(key, item) != host(key, own)))
}

/// Combines two values of `-m`. The occasions add up, but an `n` discards all that came before.
pub fn mail_occasions(earlier: &[u8], later: &[u8]) -> Word {
    if earlier.contains(&b'n') || later.contains(&b'n') {
        return later.to_vec();
    }
    earlier.iter().filter(|letter| !later.contains(letter)).chain(later).copied().collect()
}
