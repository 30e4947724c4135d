//! Gives a job the values of `submit.set`, and then those defaults that nothing beats.

use crate::base::bytes::show;
use crate::base::error::Error;
use crate::job::{Ask, Asks, Change, Force, ValueChoice, ValueRule, Vocabulary, Whence, handed_on};
use crate::profile::{DefaultKey, RequestKey, ResourceNames};

pub struct Assigner<'a> {
    pub vocabulary: &'a dyn Vocabulary,
    pub names: &'a ResourceNames<'a>,
    pub is_interactive: bool,
}

/// What one component asks for itself, and the values that are meant for it.
pub struct Part<'a, 'p> {
    pub asks: &'a Asks,
    pub rules: &'a [ValueRule<'p>],
}

#[derive(Default)]
pub struct Assigned<'p> {
    /// Each component as it will be submitted, with what it takes over.
    pub components: Vec<Asks>,
    pub changes: Vec<Vec<Change>>,
    pub choices: Vec<ValueChoice<'p>>,
    pub conflicts: Vec<Error>,
}

/// One component on its way.
struct Draft {
    asks: Asks,
    changes: Vec<Change>,
}

impl Assigner<'_> {
    pub fn assign<'p>(&self, parts: &[Part<'_, 'p>]) -> Assigned<'p> {
        let mut assigned = Assigned::default();
        for (component, part) in parts.iter().enumerate() {
            let asks = handed_on(assigned.components.last(), part.asks, self.vocabulary);
            let mut draft = Draft { asks, changes: Vec::new() };
            // What beats a default: the request and `set`, but never another default.
            let mut stronger: Option<Asks> = None;
            for (index, rule) in part.rules.iter().enumerate() {
                // Nobody would be there for an interactive job that starts again.
                if self.is_interactive && rule.key == RequestKey::Named(DefaultKey::Requeue) {
                    continue;
                }
                let key = &rule.spelled.key;
                let (user, from) = match rule.force {
                    Force::Set => (
                        self.vocabulary.beaten_by(key, &draft.asks, self.names).cloned(),
                        Whence::Set(index),
                    ),
                    Force::Default => {
                        let stronger =
                            stronger.get_or_insert_with(|| without_defaults(&draft.asks));
                        (self.what_beats(rule, stronger, parts).cloned(), Whence::Default(index))
                    }
                };
                if rule.force == Force::Set || user.is_none() {
                    match self.changes_for(rule, &draft.asks, part.asks) {
                        Ok(changes) => {
                            changes.into_iter().for_each(|change| draft.make(change, &from))
                        }
                        // A default must not stop a job.
                        Err(_) if rule.force == Force::Default => continue,
                        Err(why) => {
                            assigned.conflicts.push(conflict(rule, user.as_ref(), &why));
                            continue;
                        }
                    }
                }
                assigned.choices.push(ValueChoice { component, rule: rule.clone(), user });
            }
            assigned.components.push(draft.asks);
            assigned.changes.push(draft.changes);
        }
        assigned
    }

    /// A rival counts in any component, because Slurm hands `--mem` on to one with `--mem-per-cpu`.
    /// It does not count in one that has the key too, since nothing is handed on to that.
    fn what_beats<'a>(
        &self,
        rule: &ValueRule,
        asks: &'a Asks,
        parts: &[Part<'a, '_>],
    ) -> Option<&'a Ask> {
        let key = &rule.spelled.key;
        let own = self.vocabulary.beaten_by(key, asks, self.names);
        if own.is_some() || !matches!(rule.key, RequestKey::Named(_)) {
            return own;
        }
        let mut in_others =
            parts.iter().filter_map(|part| self.vocabulary.beaten_by(key, part.asks, self.names));
        in_others.find(|rival| rival.key != *key)
    }

    fn changes_for(
        &self,
        rule: &ValueRule,
        asks: &Asks,
        own: &Asks,
    ) -> Result<Vec<Change>, String> {
        let changes = self.vocabulary.place(&rule.spelled, asks, self.names)?;
        match changes.iter().find(|change| change.value.is_none() && own.get(&change.key).is_none())
        {
            Some(handed_on) => {
                Err(format!("{} comes from an earlier component", show(&handed_on.key)))
            }
            None => Ok(changes),
        }
    }
}

impl Draft {
    fn make(&mut self, change: Change, from: &Whence) {
        if self.asks.get(&change.key).map(|ask| &ask.value) == change.value.as_ref() {
            return;
        }
        match &change.value {
            Some(value) => self.asks.put(Ask::new(change.key.clone(), value.clone(), from.clone())),
            None => _ = self.asks.remove(&change.key),
        }
        self.changes.retain(|earlier| earlier.key != change.key);
        self.changes.push(change);
    }
}

fn without_defaults(asks: &Asks) -> Asks {
    let mut rest = asks.clone();
    rest.retain(|ask| !matches!(ask.from, Whence::Default(_)));
    rest
}

#[cold]
fn conflict(rule: &ValueRule, user: Option<&Ask>, why: &str) -> Error {
    let site = format!("the site's {} = {}", rule.key, show(&rule.spelled.value));
    match user {
        Some(user) => {
            let cause = format!(
                "{site} cannot replace your {} (from {}): {why}",
                show(&user.spelled()),
                user.from
            );
            Error::new(cause).at(rule.at).fix(format!("leave {} out", show(&user.key)))
        }
        None => Error::new(format!("{site} does not go with your request: {why}"))
            .at(rule.at)
            .fix("leave that out"),
    }
}
