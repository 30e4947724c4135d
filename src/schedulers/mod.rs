//! One module for each scheduler. `docs/reference/code.md` says how to add one.

pub mod gridengine;
pub mod lsf;
pub mod pbs;
pub mod slurm;
pub mod torque;

use crate::family::Scheduler;

/// Every scheduler. The order matters when an installation is identified: any qsub passes for
/// TORQUE's, so the other schedulers with a qsub must come first.
pub const ALL: &[&Scheduler] = &[
    &slurm::SCHEDULER,
    &gridengine::SCHEDULER,
    &pbs::SCHEDULER,
    &torque::SCHEDULER,
    &lsf::SCHEDULER,
];
