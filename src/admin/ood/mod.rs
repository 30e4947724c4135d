//! `ood`: prints or checks the `v2.job` part of an Open OnDemand cluster file.

mod check;
mod cluster_file;
mod print;
mod safe_load;
mod site;
mod yaml;

pub use check::check;
pub use print::{Style, print};
