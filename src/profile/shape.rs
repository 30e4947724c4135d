//! The terms in which a key is described: what TOML it takes, and where it may stand.

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub help: &'static str,
    /// `None` if it may stand at any level.
    pub only: Option<Level>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Top,
    /// In a `[command.X]` table, and so in a rule too.
    Command,
    Rule,
    /// At the top or in a command's table, but in no rule.
    File,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Integer,
    Boolean,
    False,
    Choice(&'static [&'static str]),
    /// The name of a preset. Which there are is not this module's to know.
    Preset,
    /// `when` or `unless`, which `condition.rs` checks.
    Condition,
    /// A table with the keys of `schema::RULE`, which are made from those of a command.
    Rule,
    /// Also one item alone.
    List(&'static Shape),
    Table(&'static [Key]),
    /// A table whose keys the profile chooses.
    Map(Names, &'static Shape),
    /// Alternatives of different TOML types.
    AnyOf(&'static [Shape]),
}

/// What the keys of a map are.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Commands,
    Variables,
    Licenses,
    Options,
    Resources,
}

impl Shape {
    /// What a value must be, in words.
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

    /// The keys that a value of this shape can hold, however it is wrapped.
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
