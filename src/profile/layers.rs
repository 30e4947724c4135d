//! A command's table laid over the profile's, read key by key.

use std::borrow::Cow;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{Origin, Source};
use crate::base::error::Error;

/// A string from the profile, not yet expanded.
#[derive(Clone)]
pub struct Text<'p> {
    pub text: Cow<'p, str>,
    pub at: Origin<'p>,
}

impl Text<'_> {
    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    #[cold]
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).at(self.at)
    }
}

/// A value that has passed validation, so its type is one that its key allows.
#[derive(Clone, Copy)]
pub struct Value<'p> {
    source: &'p Source,
    spanned: &'p Spanned<DeValue<'p>>,
}

pub struct Entry<'p> {
    pub key: Text<'p>,
    pub value: Value<'p>,
    /// Whether it stands in a command's table and replaces one of the profile's.
    pub overrides: bool,
}

#[derive(Clone, Copy)]
pub struct Layers<'p> {
    source: &'p Source,
    below: Option<&'p DeTable<'p>>,
    above: Option<&'p DeTable<'p>>,
}

impl<'p> Value<'p> {
    pub fn at(self) -> Origin<'p> {
        self.source.origin(self.spanned.span().start)
    }

    pub fn boolean(self) -> Option<bool> {
        self.spanned.get_ref().as_bool()
    }

    pub fn is_false(self) -> bool {
        self.boolean() == Some(false)
    }

    pub fn integer(self) -> Option<i64> {
        let number = self.spanned.get_ref().as_integer()?;
        i64::from_str_radix(number.as_str(), number.radix()).ok()
    }

    /// A string, or a whole number in decimal.
    pub fn text(self) -> Option<Text<'p>> {
        let text = match self.spanned.get_ref().as_str() {
            Some(text) => text.into(),
            None => self.integer()?.to_string().into(),
        };
        Some(Text { text, at: self.at() })
    }

    /// A list's items, or a single value as a list of one.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        let items = match self.spanned.get_ref() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(self.spanned),
        };
        items.iter().map(move |spanned| Self { spanned, ..self })
    }

    pub fn texts(self) -> Vec<Text<'p>> {
        let mut texts = Vec::with_capacity(self.items().len());
        texts.extend(self.items().filter_map(Self::text));
        texts
    }

    pub fn table(self) -> Option<Layers<'p>> {
        Some(Layers::new(self.source, self.spanned.get_ref().as_table()?))
    }
}

impl<'p> Layers<'p> {
    pub fn new(source: &'p Source, table: &'p DeTable<'p>) -> Self {
        Self { source, below: Some(table), above: None }
    }

    pub fn under(self, table: Option<Value<'p>>) -> Self {
        Self { above: table.and_then(|table| table.spanned.get_ref().as_table()), ..self }
    }

    fn find(self, table: Option<&'p DeTable<'p>>, key: &str) -> Option<Value<'p>> {
        Some(Value { source: self.source, spanned: table?.get(key)? })
    }

    /// The command's own value, if it has one.
    pub fn own(self, key: &str) -> Option<Value<'p>> {
        self.find(self.above, key).filter(|value| !value.is_false())
    }

    /// The upper value, unless that is `false`.
    pub fn get(self, key: &str) -> Option<Value<'p>> {
        self.find(self.above, key)
            .or_else(|| self.find(self.below, key))
            .filter(|value| !value.is_false())
    }

    pub fn text(self, key: &str) -> Option<Text<'p>> {
        self.get(key)?.text()
    }

    pub fn texts(self, key: &str) -> Vec<Text<'p>> {
        self.get(key).map(Value::texts).unwrap_or_default()
    }

    /// Both layers' tables of that name, which are empty if they are absent or turned off.
    pub fn table(self, key: &str) -> Self {
        let above = self.find(self.above, key);
        let below = self.find(self.below, key).filter(|_| !above.is_some_and(Value::is_false));
        let table = |value: Option<Value<'p>>| value?.spanned.get_ref().as_table();
        Self { source: self.source, below: table(below), above: table(above) }
    }

    /// An upper bound on the number of entries.
    pub fn size(self) -> usize {
        self.below.map_or(0, DeTable::len) + self.above.map_or(0, DeTable::len)
    }

    /// Every key with its upper value, `false` included.
    pub fn entries(self) -> impl Iterator<Item = Entry<'p>> {
        let entry = move |key: &'p Spanned<DeString<'p>>, spanned, overrides| Entry {
            key: Text {
                text: key.get_ref().as_ref().into(),
                at: self.source.origin(key.span().start),
            },
            value: Value { source: self.source, spanned },
            overrides,
        };
        let below = self.below.into_iter().flatten();
        let below = below.filter(move |(key, _)| self.find(self.above, key.get_ref()).is_none());
        let above = self.above.into_iter().flatten();
        below.map(move |(key, value)| entry(key, value, false)).chain(above.map(
            move |(key, value)| entry(key, value, self.find(self.below, key.get_ref()).is_some()),
        ))
    }
}
