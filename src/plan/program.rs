//! Finds the real program: where the profile says, or on PATH, but never hpcshim itself.

use std::path::Path;
use std::{fs, io};

use nix::unistd::{AccessFlags, access};
use tracing::debug;

use super::guard::Guard;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Status, describe, is_absent};
use crate::base::place::FileId;
use crate::base::source::Origin;
use crate::job::Reasons;
use crate::policy::Machine;
use crate::presets::Preset;
use crate::profile::{Expander, Settings};

/// A smaller file cannot be hpcshim, because every build is several times this size.
const LEAST_HPCSHIM_BYTES: u64 = 512 << 10;

/// The name of the program that a command stands for, and the places in which to look for it.
///
/// The search is made from `target` and `bin`. For a local call, `find_on` carries it out. For a
/// remote call, the setup script searches the same places on the remote host.
pub struct ProgramSearch<'p> {
    /// A file name, or a path.
    pub name: Word,
    pub directories: Vec<Word>,
    pub searches_path: bool,
    at: Option<Origin<'p>>,
}

/// The program that a `ProgramSearch` has found.
pub struct Program {
    pub path: Word,
    /// This is `None` offline, for a program that is missing and is assumed to exist elsewhere.
    pub identity: Option<FileId>,
    pub is_from_path: bool,
}

/// A file that may be the program.
struct Candidate {
    path: Word,
    is_from_path: bool,
}

/// Why a candidate was not taken as the program.
enum WhySkipped {
    Absent,
    Unusable(String),
    Hpcshim,
    AlreadyRun,
}

impl<'p> ProgramSearch<'p> {
    pub fn new(settings: &Settings<'p>, command: &[u8], expander: &Expander) -> Result<Self> {
        let exactly =
            |name, at| Ok(Self { name, directories: Vec::new(), searches_path: false, at });
        if command.contains(&b'/') {
            return exactly(command.to_vec(), None);
        }
        let mut name = command.to_vec();
        if let Some(target) = &settings.target {
            name = expander.value(target)?;
            if name.is_empty() {
                return Err(target
                    .error("`target` is empty")
                    .fix("name the real program, or remove the key"));
            }
            if name.contains(&b'/') {
                return exactly(target.absolute(name)?, Some(target.at));
            }
        }
        let mut directories =
            settings.bin.iter().map(|text| expander.path(text)).collect::<Result<Vec<_>>>()?;
        directories.retain(|directory| !directory.is_empty());
        let lacks_bin = || {
            Preset::for_command(settings, command, command)
                .is_some_and(|preset| !preset.has_bin(settings))
        };
        let searches_path = settings.bin.is_empty()
            || settings.target.is_some()
            || settings.preset.len() > 1 && lacks_bin();
        let at = settings.target.as_ref().or(settings.bin.first()).map(|text| text.at);
        Ok(Self { name, directories, searches_path, at })
    }

    /// Returns the search for a program that hpcshim itself needs, such as ssh or a hook. `bin`
    /// does not apply to it, so a name without a slash is looked for on PATH.
    pub fn helper(name: Word, at: Origin<'p>) -> Self {
        Self { searches_path: !name.contains(&b'/'), name, directories: Vec::new(), at: Some(at) }
    }

    fn find(&self, env: &Environment, guard: &Guard, reasons: &mut Reasons<'p>) -> Result<Program> {
        let mut skipped = Vec::new();
        for candidate in self.candidates(env) {
            let why_skipped = match inspect(candidate.path.as_path()) {
                Ok(identity) if candidate.is_from_path && guard.has_run(identity, &self.name) => {
                    WhySkipped::AlreadyRun
                }
                Ok(identity) => {
                    let Candidate { path, is_from_path } = candidate;
                    let how = if is_from_path {
                        "was found on PATH"
                    } else {
                        "is where the profile says"
                    };
                    reasons.add(self.at, "program", || format!("{} {how}", show(&path)));
                    return Ok(Program { path, identity: Some(identity), is_from_path });
                }
                Err(why_skipped) => why_skipped,
            };
            debug!("program {}: {}", show(&candidate.path), why_skipped.describe());
            skipped.push((candidate, why_skipped));
        }
        Err(self.not_found(env, &skipped).at_if_known(self.at))
    }

