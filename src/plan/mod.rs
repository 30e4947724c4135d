//! `(profile, call) -> Plan`.
//!
//! The wrapper executes a Plan, `explain` prints it and `doctor` inspects it. Planning writes
//! nothing: the files and descriptors that a call needs are part of its Plan. `planner.rs` has the
//! steps in their order.

mod call;
mod command_scope;
pub mod drmaa;
pub mod edit;
pub mod edits;
mod forward;
mod guard;
mod helpers;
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

pub use call::{Call, Machine, Reading};
pub use planned::{Client, Exec, Plan, Prelude};
pub use planner::{client_command, plan};
pub use reasons::{Reason, Reasons};
pub use role::Role;
