//! The evaluator, which decides what becomes of a call under a profile.
//!
//! `evaluate` is the only place where that is decided: a link, `explain`, `replay` and `doctor` all
//! call it. Each passes in its own `Caller` and `CallSource`, which supply information but take no
//! part in the decision.
//!
//! This module starts no program. It reads only the patterns of a `{ file = PATH }` test, and the
//! script for a test of `script.line`. It knows no scheduler and no option's spelling, and leaves
//! both to the grammar of the command's client and to its scheduler's `Abilities`.

mod acting;
mod assign;
mod call;
mod compute;
mod conditions;
mod draft;
mod dry_run;
mod evaluate;
mod evaluation;
mod evaluator;
mod matching;
mod modification;
pub mod on_server;
mod role;
mod site_args;
mod submit;
mod values;
pub mod variables;

pub use call::{Call, CallSource, HookOutput, IN_HOOK, Machine, Need, Purpose, Reading};
pub use conditions::{JobState, Subject, Truth, add_callers_rules, check_fact};
pub use evaluate::{evaluate, rules_to_try};
pub use evaluation::{
    Accepted, Evaluation, Notice, RuleOutcome, RuleResult, UsersJob, differences,
    is_command_change, is_difference_in,
};
pub use role::{Role, is_indirect_target, program_name};
pub use site_args::{SiteArgs, count_for_target, options_in};
pub use submit::{read_licenses, settle_conflict, settle_parse_error, validate_constraint};
pub use values::{SiteValue, read_values};
