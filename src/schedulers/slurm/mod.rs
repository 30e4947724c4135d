//! Slurm: sbatch, srun and salloc.
//!
//! `parse.rs` turns a call into a request, `semantics.rs` says what the request means,
//! `changes.rs` works out what a site's value changes, and `write.rs` spells the changes. Comments
//! cite Slurm's source relative to its `src` directory.

mod bracket;
mod changes;
mod clashes;
mod command_line;
pub mod conf;
pub mod constraint;
mod counts;
mod directives;
mod drmaa;
pub mod drmaa_conf;
mod examine;
mod export;
mod expression;
mod foreign;
mod gres;
mod hosts;
mod input;
mod job_constraint;
mod licenses;
mod lists;
mod mail;
mod merge;
mod multi_prog;
mod notation;
mod options;
mod parse;
mod pbs_resources;
mod prefix;
mod quantity;
mod rivals;
mod semantics;
mod server;
mod size;
mod task_count;
mod trials;
mod write;

use crate::family::drmaa::Drmaa;
use crate::family::portal::{Adapter, KeyVariable};
use crate::family::server::Enforcement;
use crate::family::{
    Abilities, Configuration, Constraints, Family, Helper, Installation, Launcher, Licensing,
    Scheduler, Starts,
};
use crate::grammar::Grammar;
use constraint::SiteConstraint;
use options::Client;

pub static SCHEDULER: Scheduler = Scheduler {
    family: Family {
        name: "slurm",
        title: "Slurm",
        commands: "sbatch srun salloc squeue scontrol sinfo scancel sacct sacctmgr sattach sbcast \
            scrontab sdiag sprio sreport sshare sstat strigger sview swait",
        launchers: &[
            launcher(&Client::Sbatch, Starts::Batch),
            Launcher {
                env_overrides_listed_values: true,
                ..launcher(&Client::Srun, Starts::SessionOrStep)
            },
            // salloc runs srun under LaunchParameters=use_interactive_step (salloc/opt.c,
            // `_salloc_default_command`).
            Launcher {
                helpers: &[Helper::ClientBeside("srun")],
                ..launcher(&Client::Salloc, Starts::Session)
            },
        ],
        client_variables: "SLURM_ SBATCH_ SALLOC_ SRUN_ SQUEUE_ SINFO_ SCANCEL_ SCONTROL_ SACCT_ \
            SPRIO_ SREPORT_ SBCAST_",
        reads_input: input::is_read,
        is_installed_in: |programs| programs.has_any("sbatch srun squeue"),
        trials: trials::TRIALS,
    },
    job_id_variable: options::JOB_ID,
    abilities: Abilities {
        constraints: Some(Constraints {
            options: &["constraint", "prefer"],
            validate: |layers| SiteConstraint::of_layers(layers).map(drop),
            add_to_job: job_constraint::add_to_job,
            step_repeats_job: job_constraint::step_repeats_job,
            add_to_step: job_constraint::add_to_step,
        }),
        licensing: Licensing::Counted,
    },
    drmaa: Drmaa::ReadsDefaults { build_defaults: drmaa::build_defaults, forwards: false },
    enforcement: Enforcement::Hook(&server::HOOK),
    find_configuration,
    examine: examine::examine,
    catalogue: examine::catalogue,
    portal: Adapter {
        name: "slurm",
        commands: &["sbatch", "squeue", "scontrol", "scancel", "sinfo", "sacct", "sacctmgr"],
        directory_key: "bin",
        subdirectory: "",
        no_export_option: Some("--export=NONE"),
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
        env_overrides_listed_values: false,
        grammar: Grammar::Job(client),
    }
}

fn find_configuration(installation: &Installation) -> Configuration {
    let file = installation.find("etc/slurm.conf").or(installation.find("slurm.conf"));
    Configuration::default().with("SLURM_CONF", file)
}
