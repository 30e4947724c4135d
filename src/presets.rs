//! Looks a family or a launcher up by its name, among all the schedulers and MPIs.

use std::path::Path;

use crate::family::{Family, Launcher, Programs, Scheduler};
use crate::profile::Settings;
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

    pub fn of(settings: &Settings) -> Option<Self> {
        let name = &settings.preset.as_ref()?.0.text;
        Self::all().find(|preset| preset.name() == name)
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
