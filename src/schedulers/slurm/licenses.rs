//! `--licenses`: a list such as `clc:2,other`, in which a missing count is 1.
//!
//! Repeated names add up, so `clc,clc` is two. Newer releases also take alternatives, `a:1|b:2`,
//! but never together with a comma (slurmctld/licenses.c, `_build_license_list`).

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::grammar::{Note, Rewrite};
use crate::job::{Asked, License, LicenseChoice, Resource};

/// The user's option, if there is one.
pub struct Licenses(pub Option<Asked>);

struct Item<'t> {
    name: &'t [u8],
    count: u64,
}

impl Licenses {
    /// The licences that the job is sure to get.
    pub fn resources(&self) -> BTreeMap<Word, Resource> {
        let Some(asked) = &self.0 else { return BTreeMap::new() };
        let sure: Vec<Item> = if self.has_alternatives() {
            in_every_alternative(&asked.value).into_iter().collect()
        } else {
            self.items().filter_map(Item::parse).collect()
        };
        let mut totals: BTreeMap<&[u8], u64> = BTreeMap::new();
        for item in sure {
            *totals.entry(item.name).or_default() += item.count;
        }
        let mut resources = BTreeMap::new();
        for (name, count) in totals {
            let (value, from) = (count.to_string().into_bytes(), asked.from.clone());
            let asked = Asked { value, option: asked.option, from };
            resources.insert(name.to_vec(), Resource { asked, count });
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
        let user = self.0.clone();
        rewrite.notes.push(Note { at, subject: "licenses", user, site, result: result.clone() });
        if result == self.text() { None } else { Some(result) }
    }

    /// The user's list with the raised counts in place of its own. `None` for alternatives.
    pub fn raised(&self, choices: &[LicenseChoice]) -> Option<Word> {
        let raised: Vec<License> =
            choices.iter().filter(|choice| choice.is_raised).map(LicenseChoice::granted).collect();
        if raised.is_empty() {
            return Some(self.text().to_vec());
        }
        if self.has_alternatives() {
            return None;
        }
        let mut items = Vec::new();
        for text in self.items() {
            let name = Item::parse(text).map(|item| item.name);
            if raised.iter().all(|license| Some(license.name) != name) {
                items.push(text.to_vec());
            }
        }
        items.extend(raised.iter().map(spell));
        Some(items.join(&b','))
    }

    fn text(&self) -> &[u8] {
        self.0.as_ref().map_or(b"", |asked| &asked.value)
    }

    fn has_alternatives(&self) -> bool {
        self.text().contains(&b'|')
    }

    fn items(&self) -> impl Iterator<Item = &[u8]> {
        self.text().split(|byte| b",;".contains(byte)).filter(|item| !item.is_empty())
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
}

/// `clc:2|clc:3` is sure to get two, and `clc:2|other` nothing.
fn in_every_alternative(list: &[u8]) -> Option<Item<'_>> {
    let mut alternatives = list.fields(b'|').map(Item::parse);
    let mut sure = alternatives.next()??;
    for alternative in alternatives {
        let alternative = alternative?;
        if alternative.name != sure.name {
            return None;
        }
        sure.count = sure.count.min(alternative.count);
    }
    Some(sure)
}

fn spell(license: &License) -> Word {
    [license.name, b":", license.count.to_string().as_bytes()].concat()
}
