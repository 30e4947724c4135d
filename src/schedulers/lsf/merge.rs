//! Merges the variables, directives and options of a request with the precedence that bsub gives
//! them.

use std::rc::Rc;

use super::conf::{self, Product};
use super::options::{FIRST_WINS_IN_VOLCLAVA, IN_VOLCLAVA};
use super::rusage;
use crate::base::bytes::Bytes;
use crate::job::{JobOption, JobOptions, Parsed, Request, Unreadable, ValueSource, parse_value};

/// The variables that bsub reads, each with the key that it gives a value.
pub const VARIABLES: [(&str, &str); 7] = [
    ("LSF_UNIT_FOR_LIMITS", conf::UNIT_VARIABLE),
    ("LSF_VERSION", conf::VERSION_VARIABLE),
    ("LSB_DEFAULTQUEUE", "-q"),
    ("LSB_DEFAULTPROJECT", "-P"),
    ("LSB_DEFAULT_JOBGROUP", "-g"),
    ("LSB_DEFAULT_USERGROUP", "-G"),
    ("LSB_JOB_CWD", "-cwd"),
];

pub fn key_of_variable(name: &[u8]) -> Option<&'static str> {
    VARIABLES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, key)| key)
}

/// An option on the command line hides the script's options of that name, and those hide a
/// variable. The resources come from the `rusage` sections of the remaining `-R` options, and the
/// last amount of each wins.
pub fn merge(request: &Request) -> JobOptions {
    let in_files = &request.in_files[0];
    let mut merged: JobOptions =
        in_files.iter().filter(|it| conf::is_setting(&it.key)).cloned().collect();
    let is_volclava = conf::is_volclava(&merged);
    let mut ignores_project = false;
    for (name, value) in &request.variables {
        let Some(key) = key_of_variable(name).map(str::as_bytes) else { continue };
        // Under `LSB_DEFAULTPROJECT`, even an empty one, volclava skips `#BSUB -P` (`fillReq`).
        ignores_project |= is_volclava && key == b"-P";
        let is_read = !is_volclava || conf::is_setting(key) || key.is_one_of(IN_VOLCLAVA);
        if is_read && !value.is_empty() {
            merged.put(JobOption::new(key, &value[..], ValueSource::Variable(name.clone())));
        }
    }
    let product = conf::product(&merged);
    let directives =
        in_files.iter().filter(|it| !(it.is_resource() || ignores_project && it.key == b"-P"));
    for option in directives.chain(request.segments[0].iter()) {
        let is_contested = |earlier: &&JobOption| {
            earlier.source.is_on_command_line() == option.source.is_on_command_line()
                && earlier.value != option.value
                && option.key.is_one_of(FIRST_WINS_IN_VOLCLAVA)
        };
        match (product, merged.get(&option.key).filter(is_contested)) {
            (Product::Ibm, _) | (_, None) => merged.put(option.clone()),
            (Product::Volclava, _) => {}
            // The product is unknown, so either value may win. Both are kept, as in `-W` with the
            // value `10 -W 600`, and `parse_option` reports such a value as unreadable.
            (Product::Unknown, Some(earlier)) if !is_repeated(earlier) => {
                let value = [&earlier.value[..], &option.spelled()].join(&b' ');
                merged.put(JobOption::new(&option.key[..], value, option.source.clone()));
            }
            (Product::Unknown, _) => {}
        }
    }
    merged.remove(b"-R");
    let requirements = requirements(request);
    requirements.iter().for_each(|requirement| merged.accumulate(requirement, b' '));
    for JobOption { value, source, .. } in requirements.into_iter().map(|it| &**it) {
        for amount in rusage::amounts(value).filter(|it| is_resource_name(it.resource)) {
            merged.put(JobOption::new(
                amount.resource,
                value[amount.range].trim_ascii(),
                source.clone(),
            ));
        }
    }
    merged
}

/// Returns every `-R` that counts: those of the command line, or else those of the script.
pub fn requirements(request: &Request) -> Vec<&Rc<JobOption>> {
    let is_requirement = |option: &&Rc<JobOption>| option.key == b"-R";
    let typed: Vec<_> = request.segments[0].iter().filter(is_requirement).collect();
    if typed.is_empty() {
        request.in_files[0].iter().filter(is_requirement).collect()
    } else {
        typed
    }
}

/// Whether a name in `rusage` can be a resource's, and cannot be taken for another kind of key.
fn is_resource_name(name: &[u8]) -> bool {
    !name.starts_with(b"-") && !conf::is_setting(name)
}

/// Parses an option of `FIRST_WINS_IN_VOLCLAVA`. The option is unreadable if it was given two
/// values and the product is unknown, because either value might win.
pub fn parse_option<T>(
    key: &str,
    options: &JobOptions,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Parsed<T> {
    let why = "means one thing to IBM's LSF and another to volclava, \
        and lsf.conf does not say which this is";
    match options.get(key) {
        Some(option) if is_repeated(option) => Err(Unreadable::because(option, why)),
        option => parse_value(option, parse),
    }
}

/// Whether `merge` has kept two values in this option, because it could not tell which one wins.
fn is_repeated(option: &JobOption) -> bool {
    option.value.words().skip(1).any(|word| word == option.key)
}
