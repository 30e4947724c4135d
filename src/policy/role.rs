//! Classifies a command as a launcher, as a program that submits through a DRMAA library, or as
//! neither.

use std::borrow::Cow;

use crate::base::bytes::{Bytes, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::{Helper, Scheduler, Starts};
use crate::grammar::{Grammar, JobGrammar};
use crate::mpi;
use crate::presets::{KnownLauncher, Preset};
use crate::profile::{Expander, Settings, Text};

/// Returns the name of the program that a command stands for: its expanded `target`, or else the
/// command itself. A target that cannot be expanded is reported when the call is planned.
pub fn program_name<'c>(
    settings: &Settings,
    command: &'c [u8],
    env: &Environment,
) -> Cow<'c, [u8]> {
    match &settings.target {
        Some(target) if !command.contains(&b'/') => {
            Expander::new(env).value(target).unwrap_or_else(|_| target.bytes().to_vec()).into()
        }
        _ => command.into(),
    }
}

/// Whether the command is reached through a program of another kind, such as docker for squeue, as
/// opposed to its own program under a name such as squeue.real.
pub fn is_indirect_target(program: &[u8], command: &[u8]) -> bool {
    !program.file_name().starts_with(command.file_name())
}

/// What kind of command a call runs: which family it belongs to, and which launcher it is, if any.
///
/// `Role::of` derives the role from the command's name, its target and the profile's presets. The
/// evaluator and the planner use it to choose the command's grammar, and to tell which settings
/// apply. A rule may change the target, so the role is derived again as the settings change.
#[derive(Clone, Copy)]
pub struct Role<'n> {
    /// The preset of the launcher's family, or else the profile's preset for this command.
    pub preset: Option<Preset>,
    pub launcher: Option<KnownLauncher>,
    /// Whether every variable that the profile sets is forwarded, as it is under an MPI preset.
    pub forwards_all: bool,
    /// The real program's file name.
    pub program: &'n [u8],
}

impl<'n> Role<'n> {
    /// Determines a command's role. `program` is the command's expanded target, whose name is used
    /// if the command's own name is not that of a launcher.
    pub fn of(settings: &Settings, command: &[u8], program: &'n [u8]) -> Self {
        let (command, program) = (command.file_name(), program.file_name());
        let preset = Preset::for_command(settings, command, program);
        let mut launcher = KnownLauncher::named(command, preset);
        if launcher.is_none() && program != command {
            launcher = KnownLauncher::named(program, preset);
        }
        Self {
            preset: launcher.map(|known| known.preset).or(preset),
            launcher,
            forwards_all: preset.is_some_and(Preset::is_mpi),
            program,
        }
    }

    /// Returns the role once the program has been found. Under `preset = "mpi"`, the program's path
    /// decides whether the command is Open MPI's launcher or Hydra. Under any other preset the role
    /// stays as it is.
    pub fn with_program_at(self, path: &[u8]) -> Self {
        if !self.is_unresolved_mpi() {
            return self;
        }
        let Some(family) = mpi::any::family_of(path) else { return self };
        let known = KnownLauncher { preset: Preset::Mpi(family), launcher: &family.launchers[0] };
        Self { preset: Some(known.preset), launcher: Some(known), ..self }
    }

    /// Whether the command is a launcher of `preset = "mpi"` whose MPI is not known.
    pub fn is_unresolved_mpi(&self) -> bool {
        self.launcher.is_some_and(|known| std::ptr::eq(known.preset.family(), &mpi::any::FAMILY))
    }

    /// Whether the command belongs to `preset = "mpi"`, and its program comes from whichever module
    /// the caller has loaded.
    pub fn follows_module(&self, settings: &Settings) -> bool {
        Preset::for_command(settings, self.program, self.program).is_some_and(|preset| {
            std::ptr::eq(preset.family(), &mpi::any::FAMILY)
                && preset.family().has(self.program)
                && !preset.has_bin(settings)
        }) && settings.remote.is_none()
            && settings.target.as_ref().is_none_or(|target| !target.text.contains('/'))
    }

    /// Whether the command starts programs itself, as srun and the MPI launchers do.
    pub fn starts_programs(&self) -> bool {
        self.launcher.is_some_and(|known| match known.launcher.grammar {
            Grammar::Job(grammar) => grammar.tasks().is_some(),
            Grammar::Ranks(_) => true,
        })
    }

