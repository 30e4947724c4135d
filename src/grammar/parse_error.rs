//! The ways in which parsing a call can end without a request.

use crate::base::bytes::Word;
use crate::base::error::Error;

/// Why a call could not be parsed into a request.
///
/// A parser returns this, and the evaluator decides what follows. If the client will create no job
/// either, the call goes on as it was typed. Otherwise a job might escape the profile.
#[derive(Clone, Debug)]
pub enum ParseError {
    /// The client will print its help or its version, or do something else that creates no job.
    NoJob,
    /// The client will reject the request with a message of its own.
    Rejected,
    /// The script cannot be opened, so the client will fail too.
    MissingScript(Error),
    /// hpcshim does not know this option, and so cannot tell whether the next word is its value.
    UnknownOption(Word),
    /// The client may read the request in more than one way, for the given reason.
    Ambiguous(&'static str),
    /// hpcshim itself failed to read something that the client could read.
    Failed(Error),
    /// The call comes from a record that does not say whether it created a job.
    NotRecorded,
}

impl From<Error> for ParseError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
