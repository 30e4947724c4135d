//! The description of a family of commands. No field has a default, so the compiler names each one
//! that a new family lacks.

use super::doctor::{Catalogue, Doctor, SubmitCommand};
use super::drmaa::Drmaa;
use super::installation::{Configuration, Installation, Programs};
use super::portal::Adapter;
use super::trial::Trials;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::grammar::{Grammar, JobGrammar};
use crate::job::{Decision, Job, JobOptions};
use crate::profile::Text;

/// The commands of one scheduler or one MPI.
pub struct Family {
    /// The value of `preset`.
    pub name: &'static str,
    /// As its makers write it.
    pub title: &'static str,
    /// The names that get a link, with spaces between them.
    pub commands: &'static str,
    /// The commands that start work, the main one first.
    pub launchers: &'static [Launcher],
    /// Prefixes of the variables that its clients read, which `[remote]` sends along.
    pub client_variables: &'static str,
    /// Whether a command that is no launcher reads its standard input, given these arguments.
    /// `[remote]` leaves the input of any other to the caller.
    pub reads_input: fn(&[u8], &[Word]) -> bool,
    /// Whether a directory holds its programs, for `init` and `capture`.
    pub is_in: fn(&Programs) -> bool,
    /// For `doctor`.
    pub trials: Trials,
}

pub struct Launcher {
    /// With spaces between them.
    pub names: &'static str,
    /// Whether another family has a command of this name, so that only `preset` can tell them
    /// apart.
    pub shares_name: bool,
    pub starts: Starts,
    pub helpers: &'static [Helper],
    /// Whether a value that the user lists for the job can lose to the client's own, as under
    /// `qsub -V -v A=mine`. The request must then be read whenever the profile sets a variable.
    pub outranks_listed_values: bool,
    pub grammar: Grammar,
}

/// Another program of the same installation, and how the launcher looks for it.
#[derive(Clone, Copy)]
pub enum Helper {
    /// In the directory of its `argv[0]`.
    Beside(&'static str),
    /// The same, in a command for the shell. This one is a client, and so has a link too.
    ClientBeside(&'static str),
    /// On PATH, if the launcher is a script.
    OnPath(&'static str),
}

/// What a launcher usually starts. Its grammar says what one call does.
#[derive(Clone, Copy, PartialEq)]
pub enum Starts {
    /// A script, whose directives it reads.
    Batch,
    Session,
    /// A step if it is called inside a job.
    SessionOrStep,
    Ranks,
}

pub struct Scheduler {
    pub family: Family,
    /// Set inside a job.
    pub job_id_variable: &'static str,
    pub abilities: Abilities,
    pub drmaa: Drmaa,
    /// For `init`: the variables by which the clients find the configuration of an installation.
    pub find_configuration: fn(&Installation) -> Configuration,
    /// For `doctor`: holds one command's rules against the real scheduler.
    pub examine: fn(&SubmitCommand, &mut dyn Doctor),
    /// For `doctor`: the queues and accounts that there are.
    pub catalogue: fn(&mut dyn Doctor) -> Catalogue,
    pub portal: Adapter,
}

/// Which keys of the profile a scheduler's grammars obey.
pub struct Abilities {
    /// `submit.constraint`.
    pub constraints: Option<Constraints>,
    pub licensing: Licensing,
}

/// The functions with which a scheduler merges `submit.constraint` into a request. The texts that
/// they get are the constraints of all layers, which must hold together.
pub struct Constraints {
    /// Returns an error if the texts are invalid, or cannot hold together.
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

pub enum Licensing {
    /// A job asks for them, and the scheduler counts.
    Counted,
    /// The scheduler counts none, so `submit.license_queue` caps the jobs instead. `route` decides
    /// the change that sends a job to that queue.
    ByQueue { route: for<'p> fn(&Text<'p>, &JobOptions, &mut Decision<'p>) },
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
