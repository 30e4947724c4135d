//! Tries the real programs as their links would run them, side by side. Their verdict counts.

use std::collections::BTreeSet;
use std::process::{Command as Process, Stdio};
use std::time::Duration;

use super::failure::Failure;
use super::linked::LinkedCommand;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::bytes::{Bytes, Word};
use crate::base::children::{self, Leftovers, Limits, RunResult};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::list::PRELOAD;
use crate::family::trial::{Diagnosis, FailureKind, Trial, TrialKind};
use crate::plan::{self, Exec, Plan};
use crate::policy::{self, Call, Reading};
use crate::profile::Profile;

/// Slurm's clients take ten seconds to give up on a controller, and say why only then.
pub const LIMITS: Limits =
    Limits { time: Duration::from_secs(15), output: 16 << 20, leftovers: Leftovers::AreKilled };
/// A program that every host has, and that does nothing.
const IDLE_PROGRAM: &[u8] = b"/bin/true";

/// What the trials have shown.
#[derive(Default)]
pub struct TrialResults {
    /// The commands that have loaded all that they need.
    pub loading: BTreeSet<String>,
    /// Whether further questions to the scheduler would only fail again.
    pub has_failed_query: bool,
}

struct Attempt<'a> {
    /// For messages.
    label: String,
    command: &'a Command<'a>,
    kind: TrialKind,
    diagnoses: &'static [Diagnosis],
    /// Under `[remote]`, a call that must come first.
    prelude: Option<Process>,
    process: Process,
    /// The same request without what the profile adds to it, if that is anything.
    plain: Option<Process>,
}

pub fn check(
    linked: &[LinkedCommand],
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) -> TrialResults {
    let mut attempts = Vec::new();
    let mut seen = BTreeSet::new();
    for LinkedCommand { command, plan } in linked {
        let Some(plan) = plan else { continue };
        match trial_of(command) {
            // An MPI has several names for one launcher.
            Some(_) if !seen.insert(identity(command, &plan.exec)) => {}
            Some((trial, diagnoses)) => match Attempt::of_client(command, trial, profile, env) {
                Ok(attempt) => attempts.extend(attempt.map(|it| Attempt { diagnoses, ..it })),
                Err(error) => findings.error("plan", error),
            },
            None => attempts.extend(Attempt::of_library(command, plan)),
        }
    }
    let is_remote = |command: &Command| command.settings.remote.is_some();
    if !attempts.iter().any(|attempt| is_remote(attempt.command)) {
        let remote = linked.iter().find(|it| it.plan.is_some() && is_remote(it.command));
        attempts.extend(remote.and_then(|it| Attempt::of_far_host(it.command, profile, env)));
    }
    judge(attempts, findings)
}

fn trial_of(command: &Command) -> Option<(&'static Trial, &'static [Diagnosis])> {
    let role = command.role();
    let trials = &role.preset?.family().trials;
    let for_name = |name: &[u8]| trials.calls.iter().find(|trial| name.is_one_of(trial.names));
    // A target of another name may be any program, unless the link has a launcher's name.
    let trial = for_name(role.program).or(role.launcher.and(for_name(command.name.as_bytes())))?;
    Some((trial, trials.diagnoses))
}

