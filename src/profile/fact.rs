//! What a rule can test: the facts of the caller and of the job, and the values that they take.

use std::fmt::{self, Display};
use std::rc::Rc;

use super::spelling::nearest;
use crate::base::bytes::{Word, is_same_name, show};
use crate::base::error::Error;
use crate::base::units;

/// A property of a call that a rule can test, such as `user`, `env.DISPLAY` or `time`.
///
/// Each key in a condition's table names a fact. A `Caller` supplies the values for the caller, and
/// `Facts` computes those for the job. The variants are in the order in which a table's tests are
/// evaluated: the cheapest come first, and those that may need the name service come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact<'n> {
    Command,
    Via,
    Modifies,
    Env(&'n str),
    Terminal,
    Cwd,
    Host,
    Submits,
    Job(JobFact<'n>),
    /// The text of an expression that stands in the place of a fact. The parsed form is in
    /// `Test::expression`.
    Expression(&'n str),
    User,
    Group,
}

/// A fact of one component of a job. It has the same meaning under every scheduler, except that
/// `Option` and `Resource` take the scheduler's own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobFact<'n> {
    Interactive,
    Queue,
    Account,
    Qos,
    Name,
    Time,
    Nodes,
    MaxNodes,
    Tasks,
    Cpus,
    Gpus,
    GpusPerNode,
    GpuType,
    Mem,
    MemTotal,
    MemPerCpu,
    CpusPerNode,
    CpusPerGpu,
    Array,
    Exclusive,
    ScriptArgs,
    Option(&'n str),
    Resource(&'n str),
    Workdir,
    ScriptLine,
}

/// What kind of value a fact has, and so which tests can be true for it.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Switch,
    Text,
    Count,
    Time,
    Size,
    /// The value is a text that a test may also read as a number, a time or a size.
    Open,
}

/// The value that a fact has in one call.
#[derive(Clone, Debug, PartialEq)]
pub enum FactValue {
    Switch(bool),
    /// A count, a time in seconds, or a size in bytes. It is infinite for an unlimited time, and
    /// for a request for all of a node's memory.
    Number(f64),
    Text(Word),
    List(Vec<Word>),
    /// A list whose items are the lines of a text. A script may have millions of them, so they are
    /// not copied.
    Lines(Rc<Word>),
}

impl FactValue {
    /// Iterates over the items of a list, or yields a text as the only item.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let (items, lines) = match self {
            Self::Text(text) => (std::slice::from_ref(text), None),
            Self::List(items) => (&items[..], None),
            Self::Lines(text) => (&[][..], Some(text)),
            Self::Switch(_) | Self::Number(_) => (&[][..], None),
        };
        let lines = lines.into_iter().flat_map(|text| text.split_inclusive(|&byte| byte == b'\n'));
        items.iter().map(Word::as_slice).chain(lines.map(<[u8]>::trim_ascii_end))
    }
}

/// The word that stands in messages and in JSON for a value that is given, but cannot be parsed.
pub const UNREADABLE: &str = "unreadable";

/// The two values of the fact `via`.
pub const VIA_LINK: &str = "link";
pub const VIA_SERVER: &str = "server";

/// The name of each fact in a profile, apart from the facts in `FAMILIES`.
pub const NAMED: [(&str, Fact); 33] = [
    ("command", Fact::Command),
    ("submits", Fact::Submits),
    ("via", Fact::Via),
    ("modifies", Fact::Modifies),
    ("user", Fact::User),
    ("group", Fact::Group),
    ("host", Fact::Host),
    ("cwd", Fact::Cwd),
    ("terminal", Fact::Terminal),
    ("account", Fact::Job(JobFact::Account)),
    ("qos", Fact::Job(JobFact::Qos)),
    ("name", Fact::Job(JobFact::Name)),
    ("workdir", Fact::Job(JobFact::Workdir)),
    ("queue", Fact::Job(JobFact::Queue)),
    ("partition", Fact::Job(JobFact::Queue)),
    ("time", Fact::Job(JobFact::Time)),
    ("nodes", Fact::Job(JobFact::Nodes)),
    ("max-nodes", Fact::Job(JobFact::MaxNodes)),
    ("tasks", Fact::Job(JobFact::Tasks)),
    ("cpus", Fact::Job(JobFact::Cpus)),
    ("gpus", Fact::Job(JobFact::Gpus)),
    ("gpus-per-node", Fact::Job(JobFact::GpusPerNode)),
    ("gpu-type", Fact::Job(JobFact::GpuType)),
    ("mem", Fact::Job(JobFact::Mem)),
    ("mem-total", Fact::Job(JobFact::MemTotal)),
    ("mem-per-cpu", Fact::Job(JobFact::MemPerCpu)),
    ("cpus-per-node", Fact::Job(JobFact::CpusPerNode)),
    ("cpus-per-gpu", Fact::Job(JobFact::CpusPerGpu)),
    ("array", Fact::Job(JobFact::Array)),
    ("interactive", Fact::Job(JobFact::Interactive)),
    ("exclusive", Fact::Job(JobFact::Exclusive)),
    ("script.args", Fact::Job(JobFact::ScriptArgs)),
    ("script.line", Fact::Job(JobFact::ScriptLine)),
];

/// The table that contains the facts `script.args` and `script.line`.
pub const SCRIPT: &str = "script";

