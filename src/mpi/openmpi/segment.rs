//! Parses the command line of Open MPI's mpirun. Arguments that consist of a colon divide it into
//! segments, one for each program.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ParseError, ValuePosition};
use crate::mpi::app_file::Dialect;

// These lists come from the tables in schizo_ompi.c of Open MPI 4.1 and of PRRTE 3.0, which Open
// MPI 5 uses.
const FLAGS: &str = "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous \
    crdebug d debug debug-daemons debug-daemons-file debug-devel disable-recovery \
    display-allocation display-comm display-comm-finalize display-devel-allocation \
    display-devel-map display-diffable-map display-map do-not-launch do-not-resolve \
    enable-instant-on-support enable-recovery fwd-environment fwd-mpirun-port get-stack-traces \
    hetero-nodes index-argv-by-rank leave-session-attached merge-stderr-to-stdout \
    no-aggregate-help no-app-prefix nolocal nooversubscribe noprefix novm output-proctable \
    oversubscribe p parsable parseable pernode preload-binary q quiet report-bindings \
    report-child-jobs-separately report-state-on-timeout s set-cwd-to-session-dir set-sid \
    show-progress soft stop-in-app stop-in-init stop-on-exec system-server tag-output \
    timestamp-output tv use-hwthread-cpus use-regexp v verbose xml";
const TAKES_VALUE: &str = "H N add-host add-hostfile app-pmix-prefix arch bind-to bindto c \
    cartofile cf cpu-list cpu-set cpus-per-proc cpus-per-rank debugger default-hostfile display \
    file forward-signals gpu-support hnp host hostfile initial-errhandler keepalive launch-agent \
    machinefile map-by mapby max-restarts max-vm-size memory-alloc-kinds n np npernode npersocket \
    ompi-server output output-directory output-filename path personality pmix-prefix ppr prefix \
    preload-files pset rank-by rankby rankfile report-events report-pid report-uri rf rtos \
    runtime-options set-env spawn-timeout sstore-load stdin stream-buffering timeout tmpdir \
    unset-env wd wdir with-ft xml-file xterm";
/// The options that are flags in Open MPI 4.
const TAKES_VALUE_SINCE_5: &str = "display-topo dvm";
const SETS_PARAMETER: &str = "mca gmca omca gomca pmixmca gpmixmca prtemca";
const TAKES_TWO_VALUES: &str = "append-env prepend-env";
/// The options that copy the program's file, or say where it is.
const ACTS_ON_PROGRAM: &str = "path preload-binary s";
const NAMES_PARAMETER_FILES: &str = "tune am amca";
const ASKS_FOR_HELP: &str = "h help V version";

/// Returns the launcher's release, if it is known. It looks at files, so it is called only for an
/// option on which the releases disagree.
type Release<'r> = &'r dyn Fn() -> Option<Dialect>;

/// The options that hpcshim needs from one program's part of the command line. Indices refer to the
/// whole command line, or to the whole line of an app file, and not to the segment.
#[derive(Default)]
pub struct MpirunSegment {
    pub start: usize,
    pub exports: Vec<ExportOption>,
    /// The index of the name of each MCA parameter. The parameter's value is the next argument.
    pub parameters: Vec<usize>,
    /// The position of the file name given to `--app`.
    pub app_file: Option<ValuePosition>,
    pub app_file_count: usize,
    pub parameter_files: Vec<Word>,
    /// The index of the program. It cannot be relied on if there is an `unknown_option`.
    pub program: Option<usize>,
    /// The first option that may or may not take the next argument as its value.
    pub unknown_option: Option<Word>,
    /// The first option that is one of `ACTS_ON_PROGRAM`, as it was typed.
    pub option_acting_on_program: Option<Word>,
    pub asks_for_help: bool,
}

/// One `-x` option, which exports a variable to the program.
pub struct ExportOption {
    /// The option's value: `NAME` or `NAME=VALUE`.
    pub item: Word,
    pub position: ValuePosition,
}

