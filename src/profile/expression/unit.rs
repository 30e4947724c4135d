//! The unit of a number in an expression, by which `time + mem` is found to be an error.

use std::fmt::{self, Display};

use crate::profile::fact::Measure;

/// The exponents of seconds and of bytes. An intermediate result may have both, as in
/// `mem * time / 1G`.
#[derive(Clone, Copy, PartialEq)]
pub struct Unit {
    time: i32,
    size: i32,
}

impl Unit {
    /// Returns `None` for a measure that is no number.
    pub fn of(measure: Measure) -> Option<Self> {
        match measure {
            Measure::Count => Some(Self { time: 0, size: 0 }),
            Measure::Time => Some(Self { time: 1, size: 0 }),
            Measure::Size => Some(Self { time: 0, size: 1 }),
            Measure::Switch | Measure::Text | Measure::Open => None,
        }
    }

    /// Returns `None` for a unit in which no test or value can be written.
    pub fn measure(self) -> Option<Measure> {
        let numeric = [Measure::Count, Measure::Time, Measure::Size];
        numeric.into_iter().find(|&measure| Self::of(measure) == Some(self))
    }

    pub fn times(self, other: Self) -> Self {
        Self { time: self.time + other.time, size: self.size + other.size }
    }

    pub fn divided_by(self, other: Self) -> Self {
        Self { time: self.time - other.time, size: self.size - other.size }
    }
}

impl Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.measure().map_or("a mixture of units", Measure::noun))
    }
}
