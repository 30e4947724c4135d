//! Finds the link directories on a caller's PATH. If two of them have a link of the same name, only
//! the first link has any effect, so `doctor` and `init` look for such overlaps.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, path_bytes};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::source::Source;
use crate::profile::{lookup, toml_text};

/// A link directory that `with_any_of` found on PATH, with the profile that its links apply.
pub struct LinkDirectory {
    pub path: PathBuf,
    pub profile: Source,
    /// The requested command names for which this directory has a link. There is at least one.
    pub shared: Vec<String>,
}

/// Returns the link directories that have a link for any of `names`, in the order of PATH.
pub fn with_any_of(names: &[&str], env: &Environment) -> Vec<LinkDirectory> {
    let mut found = Vec::new();
    for path in env.search_path().map(Bytes::as_path).filter(|path| path.is_absolute()) {
        let Ok(profile) = lookup::in_link_directory(path) else { continue };
        let linked = names.iter().filter(|name| is_link(&path.join(name)));
        let shared: Vec<String> = linked.map(|name| name.to_string()).collect();
        if !shared.is_empty() {
            found.push(LinkDirectory { path: path.to_owned(), profile, shared });
        }
    }
    found
}

/// Returns the `include` line with which a profile inherits the settings of a link directory.
pub fn include_line(directory: &Path) -> String {
    format!("include = {}", toml_text::value(path_bytes(directory)))
}

/// Returns whether `path` is a symlink that leads to an hpcshim binary.
pub fn is_link(path: &Path) -> bool {
    path.is_symlink() && path.is_file() && is_hpcshim(path)
}
