//! The plain values that pass between a scheduler's module and the evaluator.
//!
//! A scheduler parses a call into a `Request`, and merges the request's sources into a `Job`. Rules
//! test the job's `Facts`. The evaluator collects a `Decision`, whose `Change`s the scheduler
//! writes back into the request. `Semantics` is the trait through which it does all but the
//! parsing.

mod decision;
mod facts;
mod forwarding;
pub mod indices;
mod items;
mod merged;
mod options;
mod reasons;
mod request;
mod semantics;
mod size;
mod unreadable;

pub use decision::{Change, Decision, License};
pub use facts::{Caller, Facts, lacks_resource_name};
pub use forwarding::{Exports, Forwarded, Forwarding};
pub use items::ItemList;
pub use merged::{Job, inherit};
pub use options::{Force, JobOption, JobOptions, ValueSource};
pub use reasons::{Reason, Reasons};
pub use request::{JobKind, MAX_COMPONENTS, Request, ScriptState, Segment};
pub use semantics::{
    KeyChange, SWITCH_OFF, SWITCH_ON, Semantics, Translated, Workdir, mail_letters,
    matches_in_any_case, names_or, queue_names, yes_or_no,
};
pub use size::Size;
pub use unreadable::{Parsed, Unreadable, parse_value};
