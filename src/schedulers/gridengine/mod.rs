//! Grid Engine: qsub, qrsh, qsh and qlogin.
//!
//! Comments cite the source of Son of Grid Engine 8.1.9, relative to its `source` directory. A file
//! that ends in `.cc` is Open Cluster Scheduler's.

mod additions;
mod amount;
mod drmaa;
mod examine;
mod lists;
mod merge;
mod options;
mod parse;
mod patterns;
mod qconf;
mod queues;
mod ranges;
mod resources;
mod scope;
mod semantics;
mod server;
mod size;
mod values;
mod write;

use std::path::Path;

use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable, OwnLibrary};
use crate::family::server::Enforcement;
use crate::family::trial::{Diagnosis, Trial, TrialKind, Trials};
use crate::family::{
    Abilities, Configuration, Family, Installation, Launcher, Licensing, Scheduler, Starts,
};
use crate::grammar::Grammar;
use semantics::Client;

const TRIALS: Trials = Trials {
    calls: &[
        // A JSV of the client's can change `-w v`, which would make this a real job. The master
        // looks at `-hold_jid_ad` only for a real job, and rejects it there because the job is no
        // array and the id is invalid (daemons/qmaster/sge_job_verify.c, `sge_job_verify_adjust`).
        Trial {
            names: "qsub",
            args: "-w v -h -hold_jid_ad 0.0 -b y /bin/true",
            kind: TrialKind::DryRun { option: "-w" },
        },
        Trial::query("qstat", "-g c"),
    ],
    diagnoses: &[
        Diagnosis::broken(
            "SGE_ROOT|cell directory|bootstrap",
            "the client does not find the cluster's files",
            "set env.SGE_ROOT and env.SGE_CELL in the profile",
        ),
        Diagnosis::server_is_down(
            "unable to send message to qmaster|unable to contact qmaster|can't resolve",
            "start sge_qmaster, or correct env.SGE_QMASTER_PORT",
        ),
        Diagnosis::broken(
            "no submit host",
            "the master does not know this host",
            "add it with qconf -as",
        ),
        Diagnosis::only_this_call(
            "\"-hold_jid_ad\" option|job \"0.0\" not found",
            "a JSV has changed -w v, so the master could not say whether a queue takes the job",
            "let the JSV keep -w v; no job was created",
        ),
        Diagnosis::only_this_call(
            "no suitable queues",
            "no queue takes such a job",
            "give such jobs what they lack with submit.defaults, if they should run",
        ),
    ],
};

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "gridengine",
        title: "Grid Engine",
        commands: "qsub qrsh qsh qlogin qalter qresub qstat qdel qhold qrls qmod qconf qhost qacct \
            qselect qquota qrsub qrstat qrdel",
        launchers: &[
            Launcher { shares_name: true, ..launcher("qsub", &Client::Batch, Starts::Batch) },
            launcher("qrsh qlogin", &Client::Interactive, Starts::Session),
            launcher("qsh", &Client::Xterm, Starts::Session),
        ],
        client_variables: "SGE_",
        reads_input: |_, _| false,
        is_installed_in: |programs| programs.has_any("qsub") && programs.has_any("qconf qhost"),
        trials: TRIALS,
    },
    job_id_variable: "JOB_ID",
    abilities: Abilities { constraints: None, licensing: Licensing::Counted },
    drmaa: Drmaa::ReadsDefaults { build_defaults: drmaa::build_defaults, forwards: true },
    enforcement: Enforcement::Hook(&server::HOOK),
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "sge",
        commands: &["qsub", "qstat", "qhold", "qrls", "qdel"],
        directory_key: "bin",
        subdirectory: "",
        no_export_option: None,
        reads_overrides: true,
        misleading_variable: None,
        variables: &[KeyVariable { key: "sge_root", variable: "SGE_ROOT" }],
        own_library: Some(OwnLibrary {
            key: "libdrmaa_path",
            problem: "With `libdrmaa_path` the portal loads DRMAA in its own process, \
                where no link applies",
            fix: "Leave that key out, or set `sge_root` too and see that the library loads \
                without a profile.",
        }),
    },
};

const fn launcher(names: &'static str, client: &'static Client, starts: Starts) -> Launcher {
    Launcher {
        names,
        shares_name: false,
        starts,
        helpers: &[],
        env_overrides_listed_values: true,
        grammar: Grammar::Job(client),
    }
}

/// Derives SGE_ROOT and SGE_CELL from `$SGE_ROOT/$SGE_CELL/common/act_qmaster`, a file that every
/// cell has.
fn find_configuration(installation: &Installation) -> Configuration {
    let cell = installation.find("common/act_qmaster").and_then(|file| file.ancestors().nth(2));
    Configuration::default()
        .with("SGE_ROOT", cell.and_then(Path::parent))
        .with("SGE_CELL", cell.and_then(Path::file_name))
}
