//! Asks qstat about the server and its queues, for `doctor`. PBS and TORQUE answer in one format.

use super::quantities;
use crate::base::bytes::{Bytes, Word};
use crate::family::doctor::{Doctor, Queue, values_in};

/// Returns the queues. The server's own limit applies to a queue that has none (`chk_resc_limits`).
/// A limit on memory is for the whole job, and so for its only node too.
pub fn queues(doctor: &mut dyn Doctor) -> Option<Vec<Queue>> {
    let answer = ask_for_attributes("qstat -Qf", doctor)?;
    let server = ask_for_attributes("qstat -Bf", doctor).unwrap_or_default();
    let lines: Vec<&[u8]> = answer.fields(b'\n').collect();
    let blocks = lines.chunk_by(|_, next| !next.starts_with(b"Queue:"));
    let queue = |block: &[&[u8]]| {
        let name = block[0].strip_prefix(b"Queue:")?.trim_ascii();
        let own = block.join(&b'\n');
        let limit = |label| values_in(&own, label).chain(values_in(&server, label)).next();
        Some(Queue {
            name: name.to_vec(),
            is_default: values_in(&server, b"default_queue").any(|default| default == name),
            max_time: limit(b"resources_max.walltime").and_then(quantities::seconds),
            max_mem: limit(b"resources_max.mem").and_then(quantities::bytes),
        })
    };
    Some(blocks.filter_map(queue).collect())
}

/// Runs qstat and returns its answer, in which each attribute has one line, such as
/// `resources_available.clc = 4`.
pub fn ask_for_attributes(question: &str, doctor: &mut dyn Doctor) -> Option<Word> {
    Some(unwrapped(&doctor.ask(question)?))
}

/// qstat and qmgr wrap a long line and begin each continuation with a tab. This joins them again.
pub fn unwrapped(output: &[u8]) -> Word {
    let mut joined = Word::new();
    for line in output.fields(b'\n') {
        match line.strip_prefix(b"\t") {
            Some(rest) => joined.extend(rest),
            None => joined.extend(b"\n".iter().chain(line)),
        }
    }
    joined
}
