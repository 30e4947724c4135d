//! Puts the profile's `args_before_program` in front of each program of an mpirun call.

use super::segment::MpirunSegment;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, ProgramPrefix};
use crate::mpi::app_file::AppFile;

/// Adds the prefix to the app file if the call names one, and otherwise to the command line.
/// `app_file` is that file, with the segments on each of its lines.
pub fn add_prefix(
    prefix: &ProgramPrefix,
    (words, segments): (&[Word], &[MpirunSegment]),
    app_file: Option<(&AppFile, &[Vec<MpirunSegment>])>,
    mut patch: Patch,
    context: &ClientContext,
) -> Result<Patch> {
    let in_file = app_file.iter().flat_map(|(_, lines)| lines.iter().flatten());
    for segment in segments.iter().chain(in_file.clone()) {
        check_options(prefix, segment)?;
    }
    let Some((file, lines)) = app_file else {
        patch.append(patch_for(prefix, words, segments)?);
        return Ok(patch);
    };
    // Open MPI 4 ignores a program beside `--app`, and Open MPI 5 hands it the file's first line as
    // arguments. They also differ over a second `--app`.
    let file_count: usize = segments.iter().chain(in_file).map(|it| it.app_file_count).sum();
    if segments.len() > 1 || segments[0].program.is_some() || file_count > 1 {
        let why = "releases of Open MPI read --app beside another program or file differently";
        return Err(prefix.conflict(why, "put all the programs into one file"));
    }
    file.check_has_lines(prefix, "--app", words, context)?;
    // Open MPI 5 appends the file's first line to the command line, so an option's value on the
    // command line could be mistaken for that line's program.
    check_no_value_equals_prefix(prefix, words)?;
    let edits = file.lines.iter().zip(lines).map(|(words, line)| patch_for(prefix, words, line));
    file.add_prefix(prefix, edits, patch)
}

/// Returns the edits for the command line, or for one line of an app file.
fn patch_for(prefix: &ProgramPrefix, words: &[Word], segments: &[MpirunSegment]) -> Result<Patch> {
    let mut patch = Patch::default();
    for segment in segments {
        let Some(index) = segment.program else { continue };
        if !prefix.is_missing_from(&words[index..]) {
            continue;
        }
        if words[index].file_name() == b"java" {
            let why = "mpirun adds its class path and libraries only if java is the first word";
            return Err(prefix.conflict(why, "start java from a script that names them"));
        }
        check_no_value_equals_prefix(prefix, &words[segment.start..index])?;
        patch.insert(index, prefix.words.clone());
    }
    Ok(patch)
}

fn check_options(prefix: &ProgramPrefix, segment: &MpirunSegment) -> Result<()> {
    if let Some(option) = &segment.unknown_option {
        return Err(prefix.unknown_option(option));
    }
    let Some(option) = &segment.option_acting_on_program else { return Ok(()) };
    Err(prefix.option_acting_on_program(option))
}

/// Fails if an option's value equals the first word of the prefix. Open MPI 5 looks for the first
/// argument that equals the program's name, and would take that value for the program
/// (schizo_ompi.c, `parse_cli`).
fn check_no_value_equals_prefix(prefix: &ProgramPrefix, options: &[Word]) -> Result<()> {
    if !options.contains(&prefix.words[0]) {
        return Ok(());
    }
    let why = format!("mpirun would take the option value {} for it", show(&prefix.words[0]));
    Err(prefix.conflict(why, "spell that value in another way, such as with ./ in front"))
}
