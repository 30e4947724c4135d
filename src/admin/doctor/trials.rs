//! Tries the real programs with harmless calls, as their links would run them.
//!
//! The trials run concurrently. Their results take precedence over what the other checks predict.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command as Process, Stdio};
use std::time::Duration;

use nix::libc::SIGPIPE;

use super::failure::{self, Failure};
use super::linked::LinkedCommand;
use super::login::{self, NO_OP_PROGRAM};
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::bytes::{Bytes, Word};
use crate::base::children::{self, Leftovers, Limits};
use crate::base::environment::Environment;
use crate::base::error::{Result, Status};
use crate::base::list::PRELOAD;
use crate::family::trial::{Diagnosis, FailureKind, Trial, TrialKind};
use crate::plan::{self, Exec, Plan};
use crate::policy::{self, Call, Reading};

/// The time limit is long because Slurm's clients take ten seconds to give up on a controller, and
/// only then print the reason.
const LIMITS: Limits =
    Limits { time: Duration::from_secs(15), output: 16 << 20, leftovers: Leftovers::AreKilled };

/// What the trials have shown about the real programs. The checks of the libraries and of the
/// scheduler run afterwards, and use this to avoid false errors and needless waits.
#[derive(Default)]
pub struct TrialResults {
    /// The names of the commands whose trial has loaded every library that they need.
    pub loaded: BTreeSet<String>,
    /// Whether a query has failed, so that further queries of the scheduler would only fail too.
    pub has_failed_query: bool,
}

/// One trial of one command, planned and ready to run.
struct Attempt<'a> {
    /// The name of the attempt in messages, which is usually its command line in backticks.
    label: String,
    command: &'a Command<'a>,
    kind: TrialKind,
    diagnoses: &'static [Diagnosis],
    /// Under `[remote]`, a call that must run before `process`.
    prelude: Option<Process>,
    process: Process,
    /// The same request without the profile's additions, if the profile adds anything. It is run if
    /// `process` fails, to see whether the additions are the cause.
    plain: Option<Process>,
    /// Whether the attempt only logs in to a remote host, and so should print nothing.
    is_login: bool,
}

/// Runs a trial of each command that has one, and reports the failures.
pub fn check(linked: &[LinkedCommand], env: &Environment, findings: &mut Findings) -> TrialResults {
    let mut attempts = Vec::new();
    let mut seen = BTreeSet::new();
    for LinkedCommand { command, plan } in linked {
        let Some(plan) = plan else { continue };
        match trial_of(command, &plan.exec) {
            // An MPI has several names for one launcher, which needs to be tried only once.
            Some(_) if !seen.insert(trial_key(command, &plan.exec)) => {}
            Some((trial, diagnoses)) => match Attempt::of_client(command, trial, env) {
                Ok(attempt) => attempts.extend(attempt.map(|it| Attempt { diagnoses, ..it })),
                Err(error) => findings.error("plan", error),
            },
            None => attempts.extend(Attempt::of_library(command, plan)),
        }
    }
    for (command, process) in login::calls(linked, env) {
        let label = "the login to the remote host".into();
        attempts.push(Attempt { is_login: true, ..Attempt::new(label, command, process) });
    }
    run_attempts(attempts, findings)
}

/// Returns the trial for the command's program, and the diagnoses of its family.
fn trial_of(command: &Command, exec: &Exec) -> Option<(&'static Trial, &'static [Diagnosis])> {
    let role = command.role().with_program_at(exec.real_program());
    let trials = &role.preset?.family().trials;
    let for_name = |name: &[u8]| trials.calls.iter().find(|trial| name.is_one_of(trial.names));
    // A target with an unknown name may be any program, for which the trial might not be harmless.
    // It is tried by the link's name only if that is the name of a launcher.
    let trial = for_name(role.program).or(role.launcher.and(for_name(command.name.as_bytes())))?;
    Some((trial, trials.diagnoses))
}

