//! Identifiers for a file and for a position in a file. They borrow nothing, so they stay valid
//! after the file's text has been dropped.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// The identity of a file, which is the same whichever path or link leads to the file.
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

/// The position of a setting in one of a profile's files.
///
/// A `Place` is the owned form of an `Origin`, and is converted from one. Errors carry a `Place`
/// because they may outlive the profile that they refer to.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: FileId,
    /// The offset in bytes from the start of the file.
    pub offset: usize,
    /// The position as messages show it: `FILE:LINE`.
    pub label: String,
}
