//! slurm.conf, read as common/parse_config.c reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, Word};
use crate::base::disk::content_of;

/// Slurm itself follows a circle of includes until it crashes.
const MOST_INCLUDES: usize = 256;

#[derive(Default)]
pub struct Conf {
    pub file: PathBuf,
    /// By the key in lower case. Of two values for one key, the later counts.
    settings: BTreeMap<Word, Word>,
    includes: usize,
}

impl Conf {
    pub fn parse(file: &Path, text: &[u8]) -> Self {
        let mut conf = Self { file: file.into(), ..Self::default() };
        conf.add(file, text);
        conf
    }

    /// `key` is in lower case.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.settings.get(key.as_bytes()).map(Word::as_slice)
    }

    fn add(&mut self, file: &Path, text: &[u8]) {
        for line in logical_lines(text) {
            match included_name(&line) {
                Some(name) => self.include(name, file),
                None => self.settings.extend(setting(&line)),
            }
        }
    }

    /// `%c` is the cluster. A relative name counts from slurm.conf, but in 22.05 from the file that
    /// holds it.
    fn include(&mut self, name: &[u8], holder: &Path) {
        let (mut name, cluster) = (name.to_vec(), self.get("clustername").unwrap_or_default());
        if let Some(at) = name.find(b"%c") {
            name.splice(at..at + 2, cluster.to_ascii_lowercase());
        }
        self.includes += 1;
        let places = [&self.file, holder].map(|file| file.with_file_name("").join(name.as_path()));
        if self.includes <= MOST_INCLUDES
            && let Some((file, text)) = places.iter().find_map(|it| Some((it, content_of(it)?)))
        {
            self.add(file, &text);
        }
    }
}

/// A `#` begins a comment even in quotes. A backslash protects the next character, or at the end
/// of a line joins the next one to it.
fn logical_lines(text: &[u8]) -> Vec<Word> {
    let (mut lines, mut line) = (Vec::new(), Word::new());
    for mut rest in text.fields(b'\n') {
        loop {
            rest = match rest {
                [] | [b'#', ..] => break lines.push(std::mem::take(&mut line)),
                [b'\\', behind @ ..] if is_blank(behind) => break,
                [b'\\', byte, behind @ ..] | [byte, behind @ ..] => {
                    line.push(*byte);
                    behind
                }
            }
        }
    }
    lines.push(line);
    lines
}

/// Whether only space follows, up to the end or a comment. `\#` is no such case.
fn is_blank(behind: &[u8]) -> bool {
    !behind.starts_with(b"#") && matches!(behind.trim_ascii_start(), [] | [b'#', ..])
}

/// The word must stand at the very start of its line.
fn included_name(line: &[u8]) -> Option<&[u8]> {
    let mut words = line.words();
    let is_include =
        words.next()?.eq_ignore_ascii_case(b"include") && !line[0].is_ascii_whitespace();
    words.next().filter(|_| is_include)
}

/// `Key = value` or `Key="a value"`, with the key in lower case. Further keys on its line belong to
/// a node or a partition.
fn setting(line: &[u8]) -> Option<(Word, Word)> {
    let (key, rest) = line.cut(b'=')?;
    let quoted = rest.trim_ascii_start().strip_prefix(b"\"").and_then(|inside| inside.cut(b'"'));
    let quoted = quoted.filter(|(_, behind)| behind.first().is_none_or(u8::is_ascii_whitespace));
    let value = quoted.map(|(value, _)| value).or(rest.words().next())?;
    Some((key.trim_ascii().to_ascii_lowercase(), value.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_value() {
        for (text, expected) in [
            ("PluginDir=\"/a b\"", Some("/a b")),
            ("  plugindir = /a # note\r\n", Some("/a")),
            ("PluginDir=/a:\\  # note\n/b", Some("/a:/b")),
            ("PluginDir=/a\\#b", Some("/a#b")),
            ("PluginDir=/a\nPluginDir=/b", Some("/b")),
            ("#PluginDir=/a", None),
            ("NodeName=n Reason=x PluginDir=/a", None),
        ] {
            let conf = Conf::parse(Path::new("slurm.conf"), text.as_bytes());
            assert_eq!(conf.get("plugindir"), expected.map(str::as_bytes), "{text}");
        }
    }
}
