//! The profile's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use crate::profile::schema::{Key, Names, PROFILE, Shape};

pub fn profile() -> Value {
    let mut schema = table(PROFILE, false);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "hpcshim profile".into();
    schema
}

fn table(keys: &[Key], false_turns_off: bool) -> Value {
    let property = |key: &Key| {
        let mut schema = entry(&key.shape, false_turns_off);
        schema["description"] = key.help.into();
        (key.name.to_owned(), schema)
    };
    json!({ "type": "object", "properties": keys.iter().map(property).collect::<Map<_, _>>(), "additionalProperties": false })
}

fn entry(shape: &Shape, false_turns_off: bool) -> Value {
    let schema = value(shape, false_turns_off);
    if false_turns_off { json!({ "anyOf": [schema, { "const": false }] }) } else { schema }
}

fn value(shape: &Shape, false_turns_off: bool) -> Value {
    let inner = |shape| value(shape, false_turns_off);
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Integer => json!({ "type": "integer" }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::False => json!({ "const": false }),
        Shape::Choice(choices) => json!({ "enum": choices }),
        Shape::List(item) => {
            json!({ "anyOf": [inner(item), { "type": "array", "items": inner(item) }] })
        }
        Shape::Table(keys) => table(keys, false_turns_off),
        Shape::Map(Names::Commands, item) => {
            json!({ "type": "object", "additionalProperties": value(item, true) })
        }
        Shape::Map(_, item) => {
            json!({ "type": "object", "additionalProperties": entry(item, false_turns_off) })
        }
        Shape::AnyOf(shapes) => json!({ "anyOf": shapes.iter().map(inner).collect::<Value>() }),
    }
}
