//! `replay`: evaluates each logged call again under another profile, and submits nothing.

mod caller;
mod input;
mod older_lines;
mod outcome;
mod source;
mod tally;

use super::cli::{Format, ReplayInput};
use super::commands;
use super::output::Report;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::presets;
use crate::profile::Profile;
use outcome::Replayer;
use tally::Tally;

pub fn report(
    source: &Source,
    input: &ReplayInput,
    format: Format,
    env: &Environment,
) -> Result<Report> {
    let env = &commands::env_for_checks(env);
    let profile = Profile::parse(source, env, presets::NAMES)?;
    let mut replayer = Replayer::new(&profile, env);
    let mut tally = Tally::new(&profile);
    let damaged = input::each_line(&input.files, |line| replayer.replay(line, |it| tally.add(it)))?;
    Ok(tally.report(damaged, format))
}
