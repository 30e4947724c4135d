//! Provides a merged view of one file's TOML, in which a command's table overrides the top-level
//! settings key by key.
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

/// A read-only view of two TOML tables as one, in which the upper table overrides the lower.
///
/// `File::top` creates an overlay with the file's top level as the lower table, and `under` adds a
/// `[command.X]` table as the upper one. Settings and rules are read through overlays. Nothing is
/// copied: nested tables are merged as they are looked up.
#[derive(Clone, Copy)]
pub struct Overlay<'p> {
    source: &'p Source,
    /// The layer of a rule's table, which forms a layer of its own. It is `None` for other tables,
    /// which belong to their file's layer.
    layer: Option<u32>,
    upper: Option<&'p DeTable<'p>>,
    lower: Option<&'p DeTable<'p>>,
}

/// A TOML value of any type, with its position in the file.
///
/// The typed accessors return `None` for a value of another type, so a value that is invalid for
/// its key is treated as absent. Reporting such values is left to validation.
#[derive(Clone, Copy)]
pub struct Value<'p> {
    source: &'p Source,
    layer: Option<u32>,
    spanned: &'p Spanned<DeValue<'p>>,
    /// The overridden value, if that is a table. `Value::table` merges it with this value.
    lower_table: Option<&'p DeTable<'p>>,
    /// Whether this value overrides a `false` in the lower table.
    overrides_false: bool,
    /// Whether this value is from the upper table. Only `Overlay::get` and
    /// `Overlay::merged_members` set this field. `Overlay::entries` leaves it false.
    pub is_upper: bool,
}

/// One key of an overlay, with its effective value.
pub struct Entry<'p> {
    pub name: &'p str,
    /// The same text as `name`, with its position in the file.
    pub key: Text<'p>,
    pub value: Value<'p>,
    /// Whether the key is in both tables, so that this value overrides the lower one.
    pub overrides: bool,
}

/// Iterates over the members of the lower table that are not overridden, and then over those of the
/// upper table. This is written by hand because every key of a profile passes through it on each
/// call, and a chain of the standard iterator adapters costs several times as much.
struct Members<'p> {
    current: Option<toml::map::Iter<'p, Spanned<DeString<'p>>, Spanned<DeValue<'p>>>>,
    /// The upper table, for as long as `current` iterates over the lower one.
    upper: Option<&'p DeTable<'p>>,
}

impl<'p> Iterator for Members<'p> {
    type Item = (&'p Spanned<DeString<'p>>, &'p Spanned<DeValue<'p>>);

    #[inline(never)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match (self.current.as_mut()?.next(), self.upper) {
                (member, None) => return member,
                (Some((key, _)), Some(upper)) if upper.contains_key(key.get_ref().as_ref()) => {}
                (Some(member), _) => return Some(member),
                (None, Some(upper)) => (self.current, self.upper) = (Some(upper.iter()), None),
            }
        }
    }
}

impl<'p> Overlay<'p> {
    pub fn new(source: &'p Source, table: &'p DeTable<'p>) -> Self {
        Self { source, layer: None, upper: None, lower: Some(table) }
    }

    /// Returns this overlay with `table` as its upper table. A value that is not a table is
    /// ignored.
    pub fn under(self, table: Option<Value<'p>>) -> Self {
        Self { upper: table.and_then(|table| table.spanned.get_ref().as_table()), ..self }
    }

    /// Returns the upper table on its own, as if it were the top level of a file.
    pub fn alone(self) -> Self {
        Self { upper: None, lower: self.upper, ..self }
    }

    pub fn in_layer(self, layer: u32) -> Self {
        Self { layer: Some(layer), ..self }
    }

