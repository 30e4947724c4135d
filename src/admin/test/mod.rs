//! `test`: evaluates each case in the given files, and compares the result with what the case
//! expects. Nothing is submitted, and no fact comes from the user who runs the command.

pub mod case;
mod judge;
mod report;
mod result;
mod source;

use std::path::{Path, PathBuf};

use super::cli::Format;
use super::output::Report;
use super::paths::absolute;
use crate::base::bytes::show_path;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::profile::parse_with_keys;
use case::Case;
use result::Coverage;

pub fn report(mut profile: Source, paths: &[PathBuf], format: Format) -> Result<Report> {
    // Running a hook changes to the case's directory, which would break a relative path.
    profile.path = absolute(&profile.path)?;
    let sources = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    let roots = sources.iter().map(|source| parse_with_keys(source, case::FILE));
    let roots = roots.collect::<Result<Vec<_>>>()?;
    let mut cases = Vec::new();
    for (source, root) in sources.iter().zip(&roots) {
        cases.append(&mut Case::all_in(source, root)?);
    }
    if cases.is_empty() {
        let fix = "add a [[test]] with a `name` and a `run`, such as \"sbatch job.sh\"";
        return Err(Error::new("there is no case to run").fix(fix));
    }

    let mut coverage = Coverage::default();
    let results = cases.iter().map(|case| judge::run(case, &profile, &mut coverage));
    let results = results.collect::<Result<Vec<_>>>()?;
    let print = if format.json { report::json } else { report::text };
    let is_fine = results.iter().all(|result| result.has_passed());
    Ok(Report { is_fine, ..print(&results, &coverage.unreached()) })
}

fn read(path: &Path) -> Result<Source> {
    Source::read_as("file of cases", &absolute(path)?)?.ok_or_else(|| {
        Error::new(format!("the file of cases {} does not exist", show_path(path)))
            .fix("name a TOML file that has a [[test]] for each case")
    })
}
