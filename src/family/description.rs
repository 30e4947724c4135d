//! The description of a family of commands. No field has a default, so the compiler names each one
//! that a new family lacks.

use super::doctor::{Catalogue, Doctor, SubmitCommand};
use super::drmaa::Drmaa;
use super::installation::{Configuration, Installation, Programs};
use super::portal::Adapter;
use super::server::Enforcement;
use super::trial::Trials;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::grammar::{Grammar, JobGrammar, RanksGrammar};
use crate::job::{Decision, Job, JobOptions};
use crate::profile::Text;

/// The description of the commands of one scheduler or one MPI.
///
/// Each family's module defines one as static data, and a `Preset` leads to it. The evaluator and
/// the planner read it to learn what a command does, and `install` to learn which links to make.
pub struct Family {
    /// The value of `preset` that selects this family.
    pub name: &'static str,
    /// The product's name as its makers write it, for messages.
    pub title: &'static str,
    /// The names of the commands that get a link, separated by spaces.
    pub commands: &'static str,
    /// The commands that start work. The main one comes first.
    pub launchers: &'static [Launcher],
    /// The prefixes of the variables that the family's clients read. `[remote]` sends those
    /// variables to the remote host.
    pub client_variables: &'static str,
    /// Whether a command that is not a launcher reads its standard input, given its name and its
    /// arguments. If it does not, `[remote]` leaves the input unread for the caller.
    pub reads_input: fn(&[u8], &[Word]) -> bool,
    /// Whether a directory contains the family's programs. `init` and `capture` choose a preset by
    /// this.
    pub is_installed_in: fn(&Programs) -> bool,
    /// The calls with which `doctor` tries the real programs.
    pub trials: Trials,
}

/// A command that starts jobs, steps or ranks, such as sbatch or mpirun. It has a grammar, so that
/// hpcshim can parse and change what a call asks for.
pub struct Launcher {
    /// The launcher's names, separated by spaces.
    pub names: &'static str,
    /// Whether another family has a command of this name, so that only `preset` can tell them
    /// apart.
    pub shares_name: bool,
    pub starts: Starts,
    pub helpers: &'static [Helper],
    /// Whether a variable in the client's own environment can override the value that the user
    /// lists for the job, as under `qsub -V -v A=mine`. If so, the request must be parsed whenever
    /// the profile sets a variable.
    pub env_overrides_listed_values: bool,
    pub grammar: Grammar,
}

/// Another program of the same installation, and how the launcher looks for it.
#[derive(Clone, Copy)]
pub enum Helper {
    /// The launcher looks in the directory of its own `argv[0]`.
    Beside(&'static str),
    /// The launcher looks in the directory of its own `argv[0]`, and puts the path into a shell
    /// command. This helper is itself a client, and so has a link too.
    ClientBeside(&'static str),
    /// The launcher searches PATH, if the launcher is a script.
    OnPath(&'static str),
}

/// What a launcher usually starts. The launcher's grammar decides what a particular call starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Starts {
    /// A batch job, from a script whose directives the launcher reads.
    Batch,
    /// An interactive job.
    Session,
    /// An interactive job, or a step if the launcher is called inside a job.
    SessionOrStep,
    /// The processes of an MPI program.
    Ranks,
}

/// The description of a scheduler: its `Family`, and everything that an MPI does not have.
///
/// Each scheduler's module defines one. The evaluator, the planner and the administrator's tool
/// reach it through a `Preset`.
pub struct Scheduler {
    pub family: Family,
    /// The variable that the scheduler sets to the job's id inside a job.
    pub job_id_variable: &'static str,
    pub abilities: Abilities,
    pub drmaa: Drmaa,
    pub enforcement: Enforcement,
    /// Returns the variables by which the clients find an installation's configuration. `init`
    /// writes them into the profile.
    pub find_configuration: fn(&Installation) -> Configuration,
    /// Validates one command's settings against the real scheduler, for `doctor`.
    pub examine: fn(&SubmitCommand, &mut dyn Doctor),
    /// Asks the real scheduler which queues and accounts exist, for `doctor`.
    pub catalogue: fn(&mut dyn Doctor) -> Catalogue,
    /// The scheduler's adapter in Open OnDemand, for `ood`.
    pub portal: Adapter,
}

/// How a scheduler supports the keys of the profile that not every scheduler can implement.
pub struct Abilities {
    /// The support for `submit.constraint`, or `None` if the scheduler has none.
    pub constraints: Option<Constraints>,
    pub licensing: Licensing,
}

/// The functions with which a scheduler merges `submit.constraint` into a request. The texts that
/// they get are the constraints of the layers, and a job must satisfy all of them.
pub struct Constraints {
    /// The NAME of each fact `option.NAME` that the site's constraint is merged into.
    pub options: &'static [&'static str],
    /// Returns an error if the texts are invalid, or cannot be combined.
    pub validate: fn(&[Text]) -> Result<()>,
    /// Decides the changes for a job, given the texts for each of its components.
    pub add_to_job: for<'p> fn(&Job, &[&[Text<'p>]], &mut Decision<'p>) -> Result<()>,
    /// Whether a step repeats its job's constraint, and so must follow what the site made of it.
    pub step_repeats_job: fn(&Job) -> bool,
    pub add_to_step: AddToStep,
}

/// Decides the changes for a step that repeats its job's constraint. It gets the job's id from the
/// environment, and the texts together with the place in the profile that `explain` should name.
pub type AddToStep = for<'p> fn(
    &Job,
    Option<&[u8]>,
    (&[Text], Origin<'p>),
    AskClient,
    &mut Decision<'p>,
) -> Result<()>;

/// Runs one of the family's clients as its link would, and returns its output if it succeeds.
pub type AskClient<'a> = &'a dyn Fn(&[&[u8]]) -> Option<Word>;

/// How a scheduler limits the number of jobs that use a licence.
pub enum Licensing {
    /// A job requests its licences, and the scheduler counts how many are in use.
    Counted,
    /// The scheduler does not count licences, so the queue in `submit.license_queue` limits the
    /// jobs instead. `route` decides the change that sends a job to that queue.
    ByQueue { route: for<'p> fn(&Text<'p>, &JobOptions, &mut Decision<'p>) },
}

impl Launcher {
    /// Returns an MPI's launcher that has no helpers, and that shares a name such as mpirun with
    /// the launchers of other MPIs.
    pub const fn of_mpi(names: &'static str, grammar: &'static dyn RanksGrammar) -> Self {
        Self {
            names,
            shares_name: true,
            starts: Starts::Ranks,
            helpers: &[],
            env_overrides_listed_values: false,
            grammar: Grammar::Ranks(grammar),
        }
    }
}

impl Scheduler {
    /// Returns the grammar of the batch command, which also stands in for the DRMAA library.
    pub fn batch_grammar(&self) -> &'static dyn JobGrammar {
        self.family.launchers[0].grammar.of_job().expect("a scheduler's launchers create jobs")
    }
}

impl Family {
    pub fn has(&self, command: &[u8]) -> bool {
        command.is_one_of(self.commands)
    }

    pub fn launcher(&self, command: &[u8]) -> Option<&'static Launcher> {
        self.launchers.iter().find(|launcher| command.is_one_of(launcher.names))
    }
}
