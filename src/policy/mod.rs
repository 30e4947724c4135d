//! What a job gets under a site's rules. It reads no file and knows no scheduler by name.

mod decide;
mod rules;

pub use decide::decide;
pub use rules::{read_constraint, read_rules};
