//! A job's facts as hooks, `explain --json` and the log have them.

use std::cell::OnceCell;

use serde_json::{Map, Value, json};

use super::facts::{Directories, Facts, Submission};
use crate::base::bytes::{Bytes, lossy};
use crate::profile::ResourceNames;
use crate::profile::fact::{Fact, FactValue, JobFact, NAMED};

impl Facts<'_> {
    /// Every fact that has a name of its own, `null` if it is absent. `partition` is only `queue`.
    pub fn named(&self) -> impl Iterator<Item = (Fact<'static>, Option<FactValue>)> {
        NAMED.iter().filter_map(|&(name, fact)| match fact {
            Fact::Job(of_job) if name != "partition" => Some((fact, self.get(of_job))),
            _ => None,
        })
    }

    /// With the tables `option` and `resource`.
    pub fn to_json(self) -> Value {
        let vocabulary = self.submission.vocabulary;
        let mut facts: Map<_, _> =
            self.named().map(|(fact, value)| (fact.to_string(), to_json(fact, value))).collect();
        let options = self.asks.iter().filter_map(|ask| {
            let name = lossy(ask.key.strip_prefix(vocabulary.dashes().as_bytes())?);
            Some((name, if ask.value.is_empty() { json!(true) } else { json!(lossy(&ask.value)) }))
        });
        let resources = vocabulary.resources(self.asks, self.names).into_iter();
        let resources = resources.map(|(name, value)| {
            let value = to_json(Fact::Job(JobFact::Resource(&name)), Some(value));
            (name, value)
        });
        facts.insert("option".into(), options.collect());
        facts.insert("resource".into(), resources.collect());
        Value::Object(facts)
    }
}

impl Submission {
    /// The facts of each component.
    pub fn to_json(&self, names: &ResourceNames, directories: &dyn Directories) -> Vec<Value> {
        let facts = |asks| {
            let known_size = Some(&OnceCell::new());
            Facts { submission: self, asks, names, directories, known_size }.to_json()
        };
        self.whole_components().iter().map(facts).collect()
    }

    /// With `hidden` for each value that may be forwarded, or may be a script's commands.
    pub fn without_secrets(&self, hidden: &[u8]) -> Self {
        let mut copy = self.clone();
        for ask in copy.components.iter_mut().flat_map(|asks| asks.iter_mut()) {
            if ask.key.is_one_of(self.vocabulary.secret_keys()) {
                ask.value = hidden.to_vec();
            }
        }
        copy
    }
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
