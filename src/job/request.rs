//! What a call asks for, once its options, variables, directives and files have all had their say.

use std::collections::BTreeMap;

use super::asks::{Asks, Whence};
use super::field::Field;
use crate::base::bytes::{Bytes, Word};

/// Each is held against the others. Slurm's own `MAX_HET_JOB_COMPONENTS` is 128.
pub const MOST_COMPONENTS: usize = 1000;

pub struct Job {
    pub kind: Kind,
    /// Whether the user asked for a terminal, or for a session that needs one.
    pub wants_terminal: bool,
    /// At least one. A heterogeneous job has several.
    pub components: Vec<Component>,
    /// Licences, and whatever else the scheduler lets a job ask for by name.
    pub resources: BTreeMap<Word, Resource>,
    /// Whether `LIC` is `lic` to the scheduler. The names above are then in lower case.
    pub resources_ignore_case: bool,
    pub exports: Exports,
    /// For a step: the job in which it runs.
    pub parent: Option<Parent>,
}

pub struct Parent {
    pub id: Word,
    /// Those of its components, as the scheduler has them. `None` unless it was asked and answered.
    pub constraints: Option<Vec<Word>>,
    /// Whether the first text may have been made from the second, by a merge with a site's.
    pub could_come_from: fn(&[u8], &[u8]) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The client returns, and the job runs later.
    Batch,
    /// The client waits, and the job has its input and output.
    Interactive,
    /// Work inside a job that exists already.
    Step,
    /// The processes of an MPI launcher.
    Ranks,
}

#[derive(Default)]
pub struct Component {
    /// All that it asks for itself, and not what it takes over from the one before.
    pub asks: Asks,
    fields: Vec<(Field, Asked)>,
}

/// A value as the user wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    /// Empty for a flag.
    pub value: Word,
    /// The scheduler's option for it, with its dashes, for messages.
    pub option: &'static str,
    pub from: Whence,
}

#[derive(Clone)]
pub struct Resource {
    pub asked: Asked,
    /// How many the job is sure to get. Zero if the value is no number.
    pub count: u64,
}

/// Which of the client's variables the job gets.
#[derive(Default)]
pub struct Exports {
    pub all: bool,
    /// Those that the user lists by name alone.
    pub names: Vec<Word>,
    /// Those that the user gives a value, as name and value.
    pub values: Vec<(Word, Word)>,
    /// Whether a variable that the client has would beat a value that is added to the list.
    pub client_wins: bool,
    /// Those of the values that lose to a variable which the client has itself.
    pub outranked: Vec<(Word, Word)>,
}

impl Job {
    /// One that asks for nothing.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            wants_terminal: false,
            components: vec![Component::default()],
            resources: BTreeMap::new(),
            resources_ignore_case: false,
            exports: Exports::default(),
            parent: None,
        }
    }

    pub fn resource(&self, name: &[u8]) -> Option<&Resource> {
        if self.resources_ignore_case {
            return self.resources.get(&name.to_ascii_lowercase());
        }
        self.resources.get(name)
    }

    pub fn asks_for(&self, field: Field) -> bool {
        self.components.iter().any(|component| component.get(field).is_some())
    }
}

impl Component {
    pub fn new(asks: Asks) -> Self {
        Self { asks, fields: Vec::new() }
    }

    pub fn get(&self, field: Field) -> Option<&Asked> {
        self.fields.iter().find(|(known, _)| *known == field).map(|(_, asked)| asked)
    }

    pub fn add(&mut self, field: Field, asked: Asked) {
        self.fields.push((field, asked));
    }
}

impl Resource {
    /// One whose value is its count, as in `2` or `2.0`.
    pub fn counted(asked: Asked) -> Self {
        Self {
            count: asked.value.trim_ascii().number::<f64>().map_or(0, |amount| amount as u64),
            asked,
        }
    }
}

impl Exports {
    /// Adds `NAME` or `NAME=VALUE`.
    pub fn add(&mut self, item: &[u8]) {
        match item.cut(b'=') {
            Some((name, value)) => self.values.push((name.to_vec(), value.to_vec())),
            None => self.names.push(item.trim_ascii().to_vec()),
        }
    }

    /// The client's variables are laid over the values that have been added so far.
    pub fn add_all_on_top(&mut self) {
        (self.all, self.client_wins) = (true, true);
        self.outranked = self.values.clone();
    }
}
