//! The facts of one component of a job, which mean the same on every scheduler.

use std::cell::OnceCell;
use std::path::{Component, PathBuf};

use super::asks::{Ask, Asks};
use super::request::{Asked, Component as JobComponent, Job, Kind};
use super::vocabulary::{Size, Vocabulary, Workdir};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{ResourceNames, Text};

/// A call that creates a job, as far as rules see it.
#[derive(Clone)]
pub struct Submission {
    pub vocabulary: &'static dyn Vocabulary,
    pub is_interactive: bool,
    /// At least one. Each has only its own asks, and not those that it takes over.
    pub components: Vec<Asks>,
}

/// The directories from which a job's own may count. They are only looked up if that is tested.
pub trait Directories {
    fn current(&self) -> Option<Word>;
    fn home(&self) -> Option<Word>;
}

#[derive(Clone, Copy)]
pub struct Facts<'f> {
    pub submission: &'f Submission,
    /// With those that it takes over.
    pub asks: &'f Asks,
    pub names: &'f ResourceNames<'f>,
    pub directories: &'f dyn Directories,
    /// Keeps the size for the next test of the same request.
    pub known_size: Option<&'f OnceCell<Size>>,
}

/// What a component takes over from the one before it, with its own asks on top.
pub fn handed_on(before: Option<&Asks>, own: &Asks, vocabulary: &dyn Vocabulary) -> Asks {
    let Some(before) = before else { return own.clone() };
    before
        .iter()
        .filter(|ask| vocabulary.is_inherited(&ask.key))
        .chain(own.iter())
        .cloned()
        .collect()
}

impl Submission {
    /// `None` for a step, and for the ranks of an MPI.
    pub fn of(job: Job, vocabulary: &'static dyn Vocabulary) -> Option<Self> {
        let is_interactive = match job.kind {
            Kind::Batch => false,
            Kind::Interactive => true,
            Kind::Step | Kind::Ranks => return None,
        };
        let components = job.components.into_iter().map(|component| component.asks).collect();
        Some(Self { vocabulary, is_interactive, components })
    }

    /// As much of the job as can conflict with a rule.
    pub fn to_job(&self) -> Job {
        let component = |asks: &Asks| {
            let mut component = JobComponent::new(asks.clone());
            for &(field, option) in self.vocabulary.fields() {
                if let Some(Ask { value, from, .. }) = asks.get(option).cloned() {
                    component.add(field, Asked { value, option, from });
                }
            }
            component
        };
        let kind = if self.is_interactive { Kind::Interactive } else { Kind::Batch };
        Job { components: self.components.iter().map(component).collect(), ..Job::new(kind) }
    }

    /// Each component with what it takes over.
    pub fn whole_components(&self) -> Vec<Asks> {
        let mut whole: Vec<Asks> = Vec::new();
        for own in &self.components {
            whole.push(handed_on(whole.last(), own, self.vocabulary));
        }
        whole
    }
}

impl<'f> Facts<'f> {
    /// `None` if the request leaves it to the scheduler.
    pub fn get(&self, fact: JobFact) -> Option<FactValue> {
        use JobFact::*;
        let vocabulary = self.submission.vocabulary;
        match fact {
            Interactive => Some(FactValue::Switch(self.submission.is_interactive)),
            Queue | Account | Qos | Name | Time | Array | Resource(_) => {
                vocabulary.fact(fact, self.asks, self.names)
            }
            Option(name) => self.option(name).map(|ask| match &ask.value[..] {
                [] => FactValue::Switch(true),
                value => FactValue::Text(value.to_vec()),
            }),
            Workdir => self.workdir().map(FactValue::Text),
            _ if lacks_name_for(fact, vocabulary, self.names) => None,
            _ => of_size(fact, self.size()).map(FactValue::Number),
        }
    }

    /// The asks from which a fact may come.
    pub fn sources(&self, fact: JobFact<'f>) -> impl Iterator<Item = &'f Ask> {
        let (facts, keys) = (*self, self.submission.vocabulary.sources(fact));
        self.asks.iter().filter(move |ask| {
            ask.key.is_one_of(keys)
                || names_for(fact, facts.names)
                    .is_some_and(|names| names.iter().any(|it| it.bytes() == ask.key))
                || matches!(fact, JobFact::Resource(name) if name.as_bytes() == ask.key)
                || matches!(fact, JobFact::Option(name) if facts.option(name) == Some(ask))
        })
    }

    fn size(&self) -> Size {
        let work_out = || self.submission.vocabulary.size(self.asks, self.names);
        *self.known_size.unwrap_or(&OnceCell::new()).get_or_init(work_out)
    }

    fn option(&self, name: &str) -> Option<&'f Ask> {
        self.asks.get([self.submission.vocabulary.dashes(), name].concat())
    }

    /// Without `.` and `..`, so that a pattern cannot be stepped around.
    fn workdir(&self) -> Option<Word> {
        let joined = match self.submission.vocabulary.workdir(self.asks) {
            Workdir::FromCurrent(path) | Workdir::FromHome(path) if path.starts_with(b"/") => {
                path.as_path().into()
            }
            Workdir::FromCurrent(path) => {
                self.directories.current()?.as_path().join(path.as_path())
            }
            Workdir::FromHome(path) => self.directories.home()?.as_path().join(path.as_path()),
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
}

/// Whether the profile must first say which resource that is.
pub fn lacks_name_for(fact: JobFact, vocabulary: &dyn Vocabulary, names: &ResourceNames) -> bool {
    vocabulary.needs_resource_names() && names_for(fact, names).is_some_and(<[_]>::is_empty)
}

fn names_for<'n>(fact: JobFact, names: &'n ResourceNames) -> Option<&'n [Text<'n>]> {
    match fact {
        JobFact::Gpus | JobFact::CpusPerGpu => Some(&names.gpus),
        JobFact::Mem | JobFact::MemPerCpu => Some(&names.mem),
        _ => None,
    }
}

fn of_size(fact: JobFact, size: Size) -> Option<f64> {
    let Size { nodes, tasks, cpus, gpus, is_open, mem, mem_per_cpu } = size;
    let (nodes, cpus) = (nodes.max(1.0), cpus.max(1.0));
    let cpus_per_node = if is_open { None } else { Some(cpus / nodes) };
    match fact {
        JobFact::Nodes => Some(nodes),
        JobFact::Tasks => Some(tasks.max(1.0)),
        JobFact::Cpus => Some(cpus),
        JobFact::Gpus => Some(gpus),
        JobFact::CpusPerNode => cpus_per_node,
        JobFact::CpusPerGpu if gpus > 0.0 => Some(cpus / gpus),
        JobFact::Mem => mem.or_else(|| Some(mem_per_cpu? * cpus_per_node?.ceil())),
        JobFact::MemPerCpu => mem_per_cpu.or_else(|| Some((mem? / cpus_per_node?).ceil())),
        _ => None,
    }
}
