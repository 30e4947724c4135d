//! The facts that rules test, computed for one component of a job.

// A new fact must not compile until every match here says what its value is.
#![deny(clippy::wildcard_enum_match_arm)]

use std::path::{Component, PathBuf};
use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::merged::Job;
use super::options::{JobOption, JobOptions, ValueSource};
use super::request::{JobKind, ScriptState};
use super::semantics::{Semantics, Workdir};
use super::size::Size;
use super::unreadable::{Parsed, Unreadable};
use crate::base::bytes::{Bytes, Word, lossy, path_bytes};
use crate::base::error::Error;
use crate::profile::fact::{Fact, FactValue, JobFact, Measure, NAMED, SCRIPT, UNREADABLE};
use crate::profile::{
    Certainty, Directory, Expander, Notation, ResourceNames, Settings, Takes, Test, Text,
};

/// Whoever makes a call: the user of this process, or the user in a line of the log, a row of sacct
/// or a case of `test`.
///
/// The evaluator asks for each fact only when a rule needs it, because some facts are slow to get.
pub trait Caller {
    /// Returns a fact of the caller, such as `user` or `cwd`, or `None` if the fact is absent.
    fn fact(&self, fact: Fact) -> Option<FactValue>;

    /// Returns the name service's error, if a failed lookup has left a numeric ID in place of a
    /// name in the value of this fact.
    fn failed_lookup(&self, _fact: Fact) -> Option<&Error> {
        None
    }

    /// Whether the job comes from a server's hook, and not from a link.
    fn is_server(&self) -> bool {
        false
    }

    fn current_directory(&self) -> Option<Word>;

    fn home(&self) -> Option<Word>;

    /// Returns the expander for the profile's texts, which has the caller's variables.
    fn expander(&self) -> &Expander<'_>;

    /// Whether enough is known about the call to work out a fact. Only a record of a call can lack
    /// something. `test` is given if the fact is only needed for that test, which may not need its
    /// exact value. `facts` is given for a fact of the job.
    fn knows(&self, _fact: Fact, _test: Option<&Test>, _facts: Option<&Facts>) -> bool {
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

    pub fn get(&self, fact: JobFact) -> Parsed<FactValue> {
        let (semantics, options) = (self.job.semantics, self.options());
        let names = &self.settings.resource_names;
        if lacks_resource_name(fact, semantics, names) {
            return Ok(None);
        }
        let text = |text: &[u8]| FactValue::Text(text.to_vec());
        let number = |number: Option<f64>| number.map(FactValue::Number);
        let count = |field| self.size().count(field).map(FactValue::Number);
        Ok(match fact {
            JobFact::Interactive => {
                Some(FactValue::Switch(self.job.request.kind == JobKind::Interactive))
            }
            JobFact::Queue => semantics.queues(options).map(FactValue::List),
            JobFact::Account | JobFact::Qos => {
                let mut keys = semantics.keys_behind(fact).as_bytes().words();
                keys.find_map(|key| options.value(key)).map(text)
            }
            JobFact::Name => semantics.name(options).map(text),
            JobFact::Time => number(self.job.time(self.component)?),
            JobFact::Array => number(semantics.array(options)?),
            JobFact::Nodes => Some(count(|size| size.nodes)?),
            JobFact::MaxNodes => Some(FactValue::Number(self.size().max_nodes()?)),
            JobFact::Tasks => Some(count(|size| size.tasks)?),
            JobFact::Cpus => Some(count(|size| size.cpus)?),
            JobFact::Gpus => Some(FactValue::Number(self.size().gpu_count()?)),
            JobFact::GpusPerNode => Some(FactValue::Number(self.size().gpus_per_node()?)),
            JobFact::GpuType => self.size().named_gpu_types()?.map(FactValue::List),
            JobFact::MemTotal => number(self.size().least_mem_in_total()?),
            JobFact::Exclusive => Some(FactValue::Switch(semantics.is_exclusive(options))),
            JobFact::ScriptArgs => number(self.script_and_args().map(|it| it.1.len() as f64)),
            JobFact::ScriptLine => self.script_text()?.map(FactValue::Lines),
            JobFact::CpusPerNode => number(self.size().cpus_per_node()?),
            JobFact::CpusPerGpu => number(self.size().cpus_per_gpu()?),
            JobFact::Mem => number(self.size().least_mem_per_node()?),
            JobFact::MemPerCpu => number(self.size().least_mem_per_cpu()?),
            JobFact::Option(name) => self.option(name).and_then(|it| self.option_value(it)),
            JobFact::Resource(name) => {
                semantics.resource(name.as_bytes(), options, names).map(FactValue::Text)
            }
            JobFact::Workdir => self.workdir().map(FactValue::Text),
        })
    }

    /// Returns the value on which a test is to be evaluated. That is what `get` returns, but a time
    /// or a size in an option or a resource is unreadable if the test compares it and it cannot be
    /// parsed.
    pub fn get_for(&self, test: &Test, fact: JobFact<'f>) -> Parsed<FactValue> {
        let (value, notation) = (self.get(fact)?, self.notation(fact));
        if let Some(FactValue::Text(text)) = &value
            && notation.measure().is_some()
            && test.compares()
            && notation.parse_quantity(text).is_none()
            && let Some(option) = self.options_behind(fact).last()
        {
            return Err(Unreadable::spelling_of(option));
        }
        Ok(value)
    }

    /// Returns how the scheduler reads and matches the values of a fact.
    pub fn notation(&self, fact: JobFact<'f>) -> impl Notation {
        SchedulersNotation { facts: *self, fact }
    }

    /// Whether the fact is a ratio that would be different if the job got more than its fewest
    /// nodes.
    pub fn assumes_fewest_nodes(&self, fact: JobFact) -> bool {
        let depends_on_nodes = fact == JobFact::CpusPerGpu && self.size().has_gpus_per_node
            || fact == JobFact::MemPerCpu && self.size().mem_per_cpu.is_none();
        depends_on_nodes && self.size().leaves_nodes_open()
    }

    /// Returns the script's path and arguments, if the client reads a script.
    pub fn script_and_args(&self) -> Option<(Option<Word>, Vec<Word>)> {
        let Job { semantics, request, .. } = self.job;
        let has_script = request.script != ScriptState::NotUsed;
        has_script.then(|| semantics.script_and_args(request, self.options()))
    }

    fn script_text(&self) -> Parsed<Rc<Word>> {
        let Job { semantics, request, .. } = self.job;
        let Some(content) = &request.script_content else {
            return Ok(semantics.inline_script(request, &self.job.components()[0]).map(Rc::new));
        };
        let script = || JobOption::new("script", "", ValueSource::CommandLine);
        content.whole().map(Some).map_err(|_| Unreadable::because(&script(), "cannot be read"))
    }

    fn size(&self) -> &'f Size {
        self.job.size(self.component, &self.settings.resource_names)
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

    /// Iterates over the job's facts in `NAMED`. It leaves out the alias `partition`, and
    /// `script.line`, which is never shown.
    pub fn named(&self) -> impl Iterator<Item = (Fact<'static>, Parsed<FactValue>)> {
        NAMED.iter().filter(|(name, _)| !["partition", "script.line"].contains(name)).filter_map(
            |&(_, fact)| {
                let Fact::Job(job_fact) = fact else { return None };
                Some((fact, self.get(job_fact)))
            },
        )
    }

    /// Returns the facts as hooks, `explain --json` and the log show them.
    pub fn to_json(self) -> Value {
        let (semantics, options) = (self.job.semantics, self.options());
        let mut facts: Map<_, _> =
            self.named().map(|(fact, value)| (fact.to_string(), to_json(fact, value))).collect();
        let option_values = options.iter().filter_map(|option| {
            let name = lossy(semantics.option_name(&option.key)?);
            let value =
                to_json(Fact::Job(JobFact::Option(&name)), Ok(Some(self.option_value(option)?)));
            Some((name, value))
        });
        let resources = semantics.resources(options, &self.settings.resource_names).into_iter();
        let script_args = facts.remove(&Fact::Job(JobFact::ScriptArgs).to_string());
        facts.insert(SCRIPT.into(), json!({ "args": script_args }));
        facts.insert("option".into(), option_values.collect());
        facts.insert("resource".into(), resources.map(|(name, it)| (name, lossy(&it))).collect());
        Value::Object(facts)
    }

    fn option(&self, name: &str) -> Option<&'f JobOption> {
        self.options().get(self.job.semantics.option_key(name.as_bytes()))
    }

