//! The changes that a profile makes to a job.

use super::options::{JobOption, ValueSource};
use super::reasons::Reasons;
use crate::base::bytes::{Bytes, Word, assignment};
use crate::base::error::Error;
use crate::base::source::Origin;

/// Everything that `[submit]` and `forward` do to one job.
///
/// The evaluator builds it, and lends it to the scheduler's functions that merge the constraint,
/// the licences and the forwarded variables. `Semantics::write` then spells the changes.
pub struct Decision<'p> {
    /// The changes to each component of the job, with at most one change for each key.
    pub changes: Vec<Vec<Change>>,
    /// The settings that cannot be met together with the request. They have made no change.
    pub conflicts: Vec<Error>,
    pub reasons: Reasons<'p>,
}

/// The value that one key of a job must end up with.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub key: Word,
    /// The new value, or `None` to remove the option from the command line.
    pub value: Option<Word>,
    /// The setting of the profile that asks for the change.
    pub source: ValueSource,
}

/// An entry of `submit.licenses`: every job must ask for at least `count` of this licence.
pub struct License<'p> {
    pub name: Word,
    pub count: u64,
    pub at: Origin<'p>,
}

impl<'p> Decision<'p> {
    /// Returns the decision that leaves a job with so many components as it is.
    pub fn new(component_count: usize, reasons: Reasons<'p>) -> Self {
        Self { changes: vec![Vec::new(); component_count], conflicts: Vec::new(), reasons }
    }

    pub fn set(&mut self, component: usize, key: &[u8], value: Word, source: ValueSource) {
        self.changes[component].push(Change { key: key.to_vec(), value: Some(value), source });
    }

    /// Decides the amount of a licence on a scheduler that requests it as the resource
    /// `NAME=AMOUNT`. `requested` is that resource in the job, and `count` is what it amounts to.
    ///
    /// A sufficient amount stays as it was written, because it may be `2.5`. Returns `None` if
    /// `set` or `defaults` give a sufficient amount, so that the licence needs no change.
    pub fn license_amount(
        &mut self,
        license: &License,
        requested: Option<&JobOption>,
        count: u64,
    ) -> Option<Word> {
        let suffices = count >= license.count;
        match requested {
            Some(JobOption { key, source: ValueSource::SiteValue { .. }, .. }) => {
                if suffices {
                    return None;
                }
                self.changes[0].retain(|change| change.key != *key);
            }
            Some(option) if suffices => return Some(option.value.clone()),
            _ => {}
        }
        Some(license.count.to_string().into_bytes())
    }

    /// Records for `explain` that a licence is requested as `result`.
    pub fn explain_license(
        &mut self,
        license: &License<'p>,
        requested: Option<&JobOption>,
        result: &[u8],
    ) {
        let user = requested.map(|option| (&option.value[..], &option.source));
        self.reasons.add_merge(license.at, &"licenses", user, &license.as_resource(), result);
    }
}

impl Change {
    /// Returns the new value, for a scheduler whose changes never remove an option.
    pub fn new_value(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    /// Whether a value that the user has written for this key may stay as it is. That is true of
    /// the same value, and for a licence also for any larger amount.
    pub fn allows(&self, written: &[u8]) -> bool {
        let value = self.new_value();
        // LSF allows a method after the amount, as in `2/job`.
        let amount = |text: &[u8]| text.fields(b'/').next()?.trim_ascii().number::<f64>();
        written.trim_ascii() == value
            || self.source == ValueSource::Licenses && amount(written) >= amount(value)
    }
}

impl License<'_> {
    /// Returns `NAME=COUNT`, which is how most schedulers spell a request for a licence.
    pub fn as_resource(&self) -> Word {
        assignment(&self.name, self.count.to_string().as_bytes())
    }
}
