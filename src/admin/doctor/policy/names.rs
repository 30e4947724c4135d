//! Finds queues, accounts, resources, users and groups that the profile names, but that do not
//! exist.

use crate::admin::clients::Clients;
use crate::admin::commands::Command;
use crate::admin::doctor::license;
use crate::admin::findings::{Findings, Severity};
use crate::admin::variants::rules_for;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::{list, user};
use crate::family::doctor::Catalogue;
use crate::job::License;
use crate::policy::SiteValue;
use crate::profile::fact::{Fact, JobFact};
use crate::profile::{NamedKey, Profile, RequestKey, Test, Text};
use crate::sys::matches_pattern;

/// Whether the command has a setting or a rule that must be validated against the scheduler's
/// queues, accounts or resources.
pub fn needs_catalogue(command: &Command) -> bool {
    use NamedKey::{Account, Mem, MemPerCpu, Partition, Queue, Time};
    let submit = &command.settings.submit;
    let mut keys = submit.defaults.iter().chain(&submit.set).map(|entry| entry.key);
    let is_in_catalogue =
        |fact| matches!(fact, Fact::Job(JobFact::Queue | JobFact::Account | JobFact::Resource(_)));
    keys.any(|key| {
        matches!(
            key,
            RequestKey::Named(Account | Mem | MemPerCpu | Partition | Queue | Time)
                | RequestKey::Resource(_)
                | RequestKey::Option(_)
        )
    }) || named_resources(command).next().is_some()
        || rules_for(command)
            .iter()
            .any(|(rule, head)| rule.has("submit") || head.facts().any(is_in_catalogue))
}

/// Iterates over the names that `resource_names` gives for GPUs and memory.
fn named_resources<'c>(command: &'c Command) -> impl Iterator<Item = &'c Text<'c>> {
    let names = &command.settings.resource_names;
    names.gpus.iter().chain(&names.mem)
}

/// Reports the queues, accounts and resources that the scheduler does not have.
///
/// An unknown name in `set` or `defaults` is an error, because each job that gets it fails. In a
/// test it is a warning, because the test is merely false, and may be meant for another cluster.
pub fn check_in_scheduler(
    command: &Command,
    catalogue: &Catalogue,
    env: &Environment,
    clients: &mut Clients,
) {
    let Some(values) = command.values(env) else { return };
    let queues: Option<Vec<Word>> = catalogue
        .queues
        .as_ref()
        .map(|queues| queues.iter().map(|queue| queue.name.clone()).collect());
    let has_partitions =
        command.job_grammar().is_some_and(|grammar| grammar.option_takes(b"partition").is_some());
    if let Some(known) = &queues {
        let noun = if has_partitions { "partition" } else { "queue" };
        KnownNames { key: NamedKey::Queue, fact: JobFact::Queue, noun, known }.check(
            command,
            &values,
            clients.findings,
        );
    }
    if let Some(known) = &catalogue.accounts {
        KnownNames { key: NamedKey::Account, fact: JobFact::Account, noun: "account", known }
            .check(command, &values, clients.findings);
    }
    check_resources(command, &values, catalogue, clients);
}

fn check_resources(
    command: &Command,
    values: &[SiteValue],
    catalogue: &Catalogue,
    clients: &mut Clients,
) {
    let Some(defined) = &catalogue.resources else { return };
    let undefined = |name: &str| {
        let is_same = |known: &Word| {
            known == name.as_bytes()
                || catalogue.resource_names_ignore_case
                    && known.eq_ignore_ascii_case(name.as_bytes())
        };
        let cause = format!("the scheduler defines no resource {}", show(name.as_bytes()));
        (!defined.iter().any(is_same))
            .then(|| Error::new(cause).fix("correct the name, or define it in the scheduler"))
    };
    for value in values {
        if let RequestKey::Resource(name) = value.key
            && let Some(problem) = undefined(name)
        {
            clients.findings.error("resource", problem.at(value.at));
        }
    }
    // A default for memory is written under the first of its names.
    let written = command
        .settings
        .resource_names
        .mem
        .first()
        .filter(|_| values.iter().any(|value| value.key.is_memory()));
    for name in named_resources(command) {
        if let Some(problem) = undefined(&name.text) {
            let is_written = written.is_some_and(|written| written.text == name.text);
            clients.findings.add(Severity::error_if(is_written), "resource", problem.at(name.at));
        }
    }
    // A test of `resource.NAME` also sees a job's licences, which Slurm does not list among its
    // resources. A value for `resource.NAME` never becomes a licence there.
    let Some(scheduler) = command.role().submits_to(&command.settings) else { return };
    for test in rules_for(command).iter().flat_map(|(_, head)| head.tests()) {
        if let Fact::Job(JobFact::Resource(name)) = test.fact
            && let Some(problem) = undefined(name)
        {
            let license = License { name: name.into(), count: 1, at: test.at() };
            if !license::exists(license, scheduler, clients) {
                clients.findings.warn("resource", problem.at(test.at()));
            }
        }
    }
}

