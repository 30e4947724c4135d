//! The link directories on a caller's PATH. Of two with the same link, only the first has any
//! effect.

use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, path_bytes};
use crate::base::elf::is_hpcshim;
use crate::base::environment::Environment;
use crate::base::source::Source;
use crate::profile::{lookup, toml_text};

pub struct LinkDirectory {
    pub path: PathBuf,
    pub profile: Source,
    /// Those of the names in question that it has a link for. At least one.
    pub shared: Vec<String>,
}

/// Those that have a link of one of these names, in the order of PATH.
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

/// The line by which a profile builds on a link directory.
pub fn include_line(directory: &Path) -> String {
    format!("include = {}", toml_text::value(path_bytes(directory)))
}

pub fn is_link(path: &Path) -> bool {
    path.is_symlink() && path.is_file() && is_hpcshim(path)
}
