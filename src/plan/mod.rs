//! `(profile, call) -> Plan`.
//!
//! The wrapper executes a Plan, `explain` prints it and `doctor` inspects it. Planning writes
//! nothing: the files and descriptors that a call needs are part of its Plan. `judge.rs` finds the
//! settings of the call, and `planner.rs` has the further steps in their order. The only program
//! that may act on the way is a rule's hook.

mod arguments;
mod call;
mod caller;
mod command_scope;
pub mod drmaa;
pub mod edit;
pub mod edits;
mod forward;
mod guard;
mod helpers;
pub mod hook;
mod judge;
pub mod libraries;
mod listed;
mod local;
mod planned;
mod planner;
mod program;
mod reasons;
mod remote;
mod request;
mod role;
mod scratch;
mod world;

pub use arguments::asks_of;
pub use call::{Call, Machine, Purpose, Reading};
pub use caller::Caller;
pub use judge::{Judgement, judge};
pub use planned::{Client, Exec, Plan, Prelude};
pub use planner::{arguments_without_files, client_command, command_without_args, plan};
pub use reasons::{Reason, Reasons};
pub use role::Role;
pub use world::settings_without_job;
