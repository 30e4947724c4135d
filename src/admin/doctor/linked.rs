//! What the checks are given.

use crate::admin::commands::Command;
use crate::plan::Plan;

/// A command that would get a link.
pub struct Linked<'a> {
    pub command: &'a Command<'a>,
    /// Absent if it is refused, or cannot be planned.
    pub plan: Option<Plan<'a>>,
}