    /// Returns the first usable candidate. Offline, a program that is not found is assumed to be in
    /// the first place that the profile names.
    pub fn find_on(
        &self,
        machine: Machine,
        env: &Environment,
        guard: &Guard,
        reasons: &mut Reasons<'p>,
    ) -> Result<Program> {
        match self.find(env, guard, reasons) {
            Err(error)
                if machine == Machine::Offline && error.details().status == Status::NotFound =>
            {
                let named = self.candidates(env).find(|candidate| !candidate.is_from_path);
                let path = named.map_or(self.name.clone(), |candidate| candidate.path);
                reasons.add(self.at, "program", || {
                    format!("{} is not here, and is taken on trust", show(&path))
                });
                Ok(Program { path, identity: None, is_from_path: false })
            }
            found => found,
        }
    }

    fn candidates(&self, env: &Environment) -> impl Iterator<Item = Candidate> {
        let within = |directory: &[u8]| {
            [directory.strip_suffix(b"/").unwrap_or(directory), b"/", &self.name].concat()
        };
        let exact = if self.name.contains(&b'/') { Some(self.name.clone()) } else { None };
        let in_bin = self.directories.iter().map(move |directory| within(directory));
        let named =
            exact.into_iter().chain(in_bin).map(|path| Candidate { path, is_from_path: false });

        let search_path = if self.searches_path { Some(env.search_path()) } else { None };
        let on_path = search_path.into_iter().flatten().map(within);
        named.chain(on_path.map(|path| Candidate { path, is_from_path: true }))
    }

    /// Builds the error for a failed search. It reports the first candidate that was skipped for an
    /// unusual reason, which is the likeliest cause, or else lists the places that were searched.
    #[cold]
    fn not_found(&self, env: &Environment, skipped: &[(Candidate, WhySkipped)]) -> Error {
        let name = show(&self.name);
        let set_bin = "set `bin` to the directory of the real program";
        for (candidate, why_skipped) in skipped {
            let path = show(&candidate.path);
            return match why_skipped {
                WhySkipped::Absent => continue,
                // The link that was called is usually on PATH.
                WhySkipped::Hpcshim if candidate.is_from_path => continue,
                WhySkipped::Hpcshim => {
                    Error::new(format!("{path} is hpcshim itself, which would be a loop"))
                        .fix(set_bin)
                }
                WhySkipped::Unusable(why) => Error::new(format!("cannot execute {path}: {why}"))
                    .fix("correct its permissions, or name another program")
                    .status(Status::CannotExecute),
                WhySkipped::AlreadyRun => {
                    let cause =
                        format!("{path} calls this link again, and PATH has no other {name}");
                    Error::new(cause).fix(set_bin).status(Status::NotFound)
                }
            };
        }
        let mut places: Vec<String> =
            self.directories.iter().map(|it| show(it).to_string()).collect();
        if self.searches_path {
            let search_path = env.search_path().collect::<Vec<_>>().join(&b':');
            places.push(format!("PATH ({})", show(&search_path)));
        }
        let cause = match places.as_slice() {
            [] => format!("{name} does not exist"),
            places => format!("{name} is not in {}", places.join(" or ")),
        };
        let fix = format!("{set_bin}, or `target` in its [command] table to its path");
        Error::new(cause).fix(fix).status(Status::NotFound)
    }
}

impl WhySkipped {
    fn describe(&self) -> &str {
        match self {
            Self::Absent => "absent",
            Self::Unusable(why) => why,
            Self::Hpcshim => "skipped, because it is hpcshim",
            Self::AlreadyRun => "skipped, because it has already been run and called back",
        }
    }
}

/// Returns the identity of the file if it can be executed and is not hpcshim.
fn inspect(path: &Path) -> Result<FileId, WhySkipped> {
    let why_skipped = |error: io::Error| {
        if is_absent(&error) { WhySkipped::Absent } else { WhySkipped::Unusable(describe(&error)) }
    };
    let metadata = fs::metadata(path).map_err(why_skipped)?;
    if !metadata.is_file() {
        return Err(WhySkipped::Unusable("it is not a regular file".into()));
    }
    access(path, AccessFlags::X_OK).map_err(|errno| why_skipped(errno.into()))?;
    // Most clients are too small to be hpcshim, and need not be opened.
    if metadata.len() >= LEAST_HPCSHIM_BYTES && is_hpcshim(path) {
        Err(WhySkipped::Hpcshim)
    } else {
        Ok(FileId::of(&metadata))
    }
}
