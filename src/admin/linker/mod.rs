//! A model of glibc's dynamic linker, for `libs`, `doctor` and `init`: it works out what would be
//! loaded for a Plan, plugins included, and runs none of it. `survey.rs` is the way in.

mod context;
mod library;
mod nearby;
mod object;
mod plugins;
mod process;
mod slurm_plugins;
mod suite;
mod survey;
mod symbols;
mod system;

pub use library::{Library, Mixed, Place, Plugin, Rule, State, Usage, Visit};
pub use nearby::Nearby;
pub use plugins::PMIX_LIBRARY;
pub use suite::{Suite, UCX};
pub use survey::survey;
pub use system::System;
