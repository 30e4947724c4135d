//! All that one component of a job asks for, in its scheduler's own spelling.
//!
//! This is what facts are worked out from, what defaults are held against, and what the log keeps.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::Rc;

use crate::base::bytes::{Bytes, Word};

/// One option or one resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    /// An option has its dashes, as in `--time` or `-A`. A resource has none, as in `walltime`.
    pub key: Word,
    /// Empty for a flag.
    pub value: Word,
    pub from: Whence,
}

/// One for each key, the weakest first. Copies share their texts, since each rule that changes a
/// job makes a few.
#[derive(Clone, Debug, Default)]
pub struct Asks {
    /// One that is removed leaves a gap, so that the others keep their places.
    in_order: Vec<Option<Rc<Ask>>>,
    /// A script may have thousands of keys, and each is looked up.
    places: BTreeMap<Rc<[u8]>, usize>,
}

/// Where a value was written.
#[derive(Clone, Debug, PartialEq)]
pub enum Whence {
    CommandLine,
    Variable(Word),
    Directive {
        prefix: &'static str,
        line: usize,
    },
    /// In words, such as "a directive" or "~/.sge_request".
    Elsewhere(&'static str),
    /// The profile's `args`.
    Arguments,
    /// A value of `submit.set`, by its place among the component's rules.
    Set(usize),
    /// The same for `submit.defaults`.
    Default(usize),
}

impl Ask {
    pub fn new(key: impl Into<Word>, value: impl Into<Word>, from: Whence) -> Self {
        Self { key: key.into(), value: value.into(), from }
    }

    pub fn is_option(&self) -> bool {
        self.key.starts_with(b"-")
    }

    /// As a user would type it: `--time=5`, `-A chem`, `walltime=300` or `--hold`.
    pub fn spelled(&self) -> Word {
        let is_short = self.is_option() && !self.key.starts_with(b"--");
        match (self.value.is_empty(), is_short) {
            (true, _) => self.key.clone(),
            (false, true) => [&self.key[..], &self.value].join(&b' '),
            (false, false) => [&self.key[..], &self.value].join(&b'='),
        }
    }
}

impl Asks {
    /// It takes the place of any with that key.
    pub fn put(&mut self, ask: Ask) {
        if let Some(place) = self.places.insert(ask.key[..].into(), self.in_order.len()) {
            self.in_order[place] = None;
        }
        self.in_order.push(Some(ask.into()));
    }

    /// For an option that adds up when it is repeated: its value goes behind the earlier one.
    pub fn put_behind(&mut self, mut ask: Ask, separator: u8) {
        if let Some(Ask { mut value, .. }) = self.remove(&ask.key) {
            value.push(separator);
            value.append(&mut ask.value);
            ask.value = value;
        }
        self.put(ask);
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Ask> {
        self.in_order[*self.places.get(key)?].take().map(Rc::unwrap_or_clone)
    }

    pub fn retain(&mut self, keeps: impl Fn(&Ask) -> bool) {
        for place in &mut self.in_order {
            place.take_if(|ask| !keeps(ask));
        }
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Ask> {
        self.in_order[*self.places.get(key.as_ref())?].as_deref()
    }

    /// Unless it is empty.
    pub fn value(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.get(key).map(|ask| &ask.value[..]).filter(|value| !value.is_empty())
    }

    /// The strongest that has one of these keys, which have spaces between them.
    pub fn strongest(&self, keys: &str) -> Option<&Ask> {
        self.iter().rfind(|ask| ask.key.is_one_of(keys))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Ask> {
        self.in_order.iter().flatten().map(Rc::as_ref)
    }

    /// The keys must stay as they are.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Ask> {
        self.in_order.iter_mut().flatten().map(Rc::make_mut)
    }
}

impl Extend<Ask> for Asks {
    /// Each takes the place of any before it with that key.
    fn extend<I: IntoIterator<Item = Ask>>(&mut self, asks: I) {
        asks.into_iter().for_each(|ask| self.put(ask));
    }
}

impl FromIterator<Ask> for Asks {
    fn from_iter<I: IntoIterator<Item = Ask>>(asks: I) -> Self {
        let mut all = Self::default();
        all.extend(asks);
        all
    }
}

impl Display for Whence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => out.write_str("the command line"),
            Self::Variable(name) => name.escape_ascii().fmt(out),
            Self::Directive { prefix, line } => write!(out, "{prefix} on line {line}"),
            Self::Elsewhere(place) => out.write_str(place),
            Self::Arguments => out.write_str("the site's `args`"),
            Self::Set(_) => out.write_str("the site's `set`"),
            Self::Default(_) => out.write_str("the site's default"),
        }
    }
}
