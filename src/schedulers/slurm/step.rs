//! The job in which an srun starts its step.

use super::constraint;
use super::request::Request;
use crate::base::bytes::{Bytes, Word};
use crate::family::AskClient;
use crate::job::Parent;

pub const JOB_ID: &str = "SLURM_JOB_ID";

pub fn parent(request: &Request) -> Option<Parent> {
    let id = request.line.last("jobid").or(request.env.get(JOB_ID.as_bytes()))?;
    Some(Parent {
        id: id.to_vec(),
        constraints: None,
        could_come_from: constraint::could_come_from,
    })
}

/// scontrol prints a line for each component, with a word such as `Features=a&b`.
pub fn constraints_of_job(id: &[u8], ask: AskClient) -> Option<Vec<Word>> {
    id.number::<u32>()?;
    let answer = ask(&[b"scontrol", b"-o", b"show", b"job", id])?;
    let texts = answer.words().filter_map(|word| word.strip_prefix(b"Features="));
    Some(texts.map(<[u8]>::to_vec).collect())
}
