//! A call of a scheduler's client after it has been parsed, and before its sources are merged.

use std::rc::Rc;

use super::options::{JobOption, ValueSource};
use crate::base::bytes::{Bytes, Word};
use crate::base::content::Content;

/// The most components that a job may have here. Each component's options are compared with those
/// of the others, so the number must be bounded. Slurm's own `MAX_HET_JOB_COMPONENTS` is 128.
pub const MAX_COMPONENTS: usize = 1000;

/// Everything that a call asks for, with the command line, variables and files kept apart.
///
/// A scheduler's parser makes the request. Because no value has overridden another yet, the
/// evaluator can add a layer's `args`, replace the variables, or have changes written into the
/// command line, and then merge the request again without parsing it again.
#[derive(Clone)]
pub struct Request {
    pub kind: JobKind,
    /// Whether the user asked for a terminal, or for a session that needs one.
    pub wants_terminal: bool,
    /// The command line. It has one segment, unless it describes a heterogeneous job.
    pub segments: Vec<Segment>,
    /// The names and values of the environment variables that the client takes as options.
    pub variables: Vec<(Word, Word)>,
    /// The options from the script and from other files: one list for each component that the
    /// script describes, and at least one list.
    pub in_files: Rc<Vec<Vec<Rc<JobOption>>>>,
    pub script: ScriptState,
    /// The script that was parsed, for the fact `script.line`. A request from a log lacks it.
    pub script_content: Option<Content>,
    /// The variables, separated by spaces, whose values decided which files were parsed and how. A
    /// rule that changes one of them makes this request obsolete.
    pub depends_on: &'static str,
    /// The values of the options that chose which lines or files `in_files` comes from, such as
    /// qsub's `-C`. Under other such values, a log's record of `in_files` is not valid.
    pub selectors: Vec<Word>,
}

/// The part of a command line that describes one component of a job.
#[derive(Clone, Default)]
pub struct Segment {
    /// The options that stand before the place where a new option must be added.
    pub options: Vec<Rc<JobOption>>,
    /// What follows that place: operands, which have an empty key, and any options among them.
    pub rest: Vec<Rc<JobOption>>,
}

/// What a call of a scheduler's client starts. The parser decides this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    /// The client returns, and the job runs later.
    Batch,
    /// The client waits, and the job uses the client's input and output.
    Interactive,
    /// The client starts work inside a job that exists already. Rules do not count that as a job.
    Step,
}

/// Whether a request includes the directives of a script.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ScriptState {
    /// The client reads no script, as under `sbatch --wrap`.
    #[default]
    NotUsed,
    Parsed,
    /// The client reads a script, but hpcshim could not see it and took it to be empty.
    Unavailable,
}

impl Request {
    pub fn new(kind: JobKind, segments: Vec<Segment>, in_files: Vec<Vec<Rc<JobOption>>>) -> Self {
        Self {
            kind,
            wants_terminal: false,
            segments,
            variables: Vec::new(),
            in_files: Rc::new(in_files),
            script: ScriptState::NotUsed,
            script_content: None,
            depends_on: "",
            selectors: Vec::new(),
        }
    }

    pub fn component_count(&self) -> usize {
        self.segments.len().max(self.in_files.len())
    }

    /// Returns the segment that applies to a component. If the script has more components than the
    /// command line, the last segment applies to each of the further ones too.
    pub fn segment(&self, component: usize) -> &Segment {
        &self.segments[component.min(self.segments.len() - 1)]
    }

    /// Gives each component a segment of its own, so that options can be added to one component
    /// alone. For a script with two components, `-n1 job.sh` becomes `-n1 : -n1 job.sh`.
    pub fn separate_components(&mut self) {
        while self.segments.len() < self.in_files.len() {
            let last = self.segments.last_mut().expect("a request has a segment");
            let rest = std::mem::take(&mut last.rest);
            let options = last.options.clone();
            self.segments.push(Segment { options, rest });
        }
    }

