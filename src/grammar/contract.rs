//! The traits that the parsers of schedulers and of MPI launchers implement.

use super::context::ClientContext;
use super::parse_error::ParseError;
use super::patch::Patch;
use super::prefix::ProgramPrefix;
use super::script::Scripts;
use super::secrets::{Secret, SecretFinder};
use crate::base::bytes::Word;
use crate::base::error::Result;
use crate::job::{Exports, Forwarding, JobOption, Request, Semantics};

/// The parser of one launcher's command line.
#[derive(Clone, Copy)]
pub enum Grammar {
    /// The launcher is a scheduler's client, and asks for a job.
    Job(&'static dyn JobGrammar),
    /// The launcher belongs to an MPI, and starts ranks.
    Ranks(&'static dyn RanksGrammar),
}

/// Parses the calls of a scheduler's client, such as sbatch or qsub.
pub trait JobGrammar: Semantics + SecretFinder {
    /// Parses the arguments, the script and any other files of options, as the real client would.
    fn parse(
        &self,
        words: &[Word],
        context: &ClientContext,
        scripts: &mut Scripts,
    ) -> Result<Request, ParseError>;

    /// Whether the option changes which files `parse` reads, or what kind of job it finds. Such an
    /// option cannot simply be inserted into a request that has been parsed already.
    fn affects_parsing(&self, option: &JobOption) -> bool;

    /// Whether the meaning of a value depends on a file of the scheduler's installation, such as
    /// lsf.conf. `doctor` then reads this machine's files even for a job that it makes up. This
    /// must be false for a client that also reads the user's own files.
    fn reads_site_config(&self) -> bool {
        false
    }

    /// Returns the grammar that finds the tasks' programs among the client's arguments. Only a
    /// client that starts tasks itself, as srun does, has one.
    fn tasks(&self) -> Option<&'static dyn TasksGrammar> {
        None
    }
}

/// Finds the programs that a scheduler's client starts as tasks.
pub trait TasksGrammar {
    /// Returns the patch that puts each component's prefix in front of that component's program.
    /// `prefixes` has an entry for each component, or one for all of them. The outer error means
    /// that the call cannot be parsed, and the inner error is a conflict.
    fn add_prefixes(
        &self,
        prefixes: &[Option<ProgramPrefix>],
        words: &[Word],
        context: &ClientContext,
    ) -> Result<Result<Patch>, ParseError>;
}

/// Parses the calls of an MPI launcher, such as mpirun.
///
/// Such a launcher asks for no job, so no rule and no key of `[submit]` applies to its arguments.
/// All that is ever added to them is the forwarded variables and `args_before_program`.
pub trait RanksGrammar: SecretFinder + Sync {
    fn parse<'w>(
        &self,
        words: &'w [Word],
        context: &ClientContext,
    ) -> Result<Box<dyn RanksRequest + 'w>, ParseError>;
}

/// A parsed call of an MPI launcher.
pub trait RanksRequest {
    /// Returns the variables that the user's own arguments pass on to the ranks.
    fn exports(&self) -> Exports;

    /// Returns the patch that makes the ranks get the variables, and the name of the option that it
    /// uses. The error is a conflict. A call may pass through two links, so forwarding the same
    /// variables a second time must change nothing.
    fn forward(&self, forwarding: &Forwarding) -> Result<(Patch, &'static str)>;

    /// Extends the patch from `forward` so that each program has the prefix in front of it. The
    /// error is a conflict.
    fn add_prefix(
        &self,
        prefix: &ProgramPrefix,
        patch: Patch,
        context: &ClientContext,
    ) -> Result<Patch>;
}

impl Grammar {
    pub fn of_job(self) -> Option<&'static dyn JobGrammar> {
        match self {
            Self::Job(grammar) => Some(grammar),
            Self::Ranks(_) => None,
        }
    }

    pub fn secret_at(self, words: &[Word], index: usize) -> Option<Secret> {
        match self {
            Self::Job(grammar) => grammar.secret_at(words, index),
            Self::Ranks(grammar) => grammar.secret_at(words, index),
        }
    }
}
