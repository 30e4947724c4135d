//! Slurm's `--licenses`, in which repeated names add up.

use crate::base::bytes::{Bytes, Word};
use crate::launchers::License;

/// The user's request with at least the site's counts. `None` for a list of alternatives, which
/// cannot share a request with anything else.
pub fn merge(user: &[u8], site: &[License]) -> Option<Word> {
    let mut merged = user.to_vec();
    for license in site {
        let count = |item: &[u8]| match item.strip_prefix(license.name)? {
            [] => Some(1),
            [b':' | b'=', digits @ ..] => digits.number::<u32>().map(u64::from),
            _ => None,
        };
        let items = || merged.split(|byte| b",;".contains(byte)).filter(|item| !item.is_empty());
        if user.contains(&b'|') {
            user.fields(b'|').all(|item| count(item) >= Some(license.count)).then_some(())?;
        } else if items().filter_map(count).sum::<u64>() < license.count {
            let wanted = spell(license);
            merged = items()
                .filter(|item| count(item).is_none())
                .chain([wanted.as_slice()])
                .collect::<Vec<_>>()
                .join(&b',');
        }
    }
    Some(merged)
}

pub fn spell(license: &License) -> Word {
    [license.name, b":", license.count.to_string().as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Source;

    fn merged(user: &str, count: u64) -> Option<String> {
        let source = Source::new("profile".into(), String::new());
        let site = [License { name: b"clc", count, at: source.origin(0) }];
        merge(user.as_bytes(), &site).map(|text| String::from_utf8(text).unwrap())
    }

    #[test]
    fn other_requests_and_larger_counts_stay() {
        let cases = [
            ("", "clc:2"),
            ("other", "other,clc:2"),
            ("clc;other:3", "other:3,clc:2"),
            ("clc:0", "clc:2"),
            ("clc:5", "clc:5"),
            ("clc=3", "clc=3"),
            ("clc,clc", "clc,clc"),
            ("clcx:9,clc@db:9", "clcx:9,clc@db:9,clc:2"),
            ("clc:-1", "clc:-1,clc:2"),
        ];
        for (user, result) in cases {
            assert_eq!(merged(user, 2).as_deref(), Some(result));
        }
        assert_eq!(merged("clc:2|other", 2), None);
    }

    #[test]
    fn the_total_is_the_larger_one_and_a_second_merge_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(4);
        let total = |list: &str, name: &str| -> u64 {
            let counts =
                list.split(',').filter_map(|item| item.strip_prefix(name)?.strip_prefix(':'));
            counts.map(|count| count.parse::<u64>().unwrap()).sum()
        };
        for _ in 0..2000 {
            let items = (0..random.usize(..5))
                .map(|_| format!("{}:{}", ["clc", "other"][random.usize(..2)], random.u8(..4)));
            let user = items.collect::<Vec<_>>().join(",");
            let site = random.u64(1..6);
            let once = merged(&user, site).unwrap();
            assert_eq!(total(&once, "clc"), total(&user, "clc").max(site), "{user}");
            assert_eq!(total(&once, "other"), total(&user, "other"), "{user}");
            assert_eq!(merged(&once, site).unwrap(), once);
        }
    }
}
