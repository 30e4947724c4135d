//! The profile's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use crate::presets;
use crate::profile::schema::{Key, Level, Names, PROFILE, Shape};

pub fn profile() -> Value {
    let mut schema = table(PROFILE, Level::Top);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "hpcshim profile".into();
    schema
}

fn table(keys: &[Key], level: Level) -> Value {
    let mut properties = Map::new();
    for key in keys {
        let mut schema = entry(&key.shape, level);
        schema["description"] = key.help.into();
        properties.insert(key.name.to_owned(), schema);
    }
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// In a command's table, any key may also be `false`.
fn entry(shape: &Shape, level: Level) -> Value {
    match level {
        Level::Top => value(shape, level),
        Level::Command => json!({ "anyOf": [value(shape, level), { "const": false }] }),
    }
}

fn value(shape: &Shape, level: Level) -> Value {
    let inner = |shape| value(shape, level);
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Integer => json!({ "type": "integer" }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::False => json!({ "const": false }),
        Shape::Choice(choices) => json!({ "enum": choices }),
        Shape::Preset => json!({ "enum": presets::NAMES }),
        Shape::List(item) => {
            json!({ "anyOf": [inner(item), { "type": "array", "items": inner(item) }] })
        }
        Shape::Table(keys) => table(keys, level),
        Shape::Map(Names::Commands, item) => {
            json!({ "type": "object", "additionalProperties": value(item, Level::Command) })
        }
        Shape::Map(_, item) => {
            json!({ "type": "object", "additionalProperties": entry(item, level) })
        }
        Shape::AnyOf(shapes) => json!({ "anyOf": shapes.iter().map(inner).collect::<Value>() }),
    }
}
