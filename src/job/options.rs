//! The options and resources of a job, in its scheduler's own spelling.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};

/// One option or one resource, with the place where it was given.
///
/// A scheduler's parser makes one for everything on the command line and in the script. Only that
/// scheduler's module knows what a key means. The evaluator compares keys, but never reads them.
#[derive(Clone, Debug, PartialEq)]
pub struct JobOption {
    /// An option's key has its dashes, as in `--time` or `-A`. A resource's key has none, as in
    /// `walltime`.
    pub key: Word,
    /// The value, which is empty for a flag.
    pub value: Word,
    pub source: ValueSource,
    /// For an option on the command line: its words, exactly as the client will get them. In a
    /// bundle such as `-Hn4`, the last option has the words and the others have none.
    pub words: Vec<Word>,
}

/// The winning value of each key for one component of a job, in order from weakest to strongest.
///
/// `Semantics::merge` makes these, and facts are computed from them. Copies share their options,
/// because each rule that changes a job makes a few copies.
#[derive(Clone, Debug, Default)]
pub struct JobOptions {
    /// A removed option leaves a gap, so that the indices of the others stay valid. While `indices`
    /// is empty, `put` leaves no gap for the option that it replaces.
    in_order: Vec<Option<Rc<JobOption>>>,
    /// The index of each key. A script may have thousands of keys, so a search would be too slow.
    /// This is empty up to `MAX_SEARCHED` options.
    indices: BTreeMap<Rc<[u8]>, usize>,
}

