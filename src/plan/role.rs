//! What a command is to the rules: a launcher, a user of a DRMAA library, or neither.

use crate::base::bytes::{Bytes, show};
use crate::base::error::{Error, Result};
use crate::family::{Helper, Scheduler};
use crate::presets::{KnownLauncher, Preset};
use crate::profile::{Settings, Text};

#[derive(Clone, Copy)]
pub struct Role<'n> {
    /// The launcher's family, or else the profile's.
    pub preset: Option<Preset>,
    pub launcher: Option<KnownLauncher>,
    /// Whether all that the profile sets is forwarded, as under an MPI's preset.
    pub forwards_all: bool,
    /// The real program's file name.
    pub program: &'n [u8],
}

impl<'n> Role<'n> {
    /// A command whose own name is no launcher's takes the role of `program`, its expanded target.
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

    /// `submit.drmaa`, if this command submits through it. The scheduler's own clients never do.
    pub fn drmaa_library<'s, 'p>(&self, settings: &'s Settings<'p>) -> Option<&'s Text<'p>> {
        let library = settings.submit.drmaa.as_ref()?;
        let is_client = self.preset.is_some_and(|preset| preset.family().has(self.program));
        if is_client || self.launcher.is_some() { None } else { Some(library) }
    }

    /// The scheduler that gets this command's jobs, if it creates any.
    pub fn submits_to(&self, settings: &Settings) -> Option<&'static Scheduler> {
        if self.launcher.is_none() && self.drmaa_library(settings).is_none() {
            return None;
        }
        self.preset?.scheduler()
    }

    pub fn helpers(&self) -> &'static [Helper] {
        self.launcher.map_or(&[], |known| known.launcher.helpers)
    }

    /// For a command that is no launcher: refuses a rule that was surely meant for it.
    pub fn check_that_no_rule_is_lost(&self, settings: &Settings) -> Result<()> {
        let name = show(self.program);
        let first_forward = settings.forward.first().map(|text| text.at);
        if let Some(at) = first_forward.or(settings.submit.first_rule())
            && let Some(namesake) = KnownLauncher::all_named(self.program).next()
            // An mpirun obeys `forward`, but would not have obeyed `submit`.
            && (first_forward.is_some() || !namesake.preset.is_mpi())
        {
            let cause = format!(
                "several families have a {name}, and the preset does not say which this is"
            );
            let fix = "set `preset`, in the command's table if it differs from the profile's";
            return Err(Error::new(cause).at(at).fix(fix));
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
