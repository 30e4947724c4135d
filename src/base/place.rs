//! Names for a file and for a place in it, which stay valid after the file's text is gone.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// A file, under whichever name it was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Where a setting stands in one of a profile's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: FileId,
    /// In bytes from the start of that file.
    pub offset: usize,
    /// `FILE:LINE`.
    pub label: String,
}
