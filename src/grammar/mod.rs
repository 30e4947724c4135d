//! The traits that the parser of a launcher's command line implements, and the tools that several
//! parsers share.

mod context;
mod contract;
pub mod getopt;
pub mod outline;
mod parse_error;
mod patch;
mod prefix;
pub mod quoting;
mod script;
pub mod secrets;
#[cfg(test)]
pub mod testing;
pub mod variable_list;

pub use context::ClientContext;
pub use contract::{Grammar, JobGrammar, RanksGrammar, RanksRequest, TasksGrammar};
pub use parse_error::ParseError;
pub use patch::{FileCopy, Patch, ValuePosition};
pub use prefix::ProgramPrefix;
pub use script::{Input, Operand, Scripts};
