//! The manifest, which records the files that `install` made. No other file is ever replaced or
//! removed.
//!
//! Each entry has three fields, and each field ends with a NUL: `link NAME TARGET`,
//! `file PATH HASH`, or `directory` followed by two empty fields. An entry is valid only as long as
//! the file on disk still matches it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::disk::{cannot, remove};
use crate::base::bytes::{Bytes, Word, fingerprint, path_bytes, show_path};
use crate::base::error::{Error, Result, is_absent};
use crate::base::place::FileId;
use crate::sys::without_write_signals;

pub const FILE_NAME: &str = ".hpcshim-links";
/// The name under which a file is created before it is renamed into place.
pub const TEMPORARY_NAME: &str = ".hpcshim-draft";

/// The parsed manifest of one link directory.
///
/// `install` writes it, and a later `install` or `uninstall` reads it to learn which files it may
/// replace or remove. `doctor` reads it to find links that the profile no longer wants.
#[derive(Default, PartialEq)]
pub struct Manifest(pub BTreeSet<ManifestEntry>);

/// One entry of the manifest: something that `install` made, with enough detail to tell whether it
/// has been changed since.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ManifestEntry {
    /// A symlink in the link directory, either to the hpcshim binary or to the profile.
    Link { name: PathBuf, target: PathBuf },
    /// A regular file, namely a modulefile. Its path is absolute.
    File { path: PathBuf, hash: Word },
    /// The link directory itself, if `install` created it.
    Directory,
}

/// A file or symlink that should exist after `install`: its manifest entry and its content.
pub struct WantedFile {
    pub entry: ManifestEntry,
    pub content: FileContent,
}

/// The target of a symlink, or the bytes of a regular file.
pub enum FileContent {
    Link(PathBuf),
    File(Word),
}

impl Manifest {
    /// Reads the manifest of `directory`. Returns `None` if the directory has no manifest.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(FILE_NAME);
        let bytes = match fs::read(&path) {
            Err(error) if is_absent(&error) => return Ok(None),
            bytes => bytes.map_err(|error| Error::io("read", &path, error))?,
        };
        let damaged = || {
            Error::new(format!("{} is damaged, or from a later release", show_path(&path)))
                .fix("remove it and the links beside it, and install again")
        };
        let mut fields: Vec<&[u8]> = bytes.fields(0).collect();
        // Nothing may follow the last NUL.
        if fields.pop() != Some(b"") {
            return Err(damaged());
        }
        let entry = |fields: &[&[u8]]| match *fields {
            [b"link", name, target] if !name.contains(&b'/') => Some(ManifestEntry::Link {
                name: name.as_path().into(),
                target: target.as_path().into(),
            }),
            [b"file", path, hash] => {
                Some(ManifestEntry::File { path: path.as_path().into(), hash: hash.to_vec() })
            }
            [b"directory", _, _] => Some(ManifestEntry::Directory),
            _ => None,
        };
        let entries: Option<_> = fields.chunks(3).map(entry).collect();
        Ok(Some(Self(entries.ok_or_else(damaged)?)))
    }

    /// Writes the manifest to `directory` atomically, unless the file already has this content.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let mut bytes = Word::new();
        for entry in &self.0 {
            let fields: [&[u8]; 3] = match entry {
                ManifestEntry::Link { name, target } => {
                    [b"link", path_bytes(name), path_bytes(target)]
                }
                ManifestEntry::File { path, hash } => [b"file", path_bytes(path), hash],
                ManifestEntry::Directory => [b"directory", b"", b""],
            };
            bytes.extend(fields.iter().flat_map(|field| field.iter().chain(&[0])));
        }
        let path = directory.join(FILE_NAME);
        remove(&directory.join(TEMPORARY_NAME))?;
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            FileContent::File(bytes).write_atomically(&path)
        }
    }

    /// Checks `wanted` for collisions with foreign files, which are files that this manifest does
    /// not cover.
    ///
    /// A foreign file that is equivalent to the wanted one is left as it is, and its entry is
    /// removed from `wanted`. Any other collision is an error.
    pub fn check_collisions(&self, directory: &Path, wanted: &mut Vec<WantedFile>) -> Result<()> {
        let meets_foreign_file = |WantedFile { entry, .. }: &WantedFile| {
            let is_ours =
                self.0.iter().any(|old| old.name() == entry.name() && old.is_intact(directory));
            !is_ours && directory.join(entry.name()).symlink_metadata().is_ok()
        };
        if let Some(new) =
            wanted.iter().find(|new| meets_foreign_file(new) && !new.is_satisfied(directory))
        {
            let cause = format!(
                "{} is in the way, and hpcshim install did not make it, so nothing was changed",
                show_path(&directory.join(new.entry.name()))
            );
            return Err(Error::new(cause).fix("move it away, or choose another place"));
        }
        wanted.retain(|new| !meets_foreign_file(new));
        Ok(())
    }
}

