//! The machine that the manual describes, with a Slurm in `/opt/slurm` and a home in `/home/me`.

use std::process::Command;
use std::sync::Once;

use crate::in_slurm::{administer, cancel_all};
use crate::lab;
use crate::support::{Site, binary, must};

/// Where the binary under test is. The server's hook needs it in a directory of root's.
pub const BIN: &str = "/opt/bin";
/// Each page gets these directories empty. The mounts are visible only inside the lab.
const EMPTIED: &str = "/opt /home /var/log";

pub struct Host {
    /// Makes the reader's calls.
    pub site: Site,
}

impl Host {
    /// The reader is whoever makes the calls of `site`, and owns `/home/me` and `/opt/hpcshim`.
    pub fn new(mut site: Site) -> Self {
        static OPENED: Once = Once::new();
        OPENED.call_once(|| {
            administer("scontrol create PartitionName=gpu Nodes=ALL");
            administer("scontrol create PartitionName=long Nodes=ALL");
        });
        let reader = site.run("/usr/bin/id -u").ok().stdout.trim().to_owned();
        let (prefix, binary) = (lab("LAB_PREFIX"), binary());
        // The binary is opened first, because the checkout may be below one of the mounts.
        as_root(&format!(
            "exec <'{}'
            for directory in {EMPTIED}; do mount -t tmpfs -o mode=755 lab $directory; done
            install -D /dev/stdin {BIN}/hpcshim
            cp -a {prefix} /opt/slurm
            sed -i 's|{prefix}|/opt/slurm|' /opt/slurm/etc/slurm.conf
            patchelf --set-rpath /opt/slurm/lib/slurm /opt/slurm/bin/*
            install -d -o {reader} /home/me /opt/hpcshim
            echo '#!/bin/sh' | tee /home/me/job.sh >/opt/hpcshim/job.sh",
            binary.display()
        ));
        site.set("HOME", "/home/me");
        site.set("PATH", &format!("/opt/slurm/bin:{BIN}:/usr/bin:/bin"));
        // A real build has the place of its slurm.conf compiled in.
        site.set("SLURM_CONF", "/opt/slurm/etc/slurm.conf");
        Self { site }
    }

    /// Returns a host for a page whose Slurm works without a repair.
    pub fn with_healthy_slurm(site: Site) -> Self {
        let mut host = Self::new(site);
        host.site.set("LD_LIBRARY_PATH", "/opt/slurm/lib");
        host
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        as_root(&format!("umount --lazy {EMPTIED}"));
        cancel_all(&self.site);
    }
}

#[track_caller]
pub fn as_root(commands: &str) {
    must(Command::new("bash").args(["-ec", commands]));
}
