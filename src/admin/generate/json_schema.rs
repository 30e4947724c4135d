//! Generates the JSON Schema of profiles and of files of cases, with which editors can validate and
//! complete their keys.

use serde_json::{Map, Value, json};

use crate::admin::test::case;
use crate::presets;
use crate::profile::fact::{FAMILIES, NAMED, SCRIPT};
use crate::profile::schema::{Key, PROFILE, RULE, Shape};

/// Returns the schema of a whole file. One that has the key `test` is a file of cases, and has no
/// other key.
pub fn file() -> Value {
    let mut schema = table(&[PROFILE, case::FILE].concat());
    schema["dependencies"] = json!({ "test": { "maxProperties": 1 } });
    schema["properties"]["test"]["anyOf"][0] = cases();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["definitions"] = json!({ "test": test() });
    schema["title"] = "hpcshim profile, or file of cases".into();
    schema
}

fn cases() -> Value {
    let mut case = table(case::FILE[0].shape.keys());
    case["required"] = json!(["name", "run"]);
    json!({ "anyOf": [case, { "type": "array", "items": case }] })
}

/// Returns the schema of a table that allows only these keys.
fn table(keys: &[Key]) -> Value {
    let mut properties = Map::new();
    for key in keys {
        let mut schema = entry(&key.shape);
        schema["description"] = key.help.into();
        properties.insert(key.name.to_owned(), schema);
    }
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// Returns the schema of a key's value. Besides its own shape, any key may be `false`, which turns
/// off the value that it inherits.
fn entry(shape: &Shape) -> Value {
    json!({ "anyOf": [value(shape), { "const": false }] })
}

fn value(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Integer => json!({ "type": "integer" }),
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::False => json!({ "const": false }),
        Shape::Choice(choices) => json!({ "enum": choices }),
        Shape::Preset => json!({ "enum": presets::NAMES }),
        Shape::List(item) => {
            json!({ "anyOf": [value(item), { "type": "array", "items": value(item) }] })
        }
        Shape::Table(keys) => table(keys),
        Shape::Rule => table(RULE),
        Shape::Condition => json!({ "anyOf": [tests(), { "type": "array", "items": tests() }] }),
        Shape::Map(_, item) => {
            json!({ "type": "object", "additionalProperties": entry(item) })
        }
        Shape::AnyOf(shapes) => json!({ "anyOf": shapes.iter().map(value).collect::<Value>() }),
    }
}

/// Returns the schema of one table of tests in a rule's condition. Its keys are the facts.
fn tests() -> Value {
    let test = json!({ "$ref": "#/definitions/test" });
    let mut properties = Map::new();
    for (name, _) in NAMED {
        properties.insert(name.into(), test.clone());
    }
    let of_script = json!({ "args": test, "line": test });
    let script =
        json!({ "type": "object", "properties": of_script, "additionalProperties": false });
    properties.insert(SCRIPT.into(), script);
    for family in FAMILIES {
        properties.insert(family.into(), json!({ "type": "object", "additionalProperties": test }));
    }
    // A key is an expression if it has an operator, a bracket, a dot or a space.
    let expressions = json!({ "[ ()*+/.]": test });
    json!({
        "type": "object",
        "properties": properties,
        "patternProperties": expressions,
        "additionalProperties": false,
    })
}

/// Returns the schema of what one fact is compared with.
fn test() -> Value {
    let only = |key: &str, value: Value| {
        let properties = json!({ key: value });
        json!({ "type": "object", "properties": properties, "required": [key], "maxProperties": 1 })
    };
    let one_or_list = |item: Value| json!({ "anyOf": [item, { "type": "array", "items": item }] });
    let plain = json!({ "type": ["string", "integer", "boolean"] });
    let file = only("file", json!({ "type": "string" }));
    let all = only("all", one_or_list(json!({ "anyOf": [plain, file] })));
    one_or_list(json!({ "anyOf": [plain, file, all] }))
}
