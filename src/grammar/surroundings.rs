//! What a client sees besides its arguments.

use std::path::PathBuf;

use nix::unistd::{AccessFlags, access};

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::profile::{Named, Settings, Takes};

/// The most that is read of a script or a file of options: sixteen times what a Slurm controller
/// takes by default.
pub const MOST_BYTES: u64 = 64 << 20;

pub struct Surroundings<'s> {
    /// As the profile leaves it.
    pub env: &'s Environment<'s>,
    /// The real program, unless it is on another host.
    pub program: Option<&'s [u8]>,
    /// Where the program starts, if not in the current directory.
    pub directory: Option<&'s [u8]>,
    /// Whether this machine's files say nothing of the call, as when it comes from a log.
    pub is_blind: bool,
    /// Long options that the site has added to the client.
    pub site_options: &'s [Named<'s, Takes>],
}

impl<'s> Surroundings<'s> {
    /// For words by themselves: no script and no file of options is read.
    pub fn blind(env: &'s Environment<'s>, settings: &'s Settings<'s>) -> Self {
        let site_options = &settings.spank_options;
        Self { env, program: Some(b""), directory: None, is_blind: true, site_options }
    }

    pub fn is_remote(&self) -> bool {
        self.program.is_none()
    }

    /// The file that the client would open under this name.
    pub fn resolve(&self, name: &[u8]) -> PathBuf {
        self.directory.unwrap_or_default().as_path().join(name.as_path())
    }

    /// A file of options. It is empty unless it is a regular file that can be read.
    pub fn read_options(&self, name: &[u8]) -> Word {
        let path = self.resolve(name);
        match path.metadata() {
            Ok(found) if !self.is_blind && found.is_file() && found.len() <= MOST_BYTES => {
                std::fs::read(path).unwrap_or_default()
            }
            _ => Word::new(),
        }
    }

    /// Where a client that searches finds its script: in `first`, and then on PATH. A name that
    /// begins with `.` or `/` is not searched for.
    pub fn search(&self, name: &[u8], first: &[u8]) -> Word {
        if name.starts_with(b".") || name.starts_with(b"/") {
            return name.to_vec();
        }
        let on_path = self.env.get(b"PATH").into_iter().flat_map(|path| path.fields(b':'));
        for directory in [first].into_iter().chain(on_path) {
            let candidate = directory.as_path().join(name.as_path());
            let file = self.resolve(path_bytes(&candidate));
            if access(&file, AccessFlags::R_OK).is_ok() && !file.is_dir() {
                return path_bytes(&candidate).to_vec();
            }
        }
        name.to_vec()
    }
}
