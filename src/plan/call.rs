//! What was asked for, and how far planning may go to find out more.

use crate::base::bytes::Bytes;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::presets;
use crate::profile::Profile;

/// Set for a hook, so that a link which it calls does not run it again.
pub const IN_HOOK: &str = "HPCSHIM_IN_HOOK";

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// A name, or under `run` also a path.
    pub command: &'a [u8],
    pub args: &'a [&'a [u8]],
    pub env: &'a Environment<'a>,
    pub reading: Reading,
    pub machine: Machine,
    pub purpose: Purpose,
    pub wants_reasons: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    /// The job is read even if no rule needs it, and a hook is told that nothing will be submitted.
    Explain,
    Replay,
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

/// Where the call is planned.
#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    /// On the one that the profile is for.
    Real,
    /// On any other: programs and libraries are taken to be where the profile says, and no
    /// scheduler is asked.
    Offline,
}

impl<'a> Call<'a> {
    /// As a link gets it.
    pub fn new(command: &'a [u8], args: &'a [&'a [u8]], env: &'a Environment<'a>) -> Self {
        let (reading, machine) = (Reading::Everything, Machine::Real);
        Self { command, args, env, reading, machine, purpose: Purpose::Run, wants_reasons: false }
    }

    pub fn is_bypassed(&self) -> bool {
        self.env.get_nonempty(b"HPCSHIM_BYPASS").is_some_and(|value| value != b"0")
    }

    /// Whether the rules and the log apply.
    pub fn is_judged(&self) -> bool {
        !self.is_bypassed() && self.env.get(IN_HOOK.as_bytes()).is_none()
    }

    pub fn read_profile<'s>(&self, source: &'s Source) -> Result<Profile<'s>> {
        match Profile::parse(source, self.env, presets::NAMES) {
            Err(_) if self.is_bypassed() => {
                Profile::salvage(source, self.env, presets::NAMES, self.command.file_name())
            }
            parsed => parsed,
        }
    }
}