/// The tables whose keys are facts, as in `env.DISPLAY`.
pub const FAMILIES: [&str; 3] = ["env", "option", "resource"];

impl<'n> Fact<'n> {
    pub fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|(known, _)| is_same_name(known, name)).map(|&(_, fact)| fact)
    }

    pub fn in_family(family: &str, name: &'n str) -> Option<Self> {
        match family {
            "env" => Some(Self::Env(name)),
            "option" => Some(Self::Job(JobFact::Option(name))),
            "resource" => Some(Self::Job(JobFact::Resource(name))),
            _ => None,
        }
    }

    /// Looks a fact up by a name that may have a family in front, such as `option.nice`.
    pub fn by_full_name(name: &'n str) -> Option<Self> {
        Self::named(name).or_else(|| {
            let (family, member) = name.split_once('.').filter(|it| !it.1.is_empty())?;
            Self::in_family(family, member)
        })
    }

    /// The measure of an expression is not known from its text alone: ask its `Test`.
    pub fn measure(self) -> Measure {
        use JobFact::*;
        match self {
            Self::Terminal | Self::Submits | Self::Modifies => Measure::Switch,
            Self::Job(Interactive | Exclusive) => Measure::Switch,
            Self::Via => Measure::Text,
            Self::Env(_) | Self::Expression(_) | Self::Job(Option(_) | Resource(_)) => {
                Measure::Open
            }
            Self::Job(Time) => Measure::Time,
            Self::Job(Mem | MemTotal | MemPerCpu) => Measure::Size,
            Self::Job(Nodes | Tasks | Cpus | Gpus | CpusPerNode | CpusPerGpu | Array) => {
                Measure::Count
            }
            Self::Job(MaxNodes | GpusPerNode | ScriptArgs) => Measure::Count,
            Self::Command | Self::Cwd | Self::Host | Self::User | Self::Group => Measure::Text,
            Self::Job(Queue | Account | Qos | Name | Workdir | GpuType | ScriptLine) => {
                Measure::Text
            }
        }
    }

    /// Whether the fact needs the parsed request or the name service.
    pub fn is_expensive(self) -> bool {
        matches!(self, Self::Submits | Self::Job(_) | Self::User | Self::Group)
    }

    /// Whether the fact is a directory, so that a pattern for it may use `~` and variables.
    pub fn is_path(self) -> bool {
        matches!(self, Self::Cwd | Self::Job(JobFact::Workdir))
    }

    /// Whether every call that has the fact has it given and not zero.
    pub fn is_always_given(self) -> bool {
        use JobFact::{Cpus, MaxNodes, Nodes, Tasks};
        matches!(
            self,
            Self::Command
                | Self::Via
                | Self::User
                | Self::Group
                | Self::Host
                | Self::Job(Nodes | MaxNodes | Tasks | Cpus)
        )
    }

    pub fn shown(self, value: Option<&FactValue>) -> String {
        self.measure().shown(value)
    }
}

impl Measure {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Text | Self::Open => "a text",
            Self::Count => "a number",
            Self::Time => "a time",
            Self::Size => "a size",
        }
    }

    /// Returns the word that stands for an infinite value.
    pub fn infinity(self) -> &'static str {
        if self == Self::Size { "all" } else { "unlimited" }
    }

    /// Formats a value for a message, in the notation that a test would use.
    pub fn shown(self, value: Option<&FactValue>) -> String {
        match (value, self) {
            (None, _) => "not given".into(),
            (Some(FactValue::Switch(is_on)), _) => is_on.to_string(),
            (Some(FactValue::Text(text)), _) => show(text).to_string(),
            (Some(FactValue::List(texts)), _) => show(&texts.join(&b',')).to_string(),
            // A script may contain secrets, and a message may go into the log.
            (Some(FactValue::Lines(_)), _) => "given".into(),
            (Some(&FactValue::Number(number)), _) if number < 0.0 => {
                format!("-{}", self.shown(Some(&FactValue::Number(-number))))
            }
            (Some(FactValue::Number(number)), _) if number.is_infinite() => self.infinity().into(),
            (Some(&FactValue::Number(seconds)), Self::Time) => units::clock(seconds),
            (Some(&FactValue::Number(bytes)), Self::Size) => units::whole_size(bytes),
            (Some(FactValue::Number(number)), _) => ((number * 100.0).round() / 100.0).to_string(),
        }
    }
}

#[cold]
pub(super) fn unknown_fact(name: &str) -> Error {
    let names: Vec<&str> = NAMED.iter().map(|(name, _)| *name).collect();
    let mut fix =
        format!("use one of {}, env.NAME, option.NAME or resource.NAME", names.join(", "));
    if let Some(near) = nearest(name, &names) {
        fix = format!("did you mean `{near}`? Or {fix}");
    }
    Error::new(format!("there is no fact `{}`", show(name.as_bytes()))).fix(fix)
}

impl Display for Fact<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Env(name) => write!(out, "env.{}", show(name.as_bytes())),
            Self::Job(JobFact::Option(name)) => write!(out, "option.{}", show(name.as_bytes())),
            Self::Job(JobFact::Resource(name)) => write!(out, "resource.{}", show(name.as_bytes())),
            Self::Expression(text) => show(text.as_bytes()).fmt(out),
            _ => out.write_str(
                NAMED.iter().find(|(_, fact)| fact == self).map_or("", |(name, _)| name),
            ),
        }
    }
}
