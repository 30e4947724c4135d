//! The question that `job_submit.lua` sends, and the answer that it expects.
//!
//! Both are lists of items that each end with a NUL. Sites keep the file that they have installed,
//! so every later release must still understand this format.

use super::fields::Fields;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::{Error, Result};

const FORMAT: &[u8] = b"hpcshim slurm 1";
const END: &[u8] = b"end";

/// One call of the Lua plugin.
pub struct Question {
    /// The user who has submitted the job or asked for the change.
    pub uid: u32,
    /// The new job, or the fields that a change gives.
    pub job: Fields,
    /// For a change: the job as it is.
    pub record: Option<Fields>,
}

impl Question {
    pub fn parse(input: &[u8]) -> Result<Self> {
        let malformed = || {
            Error::new("the input is not a job from Slurm's job_submit.lua")
                .fix("install that file again, as `hpcshim enforce` prints it")
        };
        let mut items = input.strip_suffix(b"\0").ok_or_else(malformed)?.fields(0);
        if items.next() != Some(FORMAT) || items.next_back() != Some(END) {
            return Err(malformed());
        }
        let (mut uid, mut job, mut record) = (None, Fields::default(), None);
        for item in items {
            let (name, value) = item.cut(b'=').ok_or_else(malformed)?;
            match name.cut(b'.') {
                Some((b"job", field)) => job.receive(field, value),
                Some((b"record", field)) => {
                    record.get_or_insert_with(Fields::default).receive(field, value);
                }
                None if name == b"uid" => uid = value.number(),
                _ => return Err(malformed()),
            }
        }
        Ok(Self { uid: uid.ok_or_else(malformed)?, job, record })
    }
}

pub fn acceptance(message: &str, changes: &Fields) -> Result<Word> {
    if let Some((field, _)) = changes.iter().find(|(_, value)| value.contains(&0)) {
        return Err(Error::new(format!("the value for the job's {field} contains a NUL")));
    }
    Ok(answer("accept", message, changes))
}

pub fn refusal(message: &str) -> Word {
    answer("refuse", message, &Fields::default())
}

fn answer(verdict: &str, message: &str, changes: &Fields) -> Word {
    let message = message.trim_end().replace('\0', " ");
    let mut items = vec![FORMAT, verdict.as_bytes(), message.as_bytes()];
    items.extend(changes.iter().flat_map(|(field, value)| [field.as_bytes(), value]));
    items.extend([END, b""]);
    items.join(&0)
}
