//! The inside of the `hpcshim` binary.
//!
//! This library is internal: it has no stable interface, and exists for the binary, its tests and
//! its fuzzers. The public interface is the command line and the profile. `docs/code.md` has a map.

pub mod admin;
pub mod base;
mod execute;
pub mod launchers;
pub mod plan;
pub mod preset;
pub mod profile;
pub mod shim;
#[allow(unsafe_code)]
pub mod sys;
