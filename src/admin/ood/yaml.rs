//! Formats text for a cluster file. Some sites keep that file as an ERB template, so the output
//! must never contain `<%`.

use std::path::Path;

/// Formats `path` as a quoted YAML string. A JSON string is a valid YAML string once the characters
/// that YAML treats as line breaks are escaped.
pub fn scalar(path: &Path) -> String {
    let json = serde_json::Value::from(path.to_string_lossy()).to_string();
    let mut quoted = String::new();
    for character in json.replace("<%", "\\u003c%").chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}') {
            quoted += &format!("\\u{:04x}", character as u32);
        } else {
            quoted.push(character);
        }
    }
    quoted
}

/// Formats `text` as YAML comments, one line for each sentence. `<%` is broken up here too, because
/// ERB does not recognise YAML comments.
pub fn comment_lines(text: &str) -> impl Iterator<Item = String> {
    let sentences = text.split_inclusive(". ");
    sentences.map(|sentence| format!("# {}", sentence.trim_end().replace("<%", "< %")))
}
