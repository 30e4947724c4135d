//! The words of mpirun, which lone colons part into one segment for each program.

use crate::base::bytes::{Bytes, Word};
use crate::grammar::Spot;

/// Every other option takes one value, or two for a parameter.
const FLAGS: &str = "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous \
    d debug debug-daemons debug-daemons-file debug-devel disable-recovery do-not-launch \
    do-not-resolve dvm enable-instant-on-support enable-recovery fwd-environment fwd-mpirun-port \
    get-stack-traces index-argv-by-rank leave-session-attached merge-stderr-to-stdout \
    no-aggregate-help nolocal nooversubscribe noprefix novm output-proctable oversubscribe p \
    parsable parseable pernode preload-binary q quiet report-bindings \
    report-child-jobs-separately report-state-on-timeout s set-cwd-to-session-dir show-progress \
    soft stop-in-app stop-in-init stop-on-exec tag-output timestamp-output tv use-hwthread-cpus \
    use-regexp v verbose xml";
const SETS_PARAMETER: &str = "mca gmca omca gomca pmixmca gpmixmca prtemca";

/// Places count in the whole command line, or in the whole line of an app file.
#[derive(Default)]
pub struct Segment {
    pub start: usize,
    pub exports: Vec<Export>,
    /// The place of each parameter's name. Its value follows.
    pub parameters: Vec<usize>,
    /// The place of its name.
    pub app_file: Option<usize>,
    pub tune_files: Vec<Word>,
    pub asks_for_help: bool,
}

/// One `-x`.
pub struct Export {
    /// `NAME` or `NAME=VALUE`.
    pub item: Word,
    pub spot: Spot,
}

/// One option, with one dash or two.
pub enum Given {
    Help,
    Export(Export),
    /// Its name and its value follow.
    Parameter,
    AppFile,
    TuneFiles,
    OtherWithValue,
    OtherAlone,
}

pub fn read(words: &[Word]) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut start = 0;
    for own in words.split(|word| word == b":") {
        if !own.is_empty() {
            segments.push(Segment::read(&words[..start + own.len()], start));
        }
        start += own.len() + 1;
    }
    segments
}

impl Segment {
    /// `words` end where the segment does.
    fn read(words: &[Word], start: usize) -> Self {
        let mut segment = Self { start, ..Self::default() };
        let mut index = start;
        while let Some(given) = read_option(words, index) {
            let mut last = index + 1;
            match given {
                Given::Help => return Self { asks_for_help: true, ..segment },
                Given::Export(export) => {
                    last = export.spot.index;
                    segment.exports.push(export);
                }
                Given::Parameter => {
                    last = index + 2;
                    if last < words.len() {
                        segment.parameters.push(index + 1);
                    }
                }
                Given::AppFile => segment.app_file = Some(last),
                Given::TuneFiles => {
                    segment.tune_files.extend(words[last].fields(b',').map(<[u8]>::to_vec))
                }
                Given::OtherWithValue => {}
                Given::OtherAlone => last = index,
            }
            index = last + 1;
        }
        segment
    }
}

/// `None` where the options end.
pub fn read_option(words: &[Word], index: usize) -> Option<Given> {
    let word = words.get(index).filter(|word| *word != b"--")?;
    let name = word.strip_prefix(b"--").or(word.strip_prefix(b"-"))?;
    let export = |index, item: &[u8]| {
        Given::Export(Export { item: item.to_vec(), spot: Spot::ending(words, index, item) })
    };
    Some(match (name, words.get(index + 1)) {
        (b"h" | b"help" | b"V" | b"version", _) => Given::Help,
        (b"x", Some(item)) => export(index + 1, item),
        (b"app", Some(_)) => Given::AppFile,
        (b"tune", Some(_)) => Given::TuneFiles,
        _ if name.is_one_of(SETS_PARAMETER) => Given::Parameter,
        // Attached, as in `-xA=1` and `--x=A=1`. But `--xterm=0` is another option.
        ([b'x', item @ ..], _) if item.contains(&b'=') && !item.starts_with(b"term") => {
            export(index, item.strip_prefix(b"=").unwrap_or(item))
        }
        (_, Some(next)) if takes_value(name) && !next.starts_with(b"-") => Given::OtherWithValue,
        _ => Given::OtherAlone,
    })
}

fn takes_value(name: &[u8]) -> bool {
    !name.contains(&b'=') && !name.starts_with(b"display-") && !name.is_one_of(FLAGS)
}
