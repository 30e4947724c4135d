//! The caller's umask and soft limits, which a job inherits, in the terms of the far shell.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::stat::{self, Mode};

/// One call of `ulimit`.
pub struct Limit {
    /// Its option's letters, to be tried in turn: bash has `-u` where dash has `-p`.
    pub letters: &'static str,
    pub value: String,
}

/// Each with the bytes, or other units, that `ulimit` counts as one.
const LIMITS: [(Resource, &str, u64); 10] = [
    (Resource::RLIMIT_CORE, "c", 512),
    (Resource::RLIMIT_CPU, "t", 1),
    (Resource::RLIMIT_DATA, "d", 1024),
    (Resource::RLIMIT_FSIZE, "f", 512),
    (Resource::RLIMIT_MEMLOCK, "l", 1024),
    (Resource::RLIMIT_NOFILE, "n", 1),
    (Resource::RLIMIT_NPROC, "u p", 1),
    (Resource::RLIMIT_RSS, "m", 1024),
    (Resource::RLIMIT_STACK, "s", 1024),
    (Resource::RLIMIT_AS, "v", 1024),
];

pub fn limits() -> impl Iterator<Item = Limit> {
    LIMITS.into_iter().filter_map(|(resource, letters, unit)| {
        let (soft, _) = getrlimit(resource).ok()?;
        let value =
            if soft == RLIM_INFINITY { "unlimited".into() } else { (soft / unit).to_string() };
        Some(Limit { letters, value })
    })
}

/// In octal. It can only be read by setting it.
pub fn umask() -> String {
    let mask = stat::umask(Mode::all());
    stat::umask(mask);
    format!("{:03o}", mask.bits())
}
