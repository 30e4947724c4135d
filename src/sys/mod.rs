//! All of hpcshim's unsafe code: the entry point, the allocator, and the C library calls for which
//! `nix` has no safe wrapper.

mod allocator;
mod calls;
mod start;
mod termination;

pub use allocator::Allocator;
pub use calls::{
    fork, is_open, matches_pattern, now, prepare_child, real_path, replace_inherited,
    without_child_signal, without_write_signals,
};
pub use start::{MARK, Process, has_gained_rights};
pub use termination::PostponedTermination;
