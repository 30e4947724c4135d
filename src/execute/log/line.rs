//! One line of the log. `docs/call-log.md` describes each field. Those behind `refusal` are missing
//! from the lines of 0.1.0.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::bytes::lossy;
use crate::job::{Ask, MOST_COMPONENTS, Submission, Vocabulary, Whence};

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub time: String,
    pub uid: u32,
    pub pid: i32,
    pub host: Option<String>,
    pub cwd: Option<String>,
    pub command: String,
    pub args: Vec<String>,
    pub args_after: Option<Vec<String>>,
    pub refusal: Option<String>,

    #[serde(skip_deserializing)]
    pub profile: String,
    #[serde(skip_deserializing)]
    pub program: Option<String>,
    pub user: Option<String>,
    pub home: Option<String>,
    pub gids: Option<Vec<u32>>,
    /// Only for a call that creates a job: to name them may take the name service long.
    pub groups: Option<Vec<String>>,
    pub terminal: Option<bool>,
    /// For each variable that a rule tests, whether it is given.
    #[serde(default)]
    pub env: BTreeMap<String, bool>,
    /// `None` if the request could not be read.
    pub submits: Option<bool>,
    #[serde(skip_deserializing)]
    pub job: Option<Value>,
    pub request: Option<Request>,
    #[serde(default)]
    pub rules: Vec<MatchedRule>,
    pub changes: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct MatchedRule {
    pub file: String,
    pub line: usize,
}

/// All that the user asked for, in the scheduler's own words.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub scheduler: String,
    pub interactive: bool,
    /// For each component, each key with its value, the weakest first.
    pub components: Vec<Vec<(String, String, Written)>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Written {
    Argument,
    Variable,
    File,
}

impl Request {
    pub fn of(submission: &Submission) -> Self {
        let entry = |ask: &Ask| {
            let written = match ask.from {
                Whence::CommandLine => Written::Argument,
                Whence::Variable(_) => Written::Variable,
                _ => Written::File,
            };
            (lossy(&ask.key), lossy(&ask.value), written)
        };
        Self {
            scheduler: submission.vocabulary.title().into(),
            interactive: submission.is_interactive,
            components: submission
                .components
                .iter()
                .map(|asks| asks.iter().map(entry).collect())
                .collect(),
        }
    }

    /// `None` if it is in another scheduler's words.
    pub fn to_submission(&self, vocabulary: &'static dyn Vocabulary) -> Option<Submission> {
        if self.scheduler != vocabulary.title()
            || !(1..=MOST_COMPONENTS).contains(&self.components.len())
        {
            return None;
        }
        let ask = |(key, value, written): &(String, String, Written)| {
            let from = match written {
                Written::Argument => Whence::CommandLine,
                Written::Variable => Whence::Variable("a variable".into()),
                Written::File => Whence::Elsewhere("a directive or a file"),
            };
            Ask::new(key.as_str(), value.as_str(), from)
        };
        let components =
            self.components.iter().map(|entries| entries.iter().map(ask).collect()).collect();
        Some(Submission { vocabulary, is_interactive: self.interactive, components })
    }
}
