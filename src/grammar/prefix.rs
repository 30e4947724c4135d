//! The words that a profile puts in front of each program that a launcher starts.

use std::fmt::Display;

use super::context::ClientContext;
use crate::base::bytes::{Word, show};
use crate::base::error::Error;
use crate::base::source::Origin;

/// The expanded `args_before_program`, such as `apptainer exec IMAGE`.
///
/// The planner makes it, and the launcher's grammar finds where to insert it. It has at least one
/// word, its first word does not begin with a dash, and none of its words is a lone colon.
#[derive(Clone)]
pub struct ProgramPrefix<'p> {
    pub words: Vec<Word>,
    pub at: Origin<'p>,
}

impl ProgramPrefix<'_> {
    /// Whether a program with its arguments still lacks the prefix. A call may pass through two
    /// links, as when Intel MPI's mpirun calls mpiexec.hydra, and must get the prefix only once.
    pub fn is_missing_from(&self, command: &[Word]) -> bool {
        !command.starts_with(&self.words)
    }

    /// Returns the conflict for a call into which the prefix cannot safely be inserted.
    #[cold]
    pub fn conflict(&self, why: impl Display, fix: &str) -> Error {
        let words = self.words.join(&b' ');
        let cause = format!("'{}' cannot go in front of the program: {why}", show(&words));
        Error::new(cause).at(self.at).fix(fix)
    }

    /// Returns the conflict for an option that would copy, search for or debug the prefix's first
    /// word in place of the user's program.
    #[cold]
    pub fn option_acting_on_program(&self, option: &[u8]) -> Error {
        let why = format!("{} would act on the first of these words instead", show(option));
        self.conflict(why, "leave the option out, and name the program by a path on the nodes")
    }

    /// Returns the conflict for the file `name`, in which `option` promises programs but from which
    /// none could be read.
    #[cold]
    pub fn file_without_programs(
        &self,
        option: &str,
        name: &[u8],
        context: &ClientContext,
    ) -> Error {
        let path = context.resolve(name);
        let state = match path.metadata() {
            Ok(found) if !found.is_file() && !found.is_dir() => {
                "is not a regular file, and can be read only once"
            }
            Ok(found) if found.is_file() && found.len() == 0 => "is empty",
            _ if context.read_options(name).is_empty() => "cannot be read",
            _ => "names no program",
        };
        let why = format!("the file of {option}, {}, {state}", show(name));
        self.conflict(why, "name a regular file that has the programs")
    }

    /// Returns the conflict for an option that may or may not take the next word as its value.
    #[cold]
    pub fn unknown_option(&self, option: &[u8]) -> Error {
        let why = format!(
            "the option {} is unknown, so it is unclear which word is the program",
            show(option)
        );
        self.conflict(why, "correct its spelling, or call the real program with HPCSHIM_BYPASS=1")
    }
}
