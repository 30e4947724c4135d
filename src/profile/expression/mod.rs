//! Arithmetic on facts, such as `cpus * time`. An expression may be the key of a test, or stand in
//! `${{ }}` within a rule's messages and values.

mod parse;
mod tree;
mod unit;

pub use parse::parse;
pub use tree::Expression;
