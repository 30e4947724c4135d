//! The two halves of a grammar: reading a call, and writing a decision back into it.

use super::patch::Spot;
use super::rewrite::Rewrite;
use super::script::Scripts;
use super::surroundings::Surroundings;
use super::unread::Unread;
use crate::base::bytes::Word;
use crate::job::{Decision, Job};

pub trait Grammar: Sync {
    /// Reads the request as the real client would, from wherever that client takes it.
    fn read<'w>(
        &self,
        words: &'w [Word],
        around: &Surroundings,
        scripts: &mut Scripts,
    ) -> Result<Read<'w>, Unread>;

    /// The values of variables that an option at `index` would give the job.
    ///
    /// The log hides them. It asks about every word, because a call that was refused or mistyped
    /// has no full reading. Answer with the function by which `read` takes one option.
    fn secret_at(&self, words: &[Word], index: usize) -> Option<Secret>;
}

pub struct Read<'w> {
    pub job: Job,
    pub writer: Box<dyn Writer + 'w>,
}

pub trait Writer {
    /// Applied to its own result, it must change nothing: a call may pass two links.
    fn write<'p>(&self, decision: &Decision<'p>) -> Rewrite<'p>;
}

#[derive(Debug, PartialEq)]
pub struct Secret {
    pub spot: Spot,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Value,
    /// `NAME`, or `NAME=VALUE`.
    Item,
    /// Items with commas between them.
    List,
}
