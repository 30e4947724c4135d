//! Parses YAML as the portal does with Ruby's `YAML.safe_load`. That function follows libyaml's
//! grammar, reads only the first document, and rejects aliases and Ruby's own types
//! (psych/visitors/to_ruby.rb).

use libyaml_safer::{Encoding, Event, EventData, Parser, ScalarStyle};
use serde_json::{Map, Value};

/// The maximum depth of nesting. Ruby's own stack allows about ten times as much.
const MAX_DEPTH: usize = 200;

/// Parses the first document of `text`. Every scalar becomes a string or null. An error says what
/// is wrong, and on which line.
pub fn safe_load(text: &str) -> Result<Value, String> {
    let mut parser = Parser::new();
    // With the encoding set explicitly, a byte order mark counts as a column, as it does in Ruby.
    parser.set_encoding(Encoding::Utf8);
    parser.set_input(text.as_bytes());
    let mut loader = YamlLoader { parser };
    // The first event is the start of the stream.
    loader.next()?;
    if matches!(loader.next()?.data, EventData::StreamEnd) {
        return Ok(Value::Null);
    }
    let first = loader.next()?;
    let root = loader.node(first, 0)?;
    // The end of the document must be valid too, but nothing after it is parsed.
    loader.next()?;
    Ok(root)
}

/// Builds a value from the events of libyaml's parser.
struct YamlLoader<'t> {
    parser: Parser<&'t [u8]>,
}

impl YamlLoader<'_> {
    fn next(&mut self) -> Result<Event, String> {
        self.parser.parse().map_err(|error| match error.problem_mark() {
            Some(mark) => format!("{} on line {}", error.problem(), mark.line + 1),
            None => error.to_string(),
        })
    }

    /// Parses the node that starts with `event`, and rejects what `YAML.safe_load` rejects.
    fn node(&mut self, event: Event, depth: usize) -> Result<Value, String> {
        let refused = |what: &str| Err(format!("{what} on line {}", event.start_mark.line + 1));
        match &event.data {
            _ if depth > MAX_DEPTH => refused("it is nested too deeply"),
            EventData::Alias { .. } => refused("it allows no alias, and there is one"),
            EventData::Scalar { tag: Some(tag), .. }
            | EventData::SequenceStart { tag: Some(tag), .. }
            | EventData::MappingStart { tag: Some(tag), .. }
                if tag.starts_with("!ruby/") && tag != "!ruby/string" =>
            {
                refused("it allows none of Ruby's types, and there is one")
            }
            EventData::Scalar { value, style: ScalarStyle::Plain, tag: None, .. } => match value
                .as_str()
            {
                _ if value.len() > 1 && value.starts_with(':') => {
                    refused("a colon in front makes a symbol, which needs quotes")
                }
                _ if is_date(value) => refused("a date needs quotes"),
                _ if ["", "~", "null"].contains(&value.to_lowercase().as_str()) => Ok(Value::Null),
                _ => Ok(value.as_str().into()),
            },
            EventData::Scalar { value, .. } => Ok(value.as_str().into()),
            EventData::SequenceStart { .. } => self.children(depth).map(Value::Array),
            _ => Ok(mapping(&self.children(depth)?).into()),
        }
    }

    /// Parses the nodes up to the end of the current sequence or mapping. In a mapping, keys and
    /// values alternate.
    fn children(&mut self, depth: usize) -> Result<Vec<Value>, String> {
        let mut children = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd | EventData::MappingEnd) {
                return Ok(children);
            }
            children.push(self.node(event, depth + 1)?);
        }
    }
}

/// Builds a mapping from alternating keys and values. If a key appears twice, the later value wins.
/// The key `<<` merges in the entries of another mapping, or of a list of mappings.
fn mapping(keys_and_values: &[Value]) -> Map<String, Value> {
    let mut map = Map::new();
    for pair in keys_and_values.chunks_exact(2) {
        match (pair[0].as_str(), &pair[1]) {
            (Some("<<"), Value::Object(merged)) => map.extend(merged.clone()),
            (Some("<<"), Value::Array(merged)) => map.extend(
                merged
                    .iter()
                    .rev()
                    .filter_map(Value::as_object)
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.clone())),
            ),
            (key, value) => _ = map.insert(key.unwrap_or_default().into(), value.clone()),
        }
    }
    map
}

/// Returns whether Ruby would parse `text` as a date such as `2026-1-31`, optionally followed by a
/// time such as `T10:00:00Z` (psych/scalar_scanner.rb).
fn is_date(text: &str) -> bool {
    let (date, time) =
        text.split_once(['T', 't', ' ']).map_or((text, None), |(date, time)| (date, Some(time)));
    let is_number = |part: &str, most: u32| {
        (1..=2).contains(&part.len()) && part.parse::<u32>().is_ok_and(|it| it <= most)
    };
    let is_time = |time: &str| {
        time.matches(':').count() >= 2
            && time.chars().all(|it| it.is_ascii_digit() || ":.Z+- ".contains(it))
    };
    match date.split('-').collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 && year.parse::<u32>().is_ok() => match time {
            None => is_number(month, 12) && is_number(day, 31),
            Some(time) => is_number(month, 99) && is_number(day, 99) && is_time(time),
        },
        _ => false,
    }
}
