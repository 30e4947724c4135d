//! Where the rules get their facts: from this process for a real call, and from a line of the log
//! for one that is replayed.

use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::job::{Asks, Directories, Facts, Submission};
use crate::profile::fact::FactValue;
use crate::profile::{Hook, Settings, Test};

pub trait World: Directories {
    fn command(&self) -> &[u8];

    /// The fact of the caller that this test is about, but never `submits`. `None` if it is absent.
    fn caller(&self, test: &Test) -> Option<FactValue>;

    /// Whether the test can be answered at all. `facts` is there for a test of the job.
    fn knows(&self, test: &Test, facts: Option<&Facts>) -> bool;

    /// Reads the request as the user made it. It is asked once at most.
    fn read(&self, settings: &Settings) -> Result<Creates>;

    /// What these arguments ask for by themselves.
    fn asks_of(&self, args: &[Word], settings: &Settings) -> Asks;

    /// An error is the hook's refusal.
    fn run_hook(&self, hook: &Hook, at: Origin, components: &[Facts]) -> Result<HookAnswer>;
}

pub enum Creates {
    Nothing,
    Job(Submission),
    Unknown,
}

#[derive(Default)]
pub struct HookAnswer {
    pub stdout: Word,
    pub stderr: Word,
}

/// In the order of `and`, which takes the lesser, and of `or`, which takes the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    Unknown,
    Yes,
}

impl Creates {
    pub fn submission(&self) -> Option<&Submission> {
        match self {
            Self::Job(submission) => Some(submission),
            Self::Nothing | Self::Unknown => None,
        }
    }
}

impl Truth {
    pub fn opposite(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}
