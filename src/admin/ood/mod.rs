//! The `ood` subcommand, which prints or checks the `v2.job` section of an Open OnDemand cluster
//! file.
//!
//! Open OnDemand is called "the portal" in this module. The section selects the portal's adapter
//! for a scheduler and tells it where the scheduler's commands are, so it decides whether the
//! portal calls hpcshim's links.

mod check;
mod cluster_file;
mod print;
mod safe_load;
mod setup;
mod yaml;

pub use check::check;
pub use print::{Style, print};
