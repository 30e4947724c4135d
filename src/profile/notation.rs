//! How the text of a fact is matched with a pattern, and read as a time or a size.

use super::fact::Measure;
use crate::base::bytes::Word;
use crate::sys::matches_pattern;

/// The conventions for the values of one fact. A job's scheduler supplies them for the job's facts,
/// because `--account=Chem` is the account `chem` to Slurm, and `--mem=500` is 500M.
pub trait Notation {
    /// Splits a text that contains a list, such as `a,b` in `--qos=a,b`. Returns nothing for any
    /// other value.
    fn items(&self, value: &[u8]) -> Vec<Word>;

    /// Whether a pattern matches a value, or one of its items.
    fn matches(&self, pattern: &[u8], name: &[u8], certainty: Certainty) -> bool;

    /// Returns `Time` or `Size` if the fact's text is known to be one.
    fn measure(&self) -> Option<Measure>;

    /// Parses a text of that measure into seconds or bytes.
    fn parse_quantity(&self, value: &[u8]) -> Option<f64>;
}

/// Whether a name in a request must match a pattern, or only might. The two differ for a request
/// that has a pattern of its own. Grid Engine's `-q '*'` might be `gpu.q`, so a rule for that queue
/// applies. But it need not be `short.q`, so an exception for that queue does not.
#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Might,
    Must,
}

/// The notation of the caller's facts, which no scheduler reads.
pub struct Plain;

impl Notation for Plain {
    fn items(&self, _: &[u8]) -> Vec<Word> {
        Vec::new()
    }

    fn matches(&self, pattern: &[u8], name: &[u8], _: Certainty) -> bool {
        matches_pattern(pattern, name)
    }

    fn measure(&self) -> Option<Measure> {
        None
    }

    fn parse_quantity(&self, _: &[u8]) -> Option<f64> {
        None
    }
}
