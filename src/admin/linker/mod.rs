//! A model of glibc's dynamic loader, which `libs`, `doctor` and `init` use. It works out which
//! libraries and plugins would be loaded for a Plan, without running any of them.
//!
//! The entry point is `survey`, which returns a tree of `Library` nodes. `process.rs` implements
//! the loader's search, and `plugins.rs` knows what programs open later with dlopen(3).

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

pub use library::{Library, LoadReason, MixedSuite, Plugin, PluginNeed, SearchPlace, State, Visit};
pub use nearby::LibraryFinder;
pub use plugins::PMIX_LIBRARY;
pub use suite::{Suite, UCX};
pub use survey::survey;
pub use system::System;
