//! Carries a Plan out: its log line, its files, its descriptors, and `execve`. Nothing before this
//! has changed anything.

mod exec;
pub mod log;
mod tree;

use std::convert::Infallible;

use crate::base::error::Result;
use crate::plan::Plan;

/// Returns only if the program could not be started.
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
