//! What is kept of each case for the report, and which rules the cases have reached.

use serde::Serialize;
use serde_json::Value;

use super::case::Case;
use crate::base::bytes::{lossy, path_bytes, shell_word, show};
use crate::base::error::ErrorKind;
use crate::base::place::FileId;
use crate::base::source::Origin;
use crate::policy::RuleResult;
use crate::profile::{Profile, rule_label};

/// How one case fared, as the report shows it.
#[derive(Default, Serialize)]
pub struct CaseResult {
    #[serde(flatten)]
    pub case: NamedPlace,
    pub run: String,
    pub failures: Vec<Failure>,
    pub refusal: Option<String>,
    pub refusal_kind: Option<ErrorKind>,
    pub warnings: Vec<String>,
    /// The rules that acted.
    pub rules: Vec<ActingRule>,
    /// The facts of the job after the rules.
    pub result: Option<Value>,
}

/// A case or a rule, by its place and its name.
#[derive(Default, Serialize)]
pub struct NamedPlace {
    file: String,
    line: usize,
    pub name: Option<String>,
}

#[derive(Serialize)]
pub struct ActingRule {
    #[serde(flatten)]
    pub rule: NamedPlace,
    pub text: String,
}

#[derive(Serialize)]
pub struct Failure {
    pub expected: String,
    pub happened: String,
}

/// The profile's rules in their order. Each case adds to them, because the files that a profile
/// includes may depend on the case's variables.
#[derive(Default)]
pub struct Coverage(Vec<CoveredRule>);

struct CoveredRule {
    /// The rule's file and offset. Its line would not do, because several rules can share one.
    key: (FileId, usize),
    place: NamedPlace,
    /// Whether the rule has matched in some case.
    is_reached: bool,
}

impl CaseResult {
    /// Returns a result that has only the case's name and call. The caller fills in the rest.
    pub fn of(case: &Case) -> Self {
        let words: Vec<String> = case.words.iter().map(|word| lossy(&shell_word(word))).collect();
        let place = NamedPlace::new(case.at, Some(case.name));
        Self { case: place, run: words.join(" "), ..Self::default() }
    }

    pub fn has_passed(&self) -> bool {
        self.failures.is_empty()
    }
}

impl Failure {
    pub fn new(expected: impl Into<String>, happened: impl Into<String>) -> Self {
        Self { expected: expected.into(), happened: happened.into() }
    }
}

impl NamedPlace {
    pub fn new(at: Origin, name: Option<&str>) -> Self {
        Self { file: lossy(path_bytes(at.file())), line: at.line(), name: name.map(String::from) }
    }

    pub fn label(&self) -> String {
        let label = rule_label(format_args!("{}:{}", self.file, self.line), self.name.as_deref());
        show(label.as_bytes()).to_string()
    }
}

impl Coverage {
    pub fn add(&mut self, profile: &Profile, acting: &[&RuleResult]) {
        for rule in profile.all_rules() {
            let key = rule.at.key();
            let is_reached = acting.iter().any(|result| result.at.key() == key);
            if let Some(known) = self.0.iter_mut().find(|known| known.key == key) {
                known.is_reached |= is_reached;
            } else {
                let place = NamedPlace::new(rule.at, rule.name());
                self.0.push(CoveredRule { key, place, is_reached });
            }
        }
    }

    pub fn unreached(self) -> Vec<NamedPlace> {
        self.0.into_iter().filter(|rule| !rule.is_reached).map(|rule| rule.place).collect()
    }
}
