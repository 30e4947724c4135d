//! What a job is to get under the site's rules. Nothing here says how it is spelled.

use std::collections::BTreeMap;

use super::asks::Ask;
use super::field::Field;
use super::request::Asked;
use super::rules::{Forward, License, ValueRule};
use super::vocabulary::Change;
use crate::base::bytes::{Bytes, Word, assignment, name_of};
use crate::base::error::Error;
use crate::base::source::Origin;

#[derive(Default)]
pub struct Decision<'p> {
    /// The site's constraint, for each component and for each field that could replace it.
    pub constraints: Vec<Choice<'p>>,
    pub queue: Option<Choice<'p>>,
    pub licenses: Vec<LicenseChoice<'p>>,
    pub values: Vec<ValueChoice<'p>>,
    /// What those come to for each component: at most one change for each key.
    pub changes: Vec<Vec<Change>>,
    /// For each component of a heterogeneous job, words to go in front of the user's.
    pub args: Vec<Vec<Word>>,
    pub forwarding: Forwarding<'p>,
    /// Rules that cannot hold together with the request. The rest of the decision leaves them out.
    pub conflicts: Vec<Error>,
}

/// How a rule met one field of one component.
pub struct Choice<'p> {
    pub component: usize,
    pub field: Field,
    pub at: Origin<'p>,
    pub site: Word,
    pub user: Option<Asked>,
    pub result: Word,
}

pub struct LicenseChoice<'p> {
    pub rule: License<'p>,
    pub user: Option<Asked>,
    /// The larger of the site's count and the user's.
    pub count: u64,
    /// Whether that is more than the user asked for.
    pub is_raised: bool,
}

/// How a value of `set` or `defaults` met one component.
pub struct ValueChoice<'p> {
    pub component: usize,
    pub rule: ValueRule<'p>,
    /// What the request has in its place, which beats a default.
    pub user: Option<Ask>,
}

/// The variables that must reach the ranks or the job.
#[derive(Default)]
pub struct Forwarding<'p> {
    /// Sorted by name.
    pub variables: Vec<Forward<'p>>,
    /// What takes the place of a user's `NAME=VALUE`, for those that the profile's edits change.
    pub merged: BTreeMap<Word, Word>,
}

impl Decision<'_> {
    /// For a scheduler whose jobs have one component.
    pub fn first_changes(&self) -> &[Change] {
        self.changes.first().map_or(&[], Vec::as_slice)
    }
}

impl Choice<'_> {
    pub fn changes_request(&self) -> bool {
        self.result != self.user.as_ref().map_or(&b""[..], |user| &user.value)
    }
}

impl LicenseChoice<'_> {
    /// The licence with the count that the job is to get.
    pub fn granted(&self) -> License<'_> {
        License { count: self.count, ..self.rule }
    }

    /// That count as text. One that suffices stays as the user wrote it, because it may be `2.5`.
    pub fn amount(&self) -> Word {
        match &self.user {
            Some(user) if !self.is_raised => user.value.clone(),
            _ => self.count.to_string().into_bytes(),
        }
    }
}

impl<'p> Forwarding<'p> {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.get(name).is_some()
    }

    pub fn get(&self, name: &[u8]) -> Option<&Forward<'p>> {
        Some(&self.variables[self.place_of(name)?])
    }

    /// What takes the place of the value that the user gave a variable, if anything does.
    pub fn merged_value(&self, name: &[u8], user: &[u8]) -> Option<&[u8]> {
        self.merged.get(&assignment(name, user)).map(Word::as_slice)
    }

    /// What takes the place of the user's `NAME` or `NAME=VALUE`, if anything does.
    pub fn merged_item(&self, item: &[u8]) -> Option<Word> {
        match item.cut(b'=') {
            Some((name, _)) => Some(assignment(name, self.merged.get(item)?)),
            None => self.get(item).filter(|variable| variable.needs_value).map(Forward::item),
        }
    }

    /// Those that even "all variables" would not bring to the job.
    pub fn with_values(&self) -> impl Iterator<Item = &Forward<'p>> {
        self.variables.iter().filter(|variable| variable.needs_value)
    }

    /// The variables that none of the user's `NAME` and `NAME=VALUE` items names.
    pub fn missing_from(&self, items: &[impl AsRef<[u8]>]) -> Vec<&Forward<'p>> {
        let mut missing: Vec<_> = self.variables.iter().map(Some).collect();
        for place in items.iter().filter_map(|item| self.place_of(name_of(item.as_ref()))) {
            missing[place] = None;
        }
        missing.into_iter().flatten().collect()
    }

    fn place_of(&self, name: &[u8]) -> Option<usize> {
        self.variables.binary_search_by_key(&name, |variable| variable.name).ok()
    }
}
