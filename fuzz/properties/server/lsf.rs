//! The dialogue of LSF's esub, which has a line `NAME=VALUE` for each field.

use hpcshim::base::bytes::{Bytes, Word, is_identifier, name_of};

use super::dialogue::{Changes, Dialogue, changes, entries};

pub const DIALOGUE: Dialogue = Dialogue {
    preset: "lsf",
    own_settings: "",
    // On volclava the answer repeats the hosts, counts and limits that a text could have forged.
    writable: "LSB_SUB_JOB_NAME LSB_SUB_QUEUE LSB_SUB_RES_REQ LSB_SUB_HOST_SPEC LSB_SUB_HOSTS \
        LSB_SUB_NUM_PROCESSORS LSB_SUB_MAX_NUM_PROCESSORS LSB_SUB_RLIMIT_CPU LSB_SUB_RLIMIT_FSIZE \
        LSB_SUB_RLIMIT_DATA LSB_SUB_RLIMIT_STACK LSB_SUB_RLIMIT_CORE LSB_SUB_RLIMIT_RSS \
        LSB_SUB_RLIMIT_SWAP LSB_SUB_RLIMIT_RUN LSB_SUB_RLIMIT_PROCESS",
    as_sent,
    parse_answer,
    apply,
    plain_job,
    plain_changes: &[("LSB_SUB_RES_REQ", "\"rusage[clc=2]\""), ("LSB_SUB_RLIMIT_RUN", "3600")],
    name: ("LSB_SUB_JOB_NAME", "\""),
};

const START: &[u8] = b"hpcshim-esub 1\n";
const END: &[u8] = b"end\n";
const RESET: &[u8] = b"SUB_RESET";

fn as_sent(input: &[u8]) -> Option<Word> {
    let file = input.strip_prefix(START)?.strip_suffix(END)?;
    (file.ends_with(b"\n") && !file.contains(&0)).then(|| input.into())
}

fn parse_answer(answer: &[u8]) -> Option<Changes> {
    let mut lines: Vec<&[u8]> = answer.strip_suffix(b"\nend\n").unwrap().fields(b'\n').collect();
    lines.retain(|line| !line.starts_with(b"say "));
    // bsub's reader has no way to escape a quote.
    let is_value = |value: &[u8]| match value {
        [b'"', text @ .., b'"'] => !text.contains(&b'"'),
        _ => value == RESET || value.number::<i32>().is_some(),
    };
    match &lines[..] {
        [b"hpcshim-esub 1 refuse"] => None,
        [b"hpcshim-esub 1 accept", assignments @ ..] => {
            let changes = changes(assignments.iter().map(|line| line.cut(b'=').unwrap()));
            assert!(changes.values().all(|it| is_value(it)), "{}", answer.escape_ascii());
            Some(changes)
        }
        _ => panic!("{}", answer.escape_ascii()),
    }
}

/// The new lines come first, where they cannot be taken for a part of a user's text.
fn apply(question: &[u8], changes: &Changes) -> Word {
    let begins_entry = |line: &[u8]| {
        let is_lsfs = line.starts_with(b"LSB_SUB") || line.starts_with(b"LSF_SUB");
        is_lsfs && line.contains(&b'=') && is_identifier(name_of(line))
    };
    let mut entries = entries(&question[START.len()..question.len() - END.len()], begins_entry);
    entries.retain(|entry| begins_entry(entry) && !changes.contains_key(name_of(entry)));
    for (name, value) in changes.iter().filter(|(_, value)| *value != RESET) {
        entries.insert(0, [&name[..], b"=", value, b"\n"].concat());
    }
    [START, &entries.concat(), END].concat()
}

/// bsub escapes the quotes of a project, and leaves its newlines out.
fn plain_job(queue: &str, account: &[u8]) -> Option<Word> {
    let escaped = account.fields(b'"').collect::<Vec<_>>().join(&b"\\\""[..]);
    let before = format!("LSB_SUB_QUEUE=\"{queue}\"\nLSB_SUB_PROJECT_NAME=\"");
    (!account.contains(&b'\n')).then(|| [START, before.as_bytes(), &escaped, b"\"\n", END].concat())
}
