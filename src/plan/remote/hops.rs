//! `HPCSHIM_HOPS`, which lets a call go through the remote host's own links without ever looping.
//!
//! The setup script skips a link whose profile has been applied already. It recognises such a
//! profile by a checksum of each of its files, because neither a path nor a device number means the
//! same on two hosts. Any other link, and any script, may lead to ssh again, and so gets this
//! variable. Its value is `PID:COUNT:CHECKSUM...`: the remote shell's pid, the number of
//! connections so far, and the checksum of each profile file that has been applied.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpid, getppid};

use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::profile::{Expander, Profile};

const VARIABLE: &[u8] = b"HPCSHIM_HOPS";
const MAX_COUNT: u32 = 8;

/// The ssh connections and the profiles that a call has passed through, which the setup script
/// needs in order to avoid a loop.
pub struct Hops {
    /// The number of ssh connections, including the one that is about to be made.
    count: u32,
    /// The checksum of each file of each profile that has been applied to the call.
    applied: Vec<u32>,
    pub includes: Vec<Include>,
}

/// An item of `include` in this host's profile. A remote file with the same text has the same item,
/// but the item may lead to another file there, so the setup script follows it.
pub struct Include {
    /// The checksum of the file that has the item.
    pub parent: u32,
    /// Whether the item begins with a tilde. `path` is then the part behind the tilde.
    pub is_below_home: bool,
    /// The path with its variables expanded. A relative path stays relative.
    pub path: Word,
}

impl Hops {
    /// Adds this call's profile and connection to those that the caller's variable records.
    pub fn for_next_connection(profile: &Profile, env: &Environment) -> Result<Self> {
        let (count, mut applied) = inherited_hops(env).unwrap_or_default();
        if count >= MAX_COUNT {
            let cause =
                format!("the call has gone through ssh {MAX_COUNT} times, so it is in a loop");
            return Err(Error::new(cause).fix("set `bin` to the real program's directory there"));
        }
        applied.extend(profile.files().map(|file| checksum(file.text())));
        let mut includes = Vec::new();
        for item in profile.includes() {
            // Under `HPCSHIM_BYPASS`, the profile may have an item that cannot be expanded.
            let mut path = Expander::new(env).value(&item).unwrap_or_default();
            if path.is_empty() {
                continue;
            }
            let is_below_home = item.text == "~" || item.text.starts_with("~/");
            if is_below_home {
                path.drain(..env.get(b"HOME").unwrap_or_default().len());
            }
            let parent = checksum(item.at.source().text());
            includes.push(Include { parent, is_below_home, path });
        }
        Ok(Self { count: count + 1, applied, includes })
    }

    /// Returns the variable's value without the pid, which only the remote shell knows.
    pub fn value(&self) -> String {
        let checksums = self.applied.iter().map(|checksum| format!(":{checksum}"));
        self.count.to_string() + &checksums.collect::<String>()
    }
}

/// Returns the count and the checksums from the caller's `HPCSHIM_HOPS`.
///
/// A job inherits the variable, but its own calls must start afresh. So the checksums are kept only
/// if the remote shell that set the variable is this process or its parent. If that shell is
/// another live process, a wrapper may be looping, so the count alone is kept. If the shell has
/// ended, the variable is ignored.
fn inherited_hops(env: &Environment) -> Option<(u32, Vec<u32>)> {
    let fields = str::from_utf8(env.get(VARIABLE)?).ok()?.split(':');
    let fields: Vec<u32> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let &[pid, count, ref applied @ ..] = fields.as_slice() else { return None };
    let shell = Pid::from_raw(pid.try_into().ok().filter(|&pid| pid > 0)?);
    // The shell becomes the program, or stays as its parent to remove a script that was sent.
    if shell == getpid() || shell == getppid() {
        return Some((count, applied.to_vec()));
    }
    (kill(shell, None) != Err(Errno::ESRCH)).then_some((count, Vec::new()))
}

/// Returns the POSIX checksum that `tr -d '\r' | cksum` prints for this text. Carriage returns are
/// left out on both hosts, because hpcshim drops some of them when it reads a profile.
fn checksum(text: &str) -> u32 {
    const POLYNOMIAL: u32 = 0x04c1_1db7;
    let add = |sum: u32, byte: u8| {
        (0..8).fold(sum ^ u32::from(byte) << 24, |sum, _| (sum << 1) ^ ((sum >> 31) * POLYNOMIAL))
    };
    let bytes = || text.bytes().filter(|&byte| byte != b'\r');
    let (mut sum, mut length) = (bytes().fold(0, add), bytes().count());
    while length != 0 {
        (sum, length) = (add(sum, length as u8), length >> 8);
    }
    !sum
}