/// Where the value of an option came from. Schedulers rank values by it, and messages name it.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueSource {
    CommandLine,
    /// The environment variable of this name.
    Variable(Word),
    /// A directive of the script, with its prefix and line number if the parser keeps those.
    Directive(Option<(&'static str, usize)>),
    /// Another scheduler's directive, which the client translates. The text is for messages.
    ForeignDirective(&'static str),
    /// A file that the client reads by itself, such as `~/.sge_request`. The text is for messages.
    File(&'static str),
    /// The file of options that the command line names by this path.
    OptionsFile(Word),
    /// The profile's `args` or `args_after`.
    SiteArgs,
    /// An entry of `submit.set` or `submit.defaults`: number `index` in the evaluator's `list`.
    SiteValue {
        force: Force,
        list: usize,
        index: usize,
    },
    /// The profile's `submit.constraint`.
    Constraint,
    /// The profile's `submit.licenses` or `submit.license_queue`.
    Licenses,
    /// The profile's `forward`.
    Forward,
}

/// Whether a value from the profile loses to the user's request or overrides it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Force {
    Default,
    Set,
}

impl JobOption {
    pub fn new(key: impl Into<Word>, value: impl Into<Word>, source: ValueSource) -> Self {
        Self { key: key.into(), value: value.into(), source, words: Vec::new() }
    }

    pub fn is_resource(&self) -> bool {
        !self.key.starts_with(b"-")
    }

    /// Returns the option as a user would type it: `--time=5`, `-A chem`, `walltime=300` or
    /// `--hold`.
    pub fn spelled(&self) -> Word {
        let is_short = !self.is_resource() && !self.key.starts_with(b"--");
        match (self.value.is_empty(), is_short) {
            (true, _) => self.key.clone(),
            (false, true) => [&self.key[..], &self.value].join(&b' '),
            (false, false) => [&self.key[..], &self.value].join(&b'='),
        }
    }

    /// Replaces the value where it stands, which must be at the end of the option's last word.
    pub fn set_value(&mut self, value: &[u8]) {
        if let Some(word) = self.words.last_mut() {
            word.truncate(word.len() - self.value.len());
            word.extend_from_slice(value);
        }
        self.value = value.to_vec();
    }
}

/// Up to this many options, a linear search is faster than maintaining `indices`.
const MAX_SEARCHED: usize = 32;

impl JobOptions {
    /// Adds the option as the strongest, in place of any option with the same key.
    pub fn put(&mut self, option: impl Into<Rc<JobOption>>) {
        let option = option.into();
        match self.index_of(&option.key) {
            Some(index) if self.indices.is_empty() => _ = self.in_order.remove(index),
            Some(index) => self.in_order[index] = None,
            None => {}
        }
        self.in_order.push(Some(option));
        if self.in_order.len() > MAX_SEARCHED {
            let first = if self.indices.is_empty() { 0 } else { self.in_order.len() - 1 };
            let added = (first..).zip(&self.in_order[first..]);
            let keys = added.filter_map(|(index, it)| Some((it.as_ref()?.key[..].into(), index)));
            self.indices.extend(keys);
        }
    }

    fn index_of(&self, key: &[u8]) -> Option<usize> {
        match self.indices.is_empty() {
            true => self.in_order.iter().position(|it| it.as_ref().is_some_and(|it| it.key == key)),
            false => self.indices.get(key).copied(),
        }
    }

    /// Adds an option whose repetitions accumulate: its value is appended to the earlier one.
    pub fn accumulate(&mut self, option: &JobOption, separator: u8) {
        let mut value = Word::new();
        if let Some(earlier) = self.remove(&option.key) {
            value = earlier.value;
            value.push(separator);
        }
        value.extend_from_slice(&option.value);
        self.put(JobOption::new(&option.key[..], value, option.source.clone()));
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<JobOption> {
        let index = self.index_of(key)?;
        self.in_order[index].take().map(Rc::unwrap_or_clone)
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&JobOption> {
        self.in_order[self.index_of(key.as_ref())?].as_deref()
    }

    /// Gives access to an option's value and source. The caller must not change its key.
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut JobOption> {
        let index = self.index_of(key)?;
        self.in_order[index].as_mut().map(Rc::make_mut)
    }

    /// Returns the value of a key, unless the key is missing or its value is empty.
    pub fn value(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.get(key).map(|option| &option.value[..]).filter(|value| !value.is_empty())
    }

    /// Returns the strongest option that has one of `keys`, which are separated by spaces.
    pub fn strongest(&self, keys: &str) -> Option<&JobOption> {
        self.iter().rfind(|option| option.key.is_one_of(keys))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &JobOption> {
        self.iter_rc().map(Rc::as_ref)
    }

    /// Iterates like `iter`, for a caller that puts the options into another collection.
    pub fn iter_rc(&self) -> impl DoubleEndedIterator<Item = &Rc<JobOption>> {
        self.in_order.iter().flatten()
    }
}

impl<T: Into<Rc<JobOption>>> Extend<T> for JobOptions {
    fn extend<I: IntoIterator<Item = T>>(&mut self, options: I) {
        options.into_iter().for_each(|option| self.put(option));
    }
}

impl<T: Into<Rc<JobOption>>> FromIterator<T> for JobOptions {
    fn from_iter<I: IntoIterator<Item = T>>(options: I) -> Self {
        let mut all = Self::default();
        all.extend(options);
        all
    }
}

impl ValueSource {
    /// Whether the client finds the value among its arguments, whoever put it there.
    pub fn is_on_command_line(&self) -> bool {
        match self {
            Self::Variable(_) | Self::Directive(_) | Self::ForeignDirective(_) => false,
            Self::File(_) | Self::OptionsFile(_) => false,
            Self::CommandLine | Self::SiteArgs | Self::SiteValue { .. } => true,
            Self::Constraint | Self::Licenses | Self::Forward => true,
        }
    }
}

impl Display for ValueSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Variable(name) => return name.escape_ascii().fmt(out),
            Self::Directive(Some((prefix, line))) => return write!(out, "{prefix} on line {line}"),
            Self::CommandLine => "the command line",
            Self::Directive(None) => "a directive",
            Self::ForeignDirective(place) | Self::File(place) => place,
            Self::OptionsFile(_) => "a -@ file",
            Self::SiteArgs => "the site's `args`",
            Self::SiteValue { force: Force::Set, .. } => "the site's `set`",
            Self::SiteValue { force: Force::Default, .. } => "the site's default",
            Self::Constraint => "the site's constraint",
            Self::Licenses => "the site's licences",
            Self::Forward => "the site's `forward`",
        })
    }
}
