//! Installs the printed script in the lab's qmaster, and takes it out again.

use std::ffi::OsStr;
use std::fs;

use super::super::policy::{RESOURCE_NAMES, as_manager, profile, site_with};
use super::super::request::real;
use crate::faults::Deployment;
use crate::lab;
use crate::support::{Outcome, Site};

pub struct Hook {
    pub files: Deployment,
    configuration_before: String,
    messages_before: usize,
}

/// Changes one line of the global configuration.
pub fn configure(name: &str, value: &str) {
    as_manager(&format!(
        "qconf -sconf | sed -z 's/\\\\\\n *//g' | sed '/^#/d; s|^{name} .*|{name} {value}|' >global
         qconf -Mconf global"
    ));
}

/// Returns a whole profile for the lab.
pub fn policy(settings: &str) -> String {
    profile(&format!("{RESOURCE_NAMES}\n{settings}"))
}

/// Returns a site of the lab's user, in a cluster that has the further queues and resources.
pub fn user() -> Site {
    site_with(|_| "")
}

/// Submits a held job with the real qsub.
pub fn submit(site: &Site, options: &[impl AsRef<OsStr>]) -> Outcome {
    let options = options.iter().map(AsRef::as_ref);
    let args: Vec<_> = options.chain(["-b", "y", "true"].map(OsStr::new)).collect();
    site.run_with(&format!("{} -terse -h", real("qsub")), &args)
}

fn messages() -> Vec<u8> {
    fs::read(lab("LAB_SGE_MESSAGES")).unwrap()
}

impl Hook {
    pub fn install(settings: &str, on_error: &str) -> Self {
        let files = Deployment::new(&lab("LAB_TMP"), &policy(""));
        files.site.write_bytes("jsv", &files.enforce(on_error).bytes);
        files.site.chmod("jsv", 0o755);
        files.replace_profile(&policy(settings));
        let configuration_before = as_manager("qconf -sconf | grep -v '^#'");
        configure("jsv_url", &files.site.fill("@/jsv"));
        Self { files, configuration_before, messages_before: messages().len() }
    }

    /// Returns what qmaster has logged since the hook was installed.
    pub fn new_messages(&self) -> String {
        String::from_utf8_lossy(&messages()[self.messages_before..]).into_owned()
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        self.files.site.write("global", &self.configuration_before);
        as_manager(&self.files.site.fill("qconf -Mconf @/global; qdel -u '*' || true"));
    }
}
