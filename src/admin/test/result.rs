//! What is kept of each case for the report, and which rules the cases have reached.

use serde::Serialize;
use serde_json::Value;

use super::case::Case;
use crate::base::bytes::{lossy, path_bytes, shell_word, show};
use crate::base::error::ErrorKind;
use crate::base::source::Origin;
use crate::policy::RuleResult;
use crate::profile::{Profile, rule_label};

/// How one case fared, as the report shows it.
#[derive(Serialize)]
pub struct CaseResult {
    #[serde(flatten)]
    pub case: Entry,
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
#[derive(Clone, PartialEq, Serialize)]
pub struct Entry {
    pub file: String,
    pub line: usize,
    pub name: Option<String>,
}

#[derive(Serialize)]
pub struct ActingRule {
    #[serde(flatten)]
    pub rule: Entry,
    pub text: String,
}

#[derive(Serialize)]
pub struct Failure {
    pub expected: String,
    pub happened: String,
}

/// The profile's rules in their order, each with whether it has matched in some case. A rule is
/// known by its file and its offset, because several can stand on one line.
#[derive(Default)]
pub struct Coverage(Vec<(usize, Entry, bool)>);

impl CaseResult {
    /// Returns a result that has only the case's name and call. The caller fills in the rest.
    pub fn of(case: &Case) -> Self {
        let words: Vec<String> = case.words.iter().map(|word| lossy(&shell_word(word))).collect();
        Self {
            case: Entry::new(case.at, Some(case.name)),
            run: words.join(" "),
            failures: Vec::new(),
            refusal: None,
            refusal_kind: None,
            warnings: Vec::new(),
            rules: Vec::new(),
            result: None,
        }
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

impl Entry {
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
            let (offset, entry) = (rule.at.key().1, Entry::new(rule.at, rule.name()));
            let has_matched = acting.iter().any(|result| result.at.key() == rule.at.key());
            match self.0.iter_mut().find(|known| known.0 == offset && known.1 == entry) {
                Some((.., is_reached)) => *is_reached |= has_matched,
                None => self.0.push((offset, entry, has_matched)),
            }
        }
    }

    pub fn unreached(self) -> Vec<Entry> {
        self.0.into_iter().filter(|(.., is_reached)| !is_reached).map(|it| it.1).collect()
    }
}
