//! The context in which a client's arguments are parsed: its environment, directory and files.

use std::path::PathBuf;

use nix::unistd::{AccessFlags, access};

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::profile::{Named, Settings, Takes};

/// The most bytes that are read of a script or a file of options. It is sixteen times what a Slurm
/// controller accepts by default.
pub const MAX_BYTES: u64 = 64 << 20;

/// The environment, directory and files with which the real client will run.
///
/// A parser reads variables and files only through this context, so that it finds what the client
/// will find. The planner makes the context for a real call.
pub struct ClientContext<'s> {
    /// The environment after the profile's edits.
    pub env: &'s Environment<'s>,
    /// The real program, or `None` if it is on another host. The path is empty if the program is
    /// local but has not been looked for yet.
    pub program: Option<&'s [u8]>,
    /// The directory in which the program starts, if that is not the current directory.
    pub directory: Option<&'s [u8]>,
    /// Whether the parser may read this machine's files. It may not for a call that is replayed or
    /// made up, such as a case of `test`.
    pub reads_files: bool,
    /// The long options that the site has added to the client.
    pub site_options: &'s [Named<'s, Takes>],
}

impl<'s> ClientContext<'s> {
    /// Returns a context for parsing the arguments alone, in which every file is empty.
    pub fn without_files(env: &'s Environment<'s>, settings: &'s Settings<'s>) -> Self {
        let site_options = &settings.spank_options;
        Self { env, program: Some(b""), directory: None, reads_files: false, site_options }
    }

    pub fn is_remote(&self) -> bool {
        self.program.is_none()
    }

    /// Returns the file that the client would open under this name.
    pub fn resolve(&self, name: &[u8]) -> PathBuf {
        self.directory.unwrap_or_default().as_path().join(name.as_path())
    }

    /// Reads a file of options. The result is empty unless it is a regular file that can be read.
    pub fn read_options(&self, name: &[u8]) -> Word {
        let path = self.resolve(name);
        let is_usable = |found: std::fs::Metadata| found.is_file() && found.len() <= MAX_BYTES;
        if self.reads_files && path.metadata().is_ok_and(is_usable) {
            std::fs::read(path).unwrap_or_default()
        } else {
            Word::new()
        }
    }

    /// Searches for a script as sbatch and bsub do: in the directory `first`, and then on PATH. A
    /// name that begins with `.` or `/` is not searched for.
    pub fn search(&self, name: &[u8], first: &[u8]) -> Word {
        if name.starts_with(b".") || name.starts_with(b"/") || !self.reads_files {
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
