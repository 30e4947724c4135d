//! What was asked for, and how far planning may go to find out more.

use crate::base::environment::Environment;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// A name, or under `run` also a path.
    pub command: &'a [u8],
    pub args: &'a [&'a [u8]],
    pub env: &'a Environment<'a>,
    pub reading: Reading,
    pub wants_reasons: bool,
}

/// How much of the request planning may read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Everything,
    /// A script on standard input counts as empty.
    NoInput,
    /// The rules are checked, and applied to nothing.
    Nothing,
}

impl Call<'_> {
    pub fn is_bypassed(&self) -> bool {
        self.env.get_nonempty(b"HPCSHIM_BYPASS").is_some_and(|value| value != b"0")
    }
}
