//! The keys of `submit.defaults` and `submit.set`, which are the same on every scheduler.

use std::fmt::{self, Display};

use super::fact::{JobFact, Measure};
use super::overlay::{Entry, Overlay, Value};
use super::shape::{Key, Names, Shape};
use super::template::is_computed;
use super::text::Text;
use super::typed::{Scalar, Setting, choice, read_by_merging};
use crate::base::bytes::Word;
use crate::base::source::Origin;

choice! {
    /// The keys that hpcshim itself names, and translates for each scheduler.
    NamedKey {
        /// The queue. On Slurm a default loses to a reservation.
        Queue = "queue",
        /// Another name for queue.
        Partition = "partition",
        /// The account, which LSF calls a project.
        Account = "account",
        /// Slurm: the quality of service.
        Qos = "qos",
        /// The job's name.
        Name = "name",
        /// The time limit.
        Time = "time",
        /// The memory for each node. A default loses to any request for memory.
        Mem = "mem",
        /// The memory for each CPU, likewise.
        MemPerCpu = "mem-per-cpu",
        /// Whether a batch job may be started again.
        Requeue = "requeue",
        /// Slurm: --wckey.
        Wckey = "wckey",
        /// Slurm: --comment.
        Comment = "comment",
        /// When to send mail, such as END,FAIL.
        MailType = "mail-type",
        /// Where to send it.
        MailUser = "mail-user",
    }
}

/// A key of `submit.defaults` or `submit.set`: a `NamedKey`, `option.NAME` or `resource.NAME`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestKey<'p> {
    Named(NamedKey),
    Option(&'p str),
    Resource(&'p str),
}

/// One entry of `submit.defaults` or `submit.set`, before it is expanded and translated for a
/// scheduler.
#[derive(Clone)]
pub struct ValueEntry<'p> {
    pub key: RequestKey<'p>,
    pub at: Origin<'p>,
    pub value: EntryValue<'p>,
}

#[derive(Clone)]
pub enum EntryValue<'p> {
    Text(Text<'p>),
    Switch(bool),
    /// A rule's text with a `${{ }}`. The entry is left out unless it gets a value.
    Computed {
        template: Text<'p>,
        value: Option<Word>,
    },
}

impl NamedKey {
    /// Returns `Time` or `Size` for a key that takes one.
    pub fn measure(self) -> Option<Measure> {
        match self {
            Self::Time => Some(Measure::Time),
            Self::Mem | Self::MemPerCpu => Some(Measure::Size),
            _ => None,
        }
    }
}

impl<'p> ValueEntry<'p> {
    /// Returns the value as it is written, unless it is a switch.
    pub fn text(&self) -> Option<&Text<'p>> {
        match &self.value {
            EntryValue::Text(text) | EntryValue::Computed { template: text, .. } => Some(text),
            EntryValue::Switch(_) => None,
        }
    }

    /// Whether the value has a `$` or a `~`, and so may expand differently for each caller.
    pub fn depends_on_caller(&self) -> bool {
        match &self.value {
            EntryValue::Text(text) => text.depends_on_caller(),
            EntryValue::Switch(_) => false,
            EntryValue::Computed { .. } => true,
        }
    }
}

impl<'p> RequestKey<'p> {
    /// Returns the fact that shows this key's value. A named key without a fact of its own is
    /// taken for the option of the same name.
    pub fn fact(self) -> JobFact<'p> {
        match self {
            Self::Named(NamedKey::Queue | NamedKey::Partition) => JobFact::Queue,
            Self::Named(NamedKey::Account) => JobFact::Account,
            Self::Named(NamedKey::Qos) => JobFact::Qos,
            Self::Named(NamedKey::Name) => JobFact::Name,
            Self::Named(NamedKey::Time) => JobFact::Time,
            Self::Named(NamedKey::Mem) => JobFact::Mem,
            Self::Named(NamedKey::MemPerCpu) => JobFact::MemPerCpu,
            Self::Named(key) => JobFact::Option(key.name()),
            Self::Option(name) => JobFact::Option(name),
            Self::Resource(name) => JobFact::Resource(name),
        }
    }

    /// Whether the two keys set the same thing, as `queue` and `partition` do.
    pub fn is_same(self, other: Self) -> bool {
        let is_queue = |key| matches!(key, Self::Named(NamedKey::Queue | NamedKey::Partition));
        self == other || is_queue(self) && is_queue(other)
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::Named(NamedKey::Mem | NamedKey::MemPerCpu))
    }
}

