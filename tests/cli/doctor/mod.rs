//! The subcommands that diagnose a profile: `doctor` and `libs`.

pub mod findings;
mod loader;
mod rules;
mod trials;
