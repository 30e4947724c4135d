//! Reads the TOML of one file, with a command's table laid over the rest key by key.
//!
//! ```toml
//! libraries = { path = "/a", drop = "x*" }
//! command.srun.libraries.path = "/b"      # srun has path /b, and still drop x*
//! command.sinfo.libraries = false         # sinfo has neither
//! ```

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::text::Text;
use crate::base::source::{Origin, Source};

/// Two tables read as one, in which the upper has the say.
#[derive(Clone, Copy)]
pub struct Overlay<'p> {
    source: &'p Source,
    /// A rule's table is a layer of its own, where any other is its file's.
    layer: Option<u32>,
    upper: Option<&'p DeTable<'p>>,
    lower: Option<&'p DeTable<'p>>,
}

/// A value of any type. One that its key does not allow reads as nothing.
#[derive(Clone, Copy)]
pub struct Value<'p> {
    source: &'p Source,
    layer: Option<u32>,
    spanned: &'p Spanned<DeValue<'p>>,
    /// What the lower table has under the same key.
    covered: Option<&'p DeTable<'p>>,
    covers_false: bool,
    pub is_upper: bool,
}

pub struct Entry<'p> {
    pub name: &'p str,
    /// The same, with its place.
    pub key: Text<'p>,
    pub value: Value<'p>,
    /// Whether the lower table has this key too.
    pub overrides: bool,
}

impl<'p> Overlay<'p> {
    pub fn new(source: &'p Source, table: &'p DeTable<'p>) -> Self {
        Self { source, layer: None, upper: None, lower: Some(table) }
    }

    pub fn under(self, table: Option<Value<'p>>) -> Self {
        Self { upper: table.and_then(|table| table.spanned.get_ref().as_table()), ..self }
    }

    /// The upper table by itself, as if it stood at the top of a file.
    pub fn alone(self) -> Self {
        Self { upper: None, lower: self.upper, ..self }
    }

    pub fn in_layer(self, layer: u32) -> Self {
        Self { layer: Some(layer), ..self }
    }

    /// The value that counts, which may be the `false` that turns the key off.
    pub fn get(self, key: &str) -> Option<Value<'p>> {
        let lower = self.lower.and_then(|table| table.get(key));
        Some(match self.upper.and_then(|table| table.get(key)) {
            Some(upper) => Value {
                covered: lower.and_then(|lower| lower.get_ref().as_table()),
                covers_false: lower.is_some_and(|lower| self.value(lower).is_false()),
                is_upper: true,
                ..self.value(upper)
            },
            None => self.value(lower?),
        })
    }

    /// An upper bound on the number of entries.
    pub fn size(self) -> usize {
        self.lower.map_or(0, DeTable::len) + self.upper.map_or(0, DeTable::len)
    }

    /// Every key with the value that counts, `false` included. An upper value replaces the lower
    /// one whole, even if both are tables.
    pub fn entries(self) -> impl Iterator<Item = Entry<'p>> {
        let has = |table: Option<&DeTable>, key: &Spanned<DeString>| {
            table.is_some_and(|table| table.contains_key(key.get_ref().as_ref()))
        };
        let lower = self.lower.into_iter().flatten().filter(move |(key, _)| !has(self.upper, key));
        lower.chain(self.upper.into_iter().flatten()).map(move |(key, spanned)| Entry {
            name: key.get_ref().as_ref(),
            key: Text {
                text: key.get_ref().as_ref().into(),
                at: self.value(spanned).place(key.span().start),
            },
            value: self.value(spanned),
            overrides: has(self.upper, key) && has(self.lower, key),
        })
    }

    pub fn value(self, spanned: &'p Spanned<DeValue<'p>>) -> Value<'p> {
        Value {
            source: self.source,
            layer: self.layer,
            spanned,
            covered: None,
            covers_false: false,
            is_upper: false,
        }
    }
}

impl<'p> Value<'p> {
    pub fn at(self) -> Origin<'p> {
        self.place(self.spanned.span().start)
    }

    fn place(self, offset: usize) -> Origin<'p> {
        let at = self.source.origin(offset);
        self.layer.map_or(at, |layer| at.in_layer(layer))
    }

    pub fn as_written(self) -> &'p str {
        self.source.text().get(self.spanned.span()).unwrap_or_default()
    }

    pub fn boolean(self) -> Option<bool> {
        self.spanned.get_ref().as_bool()
    }

    pub fn is_false(self) -> bool {
        self.boolean() == Some(false)
    }

    /// Whether what the earlier layers said of this key is void. A table that is laid over `false`
    /// turns only its own keys on again.
    pub fn clears(self) -> bool {
        self.is_false() || self.covers_false && self.table().is_some()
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

    /// A list's items, or a single value as a list of one. A list replaces the lower one whole.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        let items = match self.spanned.get_ref() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(self.spanned),
        };
        items.iter().map(move |spanned| Self { spanned, covered: None, ..self })
    }

    pub fn table(self) -> Option<Overlay<'p>> {
        let table = self.spanned.get_ref().as_table()?;
        Some(Overlay {
            source: self.source,
            layer: self.layer,
            upper: Some(table),
            lower: self.covered,
        })
    }
}
