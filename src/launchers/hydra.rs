//! `forward` under Hydra, the launcher of MPICH, MVAPICH and Intel MPI.
//!
//! `-genv` reaches every rank, even under `-genvnone` and `-genvlist`.

use super::app_file::{lines_of, rewrite_file};
use super::{Forwarded, Launch, Patch, Work};
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;

/// Every other option takes one value.
const FLAGS: &str = "genvnone genvall envnone envall prepend-rank l profile enable-x disable-x \
    report-bindings debug v verbose print-all-exitcodes print-rank-map skip-launch-node pmi-port \
    enable-auto-cleanup disable-auto-cleanup enable-hostname-propagation \
    disable-hostname-propagation ordered-output nolocal rr check_mpi trace";

#[derive(Default)]
struct Scan<'w> {
    /// The names that have a `-genv`.
    global: Vec<&'w [u8]>,
    /// The names in `-genvlist` and `-envlist`.
    listed: Vec<&'w [u8]>,
    restricts: bool,
    config_file: Option<usize>,
    asks_for_help: bool,
}

#[inline(never)]
pub(super) fn apply(args: &[Word], launch: &mut Launch) -> Result<Patch> {
    let mut scan = Scan::default();
    let mut patch = scan.read(args, &launch.forwarded);
    if args.is_empty() || scan.asks_for_help {
        return Ok(Patch::default());
    }
    let config_file = scan.config_file;
    let lines =
        config_file.map(|index| lines_of(&launch.read_options(&args[index]))).unwrap_or_default();
    let patched =
        lines.iter().map(|words| (words.clone(), scan.read(words, &launch.forwarded))).collect();
    if let Some(index) = config_file {
        rewrite_file(index, patched, launch, &mut patch)?;
    }
    for name in launch.forwarded.missing_from(&scan.global) {
        patch.insert(0, [b"-genv", name, launch.env.get(name).unwrap_or_default()]);
    }
    launch.outcome.work = Work::Interactive { asks_for_terminal: false };
    launch.outcome.exports.all = !scan.restricts;
    launch.export_named(&scan.listed);
    launch.note_forwarding("-genv");
    Ok(patch)
}

impl<'w> Scan<'w> {
    /// Returns the merges of the user's own values.
    fn read(&mut self, words: &'w [Word], forwarded: &Forwarded) -> Patch {
        let mut patch = Patch::default();
        let mut index = 0;
        while let Some(word) = words.get(index) {
            let Some(option) = word.strip_prefix(b"--").or(word.strip_prefix(b"-")) else {
                // A program, whose arguments end at the next lone colon.
                index += words[index..].iter().take_while(|word| *word != b":").count() + 1;
                continue;
            };
            let (option, attached) =
                option.cut(b'=').map_or((option, None), |(option, value)| (option, Some(value)));
            self.asks_for_help |= option.is_one_of("h help version V info");
            self.restricts |= option.is_one_of("genvnone genvlist");
            let next = words
                .get(index + 1)
                .map(Word::as_slice)
                .filter(|next| !next.starts_with(b"-") && !option.is_one_of(FLAGS));
            index += usize::from(attached.is_none() && next.is_some());
            match (option, attached.or(next)) {
                (b"configfile", Some(_)) if attached.is_none() => self.config_file = Some(index),
                (b"genvlist" | b"envlist", Some(list)) => self.listed.extend(list.fields(b',')),
                (b"genv" | b"env", Some(first)) => {
                    let (name, value) = first.cut(b'=').unwrap_or_else(|| {
                        index += 1;
                        (first, words.get(index).map_or(b"", Word::as_slice))
                    });
                    self.global.extend((option == b"genv").then_some(name));
                    if let (Some(merged), Some(word)) =
                        (forwarded.merge(name, value), words.get(index))
                    {
                        patch.replace(index, [&word[..word.len() - value.len()], &merged].concat());
                    }
                }
                _ => {}
            }
            index += 1;
        }
        patch
    }
}
