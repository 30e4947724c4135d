//! A call that is to run on another host, as far as it has been planned here.

use std::io::{IsTerminal, stdin, stdout};

use nix::sys::stat::{SFlag, fstat, makedev};

use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::family::Starts;
use crate::job::Forwarding;
use crate::plan::edits::Edits;
use crate::plan::planned::{ClientCall, Launch};
use crate::plan::program::Wanted;
use crate::policy::{Call, Reading, Role};

pub struct FarCall<'f, 'p> {
    pub call: Call<'p>,
    pub wanted: &'f Wanted<'p>,
    pub role: Role<'f>,
    pub edits: &'f Edits<'p>,
    /// With those edits.
    pub env: &'f Environment<'p>,
    pub forwarding: &'f Forwarding<'p>,
    /// The variables that have taken a value from the request.
    pub listed: Vec<Word>,
}

impl FarCall<'_, '_> {
    /// ssh reads all the input that it can get. For a command that reads none, that would cut a
    /// loop such as `while read id; do scancel $id; done <ids` short.
    pub fn needs_input(&self, ClientCall { args, inputs, launch, .. }: &ClientCall) -> bool {
        if self.call.reading == Reading::Nothing || !inputs.is_empty() || has_no_input() {
            return false;
        }
        let Role { launcher, preset, program, .. } = self.role;
        match (launch, launcher, preset.map(|preset| preset.family())) {
            (Some(launch), ..) => !launch.is_batch,
            (None, Some(known), _) => known.launcher.starts != Starts::Batch,
            (None, None, Some(family)) if family.has(program) => {
                (family.reads_input)(program, args)
            }
            _ => true,
        }
    }
}

/// Whether standard input is closed, or is /dev/null.
fn has_no_input() -> bool {
    let Ok(status) = fstat(stdin()) else { return true };
    status.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFCHR.bits()
        && status.st_rdev == makedev(1, 3)
}

/// A terminal merges the two output streams, so `srun app > file` gets none unless it asks.
pub fn gets_terminal(launch: &Launch) -> bool {
    !launch.is_batch && stdin().is_terminal() && (launch.wants_terminal || stdout().is_terminal())
}
