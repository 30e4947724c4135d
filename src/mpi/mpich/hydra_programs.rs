//! Puts the profile's `args_before_program` in front of each program of a call of Hydra.

use super::hydra_options::{self, HydraSegment};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, Prefix};
use crate::mpi::app_file::{self, AppFile, Dialect};

/// Adds the prefix to the command line, and to the file of `-configfile` if the call names one.
/// `config_file` is that file, with the segments on each of its lines.
pub fn add_prefix(
    prefix: &Prefix,
    (words, segments): (&[Word], &[HydraSegment]),
    config_file: Option<(&AppFile, &[Vec<HydraSegment>])>,
    mut patch: Patch,
    context: &ClientContext,
) -> Result<Patch> {
    patch.append(patch_for(prefix, words, segments)?);
    let Some((file, lines)) = config_file else {
        check_default_files(prefix, context)?;
        return Ok(patch);
    };
    // Hydra parses the file as a continuation of the command line's last segment. If that segment
    // has a program, the file's first program becomes one of its arguments
    // (mpiexec/get_parameters.c, `parse_args`).
    if segments.last().is_some_and(|segment| segment.program.is_some()) {
        let why = "Hydra joins the last program of the command line with the first of -configfile";
        return Err(prefix.conflict(why, "put all the programs into the file"));
    }
    if lines.is_empty() {
        let why = "the file of -configfile cannot be read, or is empty";
        return Err(prefix.conflict(why, app_file::FIX));
    }
    check_line_breaks(prefix, &file.lines, lines)?;
    let edits = file.lines.iter().zip(lines).map(|(words, line)| patch_for(prefix, words, line));
    file.rewrite(edits.collect::<Result<_>>()?, &mut patch)
        .map_err(|why| prefix.conflict(why, app_file::FIX))?;
    Ok(patch)
}

/// Returns the edits for the command line, or for one line of the file.
fn patch_for(prefix: &Prefix, words: &[Word], segments: &[HydraSegment]) -> Result<Patch> {
    let mut patch = Patch::default();
    for segment in segments {
        if let Some(index) = segment.unknown_option {
            return Err(prefix.unknown_option(&words[index]));
        }
        if let Some(index) = segment.program.filter(|&it| prefix.is_missing_from(&words[it..])) {
            patch.insert(index, prefix.words.clone());
        }
    }
    Ok(patch)
}

/// Fails if a line could be either a program or more arguments for the one above it. A line break
/// ends a program, except in MPICH 4.2.0 to 4.3.0 and in MVAPICH 4 (`process_config_token`).
fn check_line_breaks(
    prefix: &Prefix,
    lines: &[Vec<Word>],
    segments: &[Vec<HydraSegment>],
) -> Result<()> {
    let mut is_in_program = false;
    for (words, segments) in lines.iter().zip(segments) {
        if is_in_program && segments.first().is_some_and(|first| first.program == Some(0)) {
            let why = format!(
                "some releases of Hydra take {} in the file of -configfile for an argument of the \
                 line above",
                show(&words[0])
            );
            return Err(prefix.conflict(why, "end the line above with a :"));
        }
        is_in_program = segments.last().is_some_and(|last| last.program.is_some())
            && words.last().is_some_and(|word| word != b":");
    }
    Ok(())
}

/// Fails if one of Hydra's default configuration files names a program. Such a file is not named on
/// the command line, so hpcshim cannot give Hydra an edited copy of it.
fn check_default_files(prefix: &Prefix, context: &ClientContext) -> Result<()> {
    let mut files: Vec<Word> = vec![b"mpiexec.conf".to_vec()];
    files.extend(context.env.get_nonempty(b"HYDRA_CONFIG_FILE").map(<[u8]>::to_vec));
    if let Some(home) = context.env.get_nonempty(b"HOME") {
        files
            .extend([[home, b"/.mpiexec.hydra.conf"].concat(), [home, b"/.mpiexec.conf"].concat()]);
    }
    if let Some(installation) = context.program.and_then(|it| it.as_path().ancestors().nth(2)) {
        files.push(path_bytes(&installation.join("etc/mpiexec.hydra.conf")).to_vec());
    }
    let has_program = |line: &Vec<Word>| {
        hydra_options::read(line).is_ok_and(|it| it.iter().any(|it| it.program.is_some()))
    };
    for file in files {
        if Dialect::Hydra.lines(&context.read_options(&file)).iter().any(has_program) {
            let why = format!("Hydra may take a program from {}", show(&file));
            return Err(prefix.conflict(why, "name that file with -configfile"));
        }
    }
    Ok(())
}
