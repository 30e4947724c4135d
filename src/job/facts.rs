//! The facts that rules test, computed for one component of a job.

// A new fact must not compile until every match here says what its value is.
#![deny(clippy::wildcard_enum_match_arm)]

use std::path::{Component, PathBuf};

use serde_json::{Map, Value, json};

use super::merged::Job;
use super::options::{JobOption, JobOptions};
use super::request::JobKind;
use super::semantics::{Semantics, Size, Workdir};
use crate::base::bytes::{Bytes, Word, lossy, path_bytes};
use crate::profile::fact::{Fact, FactValue, JobFact, NAMED};
use crate::profile::{Directory, Expander, ResourceNames, Settings, Test, Text};

/// Whoever makes a call: the user of this process, or the user in a line of the log.
///
/// The evaluator asks for each fact only when a rule needs it, because some facts are slow to get.
pub trait Caller {
    /// Returns a fact of the caller, such as `user` or `cwd`, or `None` if the fact is absent.
    fn fact(&self, fact: Fact) -> Option<FactValue>;

    fn current_directory(&self) -> Option<Word>;

    fn home(&self) -> Option<Word>;

    /// Returns the expander for the profile's texts, which holds the caller's variables.
    fn expander(&self) -> &Expander<'_>;

    /// Whether enough is known about the call to answer this test. Only a record of a call can
    /// lack something. `facts` is given if the test is about the job.
    fn can_answer(&self, _test: &Test, _facts: Option<&Facts>) -> bool {
        true
    }
}

/// The facts of one component of a job, which mean the same on every scheduler.
///
/// Each fact is computed when it is asked for. The evaluator makes a `Facts` for each test and for
/// each hook, and `explain` and the log make one to print it.
#[derive(Clone, Copy)]
pub struct Facts<'f> {
    pub job: &'f Job,
    pub component: usize,
    /// The settings so far, which name the site's resources and any remote directory.
    pub settings: &'f Settings<'f>,
    pub caller: &'f dyn Caller,
}

impl<'f> Facts<'f> {
    pub fn of_each_component(
        job: &'f Job,
        settings: &'f Settings<'f>,
        caller: &'f dyn Caller,
    ) -> impl Iterator<Item = Self> {
        (0..job.own.len()).map(move |component| Self { job, component, settings, caller })
    }

    /// Returns the value of a fact, or `None` if the request leaves it to the scheduler.
    pub fn get(&self, fact: JobFact) -> Option<FactValue> {
        let (semantics, options) = (self.job.semantics, self.options());
        if lacks_resource_name(fact, semantics, &self.settings.resource_names) {
            return None;
        }
        let size = || self.job.size(self.component, &self.settings.resource_names);
        let text = |text: &[u8]| FactValue::Text(text.to_vec());
        let number = |number: f64| Some(FactValue::Number(number));
        match fact {
            JobFact::Interactive => {
                Some(FactValue::Switch(self.job.request.kind == JobKind::Interactive))
            }
            JobFact::Queue => semantics.queues(options).map(FactValue::List),
            JobFact::Account | JobFact::Qos => {
                let mut keys = semantics.keys_behind(fact).as_bytes().words();
                keys.find_map(|key| options.value(key)).map(text)
            }
            JobFact::Name => semantics.name(options).map(text),
            JobFact::Time => number(semantics.time(options)?),
            JobFact::Array => number(semantics.array(options)?),
            JobFact::Nodes => number(size().nodes.max(1.0)),
            JobFact::Tasks => number(size().tasks.max(1.0)),
            JobFact::Cpus => number(size().cpus.max(1.0)),
            JobFact::Gpus => number(size().gpus),
            JobFact::CpusPerNode => number(cpus_per_node(size())?),
            JobFact::CpusPerGpu if size().gpus > 0.0 => number(size().cpus.max(1.0) / size().gpus),
            JobFact::CpusPerGpu => None,
            JobFact::Mem => number(mem_per_node(size())?),
            JobFact::MemPerCpu => number(mem_per_cpu(size())?),
            JobFact::Option(name) => self.option(name).map(|option| match &option.value[..] {
                [] => FactValue::Switch(true),
                value => text(value),
            }),
            JobFact::Resource(name) => {
                semantics.resource(name.as_bytes(), options).map(FactValue::Text)
            }
            JobFact::Workdir => self.workdir().map(FactValue::Text),
        }
    }