/// What two commands have in common if one trial serves for both.
fn identity(command: &Command, exec: &Exec) -> (Word, Vec<Word>) {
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
        Self { label, command, kind, diagnoses: &[], prelude: None, process, plain: None }
    }

    /// `None` if the profile's own arguments or values could make real work of it.
    fn of_client(
        command: &'a Command<'a>,
        trial: &Trial,
        profile: &Profile,
        env: &Environment,
    ) -> Result<Option<Self>> {
        let (name, settings) = (command.name.as_bytes(), &command.settings);
        let args: Vec<&[u8]> = trial.args.as_bytes().words().collect();
        let plain = || plan::client_command(profile, &[&[name], &args[..]].concat(), env);
        let label = format!("`{} {}`", command.name, trial.args);
        let call = Call { reading: Reading::NoInput, ..Call::new(name, &args, env) };
        let TrialKind::Rehearsal { option } = trial.kind else {
            // A link of another name keeps its arguments, as in `solve = mpirun -np 64 ./solver`.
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
        let safeguard = |words: &[Word]| {
            let options = policy::options_in(words, command.job_grammar()?, settings, call);
            options.get(option).map(|option| option.value.clone())
        };
        let own: Vec<Word> = args.iter().map(|arg| arg.to_vec()).collect();
        if safeguard(words).is_none_or(|value| Some(value) != safeguard(&own)) {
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

    /// The application itself is not started. The loader opens its library for another program.
    fn of_library(command: &'a Command<'a>, plan: &Plan) -> Option<Self> {
        let env = &plan.exec.env;
        let preload =
            [env.get(PRELOAD).unwrap_or_default(), plan.drmaa_library.as_ref()?].join(&b':');
        let mut idle = Process::new(IDLE_PROGRAM.as_path());
        idle.env_clear()
            .envs(env.variables().map(|(name, value)| (name.as_path(), value.as_path())));
        idle.env(PRELOAD.as_path(), preload.as_path()).stdin(Stdio::null());
        Some(Self::new(format!("the DRMAA library of {}", command.name), command, idle))
    }

    fn of_far_host(command: &'a Command<'a>, profile: &Profile, env: &Environment) -> Option<Self> {
        let mut settings = profile.settings(command.name.as_bytes());
        (settings.target, settings.args, settings.args_after) = Default::default();
        let call = Call { reading: Reading::Nothing, ..Call::new(IDLE_PROGRAM, &[], env) };
        let process =
            plan::plan_without_rules(profile, &settings, call).ok()?.exec.to_command().ok()?;
        Some(Self::new("the login to the far host".into(), command, process))
    }

    fn failure(&self, ended: &RunResult) -> Option<Failure> {
        Failure::of(ended, self.diagnoses, self.command.settings.remote.is_some())
    }
}

fn judge(mut attempts: Vec<Attempt>, findings: &mut Findings) -> TrialResults {
    // Where one fails, so does the call behind it, for the same reason.
    children::run_side_by_side(attempts.iter_mut().filter_map(|it| it.prelude.as_mut()), LIMITS);
    let ended = children::run_side_by_side(attempts.iter_mut().map(|it| &mut it.process), LIMITS);

    let is_rehearsal = |it: &Attempt| matches!(it.kind, TrialKind::Rehearsal { .. });
    let rehearsals = || attempts.iter().zip(&ended).filter(|(it, _)| is_rehearsal(it));
    let do_jobs_work = rehearsals().count() > 0 && rehearsals().all(|(_, it)| it.is_success());

    let (mut tried, mut failures) = (TrialResults::default(), Vec::<(Failure, Vec<String>)>::new());
    for (mut attempt, ended) in attempts.into_iter().zip(&ended) {
        let Some(mut failure) = attempt.failure(ended) else {
            // srun opens its MPI plugin only for a real step.
            if attempt.kind == TrialKind::Query || attempt.command.starts_batch_jobs() {
                tried.loading.insert(attempt.command.name.clone());
            }
            continue;
        };
        if attempt.kind == TrialKind::Query && do_jobs_work {
            failure.meaning = FailureKind::OnlyThisCall;
        } else if attempt.kind == TrialKind::Query {
            tried.has_failed_query = true;
        }
        if failure.meaning != FailureKind::ServerIsDown
            && ended.status.is_ok()
            && let Some(plain) = &mut attempt.plain
            && children::run(plain, LIMITS).is_success()
        {
            failure.blame_profile();
        }
        match failures.iter_mut().find(|(known, _)| known.has_cause_of(&failure)) {
            Some((_, others)) => others.push(attempt.label),
            None => failures.push((failure, vec![attempt.label])),
        }
    }
    // Some clients wait for a server in silence, for longer than others.
    if let Some(down) = failures.iter().position(|(it, _)| it.meaning == FailureKind::ServerIsDown)
        && let Some(silent) = failures.iter().position(|(it, _)| it.is_silent_hang())
    {
        let mut labels = std::mem::take(&mut failures[silent].1);
        failures[down].1.append(&mut labels);
        failures.remove(silent);
    }
    for (failure, labels) in failures {
        failure.report(&labels, findings);
    }
    tried
}
