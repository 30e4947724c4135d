//! A file of parameters, as `--tune` names one. It has lines of `name = value`, and lines of
//! options: `-mca name value` and `-x NAME=VALUE` (opal/util/keyval_parse.c).

use crate::base::bytes::{Bytes, Word};

#[derive(Default)]
pub struct ParameterFile {
    /// Names and values, of which the last wins.
    pub parameters: Vec<(Word, Word)>,
    /// The item of each `-x`.
    pub exports: Vec<Word>,
}

impl ParameterFile {
    /// Keeps only the parameters whose names begin with `prefix`.
    pub fn add(&mut self, text: &[u8], prefix: &str) {
        for line in text.fields(b'\n').map(<[u8]>::trim_ascii) {
            if line.starts_with(b"-") {
                self.add_options(line, prefix);
            } else if line.starts_with(prefix.as_bytes())
                && let Some((name, value)) = line.cut(b'=')
            {
                let value = match value.trim_ascii() {
                    [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
                    value => value,
                };
                self.parameters.push((name.trim_ascii().to_vec(), value.to_vec()));
            }
        }
    }

    fn add_options(&mut self, line: &[u8], prefix: &str) {
        let words = shlex::bytes::split(line).unwrap_or_default();
        for index in 0..words.len() {
            match &words[index..] {
                [option, item, ..] if option.is_one_of("-x --x") => self.exports.push(item.clone()),
                [option, name, value, ..]
                    if option.is_one_of("-mca --mca") && name.starts_with(prefix.as_bytes()) =>
                {
                    self.parameters.push((name.clone(), value.clone()));
                }
                _ => {}
            }
        }
    }
}
