//! A job as qmaster tells it to a verifier: one line `PARAM NAME VALUE` for each attribute, and
//! then the job's variables (libs/sgeobj/sge_jsv_script.c, `jsv_handle_started_command`).

use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};

/// The first line of what the script sends, and of the answer.
pub const FORMAT: &str = "hpcshim-jsv 1";
/// The most bytes in a job. A much larger one might not be judged before the deadline.
const MAX_JOB: usize = 1 << 20;

/// The parameters that carry one option each, with that option's key.
pub const OF_OPTIONS: [(&str, &str); 23] = [
    ("A", "-A"),
    ("M", "-M"),
    ("N", "-N"),
    ("P", "-P"),
    ("R", "-R"),
    ("S", "-S"),
    ("ac", "-ac"),
    ("ar", "-ar"),
    ("ckpt", "-ckpt"),
    ("cwd", "-wd"),
    ("e", "-e"),
    ("hold_jid", "-hold_jid"),
    ("hold_jid_ad", "-hold_jid_ad"),
    ("i", "-i"),
    ("j", "-j"),
    ("js", "-js"),
    ("m", "-m"),
    ("masterq", "-masterq"),
    ("o", "-o"),
    ("p", "-p"),
    ("q_hard", "-q"),
    ("slave_q_hard", "-q:slave"),
    ("tc", "-tc"),
];

/// The parameters that decide where and when a job runs, and that a job may lack.
///
/// qmaster does not escape a newline in a value. So after `-e $'log\nPARAM l_hard h_rt=60'` it
/// sends the same bytes as for a job with a time limit. The answer therefore sets each of these
/// parameters to the value that was read. That changes nothing in an honest job, and a job with a
/// forged line really gets what it has pretended to ask for.
pub const CONFIRMED: &str = "P ar ckpt h l_hard l_soft master_l_hard masterq notify pe_max pe_min \
    pe_name q_hard q_soft slave_l_hard slave_q_hard tc";

#[derive(Default)]
pub struct Parameters {
    pub by_name: BTreeMap<Word, Word>,
    /// The lines `NAME VALUE` of the job's variables.
    pub variables: Vec<Word>,
}

impl Parameters {
    /// Parses what the script has sent. A line that is no command continues the value before it.
    pub fn parse(input: &[u8]) -> Result<Self> {
        let lines = input.strip_prefix(FORMAT.as_bytes()).and_then(|it| it.strip_prefix(b"\n"));
        let lines = lines.and_then(|lines| lines.strip_suffix(b"\nBEGIN\n"));
        let lines = lines.ok_or_else(|| Error::new("the input is not a job from the JSV"))?;
        if lines.len() > MAX_JOB {
            return Err(Error::conflict("the job's arguments and variables are larger than 1 MiB"));
        }

        let (mut job, mut last) = (Self::default(), None);
        for line in lines.fields(b'\n') {
            if let Some(variable) = line.strip_prefix(b"ENV ADD ") {
                job.variables.push(variable.to_vec());
                last = None;
            } else if let Some(parameter) = line.strip_prefix(b"PARAM ") {
                let (name, value) = parameter.cut(b' ').unwrap_or((parameter, b""));
                if job.is_out_of_place(name) {
                    return Err(Error::conflict(format!(
                        "a text of the job has a line that Grid Engine takes for its parameter {}",
                        show(&name[..name.len().min(40)])
                    )));
                }
                job.by_name.insert(name.to_vec(), value.to_vec());
                last = Some(name);
            } else if let Some(value) = last.and_then(|name| job.by_name.get_mut(name)) {
                value.push(b'\n');
                value.extend(line);
            }
        }
        Ok(job)
    }

    /// Whether a parameter comes where qmaster would not send it, which proves that a user's value
    /// contains a forged `PARAM` line. qmaster sends each parameter once, and all of them before
    /// the variables. Every job has the account `A`, which comes after the script's arguments and
    /// before each `CONFIRMED` parameter except `ar`.
    fn is_out_of_place(&self, name: &[u8]) -> bool {
        let is_too_early = |name: &Word| name != b"ar" && name.is_one_of(CONFIRMED);
        self.by_name.contains_key(name)
            || !self.variables.is_empty()
            || name == b"A" && self.by_name.keys().any(is_too_early)
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.by_name.get(name.as_bytes()).map(Word::as_slice)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Word>) {
        self.by_name.insert(name.into(), value.into());
    }

    /// Iterates over the values of a variable. There can be several, because a newline in another
    /// variable's name can forge a line for this one.
    pub fn variable(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let lines = self.variables.iter();
        lines.filter_map(move |line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" "))
    }
}
