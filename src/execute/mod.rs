//! Carries out a Plan: writes the log line, creates the files, fills the descriptors, and calls
//! `execve`. Planning has done none of this, so `explain` can plan a call without these effects.

mod exec;
pub mod log;
mod tree;

use std::convert::Infallible;

use crate::base::error::Result;
use crate::plan::Plan;

/// Replaces this process with the planned program. Returns only if the program could not be
/// started.
pub fn execute(plan: &Plan) -> Result<Infallible> {
    if let Some(tree) = &plan.tree {
        tree::make(tree)?;
    }
    if let Some(prelude) = &plan.exec.prelude {
        exec::run_prelude(prelude, &plan.exec)?;
    }
    for input in &plan.exec.inputs {
        exec::provide_input(input)?;
    }
    exec::replace_process(&plan.exec)
}
