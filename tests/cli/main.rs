//! The binary as its users see it, with compiled probes in place of the real programs.

#[path = "../support/mod.rs"]
mod support;

mod bad_profiles;
mod call_log;
mod capture;
mod doctor;
mod drmaa;
mod environment;
mod explain;
mod faults;
mod finding;
mod fuzzed;
mod init;
mod install;
mod layers;
mod loader;
mod lookup;
mod manual;
mod mpi;
mod ood;
mod promises;
mod recorded;
mod remote;
mod requests;
mod rollout;
mod schedulers;
mod scope;
mod slurm;
