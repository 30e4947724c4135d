//! What `doctor` lends a scheduler for its own checks.

use std::process::Output;

use crate::base::bytes::{Word, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::job::License;
use crate::profile::Settings;

/// A command that creates jobs.
pub struct SubmitCommand<'e> {
    pub command: &'e str,
    /// The name under which the scheduler knows it, unless it submits through a library.
    pub client: Option<&'static str>,
    pub settings: &'e Settings<'e>,
    pub licenses: &'e [License<'e>],
    /// What the real program would get, unless the command is refused or cannot be planned.
    pub env: Option<&'e Environment<'e>>,
}

/// Runs the scheduler's clients as their links would, and takes findings. No question is repeated.
pub trait Doctor {
    /// `None` if the client cannot be run or does not end in time, which has then been reported.
    fn run(&mut self, words: &[&[u8]]) -> Option<Output>;
    /// Reports that the scheduler could not be asked. No further question is put.
    fn give_up(&mut self, words: &[&[u8]], why: &[u8]);
    /// `check` is a finding's stable name, which docs/diagnosing.md lists.
    fn error(&mut self, check: &'static str, problem: Error);
    fn warn(&mut self, check: &'static str, problem: Error);

    /// The output of a question that must succeed. Its words have spaces between them.
    fn ask(&mut self, question: &str) -> Option<Word> {
        let words: Vec<&[u8]> = question.split(' ').map(str::as_bytes).collect();
        let answer = self.run(&words)?;
        if !answer.status.success() {
            let first_line = answer.stderr.split(|&byte| byte == b'\n').next();
            self.give_up(&words, first_line.unwrap_or_default());
            return None;
        }
        Some(answer.stdout)
    }

    /// Reports a licence of which no job could get enough. `setup` says how to define it.
    fn check_license_total(&mut self, license: &License, stock: LicenseTotal, setup: &str) {
        let (name, count) = (show(&license.name), license.count);
        let cause = match stock {
            LicenseTotal::Undefined => format!("the scheduler has no licence {name}"),
            LicenseTotal::Total(total) if total < count => {
                format!("the scheduler has {total} of {name}, so no job with {count} can start")
            }
            LicenseTotal::Total(_) | LicenseTotal::Unknown => return,
        };
        self.error("license", Error::new(cause).at(license.at).fix(setup));
    }
}

/// What a scheduler has of a licence.
pub enum LicenseTotal {
    Undefined,
    /// It is defined, and the answer does not say how many there are.
    Unknown,
    Total(u64),
}

/// What the scheduler has. A list that it could not be asked for is `None`.
#[derive(Default)]
pub struct Catalogue {
    pub queues: Option<Vec<Queue>>,
    pub accounts: Option<Vec<Word>>,
}

#[derive(Default)]
pub struct Queue {
    pub name: Word,
    /// Whether it gets the jobs that name none.
    pub is_default: bool,
    /// In seconds.
    pub most_time: Option<f64>,
    /// In bytes, for each node.
    pub most_mem: Option<f64>,
}
