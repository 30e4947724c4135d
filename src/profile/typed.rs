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

    /// Takes in a later layer's value. A single value is replaced, and a list or a table grows.
    fn add(&mut self, later: Value<'p>) {
        replace(self, later);
    }
}

pub fn replace<'p, T: Setting<'p>>(setting: &mut T, later: Value<'p>) {
    if let Some(value) = T::read(later) {
        *setting = value;
    }
}

/// For a list that is searched from its start, where a later layer's items must win.
pub fn add_in_front<'p, T: Setting<'p>>(list: &mut Vec<T>, later: Value<'p>) {
    let earlier = list.len();
    list.add(later);
    if earlier > 0 {
        list.rotate_left(earlier);
    }
}

/// `read` for a type that defines `add`.
pub fn added_to_nothing<'p, T: Setting<'p> + Default>(value: Value<'p>) -> Option<T> {
    let mut setting = T::default();
    setting.add(value);
    Some(setting)
}

/// The value in a table whose keys the profile chooses, such as `env`.
pub trait MapValue<'p>: Setting<'p> {
    const NAMES: Names;

    /// Meets a later layer's entry of the same name. Returns that entry if both are to stay.
    fn meet(earlier: &mut Named<'p, Self>, later: Named<'p, Self>) -> Option<Named<'p, Self>> {
        *earlier = later;
        None
    }
}

/// A value from each layer that gives one, the earliest first.
#[derive(Clone)]
pub struct Layers<T>(pub Vec<T>);

/// One entry of such a table.
#[derive(Clone)]
pub struct Named<'p, T> {
    pub name: Text<'p>,
    pub value: T,
}

/// A value with its place, for one that is no `Text`.
#[derive(Clone)]
pub struct Located<'p, T> {
    pub value: T,
    pub at: Origin<'p>,
}

/// A value that remembers whether it was meant for this very command.
#[derive(Clone, Default)]
pub struct Inheritable<'p, T> {
    value: T,
    /// Where the command's own table gives it.
    pub own: Option<Origin<'p>>,
}

/// Text that may also be written as a whole number.
#[derive(Clone)]
pub struct Scalar<'p>(Text<'p>);

/// Defines a table of the profile: its struct, its keys and how it is read.
///
/// A field's name is the key, its type says what the key takes, and its doc comment is the key's
/// help. `where only LEVEL` says where it may stand, and `=> FUNCTION` takes
/// the place of its type's `Setting::add`. The fields are not public, so the compiler warns of a
/// key that no code reads.
macro_rules! table {
    (
        $(#[$attribute:meta])*
        $name:ident {
            $( $(#[doc = $help:literal])+ $key:ident: $type:ty
                $(where only $level:ident)? $(=> $add:ident)?, )+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Default)]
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
            pub(super) fn add_table(&mut self, table: Overlay<'p>) {
                $( if let Some(value) = table.get(stringify!($key)) {
                    if value.clears() {
                        self.$key = Default::default();
                    }
                    if !value.is_false() {
                        table!(@add $($add)?)(&mut self.$key, value);
                    }
                } )+
            }
        }

        impl<'p> Setting<'p> for $name<'p> {
            const SHAPE: Shape = Shape::Table(Self::KEYS);

            fn read(value: Value<'p>) -> Option<Self> {
                value.table().and_then(|_| added_to_nothing(value))
            }

            fn add(&mut self, later: Value<'p>) {
                if let Some(table) = later.table() {
                    self.add_table(table);
                }
            }
        }
    };
    (@add) => { Setting::add };
    (@add $add:ident) => { $add };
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

    fn add(&mut self, later: Value<'p>) {
        match self {
            Some(earlier) => earlier.add(later),
            None => *self = T::read(later),
        }
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Vec<T> {
    const SHAPE: Shape = Shape::List(&T::SHAPE);

    fn read(value: Value<'p>) -> Option<Self> {
        added_to_nothing(value)
    }

    fn add(&mut self, later: Value<'p>) {
        self.reserve_exact(later.items().len());
        self.extend(later.items().filter_map(T::read));
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Layers<T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        added_to_nothing(value)
    }

    fn add(&mut self, later: Value<'p>) {
        self.0.reserve_exact(1);
        self.0.extend(T::read(later));
    }
}

impl<'p, T: MapValue<'p>> Setting<'p> for Vec<Named<'p, T>> {
    const SHAPE: Shape = Shape::Map(T::NAMES, &T::SHAPE);

    fn read(value: Value<'p>) -> Option<Self> {
        added_to_nothing(value)
    }

    fn add(&mut self, later: Value<'p>) {
        let Some(table) = later.table() else { return };
        let mut added = Vec::with_capacity(table.size());
        for entry in table.entries() {
            let earlier = self.iter().rposition(|earlier| earlier.name.text == entry.key.text);
            match (T::read(entry.value), earlier) {
                (Some(value), None) => added.push(Named { name: entry.key, value }),
                (Some(value), Some(place)) => {
                    added.extend(T::meet(&mut self[place], Named { name: entry.key, value }));
                }
                // It is `false`, and that is no value of this type.
                (None, Some(place)) => _ = self.remove(place),
                (None, None) => {}
            }
        }
        if self.is_empty() { *self = added } else { self.append(&mut added) }
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Located<'p, T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self { value: T::read(value)?, at: value.at() })
    }

    fn add(&mut self, later: Value<'p>) {
        self.value.add(later);
        self.at = later.at();
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Inheritable<'p, T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        let own = if value.is_upper { Some(value.at()) } else { None };
        Some(Self { value: T::read(value)?, own })
    }

    fn add(&mut self, later: Value<'p>) {
        self.value.add(later);
        if later.is_upper {
            self.own = Some(later.at());
        }
    }
}

impl<T> Default for Layers<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Layers<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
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

impl Setting<'_> for bool {
    const SHAPE: Shape = Shape::Boolean;

    fn read(value: Value) -> Option<Self> {
        value.boolean()
    }
}
