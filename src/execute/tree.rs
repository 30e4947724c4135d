//! Creates the files and symlinks that must exist before the program starts. Each one appears
//! atomically, so that concurrent calls never see a partly written file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

use nix::unistd::{geteuid, gethostname, getpid};

use crate::base::bytes::show_path;
use crate::base::error::{Error, Result};
use crate::family::drmaa::{Tree, TreeEntry};
use crate::sys::without_write_signals;

const FIX: &str = "set XDG_STATE_HOME to a directory of this user's that has room";

/// Creates the tree's private directory and its entries. Fails if the directory belongs to another
/// user or is writable by others.
#[inline(never)]
pub fn make(tree: &Tree) -> Result<()> {
    let failed = |path: &Path, error| Error::io("create", path, error).fix(FIX);
    make_directory(&tree.private).map_err(|error| failed(&tree.private, error))?;
    let metadata = tree.private.symlink_metadata().map_err(|error| failed(&tree.private, error))?;
    if !metadata.is_dir() || metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(Error::new(format!(
            "{} is not a directory that only this user can write to",
            show_path(&tree.private)
        ))
        .fix(format!("remove it, or {FIX}")));
    }
    for (path, entry) in &tree.entries {
        make_entry(path, entry).map_err(|error| failed(path, error))?;
    }
    Ok(())
}

fn make_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates one entry under a temporary name and renames it into place, unless it is already up to
/// date.
fn make_entry(path: &Path, entry: &TreeEntry) -> io::Result<()> {
    let is_there = match entry {
        TreeEntry::File(content) => fs::read(path).is_ok_and(|found| found == *content),
        TreeEntry::Link(target) => path.read_link().is_ok_and(|found| found == *target),
    };
    if is_there {
        return Ok(());
    }
    if let Some(directory) = path.parent() {
        make_directory(directory)?;
    }
    // The name includes the host, because hosts share home directories and a pid is only unique on
    // one host.
    let draft = path.with_file_name(format!(".draft-{}-{}", gethostname()?.display(), getpid()));
    let _ = fs::remove_file(&draft);
    let made = match entry {
        TreeEntry::File(content) => File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)
            .and_then(|mut file| without_write_signals(|| file.write_all(content))),
        TreeEntry::Link(target) => symlink(target, &draft),
    };
    made.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}