/// One option as it was given on the command line, with either one dash or two.
pub enum MpirunOption {
    Help,
    Export(ValuePosition),
    /// An option such as `--mca`. The next two arguments are the parameter's name and value.
    Parameter,
    AppFile(ValuePosition),
    ParameterFiles(ValuePosition),
    /// One of `ACTS_ON_PROGRAM`, with the index of its last argument.
    ActsOnProgram(usize),
    /// An option that only needs to be skipped, with the index of its last argument.
    Other(usize),
    Unknown,
}

/// Splits mpirun's arguments into segments, and parses the options of each segment.
pub fn read(words: &[Word], release: Release) -> Result<Vec<MpirunSegment>, ParseError> {
    let mut segments = Vec::new();
    let mut start = 0;
    for own in words.split(|word| word == b":") {
        if !own.is_empty() {
            segments.push(MpirunSegment::read(&words[..start + own.len()], start, release)?);
        }
        start += own.len() + 1;
    }
    Ok(segments)
}

impl MpirunSegment {
    /// Parses the segment that begins at the index `start` and extends to the end of `words`.
    pub fn read(words: &[Word], start: usize, release: Release) -> Result<Self, ParseError> {
        let mut segment = Self { start, ..Self::default() };
        let mut index = start;
        while let Some(mut option) = read_option(words, index) {
            let name = words[index].strip_prefix(b"--").unwrap_or(&words[index][1..]);
            if name.is_one_of(TAKES_VALUE_SINCE_5)
                && let Some(release) = release()
            {
                option = MpirunOption::Other(index + usize::from(release == Dialect::OpenMpi5));
            }
            if matches!(option, MpirunOption::Unknown) {
                segment.unknown_option.get_or_insert_with(|| words[index].clone());
            }
            let last = match option {
                MpirunOption::Help => return Ok(Self { asks_for_help: true, ..segment }),
                MpirunOption::Export(position) => {
                    segment
                        .exports
                        .push(ExportOption { item: position.of(words).to_vec(), position });
                    position.index
                }
                MpirunOption::Parameter => {
                    if index + 2 < words.len() {
                        segment.parameters.push(index + 1);
                    }
                    index + 2
                }
                MpirunOption::AppFile(position) => {
                    segment.app_file_count += 1;
                    segment.app_file.insert(position).index
                }
                MpirunOption::ActsOnProgram(last) => {
                    segment.option_acting_on_program.get_or_insert_with(|| words[index].clone());
                    last
                }
                MpirunOption::ParameterFiles(position) => {
                    segment
                        .parameter_files
                        .extend(position.of(words).fields(b',').map(<[u8]>::to_vec));
                    position.index
                }
                MpirunOption::Other(last) => last,
                MpirunOption::Unknown
                    if words.get(index + 1).is_none_or(|next| next.starts_with(b"-")) =>
                {
                    index
                }
                // The next argument could be the option's value or the program. That is an error
                // only if a later argument would have to be merged if it is an option of mpirun,
                // but left alone if it is an argument of the program.
                MpirunOption::Unknown
                    if (index + 1..words.len()).any(|later| is_interpreted(words, later)) =>
                {
                    return Err(ParseError::UnknownOption(words[index].clone()));
                }
                MpirunOption::Unknown => return Ok(segment),
            };
            index = last + 1;
        }
        index += usize::from(words.get(index).is_some_and(|word| word == b"--"));
        segment.program = (index < words.len()).then_some(index);
        Ok(segment)
    }
}

/// Returns whether the argument at `index` looks like an option that hpcshim interprets.
fn is_interpreted(words: &[Word], index: usize) -> bool {
    !matches!(
        read_option(words, index),
        None | Some(
            MpirunOption::Help
                | MpirunOption::ActsOnProgram(_)
                | MpirunOption::Other(_)
                | MpirunOption::Unknown
        )
    )
}

