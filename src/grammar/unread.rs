//! Why a call yields no job.

use crate::base::bytes::Word;
use crate::base::error::Error;

#[derive(Debug)]
pub enum Unread {
    /// The client will print its help or its version, or fail to open the script.
    NoJob,
    /// The client will reject the request, in its own words.
    Rejected,
    /// The client may know this option, and whether it takes the next word.
    UnknownOption(Word),
    Ambiguous(&'static str),
    /// hpcshim itself could not read what the client will.
    Failed(Error),
}

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
