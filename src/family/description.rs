//! The description of a family of commands. No field has a default, so the compiler names each one
//! that a new family lacks.

use super::doctor::{Catalogue, Doctor, Examined};
use super::drmaa::Drmaa;
use super::installation::{Configuration, Installation, Programs};
use super::portal::Adapter;
use super::trial::Trials;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::grammar::Grammar;
use crate::job::{Merge, Vocabulary};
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
    pub grammar: &'static dyn Grammar,
    /// `None` for one that creates no job.
    pub vocabulary: Option<&'static dyn Vocabulary>,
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
    pub examine: fn(&Examined, &mut dyn Doctor),
    /// For `doctor`: the queues and accounts that there are.
    pub catalogue: fn(&mut dyn Doctor) -> Catalogue,
    pub portal: Adapter,
}

/// Which keys of the profile a scheduler's grammars obey.
pub struct Abilities {
    /// `submit.constraint`.
    pub constraints: Option<Constraints>,
    pub licensing: Licensing,
    /// `spank_options`.
    pub has_site_options: bool,
}

pub struct Constraints {
    /// The texts of all layers, which must hold together.
    pub parse: fn(&[Text]) -> Result<Box<dyn Merge>>,
    /// Asks the scheduler what the components of the job with this id have.
    pub of_job: fn(&[u8], AskClient) -> Option<Vec<Word>>,
}

/// Runs one of the family's clients as its link would, and returns its output if it succeeds.
pub type AskClient<'a> = &'a dyn Fn(&[&[u8]]) -> Option<Word>;

#[derive(PartialEq)]
pub enum Licensing {
    /// A job asks for them, and the scheduler counts.
    Counted,
    /// `submit.license_queue` caps the jobs instead.
    ByQueue,
}

impl Scheduler {
    /// That of its batch command, which also stands in for its DRMAA library.
    pub fn vocabulary(&self) -> &'static dyn Vocabulary {
        self.family.launchers[0].vocabulary.expect("a scheduler's launchers create jobs")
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
