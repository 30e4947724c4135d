//! Replays hpcshim's own log, in which each line is one call.

mod caller;
mod older_lines;
mod outcome;
mod source;

use super::input::{Block, Input};
use super::rulebook::Rulebook;
use super::tally::{Example, Recorded, Tally};
use super::verdict::Verdict;
use super::workers;
use crate::base::bytes::lossy;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::execute::log::line::Line;
use caller::NameCache;
use outcome::Replayer;

pub fn replay(source: &Source, env: &Environment, mut input: Input) -> Result<Tally> {
    let replayer = Replayer { own_env: env, names: &NameCache::default() };
    let replay = |block, rulebook: &mut Rulebook, tally: &mut Tally| {
        replay_block(&block, &replayer, rulebook, tally);
    };
    workers::run(source, env, || input.next_block(), replay)
}

fn replay_block(block: &Block, replayer: &Replayer, rulebook: &mut Rulebook, tally: &mut Tally) {
    for (index, text) in block.lines().enumerate().filter(|it| !it.1.trim_ascii().is_empty()) {
        let file = tally.files.entry(block.file).or_default();
        let Some(line) = &parse(text) else {
            file.damaged += 1;
            continue;
        };
        file.has_call = true;
        let verdict = Verdict::of_every_rule(|all| replayer.replay(line, rulebook, all));
        let example = &|| Example {
            time: line.time.clone(),
            user: replayer.names.user(line).as_deref().map_or(line.uid.to_string(), lossy),
            command: line.command.clone(),
            args: line.args.clone(),
            job: None,
        };
        let call = Recorded { position: (block.number, index), user: line.uid.into(), example };
        tally.add(&call, &verdict);
    }
}

fn parse(text: &[u8]) -> Option<Line> {
    // syslog puts its own header in front of the JSON object.
    let start = text.iter().position(|&byte| byte == b'{')?;
    // Validating the whole line as UTF-8 is faster than letting serde validate each string.
    serde_json::from_str(str::from_utf8(&text[start..]).ok()?).ok()
}
