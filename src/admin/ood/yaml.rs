//! Text for a cluster file. Some sites keep it as a template of ERB, so no `<%` may stay.

use std::path::Path;

/// A JSON string is a YAML string, once the characters are escaped that YAML takes for line ends.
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

/// One line for each sentence. ERB knows no comments.
pub fn comment_lines(text: &str) -> impl Iterator<Item = String> {
    let sentences = text.split_inclusive(". ");
    sentences.map(|sentence| format!("# {}", sentence.trim_end().replace("<%", "< %")))
}
