//! bsub's options, which are whole words: `-We` is not `-W e`.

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

pub struct ParsedOption<'w> {
    pub name: &'w [u8],
    /// Empty for a flag.
    pub value: &'w [u8],
    /// The index of the word that names the option.
    pub index: usize,
    pub position: ValuePosition,
}

/// The options in front of the command, and the place behind the last.
pub fn read_command_line(words: &[Word]) -> Result<(Vec<ParsedOption<'_>>, usize), ParseError> {
    let (mut given, mut index) = (Vec::new(), 0);
    while words.get(index).is_some_and(|word| word.starts_with(b"-") && word != b"--") {
        let option = read_one(words, index)?.ok_or_else(|| why_unread(&words[index]))?;
        index = option.position.index + 1;
        given.push(option);
    }
    Ok((given, index))
}

/// An unknown option is skipped with what may be its value, because here that cannot be mistaken
/// for the command. Any other stray word ends the options: behind `#BSUB -n 1 2`, no line counts.
pub fn read_directives(words: &[Word]) -> Vec<ParsedOption<'_>> {
    let is_option = |index: usize| words.get(index).is_some_and(|word| word.starts_with(b"-"));
    let (mut given, mut index) = (Vec::new(), 0);
    while is_option(index) {
        match read_one(words, index) {
            Ok(Some(option)) => {
                index = option.position.index + 1;
                given.push(option);
            }
            Ok(None) => index += if is_option(index + 1) { 1 } else { 2 },
            // bsub rejects the script.
            Err(_) => return Vec::new(),
        }
    }
    given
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

/// `None` if the word is no option that is known here.
pub fn read_one(words: &[Word], index: usize) -> Result<Option<ParsedOption<'_>>, ParseError> {
    let word = words[index].as_slice();
    if word.is_one_of(FLAGS) {
        return Ok(Some(ParsedOption {
            name: word,
            value: b"",
            index,
            position: ValuePosition { index, start: word.len() },
        }));
    }
    if word.is_one_of(TAKES_VALUE) {
        let value = words.get(index + 1).ok_or(ParseError::Rejected)?;
        return Ok(Some(ParsedOption {
            name: word,
            value,
            index,
            position: ValuePosition::whole(index + 1),
        }));
    }
    // `-n4` and `-qlong` have their values attached, but `-nx` may be another release's option.
    let (name, value) = word.split_at(word.len().min(2));
    let begins_with_letter = value.first().is_some_and(u8::is_ascii_alphabetic);
    if name.is_one_of("-q -R -J -P") || name.is_one_of(TAKES_VALUE) && !begins_with_letter {
        return Ok(Some(ParsedOption {
            name,
            value,
            index,
            position: ValuePosition { index, start: name.len() },
        }));
    }
    Ok(None)
}

fn why_unread(option: &[u8]) -> ParseError {
    match option {
        b"-h" | b"-help" | b"--help" | b"-V" => ParseError::Rejected,
        b"-pack" | b"-json" | b"-yaml" | b"-jsdl" | b"-jsdl_strict" => ParseError::Ambiguous(
            "bsub takes this request from a file (-pack, -json, -yaml or -jsdl), \
             to which no rule can be added",
        ),
        _ => ParseError::UnknownOption(option.to_vec()),
    }
}
