//! Reads the app file of Hydra's `-configfile`, whose format differs among the MPIs.

use super::hydra_options::{self, HydraSegment};
use crate::base::bytes::{Bytes, Word};
use crate::grammar::{ClientContext, ParseError, ValuePosition};
use crate::mpi::app_file::{AppFile, Dialect, Obstacle};

/// Returns the file whose name is at `name`, and the segments on each of its lines.
pub fn read(
    words: &[Word],
    name: ValuePosition,
    context: &ClientContext,
) -> Result<(AppFile, Vec<Vec<HydraSegment>>), ParseError> {
    let mut file = AppFile::read(words, name, dialect(context), context);
    if file.dialect == Dialect::Hydra && join_continued_lines(&mut file.lines) {
        let why = "only some releases of Hydra continue a line of -configfile behind a backslash";
        file.ambiguity = Some(Obstacle { why, fix: "join those lines" });
    }
    let segments: Vec<_> =
        file.lines.iter().map(|line| hydra_options::read(line)).collect::<Result<_, _>>()?;
    file.ambiguity = file.ambiguity.or_else(|| match file.dialect {
        Dialect::IntelHydra => odd_quotes(&file.spelled),
        _ => odd_comment(&file.lines, &segments).or(odd_line_break(&file.lines, &segments)),
    });
    Ok((file, segments))
}

/// Returns the launcher's dialect. Only Intel MPI installs hydra_bstrap_proxy.
pub fn dialect(context: &ClientContext) -> Dialect {
    match context.program.and_then(|mpiexec| mpiexec.as_path().canonicalize().ok()) {
        Some(real) if real.with_file_name("hydra_bstrap_proxy").exists() => Dialect::IntelHydra,
        _ => Dialect::Hydra,
    }
}

/// Joins each line whose last word is a backslash with the next, as MPICH 5 does and MVAPICH 4 does
/// not. Returns whether there was such a line.
fn join_continued_lines(lines: &mut Vec<Vec<Word>>) -> bool {
    let count = lines.len();
    lines.dedup_by(|next, line| {
        let is_continued = line.pop_if(|word| word == b"\\").is_some();
        if is_continued {
            line.append(next);
        }
        is_continued
    });
    lines.len() < count
}

/// Intel MPI drops a word that is only two quotes, and takes the rest of the line for one word if a
/// quote is not closed.
fn odd_quotes(spelled: &[Vec<Word>]) -> Option<Obstacle> {
    let is_odd = |word: &Word| {
        word.strip_prefix(b"\"").is_some_and(|rest| rest == b"\"" || !rest.contains(&b'"'))
    };
    let why = "the file of -configfile has a quotation that is empty or not closed";
    spelled.iter().flatten().any(is_odd).then(|| Obstacle::new(why))
}

/// MVAPICH ignores the rest of a line behind any `#`, and MPICH 5 does not. The programs are the
/// same either way only if the `#` is among the arguments of the file's last program.
fn odd_comment(lines: &[Vec<Word>], segments: &[Vec<HydraSegment>]) -> Option<Obstacle> {
    let (last, earlier) = lines.split_last()?;
    let last_program = segments.last()?.last().and_then(|segment| segment.program);
    let before_arguments = &last[..last_program.map_or(last.len(), |index| index + 1)];
    let mut words = earlier.iter().flatten().chain(before_arguments);
    words.any(|word| word.contains(&b'#')).then_some(Obstacle {
        why: "only some releases of Hydra take a # inside a line of -configfile for a comment",
        fix: "put each comment on a line of its own",
    })
}

/// A line break ends a program, except in MPICH 4.2.0 to 4.3.0 and in MVAPICH 4, to which it is
/// only a space (`process_config_token`). So it must not follow a program's words, or divide a
/// variable's name from its value.
fn odd_line_break(lines: &[Vec<Word>], segments: &[Vec<HydraSegment>]) -> Option<Obstacle> {
    for (pair, segments) in lines.windows(2).zip(segments) {
        let Some(segment) = segments.last() else { continue };
        if pair[0].last().into_iter().chain(pair[1].first()).any(|word| word == b":") {
            continue;
        }
        if segment.program.is_some() {
            return Some(Obstacle {
                why: "some releases of Hydra take a line of -configfile for more arguments of the \
                    program above it",
                fix: "end each line but the last with a space and a :",
            });
        }
        if segment
            .options
            .last()
            .is_some_and(|it| it.name.is_one_of("genv env") && it.variable.is_none())
        {
            let why = "a line of -configfile ends between a variable's name and its value";
            return Some(Obstacle { why, fix: "join those lines" });
        }
    }
    None
}
