//! The record of what `install` made. Nothing else is ever replaced or removed.
//!
//! Every entry is three fields, each ended by a NUL: `link NAME TARGET`, `file PATH HASH` or
//! `directory` with two empty ones. An entry holds only while the file still matches it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::disk::{cannot, remove};
use crate::base::bytes::{Bytes, Word, path_bytes, show_path};
use crate::base::error::{Error, Result, is_absent};
use crate::base::place::FileId;
use crate::sys::without_write_signals;

pub const FILE_NAME: &str = ".hpcshim-links";
/// Where a file is made before it is renamed into place.
pub const DRAFT: &str = ".hpcshim-draft";

#[derive(Default, PartialEq)]
pub struct Manifest(pub BTreeSet<Made>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Made {
    Link {
        name: PathBuf,
        target: PathBuf,
    },
    File {
        path: PathBuf,
        hash: Word,
    },
    /// The link directory itself.
    Directory,
}

/// A file that `install` is to make.
pub struct Wanted {
    pub made: Made,
    pub content: Content,
}

pub enum Content {
    Link(PathBuf),
    File(Word),
}

impl Manifest {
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
        // Behind the last NUL there must be nothing.
        if fields.pop() != Some(b"") {
            return Err(damaged());
        }
        let entry = |fields: &[&[u8]]| match *fields {
            [b"link", name, target] if !name.contains(&b'/') => {
                Some(Made::Link { name: name.as_path().into(), target: target.as_path().into() })
            }
            [b"file", path, hash] => {
                Some(Made::File { path: path.as_path().into(), hash: hash.to_vec() })
            }
            [b"directory", _, _] => Some(Made::Directory),
            _ => None,
        };
        let entries: Option<_> = fields.chunks(3).map(entry).collect();
        Ok(Some(Self(entries.ok_or_else(damaged)?)))
    }

    pub fn write(&self, directory: &Path) -> Result<()> {
        let mut bytes = Word::new();
        for made in &self.0 {
            let fields: [&[u8]; 3] = match made {
                Made::Link { name, target } => [b"link", path_bytes(name), path_bytes(target)],
                Made::File { path, hash } => [b"file", path_bytes(path), hash],
                Made::Directory => [b"directory", b"", b""],
            };
            bytes.extend(fields.iter().flat_map(|field| field.iter().chain(&[0])));
        }
        let path = directory.join(FILE_NAME);
        remove(&directory.join(DRAFT))?;
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            Content::File(bytes).put(&path)
        }
    }

    /// Refuses a foreign file in the way of a wanted one. One that serves as well is left as it is.
    pub fn sort_out(&self, directory: &Path, wanted: &mut Vec<Wanted>) -> Result<()> {
        let meets_foreign_file = |Wanted { made, .. }: &Wanted| {
            let is_ours =
                self.0.iter().any(|old| old.name() == made.name() && old.is_there(directory));
            !is_ours && directory.join(made.name()).symlink_metadata().is_ok()
        };
        if let Some(new) =
            wanted.iter().find(|new| meets_foreign_file(new) && !new.is_served(directory))
        {
            let cause = format!(
                "{} is in the way, and hpcshim install did not make it, so nothing was changed",
                show_path(&directory.join(new.made.name()))
            );
            return Err(Error::new(cause).fix("move it away, or choose another place"));
        }
        wanted.retain(|new| !meets_foreign_file(new));
        Ok(())
    }
}

impl Wanted {
    pub fn link(name: &str, target: &Path) -> Self {
        let made = Made::Link { name: name.into(), target: target.into() };
        Self { made, content: Content::Link(target.into()) }
    }

    pub fn file(path: PathBuf, content: Word) -> Self {
        Self { made: Made::File { path, hash: hash(&content) }, content: Content::File(content) }
    }

    /// Whether what is there already is the same, or leads to the same file.
    fn is_served(&self, directory: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|metadata| FileId::of(&metadata));
        let present = directory.join(self.made.name());
        let leads_to_same = match &self.content {
            Content::Link(target) => {
                identity(&present).is_some_and(|it| identity(&directory.join(target)) == Some(it))
            }
            Content::File(_) => false,
        };
        self.made.is_there(directory) || leads_to_same
    }
}

impl Made {
    /// From the link directory.
    pub fn name(&self) -> &Path {
        match self {
            Self::Link { name: path, .. } | Self::File { path, .. } => path,
            Self::Directory => Path::new(""),
        }
    }

    pub fn is_there(&self, directory: &Path) -> bool {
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

    /// Returns whether it was there.
    pub fn remove(&self, directory: &Path) -> Result<bool> {
        let path = directory.join(self.name());
        if let Self::File { .. } = self {
            remove(&path.with_file_name(DRAFT))?;
        }
        if self.is_there(directory) { remove(&path).map(|()| true) } else { Ok(false) }
    }
}

impl Content {
    pub fn put(&self, path: &Path) -> Result<()> {
        let draft = path.with_file_name(DRAFT);
        remove(&draft)?;
        let made = match self {
            Self::Link(target) => symlink(target, &draft),
            Self::File(bytes) => path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
                let mut file = File::create_new(&draft)?;
                without_write_signals(|| file.write_all(bytes))?;
                file.sync_all()
            }),
        };
        made.and_then(|()| fs::rename(&draft, path)).map_err(|error| {
            let _ = fs::remove_file(&draft);
            cannot("create", path, error)
        })
    }
}

fn hash(content: &[u8]) -> Word {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(content);
    format!("{:016x}", hasher.finish()).into_bytes()
}
