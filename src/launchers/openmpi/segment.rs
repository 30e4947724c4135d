//! The words of Open MPI's mpirun, 4 and 5.

use crate::base::bytes::{Bytes, Word};

/// Every other option takes one value, or two for a parameter.
const FLAGS: &str = "allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous d debug \
    debug-daemons debug-daemons-file debug-devel disable-recovery do-not-launch do-not-resolve dvm \
    enable-instant-on-support enable-recovery fwd-environment fwd-mpirun-port get-stack-traces \
    index-argv-by-rank leave-session-attached merge-stderr-to-stdout no-aggregate-help nolocal \
    nooversubscribe noprefix novm output-proctable oversubscribe p parsable parseable pernode \
    preload-binary q quiet report-bindings report-child-jobs-separately report-state-on-timeout s \
    set-cwd-to-session-dir show-progress soft stop-in-app stop-in-init stop-on-exec tag-output \
    timestamp-output tv use-hwthread-cpus use-regexp v verbose xml";

/// What stands between two lone colons, or on one line of an app file. Places count in `words`.
#[derive(Default)]
pub struct Segment<'w> {
    pub start: usize,
    /// Each `-x`'s value, with the place of the word that ends with it.
    pub exports: Vec<(usize, &'w [u8])>,
    /// The place of each parameter's name. Its value follows.
    pub parameters: Vec<usize>,
    pub app_file: Option<usize>,
    pub tune_files: Vec<&'w [u8]>,
    pub asks_for_help: bool,
}

pub fn read(words: &[Word]) -> Vec<Segment<'_>> {
    let mut start = 0;
    let mut segments = Vec::new();
    for own in words.split(|word| word == b":") {
        segments
            .extend((!own.is_empty()).then(|| Segment::read(&words[..start + own.len()], start)));
        start += own.len() + 1;
    }
    segments
}

impl<'w> Segment<'w> {
    fn read(words: &'w [Word], start: usize) -> Self {
        let mut segment = Self { start, ..Self::default() };
        let mut index = start;
        while let Some([b'-', name @ ..]) =
            words.get(index).filter(|word| *word != b"--").map(Word::as_slice)
        {
            let next = words.get(index + 1).map(Word::as_slice);
            index += match (name.strip_prefix(b"-").unwrap_or(name), next) {
                (b"h" | b"help" | b"V" | b"version", _) => {
                    return Self { asks_for_help: true, ..segment };
                }
                (b"x", Some(value)) => {
                    segment.exports.push((index + 1, value));
                    2
                }
                (
                    b"mca" | b"gmca" | b"omca" | b"gomca" | b"pmixmca" | b"gpmixmca" | b"prtemca",
                    _,
                ) => {
                    segment.parameters.extend((index + 2 < words.len()).then_some(index + 1));
                    3
                }
                (b"app", Some(_)) => {
                    segment.app_file = Some(index + 1);
                    2
                }
                (b"tune", Some(list)) => {
                    segment.tune_files.extend(list.fields(b','));
                    2
                }
                ([b'x', value @ ..], _) if value.contains(&b'=') && !value.starts_with(b"term") => {
                    segment.exports.push((index, value.strip_prefix(b"=").unwrap_or(value)));
                    1
                }
                (name, Some(next))
                    if !next.starts_with(b"-")
                        && !name.contains(&b'=')
                        && !name.starts_with(b"display-")
                        && !name.is_one_of(FLAGS) =>
                {
                    2
                }
                _ => 1,
            };
        }
        segment
    }
}
