//! Parses Open MPI's parameter files, such as those that `--tune` names. A line is either
//! `name = value` or a list of the options `-mca name value` and `-x NAME=VALUE`
//! (opal/util/keyval_parse.c).

use crate::base::bytes::{Bytes, Word};

/// The parameters and exported variables collected from one or more files.
#[derive(Default)]
pub struct ParameterFile {
    /// The names and values in file order. If a name is repeated, the last value wins.
    pub parameters: Vec<(Word, Word)>,
    /// The argument of each `-x` option.
    pub exports: Vec<Word>,
}

impl ParameterFile {
    /// Parses the text of one file and adds its content. Only parameters whose names begin with
    /// `prefix` are kept.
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
