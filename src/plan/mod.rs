//! Turns a profile and a call into a Plan, which has everything that `execve` needs.
//!
//! The wrapper executes a Plan, `explain` prints it and `doctor` inspects it. `planner.rs` has the
//! evaluator decide the call, and then works out how the program is started. Planning changes
//! nothing: the files and descriptors that a call needs are part of its Plan. The only program that
//! may act along the way is a rule's hook.

mod command_scope;
pub mod drmaa;
pub mod edits;
pub mod forward;
mod guard;
pub mod hook;
mod launch;
pub mod libraries;
mod local;
mod planned;
mod planner;
mod prefix;
mod program;
mod remote;
mod source;

pub use planned::{Exec, Plan, Prelude, RealProgram};
pub use planner::{
    PlannedCall, clear_argument_edits, client_command, command_without_args, plan_call,
    plan_call_as, plan_without_rules, settings_without_job,
};
pub use source::{Identity, ProcessCaller};