    /// Returns the arguments for the client.
    pub fn words(&self) -> Vec<Word> {
        let mut words = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            if index > 0 {
                words.push(b":".to_vec());
            }
            for option in segment.options.iter().chain(&segment.rest) {
                words.extend_from_slice(&option.words);
            }
        }
        words
    }

    /// Attributes an option to the profile's `args` if `is_sites` is true for the index of its
    /// first word. The parser cannot tell the profile's words from the user's.
    pub fn mark_site_args(&mut self, is_sites: impl Fn(usize) -> bool) {
        let mut index = 0;
        for segment in &mut self.segments {
            for option in segment.options.iter_mut().chain(&mut segment.rest) {
                if is_sites(index) {
                    Rc::make_mut(option).source = ValueSource::SiteArgs;
                }
                index += option.words.len();
            }
            // The colon between two segments is a word too.
            index += 1;
        }
    }

    /// Returns the request without the options that the profile's `args` have added.
    pub fn without_site_args(&self) -> Self {
        let mut request = self.clone();
        for segment in &mut request.segments {
            segment.options.retain(|option| option.source != ValueSource::SiteArgs);
            segment.rest.retain(|option| option.source != ValueSource::SiteArgs);
        }
        request
    }
}

impl Segment {
    /// Distributes a segment's words among its options, so that they can be edited one by one.
    ///
    /// `parsed` has each option with the indices of its first and last word. Words that belong to
    /// no option are operands. `insert_at` is the index at which a new option must be added.
    pub fn new(
        words: &[Word],
        parsed: impl Iterator<Item = (JobOption, usize, usize)>,
        insert_at: usize,
    ) -> Self {
        let operands = |words: &[Word]| JobOption {
            words: words.to_vec(),
            ..JobOption::new("", "", ValueSource::CommandLine)
        };
        let (mut segment, mut taken) = (Self::default(), 0);
        let mut parsed = parsed.peekable();
        while let Some((mut option, first, last)) = parsed.next() {
            let list = if first < insert_at { &mut segment.options } else { &mut segment.rest };
            if taken < first {
                list.push(operands(&words[taken..first]).into());
                taken = first;
            }
            let ends_bundle = parsed.peek().is_none_or(|&(_, next, _)| next != first);
            if ends_bundle {
                (option.words, taken) = (words[first..=last].to_vec(), last + 1);
            }
            list.push(option.into());
        }
        if taken < words.len() {
            segment.rest.push(operands(&words[taken..]).into());
        }
        segment
    }

    /// Iterates over the options in the order of the command line, without the operands.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Rc<JobOption>> {
        self.options.iter().chain(&self.rest).filter(|option| !option.key.is_empty())
    }

    /// Returns the values of the options with any of `keys`, which are separated by spaces.
    pub fn values_of(&self, keys: &str) -> Vec<Word> {
        self.iter().filter(|it| it.key.is_one_of(keys)).map(|it| it.value.clone()).collect()
    }

    /// Iterates over the options that have this key, for editing.
    pub fn with_key(&mut self, key: &[u8]) -> impl DoubleEndedIterator<Item = &mut JobOption> {
        let all = self.options.iter_mut().chain(&mut self.rest);
        all.filter(move |option| option.key == key).map(Rc::make_mut)
    }

    /// Adds an option after the others, where it overrides them. `words` must spell it.
    pub fn push(&mut self, key: &[u8], value: &[u8], words: Vec<Word>) {
        let option = JobOption { words, ..JobOption::new(key, value, ValueSource::CommandLine) };
        self.options.push(option.into());
    }

    /// Adds an option as the two words `KEY VALUE`, or as one word if it is a flag.
    pub fn push_short(&mut self, key: &[u8], value: &[u8]) {
        let words = [key, value].into_iter().filter(|word| !word.is_empty());
        self.push(key, value, words.map(<[u8]>::to_vec).collect());
    }

    /// Replaces the value of the last option with this key, or adds the option if there is none.
    pub fn set_short(&mut self, key: &[u8], value: &[u8]) {
        if let Some(option) = self.with_key(key).next_back() {
            return option.set_value(value);
        }
        self.push_short(key, value);
    }
}
