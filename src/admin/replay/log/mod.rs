//! Replays hpcshim's own log, in which each line is one call.

mod caller;
mod older_lines;
mod outcome;
mod source;

use std::collections::BTreeMap;

use super::input::{Block, Input};
use super::rule_cache::RuleCache;
use super::tally::{Example, Recorded, Tally};
use super::verdict::Verdict;
use super::workers;
use crate::base::bytes::{Bytes, lossy};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::execute::log::line::Line;
use caller::NameCache;
use outcome::Replayer;

pub fn replay(source: &Source, env: &Environment, mut input: Input) -> Result<Tally> {
    let replayer = Replayer { own_env: env, names: &NameCache::default() };
    let replay = |block, cache: &mut RuleCache, tally: &mut Tally| {
        replay_block(&block, &replayer, cache, tally);
    };
    workers::run(source, env, || input.next_block(), replay)
}

/// A call that the block repeats, as a loop that polls squeue does, is evaluated only once.
fn replay_block(block: &Block, replayer: &Replayer, cache: &mut RuleCache, tally: &mut Tally) {
    let mut seen = BTreeMap::new();
    for (index, text) in block.lines().enumerate().filter(|it| !it.1.trim_ascii().is_empty()) {
        // A hook may give another answer each time.
        let key = without_time_and_pid(text).filter(|_| !cache.has_hook);
        let mut evaluate = || {
            let line = parse(text)?;
            Some((line.uid, Verdict::of_every_rule(|all| replayer.replay(&line, cache, all))))
        };
        let result = match key {
            Some(key) => seen.entry(key).or_insert_with(evaluate),
            None => &mut evaluate(),
        };
        let file = tally.files.entry(block.file).or_default();
        let Some((uid, verdict)) = result else {
            file.damaged += 1;
            continue;
        };
        file.has_call = true;
        let example = &|| {
            let line = parse(text).expect("this line has been parsed, or one just like it");
            let user = replayer.names.user(&line).as_deref().map_or(line.uid.to_string(), lossy);
            Example { time: line.time, user, command: line.command, args: line.args, job: None }
        };
        let call = Recorded { position: (block.number, index), user: (*uid).into(), example };
        tally.add(&call, verdict);
    }
}

/// Returns the parts of a line that decide its verdict: all but the values of `time` and `pid`.
/// Returns `None` unless the line begins as hpcshim writes it, with valid values for those two.
fn without_time_and_pid(text: &[u8]) -> Option<[&[u8]; 2]> {
    let (time, rest) = text.cut(b'{')?.1.strip_prefix(b"\"time\":\"")?.cut(b'"')?;
    let (uid, rest) = rest.strip_prefix(b",\"uid\":")?.cut(b',')?;
    let (pid, rest) = rest.strip_prefix(b"\"pid\":")?.cut(b',')?;
    let is_pid = matches!(pid, [b'1'..=b'9', ..]) && pid.number::<i32>().is_some();
    (is_pid && time.is_alphanumeric_or(b"-:.")).then_some([uid, rest])
}

fn parse(text: &[u8]) -> Option<Line> {
    // syslog puts its own header in front of the JSON object.
    let start = text.iter().position(|&byte| byte == b'{')?;
    // Validating the whole line as UTF-8 is faster than letting serde validate each string.
    serde_json::from_str(str::from_utf8(&text[start..]).ok()?).ok()
}