/// Returns a key that is equal for two commands if one trial serves for both. It consists of the
/// program, its environment and its arguments.
fn trial_key(command: &Command, exec: &Exec) -> (Word, Vec<Word>) {
    let program = exec.real_program().as_path().canonicalize().unwrap_or_default();
    let is_mpi = command.role().preset.is_some_and(|preset| preset.is_mpi());
    let name = if is_mpi {
        program.into_os_string().into_encoded_bytes()
    } else {
        command.name.clone().into()
    };
    let variables = exec.env.variables().filter(|(name, _)| *name != b"HPCSHIM_GUARD");
    let variables = variables.map(|(name, value)| [name, value].concat());
    (name, variables.chain(exec.client_args().iter().cloned()).collect())
}

impl<'a> Attempt<'a> {
    fn new(label: String, command: &'a Command<'a>, process: Process) -> Self {
        let kind = TrialKind::Start;
        Self {
            label,
            command,
            kind,
            diagnoses: &[],
            prelude: None,
            process,
            plain: None,
            is_login: false,
        }
    }

    /// Plans a trial of a client or a launcher. Returns `None` if the profile's arguments or values
    /// could turn the trial into real work.
    fn of_client(
        command: &'a Command<'a>,
        trial: &Trial,
        env: &Environment,
    ) -> Result<Option<Self>> {
        let (name, Command { profile, settings, .. }) = (command.name.as_bytes(), command);
        let args: Vec<&[u8]> = trial.args.as_bytes().words().collect();
        let plain = || plan::client_command(profile, &[&[name], &args[..]].concat(), env);
        let label = format!("`{} {}`", command.name, trial.args);
        let call = Call { reading: Reading::NoInput, ..Call::new(name, &args, env) };
        let TrialKind::DryRun { option } = trial.kind else {
            // A link whose name differs from its program's keeps its `args` in a trial. With
            // `solve = mpirun -np 64 ./solver`, the trial would start the solver.
            let program = command.role().program.to_vec();
            let has_args = !settings.args.is_empty() || !settings.args_after.is_empty();
            if has_args && program != name && program.is_one_of(trial.names) {
                return Ok(None);
            }
            let is_launch = trial.kind == TrialKind::Launch;
            let process =
                if is_launch { plan::command_without_args(profile, call) } else { plain() };
            return Ok(Some(Self { kind: trial.kind, ..Self::new(label, command, process?) }));
        };

        let exec = plan::plan_without_rules(profile, settings, call)?.exec;
        let words = exec.client_args();
        // The option that prevents the submission must keep its value after the profile's changes.
        let dry_run_value = |words: &[Word]| {
            let options = policy::options_in(words, command.job_grammar()?, settings, call);
            options.get(option).map(|option| option.value.clone())
        };
        let trial_args: Vec<Word> = args.iter().map(|arg| arg.to_vec()).collect();
        if dry_run_value(words).is_none_or(|value| Some(value) != dry_run_value(&trial_args)) {
            return Ok(None);
        }
        let prelude = exec.prelude.as_ref().map(|it| exec.prelude_command(it));
        Ok(Some(Self {
            kind: trial.kind,
            prelude: prelude.transpose()?,
            plain: if words == args || exec.prelude.is_some() { None } else { Some(plain()?) },
            ..Self::new(label, command, exec.to_command()?)
        }))
    }

    /// Plans a trial of the command's DRMAA library, if it has one. The application itself is not
    /// started. Instead, the library is preloaded into a program that does nothing.
    fn of_library(command: &'a Command<'a>, plan: &Plan) -> Option<Self> {
        let env = &plan.exec.env;
        let preload =
            [env.get(PRELOAD).unwrap_or_default(), plan.drmaa_library.as_ref()?].join(&b':');
        let mut noop = Process::new(NO_OP_PROGRAM.as_path());
        noop.env_clear()
            .envs(env.variables().map(|(name, value)| (name.as_path(), value.as_path())));
        noop.env(PRELOAD.as_path(), preload.as_path()).stdin(Stdio::null());
        Some(Self::new(format!("the DRMAA library of {}", command.name), command, noop))
    }
}

