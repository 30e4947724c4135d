//! The administrator's tool, which runs when the binary is called as `hpcshim`.
//!
//! Each subcommand has a module that returns a `Report`, and `main` prints that report. No other
//! module of the library imports this one.

mod as_server;
mod capture;
mod cli;
mod clients;
mod commands;
mod doctor;
mod enforce;
mod explain;
mod find_profile;
mod findings;
mod generate;
mod init;
mod installation;
mod libs;
mod linker;
mod links;
mod ood;
mod output;
mod paths;
mod remove_setting;
pub mod replay;
mod sample;
pub mod test;
mod variants;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use clap::Parser;

use crate::base::bytes::{Bytes, lossy};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::invocation::Invocation;
use crate::server::{self, Server};
use crate::shim;
use crate::sys::{Process, without_write_signals};
use cli::{Cli, Subcommand};
pub use cli::{Format, ReplayInput};
use output::Report;

/// The exit status of a subcommand that found problems, or could not do its work.
const PROBLEMS: u8 = 1;

/// Runs a subcommand and returns its exit status. A successful `run` does not return.
#[cold]
#[inline(never)]
pub fn main(process: &Process, called: &Invocation) -> u8 {
    let env = Environment::new(&process.environ);
    // The server waits for this, so no command-line parser is built. Installed hooks have these
    // arguments in them, which must therefore keep their meaning in every release.
    if let [_, b"judge", preset, profile] = process.args[..] {
        // HPCSHIM_LOG is ignored, because a trace would get into the answer.
        let answer = shim::begin(&Environment::new(&[]))
            .and_then(|()| server::serve(Server::named(&lossy(preset))?, profile.as_path(), &env));
        return finish(answer.map(Report::fine));
    }
    let subcommand =
        match Cli::try_parse_from(process.args.iter().map(|arg| OsStr::from_bytes(arg))) {
            Ok(cli) => cli.subcommand,
            Err(usage) => {
                let _ = without_write_signals(|| usage.print());
                return usage.exit_code() as u8;
            }
        };
    if let Subcommand::Run { profile, command } = &subcommand {
        let (name, args) = command.split();
        let Err(error) =
            shim::begin(&env).and_then(|()| shim::run(&profile.read(&env)?, name, &args, &env));
        return error.report();
    }
    finish(shim::begin(&env).and_then(|()| report(subcommand, called, &env)))
}

/// Prints a subcommand's report or its error, and returns the exit status.
fn finish(report: Result<Report>) -> u8 {
    match report.and_then(|report| report.print().map(|()| report.is_fine)) {
        Ok(true) => 0,
        Ok(false) => PROBLEMS,
        Err(error) => {
            error.report();
            PROBLEMS
        }
    }
}

fn report(subcommand: Subcommand, called: &Invocation, env: &Environment) -> Result<Report> {
    match subcommand {
        Subcommand::Install { profile, options } => {
            links::install(&profile.read(env)?, &options, called, env)
        }
        Subcommand::Uninstall { dir } => links::uninstall(&dir),
        Subcommand::Run { .. } => unreachable!("run replaces the process, and has no report"),
        Subcommand::Explain { profile, format, machine, options, command } => {
            explain::report(&profile, &command, &options, format, machine.machine(), env)
        }
        Subcommand::Test { profile, format, files } => {
            test::report(profile.read(env)?, &files, format)
        }
        Subcommand::Replay { profile, format, input } => {
            replay::report(&profile.read(env)?, &input, format, env)
        }
        Subcommand::Enforce { profile, on_error } => {
            enforce::report(profile.read(env)?, on_error, called, env)
        }
        Subcommand::Init { prefix } => init::report(&prefix, env),
        Subcommand::Capture { text } => capture::report(&text),
        Subcommand::Doctor { profile, format, machine } => {
            Ok(doctor::report(profile.read(env), format, machine.machine(), env))
        }
        Subcommand::Libs { profile, format, all, command } => {
            let detail = if all { libs::Detail::All } else { libs::Detail::Relevant };
            libs::report(&profile, &command, format, detail, env)
        }
        Subcommand::Ood { profile, check: Some(file), .. } => ood::check(&file, &profile, env),
        Subcommand::Ood { profile, bin_overrides, .. } => {
            let style = if bin_overrides { ood::Style::Overrides } else { ood::Style::Directory };
            ood::print(&profile.read(env)?, style, env)
        }
        Subcommand::Generate { dir } => generate::write_all(&dir),
    }
}
