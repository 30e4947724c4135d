//! Reads the configurations that qconf prints, such as a queue's or the cluster's. The cell's
//! `bootstrap` file has the same format.

use crate::base::bytes::{Bytes, Word};

/// Returns the value of a parameter, which has a line `NAME VALUE`. A backslash continues the line.
pub fn parameter(configuration: &[u8], name: &[u8]) -> Option<Word> {
    let mut lines = configuration.fields(b'\n').skip_while(|it| it.words().next() != Some(name));
    let mut value = lines.next()?.trim_ascii().strip_prefix(name)?.to_vec();
    while value.pop_if(|byte| *byte == b'\\').is_some() {
        value.extend(lines.next()?.trim_ascii());
    }
    Some(value.trim_ascii().to_vec())
}
