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
mod facts;
mod faults;
mod finding;
mod fuzzed;
mod hooks;
mod init;
mod install;
mod layers;
mod loader;
mod lookup;
mod manual;
mod mpi;
mod ood;
mod policies;
mod policy_doctor;
mod promises;
mod recorded;
mod released;
mod remote;
mod replay;
mod requests;
mod rollout;
mod rules;
mod schedulers;
mod scope;
mod sizes;
mod slurm;
mod trials;
mod values;
