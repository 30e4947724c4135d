//! Runs a grammar alone, for the table tests beside it. No profile and no policy take part.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use super::contract::{Grammar, Read};
use super::script::{Scripts, Stdin};
use super::surroundings::Surroundings;
use super::unread::Unread;
use crate::base::bytes::{Word, assignment, lossy, path_bytes};
use crate::base::environment::Environment;
use crate::base::source::somewhere;
use crate::job::{Decision, Forward, Job, License, LicenseChoice};

/// A line's words, split as a shell would.
pub fn words(line: &str) -> Vec<Word> {
    shlex::split(line).unwrap().into_iter().map(String::into_bytes).collect()
}

/// `line` is `NAME=VALUE... ARGUMENT...`, where only names with a `_` are variables. The directory
/// holds `script` as the file `job`.
fn with_reading<T>(
    grammar: &dyn Grammar,
    line: &str,
    script: &str,
    inspect: impl FnOnce(Result<Read, Unread>, &[Word]) -> T,
) -> T {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("job"), script).unwrap();
    let all = words(line);
    let is_variable = |word: &&Word| word[0].is_ascii_uppercase() && word.contains(&b'_');
    let (variables, words) = all.split_at(all.iter().take_while(is_variable).count());
    let variables: Vec<_> = variables.iter().map(|word| CString::new(&word[..]).unwrap()).collect();
    let variables: Vec<&CStr> = variables.iter().map(CString::as_c_str).collect();
    let around = Surroundings {
        env: &Environment::new(&variables),
        program: Some(b"/nonexistent/bin/client"),
        directory: Some(path_bytes(directory.path())),
        is_blind: false,
        site_options: &[],
    };
    let mut scripts = Scripts { stdin: Stdin::TakenAsEmpty, ..Scripts::default() };
    inspect(grammar.read(words, &around, &mut scripts), words)
}

pub fn job(grammar: &dyn Grammar, line: &str, script: &str) -> Result<Job, Unread> {
    with_reading(grammar, line, script, |read, _| read.map(|read| read.job))
}

/// The job's kind, and what it has of the resource `clc`, or else why there is no job.
pub fn summary(grammar: &dyn Grammar, line: &str, script: &str) -> String {
    match job(grammar, line, script) {
        Ok(job) => match job.resources.get(&b"clc"[..]) {
            Some(clc) => format!("{:?}, {} from {}", job.kind, clc.count, clc.asked.from),
            None => format!("{:?}", job.kind),
        },
        Err(Unread::UnknownOption(option)) => format!("unknown {}", lossy(&option)),
        Err(Unread::Ambiguous(_)) => "Ambiguous".into(),
        Err(why) => format!("{why:?}"),
    }
}

/// The words once the decision is written, or `conflict`. A replaced file is shown as `<CONTENT>`.
pub fn written(
    grammar: &dyn Grammar,
    line: &str,
    script: &str,
    decide: impl Fn(&Job) -> Decision<'static>,
) -> String {
    with_reading(grammar, line, script, |read, words| {
        let Read { job, writer } = read.unwrap();
        let mut rewrite = writer.write(&decide(&job));
        if !rewrite.conflicts.is_empty() {
            return "conflict".into();
        }
        rewrite.patch.provide_files(|content| [b"<", content.trim_ascii(), b">"].concat());
        lossy(&rewrite.patch.applied_to(words.to_vec()).join(&b' '))
    })
}

/// The decision that a job gets at least two of the licence `clc`.
pub fn two_licenses(job: &Job) -> Decision<'static> {
    let rule = License { name: b"clc", count: 2, at: somewhere() };
    let asked = job.resource(rule.name).map_or(0, |resource| resource.count);
    let user = job.resource(rule.name).map(|resource| resource.asked.clone());
    let choice = LicenseChoice { rule, user, count: asked.max(2), is_raised: asked < 2 };
    Decision { licenses: vec![choice], ..Decision::default() }
}

/// As `forward_v`, but the launcher itself has no `V`.
pub fn forward_v_by_value(job: &Job) -> Decision<'static> {
    let mut decision = forward_v(job);
    decision.forwarding.variables[0].needs_value = true;
    decision
}

/// The decision that `V`, which is `site`, is forwarded, with `site:` in front of a user's value.
pub fn forward_v(job: &Job) -> Decision<'static> {
    let mut decision = Decision::default();
    let variable = Forward {
        name: b"V",
        value: "site".into(),
        needs_value: false,
        edits: Vec::new(),
        at: somewhere(),
    };
    decision.forwarding.variables.push(variable);
    let own = job.exports.values.iter().filter(|(name, _)| name == b"V");
    let merged =
        own.map(|(name, value)| (assignment(name, value), [b"site:", &value[..]].concat()));
    decision.forwarding.merged = BTreeMap::from_iter(merged);
    decision
}
