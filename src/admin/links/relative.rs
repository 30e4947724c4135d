//! Computes and resolves the targets of relative symlinks.
//!
//! The kernel resolves `..` from the directory in which a link physically lies, so the upward part
//! of a target is counted in real directories. The downward part keeps its symlinks, as an absolute
//! target does.

use std::path::{Component, Path, PathBuf};

/// Returns the relative path by which a link in `directory` reaches `target`. Both arguments are
/// absolute, and `directory` need not exist yet.
pub fn path(directory: &Path, target: &Path) -> PathBuf {
    let from = real(directory);
    for shared in target.ancestors().skip(1) {
        if let (Ok(up), Ok(down)) = (from.strip_prefix(real(shared)), target.strip_prefix(shared)) {
            return up.iter().map(|_| Path::new("..")).chain([down]).collect();
        }
    }
    target.to_owned()
}

/// Returns the absolute path to which `link` leads if its target is `target`. Symlinks are resolved
/// only where a `..` requires it.
pub fn resolved(link: &Path, target: &Path) -> PathBuf {
    let mut path = link.parent().unwrap_or(link).to_owned();
    for component in target.components() {
        if component == Component::ParentDir {
            path = real(&path);
            path.pop();
        } else {
            path.push(component);
        }
    }
    path
}

/// Returns `path` with the symlinks resolved in the part of it that exists.
fn real(path: &Path) -> PathBuf {
    let resolve =
        |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(resolve).unwrap_or(path.to_owned())
}