/// All of a scheduler's queues or all of its accounts, with the key and the fact by which a profile
/// refers to one.
struct KnownNames<'l> {
    key: NamedKey,
    fact: JobFact<'static>,
    noun: &'static str,
    known: &'l [Word],
}

impl KnownNames<'_> {
    fn check(&self, command: &Command, values: &[SiteValue], findings: &mut Findings) {
        for value in values.iter().filter(|value| value.key.is_same(RequestKey::Named(self.key))) {
            // In `QUEUE@SERVER` the queue may be another server's.
            let names = value
                .translated
                .value
                .split(|byte| b", ".contains(byte))
                .filter(|name| !name.contains(&b'@'));
            for name in names.filter(|name| !name.is_empty() && !self.has(name)) {
                findings.error(self.key.name(), self.problem(name).at(value.at));
            }
        }
        for (_, head) in rules_for(command) {
            let patterns = head
                .tests()
                .filter(|test| test.fact == Fact::Job(self.fact))
                .flat_map(Test::patterns);
            for pattern in patterns.filter(|pattern| !self.has(pattern.bytes())) {
                findings.warn(self.key.name(), self.problem(pattern.bytes()).at(pattern.at));
            }
        }
    }

    /// Whether any known name matches the pattern. Accounts are also compared without regard to
    /// case, because Slurm stores an account's name in lower case, however it is typed.
    fn has(&self, pattern: &[u8]) -> bool {
        let is_same_account =
            |name: &Word| self.key == NamedKey::Account && name.eq_ignore_ascii_case(pattern);
        self.known.iter().any(|name| matches_pattern(pattern, name) || is_same_account(name))
    }

    fn problem(&self, name: &[u8]) -> Error {
        const MAX_SHOWN: usize = 20;
        let shown: Vec<String> =
            self.known.iter().take(MAX_SHOWN).map(|name| show(name).to_string()).collect();
        let rest = if self.known.len() > MAX_SHOWN { " and so on" } else { "" };
        Error::new(format!("there is no {} {}", self.noun, show(name)))
            .fix(format!("name one of {}{rest}", shown.join(", ")))
    }
}

/// Warns about users and groups that rules test for, but that do not exist. A directory service may
/// not list its entries, so only a plain name can be checked, and not a pattern.
pub fn check_in_name_service(profile: &Profile, findings: &mut Findings) {
    for head in profile.all_rules().iter().map(|rule| rule.head()) {
        for test in head.tests() {
            let (check, database) = match test.fact {
                Fact::User => ("user", "passwd"),
                Fact::Group => ("group", "group"),
                _ => continue,
            };
            for name in test.patterns() {
                let is_name =
                    !list::is_pattern(name.bytes()) && name.bytes().number::<u32>().is_none();
                if !is_name {
                    continue;
                }
                match user::exists(database, name.bytes()) {
                    Ok(true) => {}
                    Ok(false) => {
                        let cause = format!("there is no {check} {}", show(name.bytes()));
                        let fix = format!("write it as `getent {database}` has it");
                        findings.warn(check, name.error(cause).fix(fix));
                    }
                    // The check ends here, because each further lookup might time out too.
                    Err(error) => return findings.error(check, error.at(name.at)),
                }
            }
        }
    }
}
