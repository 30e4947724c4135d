//! Finds start-up files on a remote host that print, or that read their input.
//!
//! sshd runs every command through the user's shell, which reads a file such as .bashrc first. What
//! that prints reaches the caller as if the command had printed it, because hpcshim has replaced
//! itself with ssh and cannot filter it.

use std::collections::BTreeSet;
use std::process::Command as Process;

use super::failure::quoted_lines;
use super::linked::LinkedCommand;
use crate::admin::commands::{Command, dry_call};
use crate::admin::findings::{Findings, Severity};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::plan;

/// A program that every host has, and that does nothing.
pub const NO_OP_PROGRAM: &[u8] = b"/bin/true";

/// Returns one call of `NO_OP_PROGRAM` for each distinct way in which the remote commands log in:
/// by their ssh command line, and with or without `remote.login`.
pub fn calls<'a>(
    linked: &'a [LinkedCommand<'a>],
    env: &Environment,
) -> Vec<(&'a Command<'a>, Process)> {
    let mut seen = BTreeSet::new();
    let call_for = |command: &'a Command<'a>| {
        let mut settings = command.settings.clone();
        settings.target = None;
        plan::clear_argument_edits(&mut settings);
        let call = dry_call(NO_OP_PROGRAM, &[], env);
        let mut exec = plan::plan_without_rules(command.profile, &settings, call).ok()?.exec;
        // A real call's input begins with empty lines, as answers for a start-up file that reads.
        // They are removed here, so that such a file makes the trial fail and is reported.
        for input in &mut exec.inputs {
            input.content = input.content.whole().ok()?.trim_ascii_start().to_vec().into();
        }
        let logs_in = settings.remote.as_ref()?.value.login;
        seen.insert((exec.argv.clone(), logs_in)).then_some((command, exec.to_command().ok()?))
    };
    let remote =
        linked.iter().filter(|it| it.plan.is_some() && it.command.settings.remote.is_some());
    remote.map(|it| it.command).filter_map(call_for).collect()
}

/// Reports whatever a login from `calls` has printed. Text on standard output is an error, because
/// it corrupts the job id in `$(sbatch ...)`. Text on standard error is only a warning.
pub fn check_output(command: &Command, stdout: &[u8], stderr: &[u8], findings: &mut Findings) {
    let at = command.settings.remote.as_ref().map(|remote| remote.at);
    for (severity, printed, place) in [
        (Severity::Error, stdout, "into the output of every command, such as a job's id"),
        (Severity::Warning, stderr, "on the standard error of every command"),
    ] {
        if !printed.is_empty() {
            let cause =
                format!("the login to the remote host prints {place}{}", quoted_lines(printed));
            let fix = "let the start-up files there print only in an interactive shell. \
                In .bashrc, put this above what prints:\ncase $- in *i*) ;; *) return ;; esac";
            findings.add(severity, "remote-login", Error::new(cause).at_if_known(at).fix(fix));
        }
    }
}
