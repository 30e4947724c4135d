//! The differences between the qsub of PBS and that of TORQUE, which share one parser.

use super::directives::Continuation;
use super::lists::Item;
use super::variables::ListSyntax;
use crate::base::bytes::Word;
use crate::grammar::getopt::{Order, Scan};
use crate::job::{Force, JobOption, JobOptions, KeyChange, Parsed, Request, Size, Translated};
use crate::profile::ResourceNames;

/// Everything in which the qsub of one descendant of PBS differs from another's.
///
/// `pbs/mod.rs` and `torque/mod.rs` each define a dialect. The dialect implements the parser and
/// the semantics of that qsub.
pub struct Dialect {
    pub title: &'static str,

    /// The options, in getopt's notation.
    pub letters: &'static [u8],
    pub order: Order,
    /// Tells from the command line whether qsub will read a script.
    pub operand: fn(&Scan) -> OperandKind,
    /// Returns the prefix of directives, if the command line names one.
    pub typed_prefix: for<'w> fn(&Scan<'w>, &'w [Word]) -> Option<&'w [u8]>,
    /// The variable that can replace `#PBS` as the prefix of directives.
    pub prefix_variable: Option<&'static str>,
    pub continuation: Continuation,
    pub list_syntax: ListSyntax,
    /// Splits the value of `-l`.
    pub resources_in: fn(&[u8]) -> Vec<Item>,
    /// Splits the value of `-W`.
    pub attributes_in: fn(&[u8]) -> Vec<Item>,
    /// Whether the server ignores the case of a resource's name.
    pub ignores_case: bool,
    /// Merges the options, attributes and resources of the command line with those of the script.
    pub merge: fn(&Request) -> JobOptions,

    /// Parses a size into bytes.
    pub bytes: fn(&[u8]) -> Option<f64>,
    pub time: fn(&JobOptions) -> Parsed<f64>,
    pub size: fn(&JobOptions, &ResourceNames) -> Size,
    pub is_exclusive: fn(&JobOptions) -> bool,
    pub how_to_name_nodes: &'static str,
    /// The option that requests a job array.
    pub array_option: &'static str,
    /// Counts the elements in the value of that option.
    pub count_elements: fn(&[u8]) -> Option<f64>,

    /// The letters of `-m` that can be combined, and those that must stand alone.
    pub mail_letters: [&'static [u8]; 2],
    /// Works out which resources must change for the job to get the wanted one.
    pub resource_changes: fn(&Translated, Force, &JobOptions, &ResourceNames) -> Changes,
    /// Whether an attribute of the user's is replaced by the option with this key, if that comes
    /// last on the command line.
    pub is_replaced_by: fn(&JobOption, &[u8]) -> bool,
    /// Returns each reason why qsub or the server would not take these options together.
    pub incompatibilities: fn(&JobOptions, &ResourceNames) -> Vec<String>,
}

/// The keys that must change for a job to get a value, or the reason why it cannot get it.
pub type Changes = Result<Vec<KeyChange>, String>;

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
    pub fn resource_key(&self, name: &[u8]) -> Word {
        if self.ignores_case && !name.starts_with(b"-") {
            name.to_ascii_lowercase()
        } else {
            name.to_vec()
        }
    }
}
