//! Parses the command line of Hydra's mpiexec. Arguments that consist of a colon divide it into
//! segments, one for each program.
//!
//! The option tables come from MPICH 4.3 (src/pm/hydra/mpiexec/options.c) and from the help of
//! Intel MPI 2021.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};

const FLAGS: &str = "aps check check-mpi check_mpi dac debug disable-auto-cleanup \
    disable-hostname-propagation disable-x enable-auto-cleanup enable-hostname-propagation \
    enable-x envall envnone gdb gdb-ia genvall genvnone h help hybrid-hosts ilp64 info l mps \
    noconf nolocal ordered-output pmi-aggregate pmi-noaggregate pmi-port prefork prepend-rank \
    prepend-timestamp print-all-exitcodes print-rank-map profile prot report-bindings rr \
    silent-abort skip-launch-node trace trace-collectives trace-imbalance trace-pt2pt tv v v6 \
    verbose version";
const TAKES_VALUE: &str = "bind-to binding bootstrap bootstrap-exec bootstrap-exec-args \
    branch-count configfile cpu-bind demux env envexcl envlist errfile errfile-pattern f g \
    gdb-args gdba genv genvexcl genvlist gpath gpu-subdevs-per-proc gpus-per-proc grr gtool \
    gtoolfile gwdir host hostfile hostlist hosts hosts-group iface launcher launcher-exec \
    localhost machine machinefile machinelist machines map-by membind memory-alloc-kinds n \
    nameserver np order-nodes outfile outfile-pattern output-from path perhost pmi-connect ppn \
    prepend-pattern r rankmap rmk rsh s tmpdir topolib tree-width tune tva umask use-app-topology \
    usize wdir";
/// The flags of Intel MPI that take the next argument if it is the name of a shared library.
const MAY_TAKE_LIBRARY: &str = "check check-mpi check_mpi trace";
/// The options of Intel MPI that say where the program is, or start it in a debugger.
const ACTS_ON_PROGRAM: &str = "gdb gdb-ia gpath path tv";
/// The options that hpcshim interprets or rewrites. All other options only need to be skipped.
const INTERPRETED: &str = "genv env genvlist envlist envnone envexcl configfile";

/// The part of the command line that belongs to one program.
#[derive(Default)]
pub struct HydraSegment {
    /// The index of the segment's first argument.
    pub start: usize,
    pub options: Vec<HydraOption>,
    /// The index of the program. It cannot be relied on if there is an `unknown_option`.
    pub program: Option<usize>,
    /// The index of the first option that may or may not take the next argument as its value.
    pub unknown_option: Option<usize>,
    /// The index of the first option that is one of `ACTS_ON_PROGRAM`.
    pub option_acting_on_program: Option<usize>,
}

/// One option as it was given on the command line.
pub struct HydraOption {
    /// The option's name, in lower case and without its dashes.
    pub name: Word,
    /// The option's value, which is either attached with `=` or the next argument.
    pub value: Option<OptionValue>,
    /// The variable that the option sets, if it is `-genv` or `-env`.
    pub variable: Option<VariableOption>,
    /// The index of the option's last argument. It is `None` if it is not known whether the option
    /// takes the next argument as its value.
    last: Option<usize>,
}

pub struct OptionValue {
    pub text: Word,
    pub position: ValuePosition,
}

pub struct VariableOption {
    pub name: Word,
    pub value: Word,
    pub position: ValuePosition,
}

/// Splits mpiexec's arguments into segments, and parses the options of each segment.
pub fn read(words: &[Word]) -> Result<Vec<HydraSegment>, ParseError> {
    let (mut segments, mut index) = (Vec::new(), 0);
    while index < words.len() {
        let mut segment = HydraSegment { start: index, ..HydraSegment::default() };
        while let Some(option) = read_option(words, index) {
            // A flag written as `-flag=value` counts as unknown too, because MPICH then treats the
            // value as the next argument (`match_arg`).
            if option.last.is_none() || option.value.is_some() && option.name.is_one_of(FLAGS) {
                segment.unknown_option.get_or_insert(index);
            }
            if option.name.is_one_of(ACTS_ON_PROGRAM) {
                segment.option_acting_on_program.get_or_insert(index);
            }
            index = match option.last {
                Some(last) => last + 1,
                None => end_of_unknown(words, index)?,
            };
            segment.options.push(option);
        }
        segment.program = words.get(index).filter(|word| *word != b":").map(|_| index);
        index = end_of_segment(words, index) + 1;
        segments.push(segment);
    }
    Ok(segments)
}

