//! Writes a verdict as the lines that the script passes on to qmaster.

use std::collections::{BTreeMap, BTreeSet};

use super::parameters::{CONFIRMED, FORMAT, Parameters};
use super::to_parameters;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::family::server::{AcceptedOptions, Verdict};

/// The longest value in a line of the answer. qmaster does not wait for the rest of a partial line,
/// and a pipe delivers at most 4096 bytes in one piece.
const MAX_VALUE: usize = 4000;
/// qmaster copies a message into buffers of 2048 bytes.
const MAX_MESSAGE: usize = 1900;

/// Maps a parameter's name to the `PARAM` line that sets or removes it.
type Lines = BTreeMap<Word, Word>;

pub fn write(input: &[u8], verdict: &Verdict) -> Result<Word> {
    let mut lines: Vec<Word> = vec![FORMAT.into()];
    match verdict {
        Verdict::Refuse(why) => lines.push(format!("RESULT STATE REJECT {}", one_line(why)).into()),
        Verdict::Accept(accepted) => {
            let mut parameters = confirmations(&Parameters::parse(input)?)?;
            parameters.extend(changes(accepted)?);
            lines.extend(parameters.into_values());
            let warnings = accepted.warnings.iter();
            lines.extend(warnings.map(|text| format!("LOG WARNING {}", one_line(text)).into()));
            lines.push("RESULT STATE CORRECT".into());
        }
    }
    Ok(lines.into_iter().flat_map(|line| line.into_iter().chain([b'\n'])).collect())
}

/// Returns a `PARAM` line for each `CONFIRMED` parameter of the job, with the value that was read.
pub fn confirmations(job: &Parameters) -> Result<Lines> {
    let bound = |name| job.get(name).map(Bytes::number::<u32>);
    match (job.get("pe_name"), bound("pe_min"), bound("pe_max")) {
        (None, None, None) => {}
        (Some(_), Some(min), Some(max)) if min <= max => {}
        _ => {
            return Err(Error::conflict(
                "the job's parallel environment has no valid range of slots",
            ));
        }
    }
    let confirmed = job.by_name.iter().filter(|(name, _)| name.is_one_of(CONFIRMED));
    confirmed.map(|(name, value)| Ok((name.clone(), line(name, Some(value))?))).collect()
}

fn changes(accepted: &AcceptedOptions) -> Result<Lines> {
    let [before, after] =
        [&accepted.requested, &accepted.result].map(|it| to_parameters::of_options(it).by_name);
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|&name| before.get(name) != after.get(name));
    changed.map(|name| Ok((name.clone(), line(name, after.get(name))?))).collect()
}

fn line(name: &[u8], value: Option<&Word>) -> Result<Word> {
    let value: &[u8] = match value {
        None if name.is_one_of("h notify") => b"n",
        None => return Ok([b"PARAM ", name].concat()),
        Some(value) if name.is_one_of("j R") && value.is_one_of("y yes") => b"y",
        Some(value) if name.is_one_of("j R") && value.is_one_of("n no") => b"n",
        Some(value) => value,
    };
    let problem = match value {
        _ if value.len() > MAX_VALUE => format!("is longer than {MAX_VALUE} bytes"),
        // qmaster splits a line at spaces, and joins the words of the value with one space each.
        _ if value.contains(&b'\n') || value.fields(b' ').any(<[u8]>::is_empty) => {
            "is empty, or has a newline or spaces that would be lost".into()
        }
        _ if !is_valid(name, value) => format!("cannot be {}", show(value)),
        _ => return Ok([b"PARAM ", name, b" ", value].concat()),
    };
    Err(Error::conflict(format!("the job's parameter {} {problem}", show(name))))
}

/// Whether qmaster can parse a value. After one that it cannot, it leaves the rest of the answer in
/// its pipe, and the script has to refuse the next job too (`jsv_handle_param_command`).
fn is_valid(name: &[u8], value: &[u8]) -> bool {
    let is_list_without = |bytes: &[u8]| {
        let is_item = |item: &[u8]| item.first().is_some_and(|first| !b"=@".contains(first));
        value.fields(b',').all(is_item) && !value.iter().any(|byte| bytes.contains(byte))
    };
    let is_within = |range: std::ops::RangeInclusive<i32>| {
        // Only plain decimals pass, because qmaster would read `08` as an invalid octal number.
        let number = value.number::<i32>().filter(|number| number.to_string().as_bytes() == value);
        number.is_some_and(|number| range.contains(&number))
    };
    match name {
        b"h" => value.is_one_of("u n"),
        b"j" | b"notify" | b"R" => value.is_one_of("y n"),
        b"m" => value.iter().all(|letter| b"abens,".contains(letter)),
        b"p" => is_within(-1023..=1024),
        b"ar" | b"js" | b"tc" => is_within(0..=i32::MAX),
        b"pe_min" | b"pe_max" => is_within(1..=i32::MAX),
        b"A" | b"N" | b"P" | b"ckpt" | b"cwd" | b"pe_name" => true,
        b"ac" | b"e" | b"i" | b"o" | b"S" => is_list_without(b""),
        // A queue's name may begin with `@`, for every queue on a host.
        _ if name.is_one_of("masterq q_hard q_soft slave_q_hard") => {
            value.fields(b',').all(|item| !item.is_empty()) && !value.contains(&b' ')
        }
        _ => is_list_without(b" "),
    }
}

/// Returns a message as one line that fits into qmaster's buffers.
fn one_line(message: &str) -> String {
    let words: Vec<_> = message.split_whitespace().collect();
    let mut line = show(words.join(" ").as_bytes()).to_string();
    line.truncate(line.floor_char_boundary(MAX_MESSAGE));
    if line.is_empty() { "hpcshim".into() } else { line }
}
