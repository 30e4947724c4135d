//! Looks a family or a launcher up by its name, among all the schedulers and MPIs.

use std::path::Path;

use crate::base::bytes::Bytes;
use crate::base::source::Origin;
use crate::family::{Family, Launcher, Programs, Scheduler};
use crate::profile::{PresetName, Settings};
use crate::{mpi, schedulers};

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
        names[index] = Preset::numbered(index).family().name;
        index += 1;
    }
    names
};

impl Preset {
    const fn numbered(index: usize) -> Self {
        match index.checked_sub(schedulers::ALL.len()) {
            None => Self::Scheduler(schedulers::ALL[index]),
            Some(index) => Self::Mpi(mpi::ALL[index]),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNT).map(Self::numbered)
    }

    /// One from each layer that names any, the earliest first.
    pub fn all_in<'p>(
        settings: &Settings<'p>,
    ) -> impl DoubleEndedIterator<Item = (Self, Origin<'p>)> {
        settings.preset.iter().filter_map(|PresetName(name)| {
            Some((Self::all().find(|preset| preset.name() == name.text)?, name.at))
        })
    }

    /// The last preset that knows the command, or else the program that it stands for. A command
    /// that none knows takes the last one, or the last scheduler if it submits through a library.
    pub fn for_command(settings: &Settings, command: &[u8], program: &[u8]) -> Option<Self> {
        let latest_first = || Self::all_in(settings).rev().map(|(preset, _)| preset);
        if settings.preset.len() < 2 {
            return latest_first().next();
        }
        let knowing =
            |name: &[u8]| latest_first().find(|preset| preset.family().has(name.file_name()));
        let for_library = settings.submit.drmaa.as_ref().and(Self::last_scheduler(settings));
        knowing(command).or(knowing(program)).or(for_library).or(latest_first().next())
    }

    pub fn last_scheduler(settings: &Settings) -> Option<Self> {
        Self::all_in(settings).map(|(preset, _)| preset).rfind(|preset| !preset.is_mpi())
    }

    /// Whether any `bin` is meant for this preset's commands. One is for the preset of its own
    /// file, or else for the one before it. So a group's MPI in `bin` leaves the site's Slurm on
    /// PATH.
    pub fn has_bin(self, settings: &Settings) -> bool {
        settings.bin.iter().any(|bin| {
            let latest = Self::all_in(settings).rfind(|(_, at)| at.layer() <= bin.at.layer());
            latest.is_none_or(|(preset, _)| preset.name() == self.name())
        })
    }

    /// The family whose programs lie in a directory. Schedulers come first, because an MPI is often
    /// installed beside one. A scheduler may ship a `qsub` for converts, so one with a name of its
    /// own comes before those that go by `qsub`.
    pub fn installed_in(bin: &Path) -> Option<Self> {
        let found = Self::all().filter(|preset| (preset.family().is_in)(&Programs(bin)));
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
    /// Each family's launcher of this name.
    pub fn all_named(name: &[u8]) -> impl Iterator<Item = Self> {
        Preset::all().filter_map(move |preset| {
            Some(Self { preset, launcher: preset.family().launcher(name)? })
        })
    }

    /// A name that only one family uses is known under any preset, or none.
    pub fn named(name: &[u8], preset: Option<Preset>) -> Option<Self> {
        let is_chosen = |known: &Self| preset.map(Preset::name) == Some(known.preset.name());
        Self::all_named(name).find(|known| !known.launcher.shares_name || is_chosen(known))
    }
}

/// The schedulers as a message offers them: "a, b or c".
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