    pub fn options(&self) -> &'f JobOptions {
        &self.job.components()[self.component]
    }

    /// Returns the component's options from which a fact may have come.
    pub fn options_behind(&self, fact: JobFact<'f>) -> impl Iterator<Item = &'f JobOption> {
        let (facts, keys) = (*self, self.job.semantics.keys_behind(fact));
        let resource_names = names_for(fact, &self.settings.resource_names).unwrap_or_default();
        self.options().iter().filter(move |option| {
            option.key.is_one_of(keys)
                || resource_names.iter().any(|name| name.bytes() == option.key)
                || matches!(fact, JobFact::Resource(name) if name.as_bytes() == option.key)
                || matches!(fact, JobFact::Option(name) if facts.option(name) == Some(option))
        })
    }

    /// Iterates over the facts that have a name of their own, leaving out the alias `partition`.
    pub fn named(&self) -> impl Iterator<Item = (Fact<'static>, Option<FactValue>)> {
        NAMED.iter().filter(|(name, _)| *name != "partition").filter_map(|&(_, fact)| {
            let Fact::Job(job_fact) = fact else { return None };
            Some((fact, self.get(job_fact)))
        })
    }

    /// Returns the facts as hooks, `explain --json` and the log show them.
    pub fn to_json(self) -> Value {
        let (semantics, options) = (self.job.semantics, self.options());
        let mut facts: Map<_, _> =
            self.named().map(|(fact, value)| (fact.to_string(), to_json(fact, value))).collect();
        let option_values = options.iter().filter_map(|JobOption { key, value, .. }| {
            let value = if value.is_empty() { json!(true) } else { json!(lossy(value)) };
            Some((lossy(semantics.option_name(key)?), value))
        });
        let resources = semantics.resources(options).into_iter();
        facts.insert("option".into(), option_values.collect());
        facts.insert("resource".into(), resources.map(|(name, it)| (name, lossy(&it))).collect());
        Value::Object(facts)
    }

    fn option(&self, name: &str) -> Option<&'f JobOption> {
        self.options().get(self.job.semantics.option_key(name.as_bytes()))
    }

    /// Returns the job's directory without `.` and `..`, so that neither can evade a pattern.
    fn workdir(&self) -> Option<Word> {
        let joined = match self.job.semantics.workdir(self.options()) {
            Workdir::FromCurrent(path) | Workdir::FromHome(path) if path.starts_with(b"/") => {
                path.as_path().into()
            }
            Workdir::FromCurrent(path) => self.client_directory()?.as_path().join(path.as_path()),
            Workdir::FromHome(path) => self.caller.home()?.as_path().join(path.as_path()),
        };
        let mut plain = PathBuf::new();
        for component in joined.components() {
            if component == Component::ParentDir {
                plain.pop();
            } else {
                plain.push(component);
            }
        }
        Some(path_bytes(&plain).to_vec())
    }

    /// Returns the directory in which the client runs: `remote.cwd`, or else the caller's. The home
    /// directory on the remote host is not known here, so the caller's own stands in for it.
    fn client_directory(&self) -> Option<Word> {
        let Some(remote) = &self.settings.remote else { return self.caller.current_directory() };
        match Directory::of(&remote.value, self.caller.expander()).ok()? {
            Some(directory) => directory.resolve(|| self.caller.home()),
            None => self.caller.current_directory(),
        }
    }
}

/// Whether the fact cannot be computed until `resource_names` says which resource it counts.
pub fn lacks_resource_name(
    fact: JobFact,
    semantics: &dyn Semantics,
    names: &ResourceNames,
) -> bool {
    semantics.needs_resource_names() && names_for(fact, names).is_some_and(<[_]>::is_empty)
}

/// Returns the entry of `resource_names` on which a fact depends, if it depends on one.
fn names_for<'n>(fact: JobFact, names: &'n ResourceNames) -> Option<&'n [Text<'n>]> {
    use JobFact::*;
    match fact {
        Gpus | CpusPerGpu => Some(&names.gpus),
        Mem | MemPerCpu => Some(&names.mem),
        Interactive | Queue | Account | Qos | Name | Time | Array | Workdir => None,
        Nodes | Tasks | Cpus | CpusPerNode | Option(_) | Resource(_) => None,
    }
}

fn cpus_per_node(size: Size) -> Option<f64> {
    if size.leaves_nodes_open { None } else { Some(size.cpus.max(1.0) / size.nodes.max(1.0)) }
}

fn mem_per_node(size: Size) -> Option<f64> {
    size.mem.or_else(|| Some(size.mem_per_cpu? * cpus_per_node(size)?.ceil()))
}

fn mem_per_cpu(size: Size) -> Option<f64> {
    size.mem_per_cpu.or_else(|| Some((size.mem? / cpus_per_node(size)?).ceil()))
}

fn to_json(fact: Fact, value: Option<FactValue>) -> Value {
    match value {
        None => Value::Null,
        Some(FactValue::Switch(is_on)) => json!(is_on),
        Some(FactValue::Text(text)) => json!(lossy(&text)),
        Some(FactValue::List(texts)) => texts.iter().map(|text| lossy(text)).collect(),
        Some(FactValue::Number(number)) if number.is_infinite() => json!(fact.infinity()),
        Some(FactValue::Number(number)) if number.fract() == 0.0 => json!(number as u64),
        Some(FactValue::Number(number)) => json!(number),
    }
}
