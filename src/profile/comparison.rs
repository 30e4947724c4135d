//! Parses and evaluates a rule's numeric tests, such as `">= 2, <= 8"`, `"> 90m"` or `"unlimited"`.

use super::fact::Measure;
use super::notation::Notation;
use crate::base::bytes::Bytes;
use crate::base::units;

/// The comma-separated comparisons of one test. A value passes only if all of them are true.
#[derive(Clone)]
pub struct Comparisons(Vec<Comparison>);

#[derive(Clone, Copy)]
struct Comparison {
    operator: Operator,
    /// The kind of quantity that `bound` is: `Count`, `Time` or `Size`.
    measure: Measure,
    bound: f64,
}

#[derive(Clone, Copy)]
enum Operator {
    Below,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Above,
}

/// The operators and their signs. The first match is taken, so `<=` must come before its prefix
/// `<`.
const OPERATORS: [(&str, Operator); 7] = [
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("!=", Operator::Unequal),
    ("==", Operator::Equal),
    ("<", Operator::Below),
    (">", Operator::Above),
    ("=", Operator::Equal),
];

pub fn begins_with_operator(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    OPERATORS.iter().any(|(sign, _)| text.starts_with(sign.as_bytes()))
}

impl Comparisons {
    /// Parses comparisons for a fact of the given measure. A quantity without an operator is a test
    /// for equality.
    pub fn parse(text: &[u8], measure: Measure) -> Option<Self> {
        let one = |part: &[u8]| {
            let part = part.trim_ascii();
            let split = |&(sign, operator): &(&str, Operator)| {
                Some((operator, part.strip_prefix(sign.as_bytes())?))
            };
            let (operator, rest) =
                OPERATORS.iter().find_map(split).unwrap_or((Operator::Equal, part));
            let candidates = match measure {
                Measure::Open => &[Measure::Count, Measure::Time, Measure::Size][..],
                _ => std::slice::from_ref(&measure),
            };
            candidates.iter().find_map(|&measure| {
                Some(Comparison { operator, measure, bound: quantity(rest.trim_ascii(), measure)? })
            })
        };
        text.fields(b',').map(one).collect::<Option<_>>().map(Self)
    }

    pub fn are_true_for(&self, number: f64) -> bool {
        self.0.iter().all(|one| one.is_true_for(number))
    }

    /// Whether the comparisons are true for the quantity in `text`. They do not if the text cannot
    /// be parsed as the same kind of quantity as their bounds.
    pub fn are_true_for_text(&self, text: &[u8], notation: &dyn Notation) -> bool {
        self.0.iter().all(|one| one.is_true_for_text(text, notation) == Some(true))
    }

    pub fn measures(&self) -> impl Iterator<Item = Measure> {
        self.0.iter().map(|one| one.measure)
    }

    /// Whether the comparisons are true for some number that is at least `least`. If there is such
    /// a number, then `least`, a bound or a number next to a bound is one too, so only those are
    /// tried.
    pub fn can_be_true(&self, least: f64) -> bool {
        self.near_bounds().chain([least]).any(|number| number >= least && self.are_true_for(number))
    }

    /// Whether `other` is true for every number from zero up for which these comparisons are true.
    /// An answer can change only at a bound, so it suffices to try the numbers at and beside each.
    pub fn imply(&self, other: &Self) -> bool {
        let mut numbers = self.near_bounds().chain(other.near_bounds()).chain([0.0]);
        numbers
            .all(|number| number < 0.0 || !self.are_true_for(number) || other.are_true_for(number))
    }

    fn near_bounds(&self) -> impl Iterator<Item = f64> {
        self.0.iter().flat_map(|one| [one.bound.next_down(), one.bound, one.bound.next_up()])
    }
}

impl Comparison {
    fn is_true_for_text(&self, text: &[u8], notation: &dyn Notation) -> Option<bool> {
        let as_in_profile = quantity(text, self.measure);
        let number = match (notation.measure(), self.measure) {
            // A bare bound has the scheduler's unit too: `--mem=1G` passes `"> 500"` on Slurm.
            (Some(_), Measure::Count) if as_in_profile.is_none() => {
                notation.parse_quantity(text)? / notation.parse_quantity(b"1")?
            }
            (Some(known), wanted) if known == wanted => notation.parse_quantity(text)?,
            _ => as_in_profile?,
        };
        Some(self.is_true_for(number))
    }

    fn is_true_for(&self, number: f64) -> bool {
        match self.operator {
            Operator::Below => number < self.bound,
            Operator::AtMost => number <= self.bound,
            Operator::Equal => number == self.bound,
            Operator::Unequal => number != self.bound,
            Operator::AtLeast => number >= self.bound,
            Operator::Above => number > self.bound,
        }
    }
}

/// Parses a count, a time into seconds, or a size into bytes.
fn quantity(text: &[u8], measure: Measure) -> Option<f64> {
    match (measure, text) {
        // Zero needs no unit.
        (_, b"0") => Some(0.0),
        (Measure::Time, b"unlimited") | (Measure::Size, b"all") => Some(f64::INFINITY),
        (Measure::Time, _) => units::duration(text),
        (Measure::Size, _) => units::size(text),
        (_, [b'-', digits @ ..]) => units::decimal(digits).map(|number| -number),
        _ => units::decimal(text),
    }
}
