//! Collects the problems on which all commands agree. Commands share most of a profile, and a test
//! or a key that is useless for one of them may be meant for another.

use std::collections::BTreeMap;

use crate::base::error::Error;

/// The first problem under each key, or `None` once any command has found nothing wrong there.
#[derive(Default)]
pub struct Unanimous<Key>(BTreeMap<Key, Option<Error>>);

impl<Key: Ord> Unanimous<Key> {
    /// Records what one command has found at the place in the profile that `key` stands for.
    pub fn record(&mut self, key: Key, problem: Option<Error>) {
        match problem {
            Some(problem) => _ = self.0.entry(key).or_insert(Some(problem)),
            None => _ = self.0.insert(key, None),
        }
    }

    pub fn problems(self) -> impl Iterator<Item = Error> {
        self.0.into_values().flatten()
    }
}
