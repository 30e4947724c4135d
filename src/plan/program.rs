//! Finding the real program.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use nix::unistd::{AccessFlags, access};
use tracing::debug;

use super::guard::Guard;
use super::{Environment, Reasons};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::elf::is_hpcshim;
use crate::base::error::{Error, Result, Status, describe, is_absent};
use crate::profile::{Expander, Origin, Settings};

/// Every build is several times this size.
const LEAST_HPCSHIM_BYTES: u64 = 512 << 10;

/// The program that a command stands for, and where to look for it.
pub struct Wanted<'p> {
    /// A file name, or a path.
    pub name: Word,
    pub directories: Vec<Word>,
    pub searches_path: bool,
    at: Option<Origin<'p>>,
}

pub struct Program {
    pub path: Word,
    /// Device and inode.
    pub identity: (u64, u64),
    pub is_from_path: bool,
}

/// Why a file is not the program.
enum Miss {
    Absent,
    Unusable(String),
    Hpcshim,
    AlreadyRun,
}

impl<'p> Wanted<'p> {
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
                return exactly(expander.absolute(name)?, Some(target.at));
            }
        }
        let mut directories =
            settings.bin.iter().map(|text| expander.path(text)).collect::<Result<Vec<_>>>()?;
        directories.retain(|directory| !directory.is_empty());
        let searches_path = settings.bin.is_empty() || settings.target.is_some();
        let at = settings.target.as_ref().or(settings.bin.first()).map(|text| text.at);
        Ok(Self { name, directories, searches_path, at })
    }

    /// A program on PATH that the profile does not describe, such as ssh.
    pub fn helper(name: Word, at: Origin<'p>) -> Self {
        Self { searches_path: !name.contains(&b'/'), name, directories: Vec::new(), at: Some(at) }
    }

    pub(super) fn find(
        &self,
        env: &Environment,
        guard: &Guard,
        reasons: &mut Reasons<'p>,
    ) -> Result<Program> {
        let within = |directory: &[u8]| {
            [directory.strip_suffix(b"/").unwrap_or(directory), b"/", &self.name].concat()
        };
        let exact = self.name.contains(&b'/').then(|| self.name.clone());
        let fixed =
            exact.into_iter().chain(self.directories.iter().map(|directory| within(directory)));
        let on_path =
            self.searches_path.then(|| env.search_path()).into_iter().flatten().map(within);

        let mut misses = Vec::new();
        for (path, is_from_path) in
            fixed.map(|path| (path, false)).chain(on_path.map(|path| (path, true)))
        {
            let found = inspect(path.as_path()).and_then(|identity| {
                if is_from_path && guard.has_run(identity, &self.name) {
                    Err(Miss::AlreadyRun)
                } else {
                    Ok(identity)
                }
            });
            match found {
                Ok(identity) => {
                    let how = if is_from_path {
                        "was found on PATH"
                    } else {
                        "is where the profile says"
                    };
                    reasons.add(self.at, "program", || format!("{} {how}", show(&path)));
                    return Ok(Program { path, identity, is_from_path });
                }
                Err(miss) => {
                    debug!("program {}: {}", show(&path), miss.describe());
                    misses.push((path, is_from_path, miss));
                }
            }
        }
        Err(self.not_found(env, &misses))
    }

    #[cold]
    fn not_found(&self, env: &Environment, misses: &[(Word, bool, Miss)]) -> Error {
        let name = show(&self.name);
        let telling = misses.iter().find(|(_, is_from_path, miss)| match miss {
            Miss::Absent => false,
            Miss::Hpcshim => !is_from_path,
            _ => true,
        });
        let set_bin = "set `bin` to the directory of the real program";
        let error = match telling {
            Some((path, _, Miss::Unusable(why))) => {
                Error::new(format!("cannot execute {}: {why}", show(path)))
                    .fix("correct its permissions, or name another program")
                    .status(Status::CannotExecute)
            }
            Some((path, _, Miss::AlreadyRun)) => {
                let cause =
                    format!("{} calls this link again, and PATH has no other {name}", show(path));
                Error::new(cause).fix(set_bin).status(Status::NotFound)
            }
            Some((path, ..)) => {
                Error::new(format!("{} is hpcshim itself, which would be a loop", show(path)))
                    .fix(set_bin)
            }
            None => {
                let mut places: Vec<String> =
                    self.directories.iter().map(|place| show(place).to_string()).collect();
                if self.searches_path {
                    places.push(format!(
                        "PATH ({})",
                        show(&env.search_path().collect::<Vec<_>>().join(&b':'))
                    ));
                }
                let cause = match places.as_slice() {
                    [] => format!("{name} does not exist"),
                    places => format!("{name} is not in {}", places.join(" or ")),
                };
                Error::new(cause)
                    .fix(format!("{set_bin}, or `target` in its [command] table to its path"))
                    .status(Status::NotFound)
            }
        };
        self.at.into_iter().fold(error, Error::at)
    }
}

impl Miss {
    fn describe(&self) -> &str {
        match self {
            Self::Absent => "absent",
            Self::Unusable(why) => why,
            Self::Hpcshim => "skipped, because it is hpcshim",
            Self::AlreadyRun => "skipped, because it has already been run and called back",
        }
    }
}

fn inspect(path: &Path) -> Result<(u64, u64), Miss> {
    let miss = |error: io::Error| {
        if is_absent(&error) { Miss::Absent } else { Miss::Unusable(describe(&error)) }
    };
    let metadata = fs::metadata(path).map_err(miss)?;
    if !metadata.is_file() {
        return Err(Miss::Unusable("it is not a regular file".into()));
    }
    access(path, AccessFlags::X_OK).map_err(|errno| miss(errno.into()))?;
    // Most clients are too small to be hpcshim, and need not be opened.
    if metadata.len() >= LEAST_HPCSHIM_BYTES && is_hpcshim(path) {
        Err(Miss::Hpcshim)
    } else {
        Ok((metadata.dev(), metadata.ino()))
    }
}
