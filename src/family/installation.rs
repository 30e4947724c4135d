//! An installation's files, as a family looks at them to recognise itself and its configuration.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Word, path_bytes};
use crate::base::elf::is_hpcshim;

/// A directory that may hold a family's programs.
pub struct Programs<'d>(pub &'d Path);

pub struct Installation<'i> {
    /// Everything below the prefix, the shallowest first.
    pub files: &'i [PathBuf],
    /// The directory of the programs.
    pub bin: &'i Path,
}

/// Variables by which clients find their configuration.
#[derive(Default)]
pub struct Configuration(pub Vec<(&'static str, Word)>);

impl Programs<'_> {
    /// `names` has spaces between them. A link to hpcshim does not count.
    pub fn has_any(&self, names: &str) -> bool {
        let mut paths = names.split(' ').map(|name| self.0.join(name));
        paths.any(|path| path.is_file() && !is_hpcshim(&path))
    }
}

impl Installation<'_> {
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
