//! LSF: bsub.
//!
//! LSF's source is closed, so this module follows IBM's manual page for bsub, and the source of
//! volclava 2.2, an open relative.

mod directives;
mod options;
mod parse;
mod rusage;
mod semantics;
mod write;

use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, Word, show};
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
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
    find_configuration,
    examine,
    catalogue,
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
    Configuration::default()
        .with("LSF_ENVDIR", installation.find("lsf.conf").and_then(Path::parent))
        .with("LSF_BINDIR", beside_programs("bin"))
        .with("LSF_LIBDIR", beside_programs("lib"))
        .with("LSF_SERVERDIR", beside_programs("etc"))
}

/// Returns the options that request the licences, for a DRMAA application's native specification.
fn native_specification(licenses: &[License], _: &Submit) -> Vec<Word> {
    if licenses.is_empty() {
        return Vec::new();
    }
    vec![b"-R".to_vec(), rusage::section_for(licenses)]
}

/// Asks the cluster for its queues. bqueues prints a heading, and then one line for each queue that
/// begins with the queue's name.
fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let queue =
        |line: &[u8]| Some(Queue { name: line.words().next()?.to_vec(), ..Queue::default() });
    let queues =
        doctor.ask("bqueues -w").map(|it| it.fields(b'\n').skip(1).filter_map(queue).collect());
    Catalogue { queues, ..Catalogue::default() }
}

/// Checks that each licence is defined as a resource. Each line of `lsinfo -r` begins with the name
/// of a resource.
fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    for license in command.licenses {
        let Some(answer) = doctor.ask("lsinfo -r") else { return };
        let is_defined =
            answer.fields(b'\n').any(|line| line.words().next() == Some(&license.name));
        let total = if is_defined { LicenseTotal::Unknown } else { LicenseTotal::Undefined };
        let name = show(&license.name);
        let setup =
            format!("define {name} in lsf.shared, and its count in the cluster file's ResourceMap");
        doctor.check_license_total(license, total, &setup);
    }
}