/// Runs the attempts concurrently, and reports one finding for each distinct cause of failure.
fn run_attempts(mut attempts: Vec<Attempt>, findings: &mut Findings) -> TrialResults {
    // The results of the preludes are ignored. If one fails, the call after it fails for the same
    // reason.
    children::run_concurrently(attempts.iter_mut().filter_map(|it| it.prelude.as_mut()), LIMITS);
    let mut ended =
        children::run_concurrently(attempts.iter_mut().map(|it| &mut it.process), LIMITS);
    // On a busy machine, Hydra can die of SIGPIPE if its rank exits at once, as a trial's does.
    for (attempt, ended) in attempts.iter_mut().zip(&mut ended) {
        let has_broken_pipe = ended.status.as_ref().is_ok_and(|it| it.signal() == Some(SIGPIPE));
        if attempt.kind == TrialKind::Launch && has_broken_pipe {
            *ended = children::run(&mut attempt.process, LIMITS);
        }
    }

    let is_dry_run = |it: &Attempt| matches!(it.kind, TrialKind::DryRun { .. });
    let dry_runs = || attempts.iter().zip(&ended).filter(|(it, _)| is_dry_run(it));
    let dry_runs_passed = dry_runs().count() > 0 && dry_runs().all(|(_, it)| it.is_success());
    let remote =
        || attempts.iter().zip(&ended).filter(|(it, _)| it.command.settings.remote.is_some());
    let logins_passed = remote().all(|(it, ended)| !it.is_login || ended.is_success());
    let remote_client_passed = remote().any(|(it, ended)| !it.is_login && ended.is_success());

    let (mut results, mut failures) = (TrialResults::default(), Vec::new());
    for (mut attempt, ended) in attempts.into_iter().zip(&ended) {
        let is_remote = attempt.command.settings.remote.is_some();
        if attempt.is_login {
            let stderr = if ended.is_success() { &ended.stderr[..] } else { b"" };
            login::check_output(attempt.command, &ended.stdout, stderr, findings);
        } else if attempt.prelude.is_some() && !logins_passed && !ended.is_success() {
            // This trial needs two connections. Its output would only say that the first has
            // failed, whereas the failed trial of the login reports the cause.
            continue;
        }
        let Some(mut failure) = Failure::of(ended, attempt.diagnoses, is_remote) else {
            // Other trials do not prove that everything loads. For example, srun opens its MPI
            // plugin only for a real step.
            let is_proof = attempt.kind == TrialKind::Query || attempt.command.starts_batch_jobs();
            if is_proof && !attempt.is_login {
                results.loaded.insert(attempt.command.name.clone());
            }
            continue;
        };
        // If jobs can be submitted, a failed query does not mean that the installation is broken.
        if attempt.kind == TrialKind::Query && dry_runs_passed {
            failure.kind = FailureKind::OnlyThisCall;
        } else if attempt.kind == TrialKind::Query {
            results.has_failed_query = true;
        }
        // A link on the remote host exits with this status both for a rule's refusal and for a
        // broken profile. A broken profile would fail every client, so if another client has
        // passed, the cause is a rule.
        let is_refused =
            matches!(ended.status, Ok(it) if it.code() == Some(Status::Refused as i32));
        if is_remote && is_refused && logins_passed && remote_client_passed {
            failure.blame_remote_links();
        }
        if failure.kind != FailureKind::ServerIsDown
            && ended.status.is_ok()
            && let Some(plain) = &mut attempt.plain
            && children::run(plain, LIMITS).is_success()
        {
            failure.blame_profile();
        }
        failures.push((failure, attempt.label));
    }
    failure::report_by_cause(failures, findings);
    results
}
