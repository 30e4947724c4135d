//! The targets of relative links. The kernel takes a `..` from where a link really lies, so the way
//! up counts in real directories. The way down keeps its symlinks, as an absolute target does.

use std::path::{Component, Path, PathBuf};

/// How a link in `directory`, which need not exist yet, names `target`. Both are absolute.
pub fn path(directory: &Path, target: &Path) -> PathBuf {
    let from = real(directory);
    for shared in target.ancestors().skip(1) {
        if let (Ok(up), Ok(down)) = (from.strip_prefix(real(shared)), target.strip_prefix(shared)) {
            return up.iter().map(|_| Path::new("..")).chain([down]).collect();
        }
    }
    target.to_owned()
}

/// The absolute path to which `link` leads with this target.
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

/// With the symlinks resolved, as far as it exists.
fn real(path: &Path) -> PathBuf {
    let resolve =
        |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(resolve).unwrap_or(path.to_owned())
}
