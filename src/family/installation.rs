//! The files of an installation, which a family inspects to recognise its own programs and to find
//! its configuration.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Word, path_bytes};
use crate::base::elf::is_hpcshim;

/// A directory that may contain a family's programs.
pub struct Programs<'d>(pub &'d Path);

/// The files under one prefix. `init` lists them, and passes them to
/// `Scheduler::find_configuration`.
pub struct Installation<'i> {
    /// Every file below the prefix, with the shallowest first.
    pub files: &'i [PathBuf],
    /// The directory that contains the programs.
    pub bin: &'i Path,
}

/// The names and values of the variables by which clients find their configuration.
#[derive(Default)]
pub struct Configuration(pub Vec<(&'static str, Word)>);

impl Programs<'_> {
    /// Whether the directory has a program with one of `names`, which are separated by spaces. A
    /// link to hpcshim does not count.
    pub fn has_any(&self, names: &str) -> bool {
        let mut paths = names.split(' ').map(|name| self.0.join(name));
        paths.any(|path| path.is_file() && !is_hpcshim(&path))
    }
}

impl Installation<'_> {
    /// Returns the shallowest file whose path ends with the components of `ending`.
    pub fn find(&self, ending: &str) -> Option<&Path> {
        self.files.iter().map(PathBuf::as_path).find(|path| path.ends_with(ending))
    }
}

impl Configuration {
    /// Adds the variable if its value was found.
    pub fn with(mut self, variable: &'static str, value: Option<impl AsRef<Path>>) -> Self {
        if let Some(value) = value {
            self.0.push((variable, path_bytes(value.as_ref()).to_vec()));
        }
        self
    }
}
