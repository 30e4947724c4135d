//! The evaluator, which decides what becomes of a call under a profile.
//!
//! `evaluate` is the only place where that is decided: a link, `explain`, `replay` and `doctor` all
//! call it. They differ only in the `Caller` and the `CallSource` that they pass in.
//!
//! This module reads no file and starts no program. It knows no scheduler and no option's spelling,
//! and leaves both to the `Semantics` of the command's client.

mod assign;
mod call;
mod conditions;
mod draft;
mod evaluate;
mod evaluation;
mod role;
mod site_args;
mod submit;
mod values;
pub mod variables;

pub use call::{Call, CallSource, HookOutput, IN_HOOK, Machine, Need, Purpose, Reading};
pub use conditions::{add_callers_rules, check_fact};
pub use evaluate::evaluate;
pub use evaluation::{
    Accepted, Evaluation, Notice, RuleOutcome, RuleResult, UsersJob, changes_command, differences,
};
pub use role::{Role, program_name, runs_through};
pub use site_args::{SiteArgs, count_for_target, options_in};
pub use submit::{read_licenses, settle_conflict, settle_parse_error, validate_constraint};
pub use values::{SiteValue, read_values};