fn end_of_segment(words: &[Word], from: usize) -> usize {
    from + words[from..].iter().take_while(|word| *word != b":").count()
}

/// Returns the index at which parsing continues after the unknown option at `index`.
///
/// The next argument could be the option's value or the program. That is an error only if a later
/// argument looks like one of `INTERPRETED`: it would have to be merged if it is an option of
/// mpiexec, but left alone if it is an argument of the program.
fn end_of_unknown(words: &[Word], index: usize) -> Result<usize, ParseError> {
    if words.get(index + 1).is_none_or(|next| next.starts_with(b"-")) {
        return Ok(index + 1);
    }
    let end = end_of_segment(words, index);
    let mut later = (index + 1..end).filter_map(|place| read_option(words, place));
    if later.any(|option| option.name.is_one_of(INTERPRETED)) {
        return Err(ParseError::UnknownOption(words[index].clone()));
    }
    Ok(end)
}

/// Parses the option at `index`, or returns `None` if that argument is not an option. Hydra accepts
/// any number of dashes and ignores case (lib/utils/args.c, `match_arg`).
pub fn read_option(words: &[Word], index: usize) -> Option<HydraOption> {
    let word = words.get(index).filter(|word| word.starts_with(b"-"))?;
    let typed = &word[word.iter().take_while(|&&byte| byte == b'-').count()..];
    let (name, attached) = typed.cut(b'=').map_or((typed, None), |(name, own)| (name, Some(own)));
    let name = name.to_ascii_lowercase();
    let mut option = HydraOption { name, value: None, variable: None, last: None };
    let value_at =
        |position: ValuePosition| OptionValue { text: position.of(words).to_vec(), position };
    if let Some(attached) = attached {
        (option.value, option.last) =
            (Some(value_at(ValuePosition::ending(words, index, attached))), Some(index));
    } else if option.name == b"pmi_args" {
        // An MPI program that was started on its own (a singleton) runs mpiexec with this option
        // and four values.
        option.last = Some((index + 4).min(words.len() - 1));
    } else if option.name.is_one_of(MAY_TAKE_LIBRARY) {
        let has_library = words.get(index + 1).is_some_and(|next| next.find(b".so").is_some());
        option.last = Some(index + usize::from(has_library));
    } else if option.name.is_one_of(FLAGS) {
        option.last = Some(index);
    } else if option.name.is_one_of(TAKES_VALUE) && index + 1 < words.len() {
        (option.value, option.last) =
            (Some(value_at(ValuePosition::whole(index + 1))), Some(index + 1));
    }
    if option.name.is_one_of("genv env")
        && let Some(variable) =
            option.value.as_ref().and_then(|first| read_variable(words, first.position))
    {
        (option.last, option.variable) = (Some(variable.position.index), Some(variable));
    }
    Some(option)
}

/// Parses the variable of a `-genv` or `-env` whose value starts at `first`. The forms `-genv A=1`,
/// `-genv A 1`, `-genv=A=1` and `-genv=A 1` are equivalent (`genv_fn`). Hydra rejects a name
/// without a value.
fn read_variable(words: &[Word], first: ValuePosition) -> Option<VariableOption> {
    let (name, position) = match first.of(words).cut(b'=') {
        Some((name, value)) => (name, ValuePosition::ending(words, first.index, value)),
        None if first.index + 1 < words.len() => {
            (first.of(words), ValuePosition::whole(first.index + 1))
        }
        None => return None,
    };
    Some(VariableOption { name: name.to_vec(), value: position.of(words).to_vec(), position })
}
