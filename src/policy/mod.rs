//! What a call gets under a site's profile. It reads no file and knows no scheduler by name.
//!
//! `sieve.rs` tries each `[[rule]]`, and comes to the settings of the call. `decide.rs` holds their
//! `[submit]` against the job. All that either must know of the outside, it asks of a `World`.

mod assign;
mod decide;
mod effect;
mod rules;
mod sieve;
mod trial;
mod values;
mod verdict;
mod view;
mod world;

pub use decide::decide;
pub use effect::{changes_command, effect};
pub use rules::{read_constraint, read_rules};
pub use sieve::{Sieve, add_callers_rules};
pub use trial::check_fact;
pub use verdict::{Notice, Trial, Tried, Verdict};
pub use view::{View, expanded_args};
pub use world::{Creates, HookAnswer, Truth, World};
