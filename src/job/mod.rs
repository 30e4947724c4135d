//! The plain values that pass between a scheduler and the policy, in no scheduler's words.
//!
//! A scheduler reads a call into a `Job`. The policy holds the site's `Rules` against it, and
//! comes to a `Decision`. The scheduler writes that back as words.

mod asks;
mod decision;
mod facts;
mod field;
pub mod indices;
mod json;
mod request;
mod rules;
mod vocabulary;

pub use asks::{Ask, Asks, Whence};
pub use decision::{Choice, Decision, Forwarding, LicenseChoice, ValueChoice};
pub use facts::{Directories, Facts, Submission, handed_on, lacks_name_for};
pub use field::Field;
pub use request::{Asked, Component, Exports, Job, Kind, MOST_COMPONENTS, Parent, Resource};
pub use rules::{Constraint, Forward, License, Merge, Merged, Rules, ValueRule, Values};
pub use vocabulary::{
    Change, Force, SWITCH_OFF, SWITCH_ON, Size, Spelled, Vocabulary, Workdir, mail_letters,
    names_or, queues_fact, text_fact, yes_or_no,
};
