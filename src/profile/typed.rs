//! Ties a key's Rust type to the TOML that it takes, so that the two cannot drift apart.

use std::ops::{Deref, DerefMut};

use super::overlay::Value;
use super::shape::{Names, Shape};
use super::text::Text;
use crate::base::source::Origin;

/// A type that a key can have.
pub trait Setting<'p>: Sized {
    /// What validation lets through to `read`.
    const SHAPE: Shape;
    fn read(value: Value<'p>) -> Option<Self>;
}

/// The value in a table whose keys the profile chooses, such as `env`.
pub trait MapValue<'p>: Setting<'p> {
    const NAMES: Names;
}

/// One entry of such a table.
pub struct Named<'p, T> {
    pub name: Text<'p>,
    pub value: T,
}

/// A value with its place, for one that is no `Text`.
pub struct Located<'p, T> {
    pub value: T,
    pub at: Origin<'p>,
}

/// A value that remembers whether it was meant for this very command.
#[derive(Default)]
pub struct Inheritable<'p, T> {
    value: T,
    /// Where the command's own table gives it.
    pub own: Option<Origin<'p>>,
}

/// Text that may also be written as a whole number.
pub struct Scalar<'p>(Text<'p>);

/// Defines a table of the profile: its struct, its keys and how it is read.
///
/// A field's name is the key, its type says what the key takes, and its doc comment is the key's
/// help. `where only Top` or `where only Command` says where it may stand. The fields are not
/// public, so the compiler warns of a key that no code reads.
macro_rules! table {
    (
        $(#[$attribute:meta])*
        $name:ident {
            $( $(#[doc = $help:literal])+ $key:ident: $type:ty $(where only $level:ident)?, )+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Default)]
        pub struct $name<'p> {
            $( $(#[doc = $help])+ pub(crate) $key: $type, )+
        }

        impl<'p> $name<'p> {
            pub(super) const KEYS: &'static [Key] = &[$( Key {
                name: stringify!($key),
                shape: <$type as Setting<'p>>::SHAPE,
                help: concat!($($help),+).trim_ascii(),
                only: table!(@only $($level)?),
            }, )+];

            // Out of line, so that a call pays for no table that its profile lacks.
            #[inline(never)]
            pub(super) fn from_table(table: Overlay<'p>) -> Self {
                Self { $(
                    $key: table.get(stringify!($key)).and_then(Setting::read).unwrap_or_default(),
                )+ }
            }
        }

        impl<'p> Setting<'p> for $name<'p> {
            const SHAPE: Shape = Shape::Table(Self::KEYS);

            fn read(value: Value<'p>) -> Option<Self> {
                value.table().map(Self::from_table)
            }
        }
    };
    (@only) => { None };
    (@only $level:ident) => { Some(Level::$level) };
}

/// Defines an enum whose variants are written as fixed words in the profile.
macro_rules! choice {
    (
        $(#[$attribute:meta])*
        $name:ident { $( $(#[doc = $help:literal])* $variant:ident = $word:literal, )+ }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name {
            $( $(#[doc = $help])* $variant, )+
        }

        impl $name {
            /// Each variant with its doc comment.
            pub const ALL: &[(Self, &str)] = &[$( (Self::$variant, concat!($($help),*)), )+];

            pub const fn name(self) -> &'static str {
                match self { $( Self::$variant => $word, )+ }
            }

            pub fn named(word: &str) -> Option<Self> {
                match word { $( $word => Some(Self::$variant), )+ _ => None }
            }
        }

        impl<'p> Setting<'p> for $name {
            const SHAPE: Shape = Shape::Choice(&[$($word),+]);

            fn read(value: Value<'p>) -> Option<Self> {
                Self::named(&value.text()?.text)
            }
        }
    };
}

pub(super) use {choice, table};

impl<'p> Setting<'p> for Text<'p> {
    const SHAPE: Shape = Shape::Text;

    fn read(value: Value<'p>) -> Option<Self> {
        value.text()
    }
}

impl<'p> Setting<'p> for Scalar<'p> {
    const SHAPE: Shape = Shape::AnyOf(&[Shape::Text, Shape::Integer]);

    fn read(value: Value<'p>) -> Option<Self> {
        value.text().map(Self)
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Option<T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        Some(T::read(value))
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Vec<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);

    fn read(value: Value<'p>) -> Option<Self> {
        let mut items = Vec::with_capacity(value.items().len());
        items.extend(value.items().filter_map(T::read));
        Some(items)
    }
}

impl<'p, T: MapValue<'p>> Setting<'p> for Vec<Named<'p, T>> {
    const SHAPE: Shape = Shape::Map(T::NAMES, &T::SHAPE);

    fn read(value: Value<'p>) -> Option<Self> {
        let table = value.table()?;
        let mut entries = Vec::with_capacity(table.size());
        for entry in table.entries() {
            if let Some(value) = T::read(entry.value) {
                entries.push(Named { name: entry.key, value });
            }
        }
        Some(entries)
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Located<'p, T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self { value: T::read(value)?, at: value.at() })
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Inheritable<'p, T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        let own = if value.is_upper { Some(value.at()) } else { None };
        Some(Self { value: T::read(value)?, own })
    }
}

impl<T> Deref for Inheritable<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Inheritable<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<'p> Deref for Scalar<'p> {
    type Target = Text<'p>;

    fn deref(&self) -> &Text<'p> {
        &self.0
    }
}
