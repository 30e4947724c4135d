//! Parses bsub's options. Each is a whole word and cannot be bundled: `-We` is not `-W e`.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};
use crate::profile::Takes;

const FLAGS: &str =
    "-ar -B -datachk -H -hl -I -Ip -Is -IS -ISp -ISs -IX -K -N -Ne -r -rn -ti -tty -ul -x -XF -Zs";
const TAKES_VALUE: &str = "-a -alloc_flags -app -b -C -c -clusters -cn_cu -cn_mem -core_isolation \
    -csm -cwd -D -data -datagrp -E -e -eo -env -Ep -eptl -ext -extsched -F -f -freq -G -g -gpu \
    -hostfile -i -is -J -Jd -jobaff -jsm -k -L -Lp -ln_mem -ln_slots -M -m -mig -n -network \
    -nnodes -notify -O -o -oo -outdir -P -p -Q -q -R -rcacct -rnc -S -s -sla -smt -sp -stage \
    -step_cgroup -T -t -U -u -v -W -We -w -wa -wt -X";

/// One option, with its position among the words of a command line or of the directives.
pub struct ParsedOption<'w> {
    /// The option as it is spelled, with its dash.
    pub name: &'w [u8],
    /// The value, which is empty for a flag.
    pub value: &'w [u8],
    /// The index of the word that names the option.
    pub index: usize,
    pub position: ValuePosition,
}

/// Returns the options before the job's command, and the index of the word after the last of them.
pub fn read_command_line(words: &[Word]) -> Result<(Vec<ParsedOption<'_>>, usize), ParseError> {
    let (mut options, mut index) = (Vec::new(), 0);
    while words.get(index).is_some_and(|word| word.starts_with(b"-") && word != b"--") {
        let option = read_one(words, index)?.ok_or_else(|| error_for_unknown(&words[index]))?;
        index = option.position.index + 1;
        options.push(option);
    }
    Ok((options, index))
}

/// Parses the words of a script's directives.
///
/// An unknown option is skipped together with what may be its value, because here that word cannot
/// be the job's command. Any other stray word ends the options, so no directive counts after
/// `#BSUB -n 1 2`.
pub fn read_directives(words: &[Word]) -> Vec<ParsedOption<'_>> {
    let is_option = |index: usize| words.get(index).is_some_and(|word| word.starts_with(b"-"));
    let (mut options, mut index) = (Vec::new(), 0);
    while is_option(index) {
        match read_one(words, index) {
            Ok(Some(option)) => {
                index = option.position.index + 1;
                options.push(option);
            }
            Ok(None) => index += if is_option(index + 1) { 1 } else { 2 },
            // bsub rejects the script.
            Err(_) => return Vec::new(),
        }
    }
    options
}

pub fn takes(option: &[u8]) -> Option<Takes> {
    if option.is_one_of(FLAGS) {
        Some(Takes::Nothing)
    } else if option.is_one_of(TAKES_VALUE) {
        Some(Takes::Value)
    } else {
        None
    }
}

/// Parses the option at `index`. Returns `None` if hpcshim does not know the option.
pub fn read_one(words: &[Word], index: usize) -> Result<Option<ParsedOption<'_>>, ParseError> {
    let word = words[index].as_slice();
    let (name, attached) = word.split_at(word.len().min(2));
    let begins_with_letter = attached.first().is_some_and(u8::is_ascii_alphabetic);
    let (name, position) = match takes(word) {
        Some(Takes::Nothing) => (word, ValuePosition { index, start: word.len() }),
        Some(_) => (word, ValuePosition::whole(index + 1)),
        // `-n4` and `-qlong` have their values attached, but `-nx` may be another release's option.
        None if name.is_one_of("-q -R -J -P")
            || name.is_one_of(TAKES_VALUE) && !begins_with_letter =>
        {
            (name, ValuePosition { index, start: name.len() })
        }
        None => return Ok(None),
    };
    let value = &words.get(position.index).ok_or(ParseError::Rejected)?[position.start..];
    Ok(Some(ParsedOption { name, value, index, position }))
}

/// Returns the error for an option that is in neither table.
fn error_for_unknown(option: &[u8]) -> ParseError {
    match option {
        b"-h" | b"-help" | b"--help" | b"-V" => ParseError::Rejected,
        b"-pack" | b"-json" | b"-yaml" | b"-jsdl" | b"-jsdl_strict" => ParseError::Ambiguous(
            "bsub takes this request from a file (-pack, -json, -yaml or -jsdl), \
             to which no rule can be added",
        ),
        _ => ParseError::UnknownOption(option.to_vec()),
    }
}
