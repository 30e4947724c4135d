//! The plain values that pass between a scheduler and the policy, in no scheduler's words.
//!
//! A scheduler reads a call into a `Job`. The policy holds the site's `Rules` against it, and
//! comes to a `Decision`. The scheduler writes that back as words.

mod decision;
mod field;
mod request;
mod rules;

pub use decision::{Choice, Decision, DefaultChoice, Forwarding, LicenseChoice};
pub use field::Field;
pub use request::{Asked, Component, Exports, Job, Kind, Parent, Resource, Whence};
pub use rules::{
    Constraint, DefaultRule, Forward, License, Merge, Merged, Rules, SWITCH_OFF, SWITCH_ON,
};
