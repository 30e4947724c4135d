//! Parses slurm.conf in the same way as Slurm's common/parse_config.c.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::bytes::{Bytes, Word};
use crate::base::disk::content_of;

/// The limit on the number of includes, which ends a cycle. Slurm itself follows a cycle of
/// includes until it crashes.
const MAX_INCLUDES: usize = 256;

/// The settings of a slurm.conf and of the files that it includes. The model of the linker reads
/// them to find Slurm's plugins.
#[derive(Default)]
pub struct Conf {
    pub file: PathBuf,
    /// The value of each key, with the keys in lower case. If a key is repeated, the last value
    /// wins.
    settings: BTreeMap<Word, Word>,
    /// The number of `Include` lines seen so far.
    includes: usize,
}

impl Conf {
    pub fn parse(file: &Path, text: &[u8]) -> Self {
        let mut conf = Self { file: file.into(), ..Self::default() };
        conf.add(file, text);
        conf
    }

    /// Returns the value of `key`, which must be given in lower case.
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

    /// Reads the file that an `Include` line in `including_file` names. `%c` stands for the
    /// cluster's name. Slurm resolves a relative name against the directory of slurm.conf, but
    /// release 22.05 uses that of the including file, so both are tried.
    fn include(&mut self, name: &[u8], including_file: &Path) {
        let (mut name, cluster) = (name.to_vec(), self.get("clustername").unwrap_or_default());
        if let Some(at) = name.find(b"%c") {
            name.splice(at..at + 2, cluster.to_ascii_lowercase());
        }
        self.includes += 1;
        let places =
            [&self.file, including_file].map(|file| file.with_file_name("").join(name.as_path()));
        if self.includes <= MAX_INCLUDES
            && let Some((file, text)) = places.iter().find_map(|it| Some((it, content_of(it)?)))
        {
            self.add(file, &text);
        }
    }
}

/// Splits `text` into lines, removing comments and joining continued lines. A `#` begins a comment
/// even inside quotes. A backslash escapes the next character, or continues the line if it is at
/// the end.
fn logical_lines(text: &[u8]) -> Vec<Word> {
    let (mut lines, mut line) = (Vec::new(), Word::new());
    for mut rest in text.fields(b'\n') {
        loop {
            rest = match rest {
                [] | [b'#', ..] => break lines.push(std::mem::take(&mut line)),
                [b'\\', after @ ..] if is_blank(after) => break,
                [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                    line.push(*byte);
                    after
                }
            }
        }
    }
    lines.push(line);
    lines
}

/// Returns whether the text after a backslash is only white space, up to the end of the line or a
/// comment. `\#` does not qualify, because it is an escaped `#`.
fn is_blank(after: &[u8]) -> bool {
    !after.starts_with(b"#") && matches!(after.trim_ascii_start(), [] | [b'#', ..])
}

/// Returns the file name if `line` is an `Include`. The keyword must not be indented.
fn included_name(line: &[u8]) -> Option<&[u8]> {
    let mut words = line.words();
    let is_include =
        words.next()?.eq_ignore_ascii_case(b"include") && !line[0].is_ascii_whitespace();
    words.next().filter(|_| is_include)
}

/// Parses `Key = value` or `Key="a value"`, and returns the key in lower case with its value.
/// Further keys on the same line are ignored, because they describe a node or a partition.
fn setting(line: &[u8]) -> Option<(Word, Word)> {
    let (key, rest) = line.cut(b'=')?;
    let quoted = rest.trim_ascii_start().strip_prefix(b"\"").and_then(|inside| inside.cut(b'"'));
    let quoted = quoted.filter(|(_, after)| after.first().is_none_or(u8::is_ascii_whitespace));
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
