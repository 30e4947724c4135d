//! Derives the TOML that a key accepts from the key's Rust type, so that validation, parsing and
//! the schema always agree.

use std::ops::{Deref, DerefMut};

use super::overlay::Value;
use super::shape::{Names, Shape};
use super::text::Text;
use crate::base::source::Origin;

/// A type that a key of the profile can have. It defines how the key is validated, parsed and
/// merged.
pub trait Setting<'p>: Sized {
    /// The TOML that validation accepts for this type, and that `read` must therefore handle.
    const SHAPE: Shape;
    fn read(value: Value<'p>) -> Option<Self>;

    /// Merges a later layer's value into this one. By default the later value replaces the earlier.
    /// Lists and tables override this method to accumulate their items.
    fn add(&mut self, later: Value<'p>) {
        replace(self, later);
    }
}

/// Merges by discarding the earlier value, even if it is a list.
pub fn replace<'p, T: Setting<'p>>(setting: &mut T, later: Value<'p>) {
    if let Some(value) = T::read(later) {
        *setting = value;
    }
}

/// Merges by prepending the later layer's items. This is for a list that is searched from its
/// start, so that the later layer wins.
pub fn add_in_front<'p, T: Setting<'p>>(list: &mut Vec<T>, later: Value<'p>) {
    let earlier = list.len();
    list.add(later);
    if earlier > 0 {
        list.rotate_left(earlier);
    }
}

/// Implements `Setting::read` for a type that defines `add`, by merging the value into the type's
/// default.
pub fn read_by_merging<'p, T: Setting<'p> + Default>(value: Value<'p>) -> Option<T> {
    let mut setting = T::default();
    setting.add(value);
    Some(setting)
}

/// The value in a table whose keys the profile chooses, such as `env`.
pub trait MapValue<'p>: Setting<'p> {
    const NAMES: Names;

    /// Merges a later layer's entry into the earlier entry of the same name. Returns the later
    /// entry if both must be kept.
    fn merge(earlier: &mut Named<'p, Self>, later: Named<'p, Self>) -> Option<Named<'p, Self>> {
        *earlier = later;
        None
    }
}

/// A setting that keeps the value of every layer that gives one, with the earliest first.
#[derive(Clone)]
pub struct Layers<T>(pub Vec<T>);

/// One entry of a table whose keys the profile chooses, such as `env`.
#[derive(Clone)]
pub struct Named<'p, T> {
    pub name: Text<'p>,
    pub value: T,
}

/// A value with its origin in the profile. A `Text` has its own origin, and does not need this.
#[derive(Clone)]
pub struct Located<'p, T> {
    pub value: T,
    pub at: Origin<'p>,
}

/// A setting that records whether the command has it from its own table, or only inherits it. A
/// setting that does not apply to a command is an error only in the first case.
#[derive(Clone, Default)]
pub struct Inheritable<'p, T> {
    value: T,
    /// The origin of the value in the command's own table, or `None` if the value is only
    /// inherited.
    pub own: Option<Origin<'p>>,
}

/// Text that may also be written as a whole number.
#[derive(Clone)]
pub struct Scalar<'p>(Text<'p>);

/// Defines a table of the profile: its struct, its keys and how it is read.
///
/// A field's name is the key, its type says what the key accepts, and its doc comment is the key's
/// help. `where only LEVEL` restricts where the key may appear, and `=> FUNCTION` merges the key in
/// place of its type's `Setting::add`. The fields are visible only in this crate, so the compiler
/// warns of a key that no code reads.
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

            // This is never inlined, so that a call does not page in the code for a table that its
            // profile lacks.
            #[inline(never)]
            pub(super) fn add_table(&mut self, table: Overlay<'p>) {
                for (name, value) in table.merged_members() {
                    match name {
                        $( stringify!($key) => {
                            if value.clears() {
                                self.$key = Default::default();
                            }
                            if !value.is_false() {
                                table!(@add $($add)?)(&mut self.$key, value);
                            }
                        } )+
                        _ => {}
                    }
                }
            }
        }

        impl<'p> Setting<'p> for $name<'p> {
            const SHAPE: Shape = Shape::Table(Self::KEYS);

            fn read(value: Value<'p>) -> Option<Self> {
                value.table().and_then(|_| read_by_merging(value))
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
        read_by_merging(value)
    }

    fn add(&mut self, later: Value<'p>) {
        self.reserve_exact(later.items().len());
        self.extend(later.items().filter_map(T::read));
    }
}

impl<'p, T: Setting<'p>> Setting<'p> for Layers<T> {
    const SHAPE: Shape = T::SHAPE;

    fn read(value: Value<'p>) -> Option<Self> {
        read_by_merging(value)
    }

    fn add(&mut self, later: Value<'p>) {
        self.0.reserve_exact(1);
        self.0.extend(T::read(later));
    }
}

impl<'p, T: MapValue<'p>> Setting<'p> for Vec<Named<'p, T>> {
    const SHAPE: Shape = Shape::Map(T::NAMES, &T::SHAPE);

    fn read(value: Value<'p>) -> Option<Self> {
        read_by_merging(value)
    }

    fn add(&mut self, later: Value<'p>) {
        let Some(table) = later.table() else { return };
        let mut added = Vec::with_capacity(table.size());
        for entry in table.entries() {
            let earlier = self.iter().rposition(|earlier| earlier.name.text == entry.key.text);
            match (T::read(entry.value), earlier) {
                (Some(value), None) => added.push(Named { name: entry.key, value }),
                (Some(value), Some(index)) => {
                    added.extend(T::merge(&mut self[index], Named { name: entry.key, value }));
                }
                // The value is `false`, which this type cannot represent, so it removes the entry.
                (None, Some(index)) => _ = self.remove(index),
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
