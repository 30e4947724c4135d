//! The interface between `doctor` and the checks that a scheduler's module makes for it.

use std::process::Output;

use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::job::License;
use crate::profile::Settings;

/// A command that creates jobs, as `doctor` passes it to `Scheduler::examine`.
pub struct SubmitCommand<'e> {
    pub command: &'e str,
    /// The names of the scheduler's launcher that the command stands for, or `None` if the command
    /// submits through a DRMAA library.
    pub client: Option<&'static str>,
    pub settings: &'e Settings<'e>,
    pub licenses: &'e [License<'e>],
    /// The environment that the real program would get, or `None` if the command is refused or
    /// cannot be planned.
    pub env: Option<&'e Environment<'e>>,
}

/// What `doctor` provides to a scheduler's checks. It runs the scheduler's clients as their links
/// would, and collects the findings. Answers are cached, so a check may repeat a query at no cost.
pub trait Doctor {
    /// Runs a client and returns its output, whatever its exit status. Returns `None` if the client
    /// cannot be run or times out. The caller need not report that.
    fn run(&mut self, words: &[&[u8]]) -> Option<Output>;
    /// Returns a variable of the environment in which a client runs.
    fn client_variable(&self, client: &str, name: &str) -> Option<Word>;
    /// Reports that the scheduler could not be queried. No further client is run after this.
    fn give_up(&mut self, words: &[&[u8]], why: &[u8]);
    /// Records an error. `check` is the finding's stable name, which docs/repair/diagnosing.md
    /// lists.
    fn error(&mut self, check: &'static str, problem: Error);
    fn warn(&mut self, check: &'static str, problem: Error);

    /// Runs a query that must succeed, and returns its standard output. If the query fails, this
    /// gives up. The words of `question` are separated by spaces.
    fn ask(&mut self, question: &str) -> Option<Word> {
        let words: Vec<&[u8]> = question.split(' ').map(str::as_bytes).collect();
        let answer = self.run(&words)?;
        if !answer.status.success() {
            let first_line = answer.stderr.fields(b'\n').next();
            self.give_up(&words, first_line.unwrap_or_default());
            return None;
        }
        Some(answer.stdout)
    }

    /// Runs a query that may fail on a healthy cluster, as when the release lacks the query or the
    /// caller lacks the permission. Returns its standard output if it succeeds.
    fn try_to_ask(&mut self, words: &[&[u8]]) -> Option<Word> {
        self.run(words).filter(|answer| answer.status.success()).map(|answer| answer.stdout)
    }

    /// Reports an error if the scheduler lacks a licence, or has fewer than one job needs. `setup`
    /// is the fix, which says how to define the licence.
    fn check_license_total(&mut self, license: &License, available: LicenseTotal, setup: &str) {
        let (name, count) = (show(&license.name), license.count);
        let cause = match available {
            LicenseTotal::Undefined => format!("the scheduler has no licence {name}"),
            LicenseTotal::Total(total) if total < count => {
                format!("the scheduler has {total} of {name}, so no job with {count} can start")
            }
            LicenseTotal::Total(_) | LicenseTotal::Unknown => return,
        };
        self.error("license", Error::new(cause).at(license.at).fix(setup));
    }
}

/// Yields each value of a setting in a client's answer that has lines of the form `NAME = VALUE`.
pub fn values_in<'a>(answer: &'a [u8], name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let pairs = answer.fields(b'\n').filter_map(|line| line.cut(b'='));
    pairs.filter(move |(found, _)| found.trim_ascii() == name).map(|(_, value)| value.trim_ascii())
}

/// How many of a licence a scheduler has in total.
pub enum LicenseTotal {
    Undefined,
    /// The licence is defined, but the scheduler's answer does not say how many there are.
    Unknown,
    Total(u64),
}

/// The queues, accounts and resources that exist in the real scheduler. `Scheduler::catalogue`
/// makes it, and `doctor` validates the profile's names and limits against it. A list is `None` if
/// the scheduler could not be asked for it.
#[derive(Default)]
pub struct Catalogue {
    pub queues: Option<Vec<Queue>>,
    pub accounts: Option<Vec<Word>>,
    /// The name and any short name of each resource that a job can request.
    pub resources: Option<Vec<Word>>,
    pub resource_names_ignore_case: bool,
}

#[derive(Default)]
pub struct Queue {
    pub name: Word,
    /// Whether a job that names no queue goes to this one.
    pub is_default: bool,
    /// The limit on a job's run time, in seconds.
    pub max_time: Option<f64>,
    /// The limit on a job's memory, in bytes per node.
    pub max_mem: Option<f64>,
}
