//! Puts the profile's `args_before_program` in front of each program of a call of Hydra.

use super::config_file;
use super::hydra_options::{self, HydraSegment};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::Result;
use crate::grammar::{ClientContext, Patch, ProgramPrefix};
use crate::mpi::app_file::AppFile;

/// Adds the prefix to the command line, and to the file of `-configfile` if the call names one.
/// `config_file` is that file, with the segments on each of its lines.
pub fn add_prefix(
    prefix: &ProgramPrefix,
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
    file.check_has_lines(prefix, "-configfile", words, context)?;
    let edits = file.lines.iter().zip(lines).map(|(words, line)| patch_for(prefix, words, line));
    file.add_prefix(prefix, edits, patch)
}

/// Returns the edits for the command line, or for one line of the file.
fn patch_for(prefix: &ProgramPrefix, words: &[Word], segments: &[HydraSegment]) -> Result<Patch> {
    let mut patch = Patch::default();
    for segment in segments {
        if let Some(index) = segment.unknown_option {
            return Err(prefix.unknown_option(&words[index]));
        }
        if let Some(index) = segment.option_acting_on_program {
            return Err(prefix.option_acting_on_program(&words[index]));
        }
        if let Some(index) = segment.program.filter(|&it| prefix.is_missing_from(&words[it..])) {
            patch.insert(index, prefix.words.clone());
        }
    }
    Ok(patch)
}

/// Fails if one of Hydra's default configuration files names a program. Such a file is not named on
/// the command line, so hpcshim cannot give Hydra an edited copy of it.
fn check_default_files(prefix: &ProgramPrefix, context: &ClientContext) -> Result<()> {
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
        let text = context.read_options(&file);
        if !text.is_empty() && config_file::dialect(context).lines(&text).iter().any(has_program) {
            let why = format!("Hydra may take a program from {}", show(&file));
            return Err(prefix.conflict(why, "name that file with -configfile"));
        }
    }
    Ok(())
}