/// Parses the option at `index`. Returns `None` if the options end there.
pub fn read_option(words: &[Word], index: usize) -> Option<MpirunOption> {
    let word = words.get(index).filter(|word| *word != b"--")?;
    let typed = word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?;
    let (typed_name, value) = match typed.cut(b'=') {
        Some((name, attached)) => (name, Some(ValuePosition::ending(words, index, attached))),
        None if index + 1 < words.len() => (typed, Some(ValuePosition::whole(index + 1))),
        None => (typed, None),
    };
    Some(match (full_name(typed_name), value) {
        (Some(b"x"), Some(position)) => MpirunOption::Export(position),
        (Some(b"app"), Some(position)) => MpirunOption::AppFile(position),
        (Some(name), Some(position)) if name.is_one_of(NAMES_PARAMETER_FILES) => {
            MpirunOption::ParameterFiles(position)
        }
        (Some(name), _) if name.is_one_of(ACTS_ON_PROGRAM) => {
            let value = value.filter(|_| name.is_one_of(TAKES_VALUE));
            MpirunOption::ActsOnProgram(value.map_or(index, |position| position.index))
        }
        // In Open MPI 5 the first of two values may be attached, as in `--mca=btl self`.
        (Some(name), Some(first))
            if name.is_one_of(TAKES_TWO_VALUES)
                || name.is_one_of(SETS_PARAMETER) && first.index == index =>
        {
            MpirunOption::Other(first.index + 1)
        }
        (Some(name), Some(position)) if name.is_one_of(TAKES_VALUE) => {
            MpirunOption::Other(position.index)
        }
        (Some(name), _) if name.is_one_of(SETS_PARAMETER) => MpirunOption::Parameter,
        (Some(name), _) if name.is_one_of(ASKS_FOR_HELP) => MpirunOption::Help,
        (Some(_), _) => MpirunOption::Other(index),
        // The value of `-x` may be attached directly, as in `-xA=1`.
        (None, _) if typed.starts_with(b"x") && typed.contains(&b'=') => {
            MpirunOption::Export(ValuePosition::ending(words, index, &typed[1..]))
        }
        (None, _) if typed.contains(&b'=') => MpirunOption::Other(index),
        (None, _) => read_short_options(&word[1..], index, value),
    })
}

/// Parses several short options in one argument, as in `-qn 2`, which only Open MPI 4 accepts. Only
/// the last of the `letters` may take a value.
fn read_short_options(letters: &[u8], index: usize, value: Option<ValuePosition>) -> MpirunOption {
    let flag_count = letters.iter().take_while(|letter| b"dqsv".contains(letter)).count();
    let (flags, rest) = letters.split_at(flag_count);
    let last = match (rest, value) {
        ([], _) if flag_count > 0 => index,
        (b"c" | b"n" | b"H" | b"N", Some(position)) => position.index,
        (b"x", Some(position)) if !flags.contains(&b's') => return MpirunOption::Export(position),
        _ => return MpirunOption::Unknown,
    };
    if flags.contains(&b's') {
        MpirunOption::ActsOnProgram(last)
    } else {
        MpirunOption::Other(last)
    }
}

/// Resolves an option's name, which may be abbreviated. Open MPI 5 accepts any unambiguous prefix,
/// such as `--oversub`.
fn full_name(typed: &[u8]) -> Option<&'static [u8]> {
    let tables = [
        FLAGS,
        TAKES_VALUE,
        TAKES_TWO_VALUES,
        SETS_PARAMETER,
        NAMES_PARAMETER_FILES,
        ASKS_FOR_HELP,
        "x app",
    ];
    let names = || tables.iter().flat_map(|table| table.as_bytes().words());
    if let Some(exact) = names().find(|name| *name == typed) {
        return Some(exact);
    }
    let mut longer = names().filter(|name| name.starts_with(typed));
    match (longer.next(), longer.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}