impl Display for RequestKey<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(key) => out.write_str(key.name()),
            Self::Option(name) => write!(out, "option.{name}"),
            Self::Resource(name) => write!(out, "resource.{name}"),
        }
    }
}

impl<'p> Setting<'p> for Vec<ValueEntry<'p>> {
    const SHAPE: Shape = Shape::Table(&keys());

    fn read(value: Value<'p>) -> Option<Self> {
        read_by_merging(value)
    }

    /// An earlier layer's value for the same key is kept, because it applies if the later value
    /// expands to nothing.
    fn add(&mut self, later: Value<'p>) {
        let Some(table) = later.table() else { return };
        for entry in table.entries() {
            if let Some(key) = NamedKey::named(entry.name) {
                add_entry(self, RequestKey::Named(key), entry);
            }
        }
        add_family(self, table.get("option"), RequestKey::Option);
        add_family(self, table.get("resource"), RequestKey::Resource);
    }
}

/// Merges a layer's `option` or `resource` table into the entries.
fn add_family<'p>(
    entries: &mut Vec<ValueEntry<'p>>,
    family: Option<Value<'p>>,
    key: fn(&'p str) -> RequestKey<'p>,
) {
    if family.is_some_and(Value::clears) {
        let kind = std::mem::discriminant(&key(""));
        entries.retain(|earlier| std::mem::discriminant(&earlier.key) != kind);
    }
    for entry in family.and_then(Value::table).into_iter().flat_map(Overlay::entries) {
        add_entry(entries, key(entry.name), entry);
    }
}

fn add_entry<'p>(entries: &mut Vec<ValueEntry<'p>>, key: RequestKey<'p>, entry: Entry<'p>) {
    let value = match (entry.value.boolean(), entry.value.text()) {
        // `false` removes the earlier entries of a key. The exception is `requeue`, for which it is
        // a value, unless it overrides the same key at the top level of its file.
        (Some(false), _) if entry.overrides || key != RequestKey::Named(NamedKey::Requeue) => {
            return entries.retain(|earlier| !earlier.key.is_same(key));
        }
        (Some(is_on), _) => EntryValue::Switch(is_on),
        (None, Some(template)) if is_computed(entry.value) => {
            EntryValue::Computed { template, value: None }
        }
        (None, Some(text)) => EntryValue::Text(text),
        (None, None) => return,
    };
    entries.push(ValueEntry { key, at: entry.key.at, value });
}

const FAMILIES: [Key; 2] = [
    Key {
        name: "option",
        shape: Shape::Map(
            Names::Options,
            &Shape::AnyOf(&[Shape::Text, Shape::Integer, Shape::Boolean]),
        ),
        help: "Options by the scheduler's own long name, or by their letter if they have no other. \
            A flag is true.",
        only: None,
    },
    Key {
        name: "resource",
        shape: Shape::Map(Names::Resources, &Scalar::SHAPE),
        help: "Entries of -l or of rusage. On Slurm, counts of generic resources.",
        only: None,
    },
];

/// Returns every key of the table, for validation and for the schema.
const fn keys() -> [Key; NamedKey::ALL.len() + FAMILIES.len()] {
    let mut keys = [FAMILIES[0]; NamedKey::ALL.len() + FAMILIES.len()];
    let mut index = 0;
    while index < NamedKey::ALL.len() {
        let (key, help) = NamedKey::ALL[index];
        let shape = if matches!(key, NamedKey::Requeue) { Shape::Boolean } else { Scalar::SHAPE };
        keys[index] = Key { name: key.name(), shape, help: help.trim_ascii(), only: None };
        index += 1;
    }
    keys.split_at_mut(index).1.copy_from_slice(&FAMILIES);
    keys
}
