//! What a command's grammar must do, and the tools that several grammars share.
//!
//! A `Grammar` reads a call into a `Job`, and hands back a `Writer`, which remembers where in the
//! words everything stood. The `Writer` turns a `Decision` into a `Rewrite`. Neither changes
//! anything.

mod capture;
mod contract;
pub mod getopt;
pub mod outline;
mod patch;
mod rewrite;
mod script;
mod surroundings;
#[cfg(test)]
pub mod testing;
mod unread;
pub mod variable_list;

pub use capture::Captured;
pub use contract::{Form, Grammar, Read, Secret, Writer};
pub use patch::{Patch, Spot};
pub use rewrite::{Note, Rewrite};
pub use script::{Input, Operand, Scripts, Stdin};
pub use surroundings::Surroundings;
pub use unread::Unread;
