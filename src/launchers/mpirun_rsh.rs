//! `forward` under MVAPICH's mpirun_rsh: `[OPTION...] [HOST...] [NAME=VALUE...] PROGRAM`.

use super::{Launch, Patch, Work};
use crate::base::bytes::{Bytes, Word, assignment, show};
use crate::base::error::Result;

const TAKES_VALUE: &str = "np n ppn hostfile launcher spawnfile config dpmspawn sg sparehosts";

#[inline(never)]
pub(super) fn apply(args: &[Word], launch: &mut Launch) -> Result<Patch> {
    let mut patch = Patch::default();
    let (mut index, mut hosts, mut has_host_file) = (0, 0, false);
    while let Some([b'-', option @ ..]) = args.get(index).map(Word::as_slice) {
        let option = option.strip_prefix(b"-").unwrap_or(option);
        match option {
            b"h" | b"help" | b"v" | b"version" => return Ok(patch),
            b"np" | b"n" => {
                hosts = args.get(index + 1).and_then(|count| count.number()).unwrap_or(0)
            }
            b"hostfile" | b"ppn" => has_host_file = true,
            b"export" | b"export-all" => launch.outcome.exports.all = true,
            _ => {}
        }
        index += 1 + usize::from(option.is_one_of(TAKES_VALUE));
    }
    let Some(rest) = args.get(index..).filter(|_| !args.is_empty()) else { return Ok(patch) };
    if !has_host_file && rest.len() > hosts && !rest[0].contains(&b'=') {
        index += hosts;
    }
    let given: Vec<&Word> = args[index..].iter().take_while(|word| word.contains(&b'=')).collect();

    let merged = (index..)
        .zip(&given)
        .filter_map(|(place, word)| Some((place, launch.forwarded.merge_assignment(word)?)));
    let merged: Vec<(usize, Word)> = merged.collect();
    let added = launch
        .forwarded
        .missing_from(&given)
        .into_iter()
        .map(|name| assignment(name, launch.env.get(name).unwrap_or_default()));
    let added: Vec<Word> = added.collect();
    // It pastes these words into a command line for a remote shell.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=:,./@%^".contains(byte);
    if let Some(word) =
        merged.iter().map(|(_, word)| word).chain(&added).find(|word| !word.iter().all(is_plain))
    {
        let why = format!(
            "mpirun_rsh would let a shell read the value of {}",
            show(super::forward::variable_name(word))
        );
        return launch
            .cannot_forward(why, "use a value without spaces or shell syntax, or use mpiexec")
            .map(|()| patch);
    }
    merged.into_iter().for_each(|(place, word)| patch.replace(place, word));
    patch.insert(index + given.len(), added);
    launch.outcome.work = Work::Interactive { asks_for_terminal: false };
    launch.note_forwarding("NAME=VALUE");
    Ok(patch)
}
