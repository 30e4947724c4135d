//! The differences between the qsub of PBS and that of TORQUE, which share one parser.

use super::directives::Continuation;
use super::variables::ListSyntax;
use crate::grammar::getopt::{Order, Scan};
use crate::job::{JobOptions, Size};
use crate::profile::ResourceNames;

/// Everything in which the qsub of one descendant of PBS differs from another's.
///
/// `pbs/mod.rs` and `torque.rs` each define a dialect. The dialect implements the parser and the
/// semantics of that qsub.
pub struct Dialect {
    /// The options, in getopt's notation.
    pub letters: &'static [u8],
    pub order: Order,
    /// Tells from the command line whether qsub will read a script.
    pub operand: fn(&Scan) -> OperandKind,
    /// The variable that can replace `#PBS` as the prefix of directives.
    pub prefix_variable: Option<&'static str>,
    pub continuation: Continuation,
    pub list_syntax: ListSyntax,
    /// Whether the dialect has the resource `select`, as PBS does. Such a dialect also ignores the
    /// case of a resource's name, and lets the first directive for a resource win.
    pub has_chunks: bool,
    /// Computes a job's size, since each dialect has its own resources for nodes and CPUs.
    pub size: fn(&JobOptions, &ResourceNames) -> Size,
    /// The option that requests a job array.
    pub array_option: &'static str,
}

/// What follows the options on a command line.
#[derive(PartialEq)]
pub enum OperandKind {
    /// A script, which is standard input unless it is named.
    Script,
    /// A program, or nothing at all. No directives are read.
    NoScript,
    /// A script if there is such a file, and otherwise a command.
    ScriptOrCommand,
}

impl Dialect {
    /// Returns the key under which the server keeps a resource of this name.
    pub fn resource_key(&self, name: &[u8]) -> Vec<u8> {
        if self.has_chunks && !name.starts_with(b"-") {
            name.to_ascii_lowercase()
        } else {
            name.to_vec()
        }
    }
}
