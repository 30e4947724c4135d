//! How the profile's settings reach a program that submits through a scheduler's DRMAA library.
//!
//! Such a program calls no client, so no link sees its jobs. Instead, the settings are written into
//! a private copy of the files from which the library reads its defaults.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, is_absent};
use crate::base::source::Origin;
use crate::job::{Forwarding, License};
use crate::profile::{Submit, Text};

/// Whether and how a scheduler's DRMAA library can be given the profile's settings.
pub enum Drmaa {
    /// The library reads its defaults from files, which hpcshim can replace.
    ReadsDefaults {
        /// Returns private defaults that include the settings, or `None` if the library's own
        /// defaults need no change.
        build_defaults: fn(&mut DrmaaInput) -> Result<Option<DrmaaDefaults>>,
        /// Whether the defaults can also express `forward`.
        forwards: bool,
    },
    /// The library reads no defaults, so someone must paste the settings into the application's
    /// native specification. `native_specification` returns the words to paste, if there are any.
    ReadsNoDefaults { native_specification: fn(&[License], &Submit) -> Vec<Word> },
}

/// The settings that the planner asks a scheduler to write into its library's defaults.
pub struct DrmaaInput<'c, 'p> {
    pub env: &'c Environment<'c>,
    /// The origin of `submit.drmaa`.
    pub at: Origin<'p>,
    pub constraint: &'c [Text<'p>],
    pub licenses: &'c [License<'p>],
    pub forwarding: &'c Forwarding<'p>,
    /// `build_defaults` adds an error here for each setting that the defaults cannot express. The
    /// planner then handles those errors as `submit.on_conflict` says.
    pub conflicts: Vec<Error>,
}

/// A private copy of a library's defaults. The planner sets `variable` to `path`, so that the
/// library reads the copy.
pub struct DrmaaDefaults {
    pub variable: &'static str,
    pub path: PathBuf,
    pub tree: Tree,
}

/// Files that must exist before the program starts.
pub struct Tree {
    /// The directory that contains every entry. Only this user may write to it.
    pub private: PathBuf,
    pub entries: Vec<(PathBuf, TreeEntry)>,
}

pub enum TreeEntry {
    File(Word),
    Link(PathBuf),
}

impl DrmaaDefaults {
    /// Returns defaults that have no files yet. Their path contains a hash of `content`, so that
    /// calls with the same settings share one copy.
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

/// Reads one of the site's files of defaults. A missing file counts as empty.
pub fn read_defaults(path: &Path) -> Result<Word> {
    match std::fs::read(path) {
        Err(error) if !is_absent(&error) => {
            Err(Error::io("read the site's defaults in", path, error).fix("make the file readable"))
        }
        content => Ok(content.unwrap_or_default()),
    }
}
