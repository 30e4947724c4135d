//! The subcommands that diagnose a profile: `doctor` and `libs`.

pub mod findings;
mod hiding;
mod libs;
mod loader;
mod rules;
mod trials;