impl WantedFile {
    pub fn link(name: &str, target: &Path) -> Self {
        let entry = ManifestEntry::Link { name: name.into(), target: target.into() };
        Self { entry, content: FileContent::Link(target.into()) }
    }

    pub fn file(path: PathBuf, content: Word) -> Self {
        Self {
            entry: ManifestEntry::File { path, hash: hash(&content) },
            content: FileContent::File(content),
        }
    }

    /// Returns whether the existing file is identical to the wanted one, or resolves to the same
    /// file as the wanted link would.
    fn is_satisfied(&self, directory: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|metadata| FileId::of(&metadata));
        let present = directory.join(self.entry.name());
        let leads_to_same = match &self.content {
            FileContent::Link(target) => {
                identity(&present).is_some_and(|it| identity(&directory.join(target)) == Some(it))
            }
            FileContent::File(_) => false,
        };
        self.entry.is_intact(directory) || leads_to_same
    }
}

impl ManifestEntry {
    /// Returns the path to join to the link directory: a link's name, or a file's absolute path.
    pub fn name(&self) -> &Path {
        match self {
            Self::Link { name: path, .. } | Self::File { path, .. } => path,
            Self::Directory => Path::new(""),
        }
    }

    /// Returns whether the link or file exists and still has the recorded target or content. This
    /// is always false for `Directory`.
    pub fn is_intact(&self, directory: &Path) -> bool {
        match self {
            Self::Link { name, target } => {
                directory.join(name).read_link().is_ok_and(|found| found == *target)
            }
            Self::File { path, hash: known } => {
                path.is_file() && fs::read(path).is_ok_and(|content| hash(&content) == *known)
            }
            Self::Directory => false,
        }
    }

    /// Removes the link or file if it still matches this entry, and returns whether it did.
    pub fn remove(&self, directory: &Path) -> Result<bool> {
        let path = directory.join(self.name());
        if let Self::File { .. } = self {
            remove(&path.with_file_name(TEMPORARY_NAME))?;
        }
        if self.is_intact(directory) { remove(&path).map(|()| true) } else { Ok(false) }
    }
}

impl FileContent {
    /// Creates or replaces `path` atomically, by writing a temporary file and renaming it.
    pub fn write_atomically(&self, path: &Path) -> Result<()> {
        let temporary = path.with_file_name(TEMPORARY_NAME);
        remove(&temporary)?;
        let written = match self {
            Self::Link(target) => symlink(target, &temporary),
            Self::File(bytes) => path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
                let mut file = File::create_new(&temporary)?;
                without_write_signals(|| file.write_all(bytes))?;
                file.sync_all()
            }),
        };
        written.and_then(|()| fs::rename(&temporary, path)).map_err(|error| {
            let _ = fs::remove_file(&temporary);
            cannot("create", path, error)
        })
    }
}

fn hash(content: &[u8]) -> Word {
    format!("{:016x}", fingerprint(&[content.to_vec()])).into_bytes()
}