    /// Returns the effective value of `key`, which may be the `false` that turns the key off.
    #[inline(never)]
    pub fn get(self, key: &str) -> Option<Value<'p>> {
        let lower = self.lower.and_then(|table| table.get(key));
        Some(match self.upper.and_then(|table| table.get(key)) {
            Some(upper) => Value {
                lower_table: lower.and_then(|lower| lower.get_ref().as_table()),
                overrides_false: lower.is_some_and(|lower| self.value(lower).is_false()),
                is_upper: true,
                ..self.value(upper)
            },
            None => self.value(lower?),
        })
    }

    pub fn may_have_expression(self) -> bool {
        self.source.may_have_expression()
    }

    /// Returns an upper bound on the number of entries.
    pub fn size(self) -> usize {
        self.lower.map_or(0, DeTable::len) + self.upper.map_or(0, DeTable::len)
    }

    /// Returns every key once.
    pub fn names(self) -> impl Iterator<Item = &'p str> {
        self.members().map(|(key, _)| key.get_ref().as_ref())
    }

    /// Returns every key with the value that `get` would return for it.
    pub fn merged_members(self) -> impl Iterator<Item = (&'p str, Value<'p>)> {
        self.members().map(move |(key, spanned)| {
            let name = key.get_ref().as_ref();
            // With only one table there is nothing to merge, so the lookups of `get` are skipped.
            let merged = if self.upper.and(self.lower).is_some() { self.get(name) } else { None };
            (
                name,
                merged.unwrap_or(Value { is_upper: self.upper.is_some(), ..self.value(spanned) }),
            )
        })
    }

    /// Returns every key with its effective value, including values of `false`. Unlike in `get`, an
    /// upper value replaces the lower one entirely, even if both are tables.
    pub fn entries(self) -> impl Iterator<Item = Entry<'p>> {
        self.members().map(move |(key, spanned)| {
            let (name, value) = (key.get_ref().as_ref(), self.value(spanned));
            let is_in = |table: Option<&DeTable>| table.is_some_and(|it| it.contains_key(name));
            Entry {
                name,
                key: Text { text: name.into(), at: value.origin_at(key.span().start) },
                value,
                overrides: is_in(self.lower) && is_in(self.upper),
            }
        })
    }

    fn members(self) -> Members<'p> {
        // Without a lower table, the iteration begins and ends with the upper one.
        let (current, upper) = (self.lower.or(self.upper), self.lower.and(self.upper));
        Members { current: current.map(DeTable::iter), upper }
    }

    /// Wraps a raw TOML value from this file, without merging it with anything.
    pub fn value(self, spanned: &'p Spanned<DeValue<'p>>) -> Value<'p> {
        Value {
            source: self.source,
            layer: self.layer,
            spanned,
            lower_table: None,
            overrides_false: false,
            is_upper: false,
        }
    }
}

impl<'p> Value<'p> {
    /// Returns the position of the value in its file.
    pub fn at(self) -> Origin<'p> {
        self.origin_at(self.spanned.span().start)
    }

    fn origin_at(self, offset: usize) -> Origin<'p> {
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

    /// Returns whether this value discards what earlier layers set for its key. A `false` does so.
    /// A table that overrides a `false` does too, because it turns only its own keys back on.
    pub fn clears(self) -> bool {
        self.is_false() || self.overrides_false && self.table().is_some()
    }

    pub fn integer(self) -> Option<i64> {
        let number = self.spanned.get_ref().as_integer()?;
        i64::from_str_radix(number.as_str(), number.radix()).ok()
    }

    pub fn as_str(self) -> Option<&'p str> {
        self.spanned.get_ref().as_str()
    }

    /// Returns the position of a part of a string, which may be lines below the string's start.
    #[cold]
    pub fn origin_of(self, part: &str) -> Origin<'p> {
        self.origin_at(self.spanned.span().start + self.as_written().find(part).unwrap_or(0))
    }

    pub fn may_have_expression(self) -> bool {
        self.source.may_have_expression()
    }

    /// Returns a string's text, or an integer formatted in decimal.
    pub fn text(self) -> Option<Text<'p>> {
        let text = match self.spanned.get_ref().as_str() {
            Some(text) => text.into(),
            None => self.integer()?.to_string().into(),
        };
        Some(Text { text, at: self.at() })
    }

    /// Returns the items of a list, treating any other value as a list of one item. Lists are not
    /// merged: an upper list replaces the lower one entirely.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        let items = match self.spanned.get_ref() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(self.spanned),
        };
        items.iter().map(move |spanned| Self { spanned, lower_table: None, ..self })
    }

    /// Returns the value as a table, merged with the lower table of the same key if there is one.
    pub fn table(self) -> Option<Overlay<'p>> {
        let table = self.spanned.get_ref().as_table()?;
        Some(Overlay {
            source: self.source,
            layer: self.layer,
            upper: Some(table),
            lower: self.lower_table,
        })
    }
}
