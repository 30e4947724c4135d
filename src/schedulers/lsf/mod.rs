//! LSF: bsub.
//!
//! LSF's source is closed, so this module follows IBM's manual page for bsub, and the source of
//! volclava 2.2, an open-source relative. The files and functions that comments name are
//! volclava's. The two differ in places, so `conf.rs` finds out which one is installed.

mod conf;
mod directives;
mod examine;
mod layout;
mod merge;
mod numbers;
mod options;
mod parse;
mod requirement;
mod rusage;
mod semantics;
mod server;
mod size;
mod values;
mod write;

use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, Word};
use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
use crate::family::server::Enforcement;
use crate::family::trial::{Diagnosis, Trial, Trials};
use crate::family::{
    Abilities, Configuration, Family, Installation, Launcher, Licensing, Scheduler, Starts,
};
use crate::grammar::Grammar;
use crate::job::License;
use crate::profile::Submit;

/// bsub cannot validate a job without submitting it, so `doctor` only checks that it starts.
const TRIALS: Trials = Trials {
    calls: &[Trial::start("bsub", "-V"), Trial::query("bqueues", "-w")],
    diagnoses: &[
        Diagnosis::broken(
            "something missing in lsf.conf",
            "the client's configuration is incomplete",
            "set env.LSF_SERVERDIR in the profile, or LSF_CONFDIR in lsf.conf",
        ),
        Diagnosis::broken(
            "lsf.conf",
            "the client lacks its configuration",
            "set env.LSF_ENVDIR in the profile",
        ),
        Diagnosis::server_is_down(
            "is down|not responding",
            "start LIM and mbatchd, or correct lsf.conf",
        ),
    ],
};

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "lsf",
        title: "LSF",
        commands: "bsub bjobs bkill bstop bresume bmod bpeek bqueues bhosts bhist bacct brequeue \
            bswitch btop bbot busers bparams blimits bwait lsid lsinfo lshosts lsload",
        launchers: &[Launcher {
            names: "bsub",
            shares_name: false,
            starts: Starts::Batch,
            helpers: &[],
            env_overrides_listed_values: false,
            grammar: Grammar::Job(&semantics::Bsub),
        }],
        client_variables: "LSF_ LSB_ BSUB_",
        reads_input: |_, _| false,
        is_installed_in: |programs| programs.has_any("bsub"),
        trials: TRIALS,
    },
    job_id_variable: "LSB_JOBID",
    abilities: Abilities { constraints: None, licensing: Licensing::Counted },
    drmaa: Drmaa::ReadsNoDefaults { native_specification },
    enforcement: Enforcement::Hook(&server::HOOK),
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "lsf",
        commands: &["bsub", "bjobs", "bstop", "bresume", "bkill"],
        directory_key: "bindir",
        subdirectory: "",
        no_export_option: None,
        reads_overrides: true,
        misleading_variable: Some("LSF_BINDIR"),
        variables: &[
            KeyVariable { key: "envdir", variable: "LSF_ENVDIR" },
            KeyVariable { key: "libdir", variable: "LSF_LIBDIR" },
            KeyVariable { key: "serverdir", variable: "LSF_SERVERDIR" },
        ],
        own_library: None,
    },
};

fn find_configuration(installation: &Installation) -> Configuration {
    let beside_programs = |name| -> Option<PathBuf> {
        let directory = installation.bin.with_file_name(name);
        if directory.is_dir() { Some(directory) } else { None }
    };
    let file = installation.find("lsf.conf");
    // The variable overrides lsf.conf, so it must name the directory that has eauth and esub. That
    // is `etc` on IBM's LSF, but `sbin` on volclava, whose `etc` contains the configuration.
    let in_file = file.and_then(|it| conf::setting("LSF_SERVERDIR", &std::fs::read(it).ok()?));
    let in_file = in_file.map(|it| it.as_path().to_owned()).filter(|it| it.is_dir());
    let with_eauth = beside_programs("sbin").filter(|it| it.join("eauth").exists());
    Configuration::default()
        .with("LSF_ENVDIR", file.and_then(Path::parent))
        .with("LSF_BINDIR", beside_programs("bin"))
        .with("LSF_LIBDIR", beside_programs("lib"))
        .with("LSF_SERVERDIR", in_file.or(with_eauth).or_else(|| beside_programs("etc")))
}

/// Returns the options that request the licences, for a DRMAA application's native specification.
fn native_specification(licenses: &[License], _: &Submit) -> Vec<Word> {
    let requests: Vec<Word> = licenses.iter().map(License::as_resource).collect();
    if requests.is_empty() { Vec::new() } else { vec!["-R".into(), rusage::section_for(&requests)] }
}
