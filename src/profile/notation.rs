//! How the text of a fact is matched with a pattern, and read as a time or a size.

use super::fact::Measure;
use crate::sys::matches_pattern;

/// The conventions for the values of one fact. A job's scheduler supplies them for the job's facts,
/// because `--account=Chem` is the account `chem` to Slurm, and `--mem=500` is 500M.
pub trait Notation {
    fn matches(&self, pattern: &[u8], value: &[u8]) -> bool;

    /// Splits a value that is a list in one text, for the test `all`.
    fn items<'v>(&self, value: &'v [u8]) -> Vec<&'v [u8]>;

    /// Whether the pattern matches every name that one of those items can stand for.
    fn matches_certainly(&self, pattern: &[u8], item: &[u8]) -> bool;

    /// Returns `Time` or `Size` if the fact's text is known to be one.
    fn measure(&self) -> Option<Measure>;

    /// Parses a text of that measure into seconds or bytes.
    fn parse_quantity(&self, value: &[u8]) -> Option<f64>;
}

/// The notation of the caller's facts, which no scheduler reads.
pub struct Plain;

impl Notation for Plain {
    fn matches(&self, pattern: &[u8], value: &[u8]) -> bool {
        matches_pattern(pattern, value)
    }

    fn items<'v>(&self, value: &'v [u8]) -> Vec<&'v [u8]> {
        vec![value]
    }

    fn matches_certainly(&self, pattern: &[u8], item: &[u8]) -> bool {
        matches_pattern(pattern, item)
    }

    fn measure(&self) -> Option<Measure> {
        None
    }

    fn parse_quantity(&self, _: &[u8]) -> Option<f64> {
        None
    }
}
