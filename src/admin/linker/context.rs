//! The inputs of the search for plugins, and file access that records its failures.

use std::io;
use std::path::Path;

use super::library::PluginNeed;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::{Error, is_absent};

/// The facts about a call that decide which plugins its program opens.
///
/// `survey` creates one from the Plan and passes it to `plugins.rs` and `slurm_plugins.rs`. They
/// list directories and read configuration through it, so that a failure is reported and the survey
/// still continues.
pub struct PluginContext<'c> {
    /// The environment that the program would get.
    pub env: &'c Environment<'c>,
    pub program: &'c Path,
    /// The library that `submit.drmaa` names, if the program submits through DRMAA.
    pub drmaa_library: Option<&'c [u8]>,
    /// An error for each configuration file or plugin directory that could not be read.
    pub problems: Vec<Error>,
    /// Whether the process being modelled is an MPI rank that the program launches, and not the
    /// program itself.
    pub is_rank: bool,
}

/// A plugin's file, and how much the program depends on it.
pub struct PluginFile {
    /// A path, or a bare name for the loader to search for.
    pub name: Word,
    pub usage: PluginNeed,
}

impl PluginContext<'_> {
    /// Returns the sorted paths of the files in `directory` whose names satisfy `is_wanted`. A
    /// directory that does not exist counts as empty, and any other failure is added to `problems`.
    pub fn list(&mut self, directory: &Path, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Word> {
        let entries = match directory.read_dir() {
            Ok(entries) => entries,
            Err(error) => {
                if !is_absent(&error) {
                    let problem = Error::io("list the plugins in", directory, error);
                    self.problems.push(problem.fix("make the directory readable"));
                }
                return Vec::new();
            }
        };
        let paths = entries.filter_map(Result::ok).map(|entry| path_bytes(&entry.path()).to_vec());
        let mut paths: Vec<Word> = paths.filter(|path| is_wanted(path.file_name())).collect();
        paths.sort();
        paths
    }

    /// Returns the content of the file at `path`, which the environment variable `variable` names.
    /// If the file cannot be read, the error is added to `problems` and the content is empty.
    pub fn read(&mut self, path: &Path, variable: &str) -> Word {
        let content = match path.metadata() {
            Ok(metadata) if !metadata.is_file() => {
                Err(io::Error::other("it is not a regular file"))
            }
            _ => std::fs::read(path),
        };
        content.unwrap_or_else(|error| {
            let problem = Error::io(&format!("read {variable},"), path, error);
            self.problems.push(problem.fix(format!("set env.{variable} to the right file")));
            Word::new()
        })
    }
}
