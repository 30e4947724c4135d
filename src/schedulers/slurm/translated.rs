//! One of Slurm's options, as sbatch makes it of another scheduler's.

use std::fmt::Display;

use crate::base::bytes::Word;

pub struct Translated {
    /// Slurm's name for the option.
    pub name: &'static str,
    pub value: Word,
}

impl Translated {
    pub fn new(name: &'static str, value: impl Display) -> Self {
        Self { name, value: value.to_string().into_bytes() }
    }
}
