//! The words of Hydra's mpiexec, which lone colons part into one segment for each program.
//!
//! The tables are those of MPICH 4.3 (src/pm/hydra/mpiexec/options.c), and of Intel MPI 2021's
//! help.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{Spot, Unread};

const FLAGS: &str = "aps check check-mpi check_mpi dac debug disable-auto-cleanup \
    disable-hostname-propagation disable-x enable-auto-cleanup enable-hostname-propagation \
    enable-x envall envnone genvall genvnone h help hybrid-hosts ilp64 info l mps noconf nolocal \
    ordered-output pmi-port pmi_args prepend-rank prepend-timestamp print-all-exitcodes \
    print-rank-map profile prot report-bindings rr silent-abort skip-launch-node trace \
    trace-imbalance v verbose version";
const TAKES_VALUE: &str = "bind-to binding bootstrap bootstrap-exec configfile cpu-bind demux env \
    envexcl envlist errfile errfile-pattern f g gdb-args genv genvexcl genvlist \
    gpu-subdevs-per-proc gpus-per-proc grr gtool gtoolfile gwdir host hostfile hostlist hosts \
    hosts-group iface launcher launcher-exec localhost machine machinefile machinelist machines \
    map-by membind memory-alloc-kinds n nameserver np order-nodes outfile outfile-pattern \
    output-from path perhost ppn prepend-pattern rankmap rmk s topolib tune umask usize wdir";
/// The options that are read into a job, or rewritten.
const OF_INTEREST: &str = "genv env genvlist envlist envnone envexcl configfile";

/// The options of one program.
#[derive(Default)]
pub struct Segment {
    pub start: usize,
    pub options: Vec<Given>,
}

pub struct Given {
    /// In lower case, and without its dashes.
    pub name: Word,
    /// Attached with `=`, or the next word.
    pub value: Option<Value>,
    /// What `-genv` or `-env` sets.
    pub variable: Option<Variable>,
    /// The place of its last word. `None` if it is unknown whether it takes the next.
    last: Option<usize>,
}

pub struct Value {
    pub text: Word,
    pub spot: Spot,
}

pub struct Variable {
    pub name: Word,
    pub value: Word,
    pub spot: Spot,
}

pub fn read(words: &[Word]) -> Result<Vec<Segment>, Unread> {
    let (mut segments, mut index) = (Vec::new(), 0);
    while index < words.len() {
        let mut segment = Segment { start: index, options: Vec::new() };
        while let Some(given) = read_option(words, index) {
            index = match given.last {
                Some(last) => last + 1,
                None => end_of_unknown(words, index)?,
            };
            segment.options.push(given);
        }
        index = end_of_segment(words, index) + 1;
        segments.push(segment);
    }
    Ok(segments)
}

fn end_of_segment(words: &[Word], from: usize) -> usize {
    from + words[from..].iter().take_while(|word| *word != b":").count()
}

/// The next word is its value or the program. That only matters if something follows that would be
/// merged as an option, and must be left alone as an argument.
fn end_of_unknown(words: &[Word], index: usize) -> Result<usize, Unread> {
    if words.get(index + 1).is_none_or(|next| next.starts_with(b"-")) {
        return Ok(index + 1);
    }
    let end = end_of_segment(words, index);
    let mut later = (index + 1..end).filter_map(|place| read_option(words, place));
    if later.any(|given| given.name.is_one_of(OF_INTEREST)) {
        return Err(Unread::UnknownOption(words[index].clone()));
    }
    Ok(end)
}

/// Any number of dashes will do, and the case does not matter (lib/utils/args.c, `match_arg`).
pub fn read_option(words: &[Word], index: usize) -> Option<Given> {
    let word = words.get(index).filter(|word| word.starts_with(b"-"))?;
    let typed = &word[word.iter().take_while(|&&byte| byte == b'-').count()..];
    let (name, attached) = typed.cut(b'=').map_or((typed, None), |(name, own)| (name, Some(own)));
    let name = name.to_ascii_lowercase();
    let mut given = Given { name, value: None, variable: None, last: None };
    let value_at = |spot: Spot| Value { text: spot.of(words).to_vec(), spot };
    if let Some(attached) = attached {
        (given.value, given.last) =
            (Some(value_at(Spot::ending(words, index, attached))), Some(index));
    } else if given.name.is_one_of(FLAGS) {
        given.last = Some(index);
    } else if given.name.is_one_of(TAKES_VALUE) && index + 1 < words.len() {
        (given.value, given.last) = (Some(value_at(Spot::whole(index + 1))), Some(index + 1));
    }
    if given.name.is_one_of("genv env")
        && let Some(variable) =
            given.value.as_ref().and_then(|first| read_variable(words, first.spot))
    {
        (given.last, given.variable) = (Some(variable.spot.index), Some(variable));
    }
    Some(given)
}

/// `-genv A=1`, `-genv A 1`, `-genv=A=1` and `-genv=A 1` are all the same (`genv_fn`). Hydra
/// rejects a name without a value.
fn read_variable(words: &[Word], first: Spot) -> Option<Variable> {
    let (name, spot) = match first.of(words).cut(b'=') {
        Some((name, value)) => (name, Spot::ending(words, first.index, value)),
        None if first.index + 1 < words.len() => (first.of(words), Spot::whole(first.index + 1)),
        None => return None,
    };
    Some(Variable { name: name.to_vec(), value: spot.of(words).to_vec(), spot })
}
