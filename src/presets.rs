//! Looks up a family or a launcher by name, among all the schedulers and MPIs.

use std::path::Path;

use crate::base::bytes::Bytes;
use crate::base::source::Origin;
use crate::family::{Family, Launcher, Programs, Scheduler};
use crate::profile::{PresetName, Settings};
use crate::{mpi, schedulers};

/// A value of the profile's `preset`: one of the schedulers or MPIs that hpcshim knows.
///
/// It refers to the static description in that family's module. The evaluator, the planner and the
/// administrator's tool reach a family through its preset, so they need not name any.
#[derive(Clone, Copy)]
pub enum Preset {
    Scheduler(&'static Scheduler),
    Mpi(&'static Family),
}

/// A command that starts work, with the family that it belongs to.
#[derive(Clone, Copy)]
pub struct KnownLauncher {
    pub preset: Preset,
    pub launcher: &'static Launcher,
}

const COUNT: usize = schedulers::ALL.len() + mpi::ALL.len();

/// The values that `preset` may have in a profile.
pub const NAMES: &[&str] = &{
    let mut names = [""; COUNT];
    let mut index = 0;
    while index < COUNT {
        names[index] = Preset::at_index(index).family().name;
        index += 1;
    }
    names
};

impl Preset {
    /// Returns the preset at an index, counting the schedulers first and then the MPIs.
    const fn at_index(index: usize) -> Self {
        match index.checked_sub(schedulers::ALL.len()) {
            None => Self::Scheduler(schedulers::ALL[index]),
            Some(index) => Self::Mpi(mpi::ALL[index]),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNT).map(Self::at_index)
    }

    /// Returns the preset of each layer that names one, with its origin, from the earliest layer to
    /// the latest.
    pub fn all_in<'p>(
        settings: &Settings<'p>,
    ) -> impl DoubleEndedIterator<Item = (Self, Origin<'p>)> {
        settings.preset.iter().filter_map(|PresetName(name)| {
            Some((Self::all().find(|preset| preset.name() == name.text)?, name.at))
        })
    }

    /// Returns the latest preset that has the command, or else the latest that has `program`, the
    /// command's target. If none has either, the result is the latest preset, or the latest
    /// scheduler for a command that submits through a DRMAA library.
    pub fn for_command(settings: &Settings, command: &[u8], program: &[u8]) -> Option<Self> {
        let latest_first = || Self::all_in(settings).rev().map(|(preset, _)| preset);
        if settings.preset.len() < 2 {
            return latest_first().next();
        }
        let with_command =
            |name: &[u8]| latest_first().find(|preset| preset.family().has(name.file_name()));
        let for_library = settings.submit.drmaa.as_ref().and(Self::last_scheduler(settings));
        with_command(command).or(with_command(program)).or(for_library).or(latest_first().next())
    }

    pub fn last_scheduler(settings: &Settings) -> Option<Self> {
        Self::all_in(settings).map(|(preset, _)| preset).rfind(|preset| !preset.is_mpi())
    }

    /// Whether any entry of `bin` is meant for this preset's commands.
    ///
    /// An entry belongs to the preset of its own file, or else to the latest preset before that
    /// file. So if a group's profile names its MPI in `bin`, the site's Slurm is still found on
    /// PATH.
    pub fn has_bin(self, settings: &Settings) -> bool {
        settings.bin.iter().any(|bin| {
            let latest = Self::all_in(settings).rfind(|(_, at)| at.layer() <= bin.at.layer());
            latest.is_none_or(|(preset, _)| preset.name() == self.name())
        })
    }

    /// Returns the family whose programs are in a directory.
    ///
    /// Schedulers come first, because an MPI is often installed beside one. A scheduler may ship a
    /// `qsub` for users who come from another, so a family whose main launcher has a unique name
    /// comes before those whose main launcher is `qsub`.
    pub fn installed_in(bin: &Path) -> Option<Self> {
        let found = Self::all().filter(|preset| (preset.family().is_installed_in)(&Programs(bin)));
        found.min_by_key(|preset| preset.family().launchers[0].shares_name)
    }

    pub const fn family(self) -> &'static Family {
        match self {
            Self::Scheduler(scheduler) => &scheduler.family,
            Self::Mpi(family) => family,
        }
    }

    pub fn name(self) -> &'static str {
        self.family().name
    }

    pub fn scheduler(self) -> Option<&'static Scheduler> {
        match self {
            Self::Scheduler(scheduler) => Some(scheduler),
            Self::Mpi(_) => None,
        }
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::Mpi(_))
    }
}

impl KnownLauncher {
    /// Returns the launcher of this name from each family that has one.
    pub fn all_named(name: &[u8]) -> impl Iterator<Item = Self> {
        Preset::all().filter_map(move |preset| {
            Some(Self { preset, launcher: preset.family().launcher(name)? })
        })
    }

    /// Returns the launcher of this name. A name that only one family uses is recognised under any
    /// preset, or without one. A shared name is recognised only under its family's preset.
    pub fn named(name: &[u8], preset: Option<Preset>) -> Option<Self> {
        let is_chosen = |known: &Self| preset.map(Preset::name) == Some(known.preset.name());
        Self::all_named(name).find(|known| !known.launcher.shares_name || is_chosen(known))
    }
}

/// Lists all schedulers for a message, in the form "a, b or c".
pub fn scheduler_choices(name: impl Fn(&Scheduler) -> &str, conjunction: &str) -> String {
    let names: Vec<&str> = schedulers::ALL.iter().map(|scheduler| name(scheduler)).collect();
    let (last, others) = names.split_last().expect("there are schedulers");
    format!("{} {conjunction} {last}", others.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launcher_gets_a_link_and_says_if_it_shares_its_name() {
        for family in Preset::all().map(Preset::family) {
            for launcher in family.launchers {
                for name in launcher.names.split(' ') {
                    assert!(family.has(name.as_bytes()), "{name} is no command of {}", family.name);
                    let is_shared = KnownLauncher::all_named(name.as_bytes()).count() > 1;
                    assert!(launcher.shares_name || !is_shared, "{name} of {}", family.name);
                }
            }
        }
    }
}
