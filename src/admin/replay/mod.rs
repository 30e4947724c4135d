//! `replay`: evaluates recorded calls again under another profile, and submits nothing.
//!
//! `input.rs` reads the files in blocks. `log/` or `sacct/` makes calls of those, and evaluates
//! each to a `Verdict`. `workers.rs` spreads that over the cores, each with a `Tally` of its own,
//! and `summary.rs` prints their sum.

mod input;
mod log;
mod rule_cache;
mod sacct;
mod summary;
mod tally;
mod verdict;
mod workers;

use super::cli::{Format, ReplayInput};
use super::commands;
use super::output::Report;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use input::Input;
use summary::Summary;

pub fn report(
    source: &Source,
    options: &ReplayInput,
    format: Format,
    env: &Environment,
) -> Result<Report> {
    let env = &commands::env_for_checks(env);
    let input = Input::new(&options.files, options.sacct)?;
    let tally = match options.sacct {
        true => sacct::replay(source, env, input, &options.columns)?,
        false => log::replay(source, env, input)?,
    };
    Ok(Summary { tally, options }.report(format))
}
