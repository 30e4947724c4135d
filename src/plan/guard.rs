//! `HPCSHIM_GUARD`, which ends the loop that arises when another wrapper on PATH calls the link
//! again.
//!
//! The variable's value is `PID:JOB:DEPTH:MARK...`, in hexadecimal. An exec keeps the pid, so a
//! call that finds its own pid there has come back through a wrapper. The marks are hashes that say
//! which profiles have been applied and which programs have been run. A wrapper that forks cannot
//! be told from a legitimate nested call, so it only increases the depth. The depth is reset in
//! another job, or if the process that set the variable has ended.

use std::hash::Hasher;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpid};

use crate::base::bytes::{Bytes, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::place::FileId;
use crate::profile::Profile;
use crate::schedulers;

pub const VARIABLE: &str = "HPCSHIM_GUARD";
const MAX_DEPTH: u64 = 32;

/// The parsed value of `HPCSHIM_GUARD`, as far as it applies to this process.
#[derive(Default)]
pub struct Guard {
    /// The mark that identifies this command together with the files of this profile.
    profile_mark: u64,
    depth: u64,
    marks: Vec<u64>,
}

impl Guard {
    pub fn read(env: &Environment, profile: &Profile, command: &[u8]) -> Self {
        let profile_mark = mark(profile.files().map(|file| file.identity), command);
        let mut guard = Self { profile_mark, ..Self::default() };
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
            let is_caller_alive = kill(pid, None) != Err(Errno::ESRCH);
            if is_caller_alive {
                guard.depth = depth;
            }
        }
        guard
    }

    /// Whether this process has been through the same link, with the same profile, before.
    pub fn has_applied_profile(&self) -> bool {
        self.marks.contains(&self.profile_mark)
    }

    /// Whether this process has executed the program before, which must then have called the link
    /// again.
    pub fn has_run(&self, program: FileId, name: &[u8]) -> bool {
        self.marks.contains(&mark([program], name))
    }

    /// Records that the program at `path` is about to be run.
    #[inline(never)]
    pub fn extend(&self, path: &[u8], program: FileId, env: &mut Environment) -> Result<()> {
        if self.depth >= MAX_DEPTH {
            let cause = format!(
                "calls are nested {MAX_DEPTH} deep, \
                 so {} seems to be a wrapper that calls this link again",
                show(path)
            );
            return Err(Error::new(cause).fix("set `bin` to the directory of the real program"));
        }
        let mut fields = vec![getpid().as_raw() as u64, job_mark(env), self.depth + 1];
        fields.extend(&self.marks);
        fields.extend([self.profile_mark, mark([program], path.file_name())]);
        let fields: Vec<String> = fields.iter().map(|field| format!("{field:x}")).collect();
        env.set(VARIABLE.as_bytes(), Some(fields.join(":").into_bytes()));
        Ok(())
    }
}

fn mark(files: impl IntoIterator<Item = FileId>, name: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for file in files {
        hasher.write_u64(file.device);
        hasher.write_u64(file.inode);
    }
    hasher.write(name);
    hasher.finish()
}

/// Returns a hash that identifies the job in which this process runs, under any scheduler.
fn job_mark(env: &Environment) -> u64 {
    let mut variables: Vec<&str> = schedulers::ALL.iter().map(|it| it.job_id_variable).collect();
    variables.dedup();
    let ids = variables.iter().map(|name| env.get(name.as_bytes()).unwrap_or_default());
    mark([FileId::default()], &ids.collect::<Vec<_>>().join(&b':'))
}
