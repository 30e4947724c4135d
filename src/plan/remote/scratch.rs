//! Names for the files that a remote call needs for a moment on the far host.

use std::hash::{BuildHasher, RandomState};

use crate::base::bytes::{Bytes, Word};

/// One that no other user can guess.
pub fn unique_name() -> Word {
    format!("hpcshim-call-{:016x}", RandomState::new().hash_one(())).into_bytes()
}

/// Where a script that is sent will lie. It keeps its file name, after which the job is named.
pub fn path_for_script(name: &[u8]) -> Word {
    [b"/tmp/", &unique_name()[..], b"/", name.file_name()].concat()
}
