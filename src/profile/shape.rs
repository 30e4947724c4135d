//! Defines the types that describe a profile's keys: which TOML values a key accepts, and at which
//! levels it is allowed.

/// The schema of one key.
#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub help: &'static str,
    /// The level to which the key is restricted, or `None` if it is allowed at every level.
    pub only: Option<Level>,
}

/// A part of a profile in which a key can appear.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// The top level of a file.
    Top,
    /// A `[command.X]` table. A key that is restricted to this level is also allowed in a rule.
    Command,
    /// A `[[rule]]` table.
    Rule,
    /// The top level or a command's table, but not a rule.
    File,
}

/// The type of TOML value that a key accepts.
///
/// Each Rust type that can represent a setting declares its shape as `Setting::SHAPE`. The
/// validator checks values against shapes, and the manual page and the JSON Schema describe them.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Integer,
    Boolean,
    /// Only the value `false`.
    False,
    /// One of a fixed set of strings.
    Choice(&'static [&'static str]),
    /// The name of a preset. The caller supplies the valid names, because this module cannot depend
    /// on the schedulers.
    Preset,
    /// The value of `when` or `unless`, which `condition.rs` validates.
    Condition,
    /// A table with the keys of `schema::RULE`. It cannot be a `Table`, because those keys are
    /// derived from the keys of `Settings`, one of which has this shape.
    Rule,
    /// A list of items. A single item is also accepted, without brackets.
    List(&'static Shape),
    /// A table with a fixed set of keys.
    Table(&'static [Key]),
    /// A table whose keys are names that the profile chooses, and whose values all have one shape.
    Map(Names, &'static Shape),
    /// Any one of several shapes, which must have different TOML types.
    AnyOf(&'static [Shape]),
}

/// What the keys of a `Shape::Map` name, which determines the characters that they may contain.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Commands,
    Variables,
    Licenses,
    Options,
    Resources,
}

impl Shape {
    /// Describes the accepted values in words, such as "a whole number".
    pub fn describe(&self, presets: &[&str]) -> String {
        let one_of = |choices: &[&str]| format!("one of \"{}\"", choices.join("\", \""));
        match self {
            Self::Text => "a string".into(),
            Self::Integer => "a whole number".into(),
            Self::Boolean => "true or false".into(),
            Self::False => "false".into(),
            Self::Choice(choices) => one_of(choices),
            Self::Preset => one_of(presets),
            Self::List(item) => format!("{}, or a list of them", item.describe(presets)),
            Self::Table(_) | Self::Map(..) | Self::Rule => "a table".into(),
            Self::Condition => "a table of tests, or a list of them".into(),
            Self::AnyOf(shapes) => {
                shapes.iter().map(|shape| shape.describe(presets)).collect::<Vec<_>>().join(" or ")
            }
        }
    }

    /// Returns the keys of the table in this shape, looking through lists, maps and alternatives.
    pub fn keys(&self) -> &'static [Key] {
        match self {
            Self::Table(keys) => keys,
            Self::List(inner) | Self::Map(_, inner) => inner.keys(),
            Self::AnyOf(shapes) => {
                shapes.iter().map(Self::keys).find(|keys| !keys.is_empty()).unwrap_or(&[])
            }
            _ => &[],
        }
    }
}
