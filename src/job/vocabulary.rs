//! What a scheduler's options and resources mean. It is the dictionary between `Asks`, which are in
//! that scheduler's words, and the facts and keys of a profile, which are the same for all.

use super::asks::{Ask, Asks};
use super::field::Field;
use crate::base::bytes::{Bytes, Word, lossy};
use crate::profile::fact::{FactValue, JobFact};
use crate::profile::{DefaultKey, ResourceNames, Takes, Text};

pub trait Vocabulary: Sync {
    /// The scheduler's name, for messages.
    fn title(&self) -> &'static str;

    /// What stands in front of an option's name.
    fn dashes(&self) -> &'static str;

    /// What the client's option of this name takes. `None` if it has none.
    fn option(&self, name: &[u8]) -> Option<Takes>;

    /// One of `Queue`, `Account`, `Qos`, `Name`, `Time`, `Array` and `Resource`.
    fn fact(&self, fact: JobFact, asks: &Asks, names: &ResourceNames) -> Option<FactValue>;

    /// Each NAME for which the fact `resource.NAME` is given, with its value.
    fn resources(&self, asks: &Asks, names: &ResourceNames) -> Vec<(String, FactValue)> {
        let with_value = |name: String| {
            self.fact(JobFact::Resource(&name), asks, names).map(|value| (name, value))
        };
        let keys = asks.iter().filter(|ask| !ask.is_option()).map(|ask| lossy(&ask.key));
        keys.filter_map(with_value).collect()
    }

    fn size(&self, asks: &Asks, names: &ResourceNames) -> Size;

    fn workdir<'a>(&self, asks: &'a Asks) -> Workdir<'a>;

    /// The keys from which a fact may come, with spaces between them.
    fn sources(&self, fact: JobFact) -> &'static str;

    /// The options that a rule merges with its own value.
    fn fields(&self) -> &'static [(Field, &'static str)] {
        &[(Field::Queue, "-q")]
    }

    /// Whether only `resource_names` can say which resources are GPUs and memory.
    fn needs_resource_names(&self) -> bool {
        false
    }

    /// The key and the value for one of the profile's named keys, or `None` if the scheduler has no
    /// such thing. A switch is `SWITCH_ON` or `SWITCH_OFF`. The error says what to write instead.
    fn spell(
        &self,
        key: DefaultKey,
        value: &[u8],
        names: &ResourceNames,
    ) -> Result<Option<Spelled>, &'static str>;

    /// The keys beside which a default for this one would be rejected, or change what they mean.
    fn rivals(&self, key: &[u8]) -> &'static str;

    /// What the user has asked for in place of a default.
    fn beaten_by<'a>(&self, key: &[u8], asks: &'a Asks, _names: &ResourceNames) -> Option<&'a Ask> {
        asks.get(key).or(asks.strongest(self.rivals(key)))
    }

    /// The changes that give this request that value. The error says why none would.
    fn place(
        &self,
        wanted: &Spelled,
        _asks: &Asks,
        _names: &ResourceNames,
    ) -> Result<Vec<Change>, String> {
        Ok(vec![wanted.clone().into()])
    }

    /// Why the profile must not give this key a value, if it must not.
    fn objection(&self, _key: &[u8], _force: Force) -> Option<&'static str> {
        None
    }

    /// Whether the next component takes it over, unless that has its own.
    fn is_inherited(&self, _key: &[u8]) -> bool {
        false
    }

    /// The keys whose values may be secrets, or a script's commands.
    fn secret_keys(&self) -> &'static str;
}

/// The two values of a default that is a switch.
pub const SWITCH_ON: &[u8] = b"true";
pub const SWITCH_OFF: &[u8] = b"false";

#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    /// It loses to the user's request.
    Default,
    Set,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spelled {
    pub key: Word,
    pub value: Word,
}

/// What a writer must do to one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub key: Word,
    /// `None` takes the user's option out.
    pub value: Option<Word>,
}

/// The least that a request asks for, as totals for the job.
#[derive(Clone, Copy)]
pub struct Size {
    pub nodes: f64,
    pub tasks: f64,
    pub cpus: f64,
    pub gpus: f64,
    /// Whether the scheduler may spread the CPUs over more nodes.
    pub is_open: bool,
    /// In bytes, for the node that has the most.
    pub mem: Option<f64>,
    pub mem_per_cpu: Option<f64>,
}

/// A path, which may be empty, and where it counts from.
pub enum Workdir<'a> {
    FromCurrent(&'a [u8]),
    FromHome(&'a [u8]),
}

impl Spelled {
    pub fn new(key: impl Into<Word>, value: impl Into<Word>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

impl From<Spelled> for Change {
    fn from(Spelled { key, value }: Spelled) -> Self {
        Self { key, value: Some(value) }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self {
            nodes: 1.0,
            tasks: 1.0,
            cpus: 1.0,
            gpus: 0.0,
            is_open: false,
            mem: None,
            mem_per_cpu: None,
        }
    }
}

/// The profile's names for a resource, or else the scheduler's usual one.
pub fn names_or<'n>(given: &'n [Text], usual: &'n str) -> impl Iterator<Item = &'n [u8]> + Clone {
    let usual = if given.is_empty() && !usual.is_empty() { Some(usual.as_bytes()) } else { None };
    given.iter().map(|name| name.bytes()).chain(usual)
}

pub fn text_fact(value: Option<&[u8]>) -> Option<FactValue> {
    value.map(|text| FactValue::Text(text.to_vec()))
}

/// The queues in a list, each without its `@SERVER` or `@HOST`.
pub fn queues_fact<'t>(list: impl Iterator<Item = &'t [u8]>) -> Option<FactValue> {
    let names = list.filter_map(|queue| queue.fields(b'@').next()).filter(|name| !name.is_empty());
    let names: Vec<Word> = names.map(<[u8]>::to_vec).collect();
    if names.is_empty() { None } else { Some(FactValue::List(names)) }
}

/// For `-m` of PBS and Grid Engine: its own letters, or the same from names such as `END,FAIL`.
pub fn mail_letters(value: &[u8]) -> Result<Word, &'static str> {
    let mut letters = Word::new();
    for kind in value.fields(b',') {
        letters.extend_from_slice(match kind.to_ascii_uppercase().as_slice() {
            b"BEGIN" => b"b",
            b"END" => b"e",
            b"FAIL" => b"a",
            b"ALL" => b"abe",
            b"NONE" => b"n",
            _ if kind.iter().all(|letter| b"abefjnps".contains(letter)) => kind,
            _ => return Err("letters such as ae, or BEGIN, END, FAIL, ALL or NONE"),
        });
    }
    Ok(letters)
}

/// For `-r` of PBS and Grid Engine.
pub fn yes_or_no(switch: &[u8]) -> &'static str {
    if switch == SWITCH_ON { "y" } else { "n" }
}
