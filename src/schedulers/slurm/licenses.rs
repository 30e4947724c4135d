//! `--licenses`: a list such as `clc:2,other`, in which a missing count is 1.
//!
//! Repeated names add up, so `clc,clc` is two. Newer releases also take alternatives, `a:1|b:2`,
//! but never together with a comma (slurmctld/licenses.c, `_build_license_list`). They also join
//! `--resources` and the licences of `--tres-per-task` to the list (slurmctld/job_mgr.c,
//! `_set_tot_license_req`), so those count towards the site's number.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::LICENSES;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::grammar::{Note, Rewrite};
use crate::job::{Asked, Asks, License, LicenseChoice, Resource};

#[derive(Default)]
pub struct Licenses {
    /// The user's `--licenses`.
    list: Option<Asked>,
    /// What the other two options ask for.
    elsewhere: BTreeMap<Word, Resource>,
}

struct Item<'t> {
    name: &'t [u8],
    count: u64,
}

impl Licenses {
    pub fn of_list(list: Asked) -> Self {
        Self { list: Some(list), ..Self::default() }
    }

    /// Only the first component of a job may have licences.
    pub fn read(asks: &Asks) -> Self {
        let asked = |option: &'static str| {
            asks.get(option).map(|ask| Asked {
                value: ask.value.clone(),
                option,
                from: ask.from.clone(),
            })
        };
        let mut elsewhere = BTreeMap::new();
        if let Some(asked) = asked("--resources") {
            for item in split(&asked.value).filter_map(Item::parse) {
                add(&mut elsewhere, item, &asked);
            }
        }
        if let Some(asked) = asked("--tres-per-task") {
            let tasks = known_tasks(asks);
            for item in asked.value.fields(b',').filter_map(Item::parse_tres) {
                add(
                    &mut elsewhere,
                    Item { count: item.count.saturating_mul(tasks), ..item },
                    &asked,
                );
            }
        }
        Self { list: asked(LICENSES.spelled), elsewhere }
    }

    /// The licences that the job is sure to get.
    pub fn resources(&self) -> BTreeMap<Word, Resource> {
        let mut resources = self.elsewhere.clone();
        if let Some(asked) = &self.list
            && self.alternatives().is_none()
        {
            for item in split(&asked.value).filter_map(Item::parse) {
                add(&mut resources, item, asked);
            }
        }
        resources
    }

    /// The list that must replace the user's, if one must.
    pub fn write<'p>(
        &self,
        choices: &[LicenseChoice<'p>],
        rewrite: &mut Rewrite<'p>,
    ) -> Option<Word> {
        let at = choices.first()?.rule.at;
        let site = choices.iter().map(|choice| spell(&choice.rule)).collect::<Vec<_>>().join(&b',');
        let Some(result) = self.raised(choices) else {
            let cause = format!(
                "your --licenses '{}' and the site's '{}' cannot both hold: \
                 Slurm joins nothing to a list with |",
                show(self.text()),
                show(&site)
            );
            rewrite.conflicts.push(Error::new(cause).at(at).fix("ask for one of the alternatives"));
            return None;
        };
        let is_changed = result != self.text();
        // Without a list, another option has asked for enough.
        let user = self.list.clone().or_else(|| choices[0].user.clone());
        let shown = if result.is_empty() { site.clone() } else { result.clone() };
        rewrite.notes.push(Note { at, subject: "licenses".into(), user, site, result: shown });
        if is_changed { Some(result) } else { None }
    }

    /// The user's list with the raised counts in place of its own. `None` if no list says both.
    pub fn raised(&self, choices: &[LicenseChoice]) -> Option<Word> {
        // Each with the count that the list must supply.
        let mut raised: Vec<License> = Vec::new();
        for choice in choices.iter().filter(|choice| choice.is_raised) {
            let elsewhere = self.elsewhere.get(choice.rule.name).map_or(0, |it| it.count);
            raised.push(License { count: choice.count - elsewhere, ..choice.rule });
        }
        if raised.is_empty() {
            return Some(self.text().to_vec());
        }
        let mut items = Vec::new();
        if let Some(alternatives) = self.alternatives() {
            // The site's `clc:1` meets `other|clc` all by itself. Under any other `a|b`, to pick
            // one would narrow the request.
            let is_met = |license: &License| {
                alternatives.get(license.name).is_some_and(|&count| count <= license.count)
            };
            if !raised.iter().any(is_met) {
                return None;
            }
        } else {
            let names: BTreeSet<&[u8]> = raised.iter().map(|license| license.name).collect();
            for text in split(self.text()) {
                if Item::parse(text).is_none_or(|item| !names.contains(item.name)) {
                    items.push(text.to_vec());
                }
            }
        }
        items.extend(raised.iter().map(spell));
        Some(items.join(&b','))
    }

    fn text(&self) -> &[u8] {
        self.list.as_ref().map_or(b"", |asked| &asked.value)
    }

    /// Each alternative's count, by its name. `None` if there is nothing to choose: `clc|clc:2` is
    /// three of one licence, and a count of 0 drops its item.
    fn alternatives(&self) -> Option<BTreeMap<&[u8], u64>> {
        if !self.text().contains(&b'|') {
            return None;
        }
        let mut counts: BTreeMap<&[u8], u64> = BTreeMap::new();
        for text in self.text().fields(b'|').filter(|text| !text.is_empty()) {
            // What the controller will reject is an alternative that nothing meets.
            let item = Item::parse(text).unwrap_or(Item { name: text, count: 1 });
            if item.count > 0 {
                *counts.entry(item.name).or_default() += item.count;
            }
        }
        if counts.len() > 1 { Some(counts) } else { None }
    }
}

impl<'t> Item<'t> {
    /// `NAME`, `NAME:COUNT` or `NAME=COUNT`. One with a bad count is left to the controller.
    fn parse(text: &'t [u8]) -> Option<Self> {
        let Some(mark) = text.iter().position(|byte| b":=".contains(byte)) else {
            return Some(Self { name: text, count: 1 });
        };
        Some(Self { name: &text[..mark], count: text[mark + 1..].number::<u32>()?.into() })
    }

    /// The same behind `license/` or `license:`.
    fn parse_tres(text: &'t [u8]) -> Option<Self> {
        Self::parse(text.strip_prefix(b"license/").or(text.strip_prefix(b"license:"))?)
    }
}

fn split(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b",;|".contains(byte)).filter(|item| !item.is_empty())
}

fn add(resources: &mut BTreeMap<Word, Resource>, item: Item, asked: &Asked) {
    let count = resources.get(item.name).map_or(0, |known| known.count).saturating_add(item.count);
    let asked = Asked {
        value: count.to_string().into_bytes(),
        option: asked.option,
        from: asked.from.clone(),
    };
    resources.insert(item.name.to_vec(), Resource { asked, count });
}

/// How many tasks the client tells the controller of, or 1 if it leaves that open.
fn known_tasks(asks: &Asks) -> u64 {
    let number = |option| asks.value(option)?.number::<u64>();
    let by_nodes = || Some(number("--nodes")?.saturating_mul(number("--ntasks-per-node")?));
    number("--ntasks").or_else(by_nodes).unwrap_or(1)
}

fn spell(license: &License) -> Word {
    [license.name, b":", license.count.to_string().as_bytes()].concat()
}
