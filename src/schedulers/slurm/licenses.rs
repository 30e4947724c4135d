//! Merges the site's licences into `--licenses`, a list such as `clc:2,other` in which a missing
//! count is 1.
//!
//! Repeated names add up, so `clc,clc` is two. Newer releases also take alternatives, `a:1|b:2`,
//! but never together with a comma (slurmctld/licenses.c, `_build_license_list`). They also join
//! `--resources` and the licences of `--tres-per-task` to the list (slurmctld/job_mgr.c,
//! `_set_tot_license_req`), so those count towards the site's number.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::job::{Decision, JobOptions, License, ValueSource};

pub const KEY: &str = "--licenses";

/// The number of licences of each name.
type LicenseCounts<'o> = BTreeMap<&'o [u8], u64>;

/// The licences that a job asks for. Only the first component of a job may have any.
///
/// They are parsed from a component's options, or from a job category of slurm-drmaa. Rules test
/// their counts, and `raised` merges them with the site's.
#[derive(Default)]
pub struct Licenses<'o> {
    /// The value of `--licenses`.
    list: &'o [u8],
    /// What `--resources` and `--tres-per-task` ask for.
    elsewhere: LicenseCounts<'o>,
}

/// Decides the list that gives the job at least the site's licences.
pub fn add<'p>(site: &[License<'p>], options: &JobOptions, decision: &mut Decision<'p>) {
    let (requested, at) = (Licenses::of(options), site[0].at);
    let site_list =
        || site.iter().map(|it| spell(&it.name, it.count)).collect::<Vec<_>>().join(&b',');
    let Some(result) = requested.raised(site) else {
        let cause = format!(
            "your --licenses '{}' and the site's '{}' cannot both be met: \
             Slurm joins nothing to a list with |",
            show(requested.list),
            show(&site_list())
        );
        return decision
            .conflicts
            .push(Error::new(cause).at(at).fix("ask for one of the alternatives"));
    };
    if decision.reasons.are_wanted() {
        // Without a list, another option may have asked for the licence.
        let count = requested.elsewhere.get(&site[0].name[..]).map(u64::to_string);
        let other = count.as_ref().zip(options.strongest("--resources --tres-per-task"));
        let user = match options.get(KEY) {
            Some(list) => Some((&list.value[..], &list.source)),
            None => other.map(|(count, option)| (count.as_bytes(), &option.source)),
        };
        let shown = if result.is_empty() { &site_list() } else { &result };
        decision.reasons.add_merge(at, &"licenses", user, &site_list(), shown);
    }
    if result != requested.list {
        decision.set(0, KEY.as_bytes(), result, ValueSource::Licenses);
    }
}

impl<'o> Licenses<'o> {
    pub fn of_list(list: &'o [u8]) -> Self {
        Self { list, ..Self::default() }
    }

    pub fn of(options: &'o JobOptions) -> Self {
        let value = |key| options.value(key).unwrap_or_default();
        let mut elsewhere = LicenseCounts::new();
        add_up(split(value("--resources")).filter_map(parse_item), &mut elsewhere);
        let per_task = value("--tres-per-task").fields(b',').filter_map(|item| {
            let item = item.strip_prefix(b"license/").or(item.strip_prefix(b"license:"))?;
            parse_item(item).map(|(name, count)| (name, count.saturating_mul(known_tasks(options))))
        });
        add_up(per_task, &mut elsewhere);
        Self { list: value(KEY), elsewhere }
    }

    /// Returns the licences that the job is sure to get, which excludes alternatives.
    pub fn counts(&self) -> LicenseCounts<'o> {
        let mut counts = self.elsewhere.clone();
        if self.alternatives().is_none() {
            add_up(split(self.list).filter_map(parse_item), &mut counts);
        }
        counts
    }

    /// Returns the user's list with each count raised to at least the site's, or `None` if no list
    /// can express both requests.
    pub fn raised(&self, site: &[License]) -> Option<Word> {
        let counts = self.counts();
        // The licences that fall short, each with the count that the list must supply.
        let mut raised = Vec::new();
        for License { name, count, .. } in site {
            if counts.get(&name[..]).is_none_or(|requested| requested < count) {
                raised.push((&name[..], count - self.elsewhere.get(&name[..]).unwrap_or(&0)));
            }
        }
        if raised.is_empty() {
            return Some(self.list.to_vec());
        }
        let mut items = Vec::new();
        if let Some(alternatives) = self.alternatives() {
            // The site's `clc:1` satisfies `other|clc` all by itself. With any other alternatives,
            // picking one of them would narrow the user's request.
            let satisfies =
                |(name, count): &(&[u8], u64)| alternatives.get(name).is_some_and(|it| it <= count);
            if !raised.iter().any(satisfies) {
                return None;
            }
        } else {
            let names: BTreeSet<&[u8]> = raised.iter().map(|&(name, _)| name).collect();
            let is_kept = |item: &&[u8]| parse_item(item).is_none_or(|it| !names.contains(it.0));
            items.extend(split(self.list).filter(is_kept).map(<[u8]>::to_vec));
        }
        items.extend(raised.iter().map(|&(name, count)| spell(name, count)));
        Some(items.join(&b','))
    }

    /// Returns the count of each alternative, or `None` if there is nothing to choose from:
    /// `clc|clc:2` is three of one licence, and a count of 0 drops its item.
    fn alternatives(&self) -> Option<LicenseCounts<'o>> {
        if !self.list.contains(&b'|') {
            return None;
        }
        let items = self.list.fields(b'|').filter(|item| !item.is_empty());
        // An item that the controller will reject is an alternative that nothing satisfies.
        let items = items.map(|item| parse_item(item).unwrap_or((item, 1)));
        let mut counts = LicenseCounts::new();
        add_up(items.filter(|&(_, count)| count > 0), &mut counts);
        if counts.len() > 1 { Some(counts) } else { None }
    }
}

/// Parses `NAME`, `NAME:COUNT` or `NAME=COUNT`. An item with a bad count is left to the controller.
fn parse_item(text: &[u8]) -> Option<(&[u8], u64)> {
    let Some(mark) = text.iter().position(|byte| b":=".contains(byte)) else {
        return Some((text, 1));
    };
    Some((&text[..mark], text[mark + 1..].number::<u32>()?.into()))
}

fn split(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b",;|".contains(byte)).filter(|item| !item.is_empty())
}

fn add_up<'o>(items: impl Iterator<Item = (&'o [u8], u64)>, counts: &mut LicenseCounts<'o>) {
    for (name, count) in items {
        let total = counts.entry(name).or_default();
        *total = total.saturating_add(count);
    }
}

/// Returns the number of tasks that the client sends to the controller, or 1 if it sends none.
fn known_tasks(options: &JobOptions) -> u64 {
    let number = |key| options.value(key)?.number::<u64>();
    let by_nodes = || Some(number("--nodes")?.saturating_mul(number("--ntasks-per-node")?));
    number("--ntasks").or_else(by_nodes).unwrap_or(1)
}

fn spell(name: &[u8], count: u64) -> Word {
    [name, b":", count.to_string().as_bytes()].concat()
}