    /// An option without a value is a flag, unless it needs one: `--exclude=` asks for nothing.
    fn option_value(&self, option: &JobOption) -> Option<FactValue> {
        if !option.value.is_empty() {
            return Some(FactValue::Text(option.value.clone()));
        }
        let semantics = self.job.semantics;
        let takes = semantics.option_takes(semantics.option_name(&option.key)?);
        (takes != Some(Takes::Value)).then_some(FactValue::Switch(true))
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
        Gpus | GpusPerNode | CpusPerGpu => Some(&names.gpus),
        Mem | MemTotal | MemPerCpu => Some(&names.mem),
        Interactive | Queue | Account | Qos | Name | Time | Array | Workdir => None,
        MaxNodes | GpuType | Exclusive | ScriptArgs | ScriptLine => None,
        Nodes | Tasks | Cpus | CpusPerNode | Option(_) | Resource(_) => None,
    }
}

/// The `Notation` of one fact of a job, which the job's scheduler supplies.
struct SchedulersNotation<'f> {
    facts: Facts<'f>,
    fact: JobFact<'f>,
}

impl Notation for SchedulersNotation<'_> {
    fn items(&self, value: &[u8]) -> Vec<Word> {
        self.facts.job.semantics.items(self.fact, value)
    }

    fn matches(&self, pattern: &[u8], name: &[u8], certainty: Certainty) -> bool {
        let semantics = self.facts.job.semantics;
        match certainty {
            Certainty::Might => semantics.matches(self.fact, pattern, name),
            Certainty::Must if semantics.is_only_preferred(self.fact, self.facts.options()) => {
                false
            }
            Certainty::Must => semantics.matches_certainly(self.fact, pattern, name),
        }
    }

    fn measure(&self) -> Option<Measure> {
        let is_open = Fact::Job(self.fact).measure() == Measure::Open;
        let names = &self.facts.settings.resource_names;
        if is_open { self.facts.job.semantics.measure_of(self.fact, names) } else { None }
    }

    fn parse_quantity(&self, value: &[u8]) -> Option<f64> {
        let (semantics, options) = (self.facts.job.semantics, self.facts.options());
        semantics.parse_quantity(self.fact, self.measure()?, value, options)
    }
}

fn to_json(fact: Fact, value: Parsed<FactValue>) -> Value {
    let Ok(value) = value else { return json!(UNREADABLE) };
    match value {
        None => Value::Null,
        Some(FactValue::Switch(is_on)) => json!(is_on),
        Some(FactValue::Text(text)) => json!(lossy(&text)),
        Some(list @ (FactValue::List(_) | FactValue::Lines(_))) => {
            list.texts().map(lossy).collect()
        }
        Some(FactValue::Number(number)) if number.is_infinite() => json!(fact.measure().infinity()),
        Some(FactValue::Number(number)) if number.fract() == 0.0 => json!(number as u64),
        Some(FactValue::Number(number)) => json!(number),
    }
}
