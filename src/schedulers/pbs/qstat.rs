//! Asks qstat about the server and its queues, for `doctor`. PBS and TORQUE answer in one format.

use super::quantities;
use crate::base::bytes::{Bytes, Word};
use crate::family::doctor::{Doctor, Queue};

/// Returns the queues. The server's own limit holds for a queue that has none (`chk_resc_limits`).
/// A limit on memory is for the whole job, and so for its only node too.
pub fn queues(doctor: &mut dyn Doctor) -> Option<Vec<Queue>> {
    let lines = ask_for_attributes("qstat -Qf", doctor)?;
    let server = ask_for_attributes("qstat -Bf", doctor).unwrap_or_default();
    let blocks = lines.chunk_by(|_, next| !next.starts_with(b"Queue:"));
    let queue = |block: &[Word]| {
        let name = block[0].strip_prefix(b"Queue:")?.trim_ascii();
        let limit = |label| values(block, label).chain(values(&server, label)).next();
        Some(Queue {
            name: name.to_vec(),
            is_default: values(&server, b"default_queue").any(|default| default == name),
            max_time: limit(b"resources_max.walltime").and_then(quantities::seconds),
            max_mem: limit(b"resources_max.mem").and_then(quantities::bytes),
        })
    };
    Some(blocks.filter_map(queue).collect())
}

/// Runs qstat and returns its lines, such as `resources_available.clc = 4`.
pub fn ask_for_attributes(question: &str, doctor: &mut dyn Doctor) -> Option<Vec<Word>> {
    Some(unwrapped_lines(&doctor.ask(question)?))
}

/// qstat and qmgr wrap a long line and begin each continuation with a tab. This joins them again.
pub fn unwrapped_lines(output: &[u8]) -> Vec<Word> {
    let mut lines: Vec<Word> = Vec::new();
    for line in output.fields(b'\n') {
        match (line.strip_prefix(b"\t"), lines.last_mut()) {
            (Some(rest), Some(last)) => last.extend_from_slice(rest),
            _ => lines.push(line.to_vec()),
        }
    }
    lines
}

pub fn values<'a>(attributes: &'a [Word], name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let pairs = attributes.iter().filter_map(|line| line.cut(b'='));
    pairs.filter(move |(found, _)| found.trim_ascii() == name).map(|(_, value)| value.trim_ascii())
}
