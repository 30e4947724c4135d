//! Slurm: sbatch, srun and salloc.
//!
//! `read.rs` leads through the reading, and `write.rs` through the writing. Comments name places in
//! Slurm's source from its `src` directory.

mod bracket;
mod client;
mod command_line;
pub mod conf;
pub mod constraint;
mod directives;
mod drmaa;
pub mod drmaa_conf;
mod examine;
mod export;
mod expression;
mod fields;
mod foreign;
mod input;
mod licenses;
mod memory;
mod options;
mod pbs_resources;
mod quantity;
mod read;
mod request;
mod size;
mod step;
mod translated;
mod trials;
mod variables;
mod vocabulary;
mod write;

use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
use crate::family::{
    Abilities, Configuration, Constraints, Family, Helper, Installation, Launcher, Licensing,
    Scheduler, Starts,
};
use client::Client;
use constraint::SiteConstraint;

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "slurm",
        title: "Slurm",
        commands: "sbatch srun salloc squeue scontrol sinfo scancel sacct sacctmgr sattach sbcast \
            scrontab sdiag sprio sreport sshare sstat strigger sview swait",
        launchers: &[
            launcher(&Client::Sbatch, Starts::Batch),
            Launcher {
                outranks_listed_values: true,
                ..launcher(&Client::Srun, Starts::SessionOrStep)
            },
            // Under LaunchParameters=use_interactive_step (salloc/opt.c,
            // `_salloc_default_command`).
            Launcher {
                helpers: &[Helper::ClientBeside("srun")],
                ..launcher(&Client::Salloc, Starts::Session)
            },
        ],
        client_variables: "SLURM_ SBATCH_ SALLOC_ SRUN_ SQUEUE_ SINFO_ SCANCEL_ SCONTROL_ SACCT_ \
            SPRIO_ SREPORT_ SBCAST_",
        reads_input: input::is_read,
        is_in: |programs| programs.has_any("sbatch srun squeue"),
        trials: trials::TRIALS,
    },
    job_id_variable: step::JOB_ID,
    abilities: Abilities {
        constraints: Some(Constraints {
            parse: |layers| Ok(Box::new(SiteConstraint::of_layers(layers)?)),
            of_job: step::constraints_of_job,
        }),
        licensing: Licensing::Counted,
        has_site_options: true,
    },
    drmaa: Drmaa::ReadsDefaults { carry: drmaa::carry, forwards: false },
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "slurm",
        commands: &["sbatch", "squeue", "scontrol", "scancel", "sinfo", "sacct", "sacctmgr"],
        directory_key: "bin",
        below: "",
        exports_nothing_by: Some("--export=NONE"),
        reads_overrides: true,
        misleading_variable: None,
        variables: &[KeyVariable { key: "conf", variable: "SLURM_CONF" }],
        own_library: None,
    },
};

const fn launcher(client: &'static Client, starts: Starts) -> Launcher {
    Launcher {
        names: client.name(),
        shares_name: false,
        starts,
        helpers: &[],
        outranks_listed_values: false,
        grammar: client,
        vocabulary: Some(client),
    }
}

fn find_configuration(installation: &Installation) -> Configuration {
    let file = installation.find("etc/slurm.conf").or(installation.find("slurm.conf"));
    Configuration::default().with("SLURM_CONF", file)
}
