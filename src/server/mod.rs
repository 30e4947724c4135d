//! Judges the jobs that a scheduler's own hook hands over.
//!
//! `serve.rs` answers the printed hook. `explain` and `test` make up a job in the same form, and
//! pass it to the same function in `judge.rs`.

mod judge;
mod owner;
mod rule_hooks;
mod serve;
pub mod trust;

pub use judge::{EMPTY_SCRIPT, Judged, Server};
pub use rule_hooks::RuleHookRunner;
pub use serve::{PROBE_ANSWER, refusal, serve, verdict};
