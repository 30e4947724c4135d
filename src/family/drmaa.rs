//! How rules reach a program that submits through a scheduler's DRMAA library.
//!
//! No link is in such a program's way, so the rules go into a private copy of the files from which
//! the library takes its defaults.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, is_absent};
use crate::base::source::Origin;
use crate::job::{Forwarding, License};
use crate::profile::{Submit, Text};

pub enum Drmaa {
    ReadsDefaults {
        /// Returns `None` if the library's own defaults will do.
        carry: fn(&mut DrmaaInput) -> Result<Option<DrmaaDefaults>>,
        /// Whether `forward` can be carried too.
        forwards: bool,
    },
    /// The rules can only be pasted into the application. These are their words, if there are any.
    ReadsNoDefaults { native_words: fn(&[License], &Submit) -> Vec<Word> },
}

pub struct DrmaaInput<'c, 'p> {
    pub env: &'c Environment<'c>,
    /// Where `submit.drmaa` stands.
    pub at: Origin<'p>,
    pub constraint: &'c [Text<'p>],
    pub licenses: &'c [License<'p>],
    pub forwarding: &'c Forwarding<'p>,
    /// Rules that cannot be carried.
    pub conflicts: Vec<Error>,
}

/// Private defaults, and the variable that leads the library to them.
pub struct DrmaaDefaults {
    pub variable: &'static str,
    pub path: PathBuf,
    pub tree: Tree,
}

/// Files that must exist before the program starts.
pub struct Tree {
    /// The directory that only this user may write to. Every entry lies below it.
    pub private: PathBuf,
    pub entries: Vec<(PathBuf, TreeEntry)>,
}

pub enum TreeEntry {
    File(Word),
    Link(PathBuf),
}

impl DrmaaDefaults {
    /// One without files yet. Its path is named for `content`, so that calls can share it.
    pub fn new(variable: &'static str, env: &Environment, content: impl Hash) -> Self {
        let private = match env.xdg_directory("XDG_STATE_HOME", ".local/state") {
            Some(state) => state.join("hpcshim/drmaa"),
            None => format!("/tmp/hpcshim-drmaa-{}", nix::unistd::geteuid()).into(),
        };
        let mut hasher = fnv::FnvHasher::default();
        content.hash(&mut hasher);
        let path = private.join(format!("{:016x}", hasher.finish()));
        Self { variable, path, tree: Tree { private, entries: Vec::new() } }
    }
}

/// A file of defaults, which is empty if it is absent.
pub fn read_defaults(path: &Path) -> Result<Word> {
    match std::fs::read(path) {
        Err(error) if !is_absent(&error) => {
            Err(Error::io("read the site's defaults in", path, error).fix("make the file readable"))
        }
        content => Ok(content.unwrap_or_default()),
    }
}
