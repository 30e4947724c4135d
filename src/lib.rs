//! The implementation of the `hpcshim` binary.
//!
//! This library is internal: it has no stable interface, and exists for the binary, its tests and
//! its fuzzers. The public interface is the command line and the profile.
//! `docs/reference/code.md` walks through one call, and says which module may import which.

pub mod admin;
pub mod base;
mod execute;
pub mod family;
pub mod grammar;
pub mod job;
mod mpi;
pub mod plan;
pub mod policy;
pub mod presets;
pub mod profile;
pub mod schedulers;
pub mod server;
pub mod shim;
#[allow(unsafe_code)]
pub mod sys;
