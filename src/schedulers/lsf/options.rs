//! Parses bsub's options. Each is a whole word and cannot be bundled: `-We` is not `-W e`.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};
use crate::profile::Takes;

const FLAGS: &str =
    "-ar -B -datachk -H -hl -I -Ip -Is -IS -ISp -ISs -IX -K -N -Ne -r -rn -ti -tty -ul -x -XF -Zs";
const TAKES_VALUE: &str = "-a -alloc_flags -app -b -C -c -clusters -cn_cu -cn_mem -core_isolation \
    -csm -cwd -D -data -datagrp -E -e -eo -env -Ep -eptl -ext -extsched -F -f -freq -G -g -gpu \
    -hostfile -i -is -J -Jd -jobaff -jsm -k -L -Lp -ln_mem -ln_slots -M -m -mig -n -network \
    -nnodes -notify -O -o -oo -outdir -P -p -ptl -Q -q -R -rcacct -rnc -S -s -sla -smt -sp -stage \
    -step_cgroup -T -t -U -u -v -W -We -w -wa -wt -X";
/// The options that volclava 2.2 has too (lsbatch/cmd/cmd.sub.c, `fillReq`).
pub const IN_VOLCLAVA: &str = "-a -B -b -C -c -D -E -e -Ep -F -f -H -I -i -Ip -Is -is -J -Jd -K \
    -k -L -M -m -N -n -O -o -P -p -q -R -r -S -s -sp -t -u -v -W -w -x -Zs";
/// The options of which volclava keeps the first value, and IBM's LSF the last (`setOption_`).
pub const FIRST_WINS_IN_VOLCLAVA: &str = "-b -C -c -D -F -M -n -p -S -t -v -W";
/// The options of volclava that take any text. It reads `-oo out` as `-o o`, followed by a word
/// that is no option (lsf/lib/lib.misc.c, `my_getopt`).
const TAKES_TEXT_IN_VOLCLAVA: &str = "-a -E -e -f -i -is -k -L -m -o -u -w";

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
pub fn read_command_line(
    words: &[Word],
    is_volclava: bool,
) -> Result<(Vec<ParsedOption<'_>>, usize), ParseError> {
    let (mut options, mut index) = (Vec::new(), 0);
    while words.get(index).is_some_and(|word| word.starts_with(b"-") && word != b"--") {
        let word = &words[index];
        let option = read_one(words, index, is_volclava)?.ok_or_else(|| error_for_unknown(word))?;
        if is_volclava && option.name == b"-O" {
            return Err(ParseError::Ambiguous(
                "bsub takes options from a file (-O), and they would override the site's",
            ));
        }
        if option.name != word && takes(word).is_some() {
            return Err(ParseError::Ambiguous(
                "volclava lacks some options of IBM's LSF, such as -oo and -app, \
                 and would take the value of one for the job's command",
            ));
        }
        index = option.position.index + 1;
        options.push(option);
    }
    Ok((options, index))
}

/// Parses the words of a script's directives.
///
/// An unknown option is skipped together with what may be its value, because here that word cannot
/// be the job's command. Any other stray word ends the options, so no directive counts after
/// `#BSUB -n 1 2`. On volclava a word with two dashes, such as `--mem=4G`, ends them too.
pub fn read_directives(words: &[Word], is_volclava: bool) -> Vec<ParsedOption<'_>> {
    let is_option = |index: usize| words.get(index).is_some_and(|word| word.starts_with(b"-"));
    let (mut options, mut index) = (Vec::new(), 0);
    while is_option(index) && !(is_volclava && words[index].starts_with(b"--")) {
        match read_one(words, index, is_volclava) {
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
pub fn read_one(
    words: &[Word],
    index: usize,
    is_volclava: bool,
) -> Result<Option<ParsedOption<'_>>, ParseError> {
    let word = words[index].as_slice();
    let takes_text = is_volclava && !word.is_one_of(IN_VOLCLAVA);
    let in_volclava = takes_text.then(|| longest_prefix(word, TAKES_TEXT_IN_VOLCLAVA)).flatten();
    let (name, position) = match (in_volclava, takes(word)) {
        (None, Some(Takes::Nothing)) => (word, ValuePosition { index, start: word.len() }),
        (None, Some(_)) => (word, ValuePosition::whole(index + 1)),
        _ => match in_volclava.or_else(|| name_before_value(word)) {
            Some(name) => (name, ValuePosition { index, start: name.len() }),
            None => return Ok(None),
        },
    };
    let value = &words.get(position.index).ok_or(ParseError::Rejected)?[position.start..];
    Ok(Some(ParsedOption { name, value, index, position }))
}

/// Returns the option in a word that has its value attached, as `-n4`, `-qlong`, `-sp50` and
/// `-ume@home` do. A word such as `-nx` may be another release's option.
fn name_before_value(word: &[u8]) -> Option<&[u8]> {
    let name = longest_prefix(word, TAKES_VALUE)?;
    let value = &word[name.len()..];
    let is_value = match value.first()? {
        _ if name.is_one_of("-q -R -J -Jd -P") => true,
        first if first.is_ascii_alphabetic() => {
            name.len() == 2 && value.iter().any(|byte| b"./@%".contains(byte))
        }
        first => name.len() == 2 || *first != b'=',
    };
    is_value.then_some(name)
}

fn longest_prefix<'w>(word: &'w [u8], names: &str) -> Option<&'w [u8]> {
    let prefixes = names.as_bytes().words().filter(|name| word.starts_with(name));
    prefixes.map(<[u8]>::len).max().map(|length| &word[..length])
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
