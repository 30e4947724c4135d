//! What the search for plugins knows, and the files that it could not read.

use std::io;
use std::path::Path;

use super::library::Usage;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::{Error, is_absent};

pub struct Context<'c> {
    pub env: &'c Environment<'c>,
    pub program: &'c Path,
    /// The one that `submit.drmaa` names, if the program submits through it.
    pub drmaa_library: Option<&'c [u8]>,
    pub problems: Vec<Error>,
    /// Whether this is a process that the program launches, and not the program itself.
    pub is_rank: bool,
}

pub struct PluginFile {
    /// A path, or a name for the loader to look for.
    pub name: Word,
    pub usage: Usage,
}

impl Context<'_> {
    /// The paths of a directory's files, sorted. One that is absent has none.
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

    /// The file that a variable names.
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
