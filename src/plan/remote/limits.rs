//! Reads the caller's umask and soft resource limits, which a job inherits, and formats them for
//! the remote shell's `umask` and `ulimit`.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::stat::{self, Mode};

/// The arguments for one call of `ulimit`.
pub struct Limit {
    /// The option letters to try in turn, separated by spaces. There may be several because shells
    /// differ: bash has `-u` where dash has `-p`.
    pub letters: &'static str,
    pub value: String,
}

/// Each resource with its option letters and the size of the unit in which `ulimit` counts it.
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

/// Returns the umask in octal. The system call can only read the mask by setting it, so the mask is
/// restored at once.
pub fn umask() -> String {
    let mask = stat::umask(Mode::all());
    stat::umask(mask);
    format!("{:03o}", mask.bits())
}
