//! Asks the scheduler whether it has a licence of a given name.

use std::process::Output;

use crate::base::bytes::Word;
use crate::base::error::Error;
use crate::family::Scheduler;
use crate::family::doctor::{Doctor, LicenseTotal, SubmitCommand};
use crate::job::License;
use crate::profile::Settings;

/// Returns whether the scheduler is known to have this licence.
///
/// A scheduler's module looks a licence up only while it examines a command. So this function gives
/// the module a made-up command whose only setting is that licence.
pub fn exists(license: License, scheduler: &Scheduler, doctor: &mut dyn Doctor) -> bool {
    let (settings, licenses) = (&Settings::default(), &[license]);
    let command = SubmitCommand { command: "", client: None, settings, licenses, env: None };
    let mut lookup = Lookup { doctor, is_found: false };
    (scheduler.examine)(&command, &mut lookup);
    lookup.is_found
}

/// Passes the scheduler's queries on, and keeps the answer about the licence. The findings are
/// dropped, because they are about a setting that the profile does not have.
struct Lookup<'l> {
    doctor: &'l mut dyn Doctor,
    is_found: bool,
}

impl Doctor for Lookup<'_> {
    fn run(&mut self, words: &[&[u8]]) -> Option<Output> {
        self.doctor.run(words)
    }

    fn client_variable(&self, client: &str, name: &str) -> Option<Word> {
        self.doctor.client_variable(client, name)
    }

    fn give_up(&mut self, words: &[&[u8]], why: &[u8]) {
        self.doctor.give_up(words, why);
    }

    fn error(&mut self, _: &'static str, _: Error) {}

    fn warn(&mut self, _: &'static str, _: Error) {}

    fn check_license_total(&mut self, _: &License, available: LicenseTotal, _: &str) {
        self.is_found = !matches!(available, LicenseTotal::Undefined);
    }
}