    /// Returns whether `args_before_program` applies to the command. Fails in two cases in which
    /// ignoring it would hide a mistake: the command has an MPI launcher's name but the profile
    /// does not say which MPI, or the key was set for this very command although it starts no
    /// programs.
    pub fn takes_prefix(&self, settings: &Settings) -> Result<bool> {
        if self.starts_programs() {
            return Ok(true);
        }
        let prefix = &settings.args_before_program;
        let Some(first) = prefix.first() else { return Ok(false) };
        if KnownLauncher::all_named(self.program).any(|namesake| namesake.preset.is_mpi()) {
            return Err(self.ambiguous_family_error().at(first.at));
        }
        let Some(at) = prefix.own else { return Ok(false) };
        let cause = format!(
            "{} is not srun or an MPI launcher, so `args_before_program` would be ignored",
            show(self.program)
        );
        Err(Error::new(cause).at(at).fix("move it to the launcher's table, or set `target` to one"))
    }

    /// Returns `submit.drmaa` if this command submits through that library. The scheduler's own
    /// clients never do.
    pub fn drmaa_library<'s, 'p>(&self, settings: &'s Settings<'p>) -> Option<&'s Text<'p>> {
        let library = settings.submit.drmaa.as_ref()?;
        let is_client = self.preset.is_some_and(|preset| preset.family().has(self.program));
        if is_client || self.launcher.is_some() { None } else { Some(library) }
    }

    /// Returns the scheduler to which this command submits, or `None` if the command creates no
    /// jobs.
    pub fn submits_to(&self, settings: &Settings) -> Option<&'static Scheduler> {
        if self.launcher.is_none() && self.drmaa_library(settings).is_none() {
            return None;
        }
        self.preset?.scheduler()
    }

    /// Returns the command's grammar if it is a scheduler's client that asks for jobs.
    pub fn job_grammar(&self) -> Option<&'static dyn JobGrammar> {
        self.launcher?.launcher.grammar.of_job()
    }

    pub fn helpers(&self) -> &'static [Helper] {
        self.launcher.map_or(&[], |known| known.launcher.helpers)
    }

    /// Whether the command is one like srun, and is called inside a job. If such a call starts
    /// anything, it starts a step and not a new job.
    pub fn is_step(&self, env: &Environment) -> bool {
        let is_in_job =
            |scheduler: &Scheduler| env.get(scheduler.job_id_variable.as_bytes()).is_some();
        self.launcher.is_some_and(|known| {
            known.launcher.starts == Starts::SessionOrStep
                && known.preset.scheduler().is_some_and(is_in_job)
        })
    }

    /// Fails if a command without a job grammar has the name of a scheduler's client. That happens
    /// to a qsub whose family the preset does not name, and its jobs would escape every rule.
    pub fn reject_ambiguous_client(&self) -> Result<()> {
        match KnownLauncher::all_named(self.program).next() {
            Some(namesake) if !namesake.preset.is_mpi() => Err(self.ambiguous_family_error()),
            _ => Ok(()),
        }
    }

    #[cold]
    fn ambiguous_family_error(&self) -> Error {
        let name = show(self.program);
        Error::new(format!(
            "several families have a {name}, and the preset does not say which this is"
        ))
        .fix("set `preset`, in the command's table if it differs from the profile's")
    }

    /// Fails if a command that is not a launcher has `forward` or `[submit]` settings that were
    /// clearly meant for it, because they would be ignored silently.
    pub fn reject_ignored_settings(&self, settings: &Settings) -> Result<()> {
        let name = show(self.program);
        let first_forward = settings.forward.first().map(|text| text.at);
        if let Some(at) = first_forward.or(settings.submit.first_setting())
            && let Some(namesake) = KnownLauncher::all_named(self.program).next()
            // `forward` would apply to an mpirun of a known family, but `[submit]` would not.
            && (first_forward.is_some() || !namesake.preset.is_mpi())
        {
            return Err(self.ambiguous_family_error().at(at));
        }
        if let Some(at) = settings.submit.own.or(settings.forward.own)
            && settings.submit.drmaa.is_none()
        {
            let cause = format!(
                "{name} starts no job or rank that hpcshim knows of, so this would be ignored"
            );
            let fix = if self.preset.is_some_and(Preset::is_mpi) {
                "set `target` to the launcher"
            } else {
                "set `target` to the scheduler's client, or submit.drmaa to its library"
            };
            return Err(Error::new(cause).at(at).fix(fix));
        }
        Ok(())
    }
}
