//! `HPCSHIM_GUARD`, which ends loops through other people's wrappers on PATH.
//!
//! Its value is `PID:JOB:DEPTH:MARK...`, in hexadecimal. An exec keeps the pid, so a call that
//! finds its own pid there has come back through a wrapper, and the marks say which profiles have
//! been applied and which programs run. A fork cannot be told from honest nesting, and only counts
//! towards the depth. Another job, or a caller that has ended, starts the count again.

use std::hash::Hasher;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpid};

use super::Environment;
use super::program::Program;
use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result};
use crate::profile::Source;

pub const VARIABLE: &str = "HPCSHIM_GUARD";
const MOST_DEPTH: u64 = 32;
const JOB_VARIABLES: [&str; 4] = ["SLURM_JOB_ID", "JOB_ID", "PBS_JOBID", "LSB_JOBID"];

#[derive(Default)]
pub struct Guard {
    profile_mark: u64,
    depth: u64,
    marks: Vec<u64>,
}

impl Guard {
    pub fn read(env: &Environment, profile: &Source, command: &[u8]) -> Self {
        let mut guard = Self {
            profile_mark: mark((profile.identity.device, profile.identity.inode), command),
            ..Self::default()
        };
        let Some(value) = env.get(VARIABLE.as_bytes()) else { return guard };
        let hexadecimal = |field| u64::from_str_radix(str::from_utf8(field).ok()?, 16).ok();
        let fields: Option<Vec<u64>> = value.fields(b':').map(hexadecimal).collect();
        if let Some(&[pid, job, depth, ref marks @ ..]) = fields.as_deref()
            && let Ok(pid @ 1..) = i32::try_from(pid)
            && job == job_mark(env)
        {
            let pid = Pid::from_raw(pid);
            if pid == getpid() {
                guard.marks = marks.to_vec();
            }
            if kill(pid, None) != Err(Errno::ESRCH) {
                guard.depth = depth;
            }
        }
        guard
    }

    pub fn has_applied_profile(&self) -> bool {
        self.marks.contains(&self.profile_mark)
    }

    pub fn has_run(&self, identity: (u64, u64), name: &[u8]) -> bool {
        self.marks.contains(&mark(identity, name))
    }

    /// Records that `program` is about to be run.
    #[inline(never)]
    pub fn extend(&self, program: &Program, env: &mut Environment) -> Result<()> {
        if self.depth >= MOST_DEPTH {
            let path = show(&program.path);
            return Err(Error::new(format!("calls are nested {MOST_DEPTH} deep, so {path} seems to be a wrapper that calls this link again"))
                .fix("set `bin` to the directory of the real program"));
        }
        let own = [self.profile_mark, mark(program.identity, program.path.file_name())];
        let fields = [getpid().as_raw() as u64, job_mark(env), self.depth + 1];
        let fields: Vec<String> = fields
            .iter()
            .chain(&self.marks)
            .chain(&own)
            .map(|field| format!("{field:x}"))
            .collect();
        env.set(VARIABLE.as_bytes(), Some(fields.join(":").into_bytes()));
        Ok(())
    }
}

fn mark((device, inode): (u64, u64), name: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write_u64(device);
    hasher.write_u64(inode);
    hasher.write(name);
    hasher.finish()
}

fn job_mark(env: &Environment) -> u64 {
    mark(
        (0, 0),
        &JOB_VARIABLES.map(|name| env.get(name.as_bytes()).unwrap_or_default()).join(&b':'),
    )
}
