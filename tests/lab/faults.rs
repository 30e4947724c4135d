//! The faults that a server's hook must survive, for the tests of any scheduler.
//!
//! Some of them mount something, so they work only inside a lab, which has mounts of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{OpenOptionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::fcntl::OFlag;

use crate::support::{Outcome, Site, binary, must};

pub const BINARY: &str = "bin/hpcshim";
pub const PROFILE: &str = "etc/policy.toml";
/// The time within which a server must have its answer, whatever has gone wrong.
pub const DEADLINE: Duration = Duration::from_secs(2);
/// Only a profile that tests a group needs the name service for an account that is in /etc.
pub const GROUP_RULE: &str = "[[rule]]\nwhen = { group = 'nogroup' }\nrefuse = 'Not for you.'\n";

const NAME_SERVICE: [&str; 2] = ["/usr/bin/getent", "/usr/bin/id"];

/// A copy of hpcshim and a profile that belong to root, as on a server.
pub struct Deployment {
    pub site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    BrokenProfile,
    MissingProfile,
    ProfileOfAUser,
    MissingBinary,
    KilledBinary,
    SilentBinary,
    Rubbish,
    CutAnswer,
    HangingDisk,
    /// This needs `GROUP_RULE` in the profile.
    HangingNameService,
}

impl Fault {
    pub const ALL: [Self; 10] = [
        Self::BrokenProfile,
        Self::MissingProfile,
        Self::ProfileOfAUser,
        Self::MissingBinary,
        Self::KilledBinary,
        Self::SilentBinary,
        Self::Rubbish,
        Self::CutAnswer,
        Self::HangingDisk,
        Self::HangingNameService,
    ];
}

impl Deployment {
    pub fn new(parent: &str, profile: &str) -> Self {
        let deployment = Self { site: Site::below(parent.as_ref()) };
        deployment.site.copy_program(&binary(), BINARY);
        deployment.replace_profile(profile);
        deployment
    }

    /// Renames a new file over the profile, as a tool for configuration management does.
    pub fn replace_profile(&self, text: &str) {
        self.site.write("etc/draft", text);
        fs::rename(self.site.path("etc/draft"), self.site.path(PROFILE)).unwrap();
    }

    /// Runs `enforce`, which must succeed. The hook is on its standard output.
    pub fn enforce(&self, on_error: &str) -> Outcome {
        let outcome =
            self.site.run(&format!("{BINARY} enforce --on-error {on_error} -p {PROFILE}"));
        outcome.exits(0);
        outcome
    }

    /// Runs `action` while the fault lasts. The fault is repaired even if `action` panics.
    pub fn with_fault<T>(&self, fault: Fault, action: impl FnOnce() -> T) -> T {
        let site = &self.site;
        let replace_binary = |script: &str| {
            let original = SetAside::new(site.path(BINARY));
            site.script(BINARY, script);
            original
        };
        let replace_profile = |text: &str| {
            let original = SetAside::new(site.path(PROFILE));
            site.write(PROFILE, text);
            original
        };
        let _repair: Box<dyn Send> = match fault {
            Fault::BrokenProfile => Box::new(replace_profile("[[rule]\nwhen = {")),
            Fault::MissingProfile => Box::new(SetAside::new(site.path(PROFILE))),
            Fault::ProfileOfAUser => {
                let original = replace_profile(&site.read(PROFILE));
                chown(site.path(PROFILE), Some(61000), None).unwrap();
                Box::new(original)
            }
            Fault::MissingBinary => Box::new(SetAside::new(site.path(BINARY))),
            Fault::KilledBinary => Box::new(replace_binary("kill -KILL $$")),
            Fault::SilentBinary => Box::new(replace_binary("exit 0")),
            Fault::Rubbish => Box::new(replace_binary(
                "printf '%%s%%n\\377\\000\\n'; /usr/bin/head -c 200000 \"$0.original\"",
            )),
            Fault::CutAnswer => {
                Box::new(replace_binary("\"$0.original\" \"$@\" | /usr/bin/head -c -3"))
            }
            Fault::HangingDisk => Box::new(HangingDisk::over(&site.path("etc"))),
            Fault::HangingNameService => {
                site.script("hang", "exec /usr/bin/sleep 30");
                Box::new(NAME_SERVICE.map(|program| {
                    must(Command::new("mount").arg("--bind").arg(site.path("hang")).arg(program));
                    Mounted(program.into())
                }))
            }
        };
        action()
    }
}

/// A file that has the suffix `.original` until this is dropped.
struct SetAside(PathBuf);

impl SetAside {
    fn new(path: PathBuf) -> Self {
        fs::rename(&path, path.with_extension("original")).unwrap();
        Self(path)
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        fs::rename(self.0.with_extension("original"), &self.0).unwrap();
    }
}

/// A mount point, which is unmounted when this is dropped.
struct Mounted(PathBuf);

impl Drop for Mounted {
    fn drop(&mut self) {
        must(Command::new("umount").args(["--lazy", "--no-canonicalize"]).arg(&self.0));
    }
}

/// A FUSE file system that takes each request and never answers it. This is the worst kind of
/// hang: once a request has been taken, not even SIGKILL ends the process that made it.
pub struct HangingDisk {
    stop: Sender<()>,
    server: Option<JoinHandle<()>>,
    _mount: Mounted,
}

impl HangingDisk {
    pub fn over(directory: &Path) -> Self {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlag::O_NONBLOCK.bits());
        let mut device = options.open("/dev/fuse").expect("this test needs FUSE");
        let mut mount = Command::new("mount");
        mount.args(["--internal-only", "--no-canonicalize", "-t", "fuse", "-o"]);
        mount.args(["fd=0,rootmode=40000,user_id=0,group_id=0,allow_other", "hanging"]);
        must(mount.arg(directory).stdin(device.try_clone().unwrap()));

        let (stop, stopped) = channel();
        let server = std::thread::spawn(move || {
            let mut request = vec![0; 1 << 16];
            while stopped.recv_timeout(Duration::from_millis(5)) == Err(RecvTimeoutError::Timeout) {
                if device.read(&mut request).is_ok() && request[4..8] == FUSE_INIT.to_ne_bytes() {
                    device.write_all(&answer_to_init(&request)).unwrap();
                }
            }
        });
        Self { stop, server: Some(server), _mount: Mounted(directory.to_owned()) }
    }
}

impl Drop for HangingDisk {
    /// The thread closes the device, which makes every waiting request fail.
    fn drop(&mut self) {
        self.stop.send(()).unwrap();
        self.server.take().unwrap().join().unwrap();
    }
}

const FUSE_INIT: u32 = 26;

/// The kernel sends no other request before this one is answered. The answer is its own length, no
/// error, the request's id, the protocol's version 7.22, and zeros for every option.
fn answer_to_init(request: &[u8]) -> Vec<u8> {
    let [length, error, major, minor] = [40, 0, 7, 22].map(u32::to_ne_bytes);
    [&length[..], &error, &request[8..16], &major, &minor, &[0; 16]].concat()
}
