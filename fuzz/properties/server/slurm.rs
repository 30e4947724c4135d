//! The dialogue of `job_submit.lua`, whose items each end with a NUL.

use hpcshim::base::bytes::{Bytes, Word};

use super::dialogue::{Changes, Dialogue, changes};

pub const DIALOGUE: Dialogue = Dialogue {
    preset: "slurm",
    own_settings: "submit.constraint = 'ib'",
    writable: "features licenses min_mem_per_node name partition prefer time_limit time_min",
    as_sent,
    parse_answer,
    apply,
    plain_job,
    plain_changes: &[("features", "ib"), ("licenses", "clc:2"), ("time_limit", "60")],
    name: ("name", ""),
};

const START: &[u8] = b"hpcshim slurm 1\0";
const END: &[u8] = b"\0end\0";

fn items(text: &[u8]) -> Option<Vec<&[u8]>> {
    Some(text.strip_prefix(START)?.strip_suffix(END)?.fields(0).collect())
}

fn text_of(items: &[impl AsRef<[u8]>]) -> Word {
    [START, &items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(&0), END].concat()
}

fn as_sent(input: &[u8]) -> Option<Word> {
    let items = items(input)?;
    items[0].strip_prefix(b"uid=")?.number::<u32>()?;
    let is_field =
        |it: &&[u8]| (it.starts_with(b"job.") || it.starts_with(b"record.")) && it.contains(&b'=');
    items[1..].iter().all(is_field).then(|| input.into())
}

fn parse_answer(answer: &[u8]) -> Option<Changes> {
    match &items(answer).unwrap()[..] {
        [b"refuse", message] if message.starts_with(b"hpcshim: ") => None,
        [b"accept", _, pairs @ ..] if pairs.len() % 2 == 0 => {
            Some(changes(pairs.chunks(2).map(|pair| (pair[0], pair[1]))))
        }
        _ => panic!("{}", answer.escape_ascii()),
    }
}

fn apply(question: &[u8], changes: &Changes) -> Word {
    let mut items: Vec<Word> = items(question).unwrap().into_iter().map(Word::from).collect();
    for (field, value) in changes {
        let start = [b"job.", &field[..], b"="].concat();
        items.retain(|item| !item.starts_with(&start));
        items.push([&start[..], value].concat());
    }
    text_of(&items)
}

fn plain_job(queue: &str, account: &[u8]) -> Option<Word> {
    let fields = format!("uid=7\0job.script=#!/bin/sh\0job.partition={queue}\0job.account=");
    Some(text_of(&[[fields.as_bytes(), account].concat()]))
}
