//! The dialogue of Grid Engine's verifier, which has a line `PARAM NAME VALUE` for each field.

use hpcshim::base::bytes::{Bytes, Word};

use super::dialogue::{Changes, Dialogue, changes, entries};

pub const DIALOGUE: Dialogue = Dialogue {
    preset: "gridengine",
    own_settings: "",
    // The answer repeats all but `N`, because a user's text could have forged them.
    writable: "N P ar ckpt h l_hard l_soft master_l_hard masterq notify pe_max pe_min pe_name \
        q_hard q_soft slave_l_hard slave_q_hard tc",
    as_sent,
    parse_answer,
    apply,
    plain_job,
    plain_changes: &[("l_hard", "h_rt=1:00:00,clc=2"), ("q_hard", "QUEUE")],
    name: ("N", ""),
};

const START: &[u8] = b"hpcshim-jsv 1\n";
const END: &[u8] = b"BEGIN\n";
/// The script refuses an answer with a line of this many bytes.
const TOO_LONG: usize = 4096;

fn is_command(line: &[u8]) -> bool {
    line.starts_with(b"PARAM ") || line.starts_with(b"ENV ADD ")
}

fn as_sent(input: &[u8]) -> Option<Word> {
    let lines = input.strip_prefix(START)?.strip_suffix(END)?;
    let has_user = lines.fields(b'\n').any(|line| line.starts_with(b"PARAM USER "));
    (has_user && lines.ends_with(b"\n") && !lines.contains(&0)).then(|| input.into())
}

fn parse_answer(answer: &[u8]) -> Option<Changes> {
    let text = answer.strip_prefix(START).unwrap().strip_suffix(b"\n").unwrap();
    let mut lines: Vec<&[u8]> = text.fields(b'\n').collect();
    assert!(lines.iter().all(|line| line.len() < TOO_LONG), "{}", answer.escape_ascii());
    let result = lines.pop().unwrap();
    if lines.is_empty() && result.starts_with(b"RESULT STATE REJECT hpcshim: ") {
        return None;
    }
    assert!(result == b"RESULT STATE CORRECT", "{}", answer.escape_ascii());
    lines.retain(|line| !line.starts_with(b"LOG WARNING hpcshim: "));
    let parameters = lines.iter().map(|line| line.strip_prefix(b"PARAM ").unwrap());
    Some(changes(parameters.map(|it| it.cut(b' ').unwrap_or((it, b"")))))
}

/// A parameter without a value is removed. qmaster sends all parameters before the variables.
fn apply(question: &[u8], changes: &Changes) -> Word {
    let mut entries = entries(&question[..question.len() - END.len()], is_command);
    for (name, value) in changes {
        entries.retain(|entry| {
            let parameter = entry.strip_prefix(b"PARAM ").unwrap_or_default();
            parameter.split(|byte| b" \n".contains(byte)).next() != Some(name)
        });
        if !value.is_empty() {
            let end = entries.iter().take_while(|it| !it.starts_with(b"ENV ADD ")).count();
            entries.insert(end, [b"PARAM ", &name[..], b" ", value, b"\n"].concat());
        }
    }
    [&entries.concat(), END].concat()
}

/// qmaster does not escape a newline, so a line of the account that looks like a command is one.
/// `sge` is the account of a job that has none.
fn plain_job(queue: &str, account: &[u8]) -> Option<Word> {
    let is_told = !account.fields(b'\n').any(is_command);
    let (before, after) =
        (b"PARAM USER ana\nPARAM CMDNAME job.sh\nPARAM A ", format!("\nPARAM q_hard {queue}\n"));
    (is_told && account != b"sge").then(|| [START, before, account, after.as_bytes(), END].concat())
}
