//! `scope = "command"`: the program is started by its dynamic loader, whose options give it the
//! libraries without a variable that its children would inherit.
//!
//! `scope = "job"` may need the loader for the opposite purpose. srun passes its own LD_PRELOAD to
//! the tasks, whatever `--export` says. So the variable is removed from srun's environment, and
//! srun gets the caller's preloads from the loader instead.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::elf::{self, Startup};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, ListEdit, PRELOAD};
use crate::policy::variables::Edit;
use crate::profile::Scope;

/// The libraries that only the command gets.
pub struct CommandLibraries {
    pub path: ListEdit,
    pub preload: Vec<Word>,
}

/// The values of the dynamic loader's `--library-path` and `--preload`. Both are lists that are
/// separated by colons.
pub struct LoaderOptions {
    pub scope: Scope,
    /// This option replaces LD_LIBRARY_PATH, so the list ends with the caller's own directories.
    pub library_path: Word,
    /// These libraries are loaded in addition to those of LD_PRELOAD.
    pub preload: Word,
}

impl CommandLibraries {
    /// Returns the options for the loader, or `None` if they would change nothing.
    #[inline(never)]
    pub fn loader_options(&self, env: &Environment) -> Option<LoaderOptions> {
        let inherited = env.get(LIBRARY_PATH);
        let library_path = self.path.apply(LIBRARY_PATH, inherited);
        let adds_nothing = self.preload.is_empty() && self.path.front.is_empty();
        if adds_nothing && library_path.as_deref() == inherited {
            return None;
        }
        Some(LoaderOptions {
            scope: Scope::Command,
            library_path: library_path.unwrap_or_default(),
            preload: self.preload.join(&b':'),
        })
    }
}

/// Removes from `env` the loader's variables that the job gets by value, and returns the options
/// with which the launcher itself still gets their libraries. Returns `None` if `env` has none of
/// those variables.
#[inline(never)]
pub fn withhold(for_job: &[Edit], env: &mut Environment) -> Option<LoaderOptions> {
    let overrides_jobs_value =
        |name: &[u8]| env.get(name).is_some() && for_job.iter().any(|edit| edit.name == name);
    let names: Vec<&[u8]> =
        [LIBRARY_PATH, PRELOAD].into_iter().filter(|name| overrides_jobs_value(name)).collect();
    let value = |name| env.get(name).unwrap_or_default().to_vec();
    let preload = if names.contains(&PRELOAD) { value(PRELOAD) } else { Word::new() };
    let options = LoaderOptions { scope: Scope::Job, library_path: value(LIBRARY_PATH), preload };
    names.iter().for_each(|&name| env.set(name, None));
    if names.is_empty() { None } else { Some(options) }
}

/// Returns the path of the program's dynamic loader, and the loader's `argv` up to the program's
/// own arguments.
#[inline(never)]
pub fn command(program: &[u8], argv0: &[u8], options: &LoaderOptions) -> Result<(Word, Vec<Word>)> {
    let refused = |what: &str, fix: &str| {
        Error::new(format!(
            "scope = \"{}\" needs the dynamic loader, but {} is {what}",
            options.scope.name(),
            show(program)
        ))
        .fix(format!("{fix}set libraries.scope = \"inherit\" for this command"))
    };
    let unreadable = |error| {
        Error::io("read", program.as_path(), error)
            .fix("make it readable, or use scope = \"inherit\"")
    };
    if fs::metadata(program.as_path()).map_err(unreadable)?.mode() & 0o6000 != 0 {
        return Err(refused("setuid or setgid, and would lose its rights", ""));
    }
    let loader = match elf::startup(program.as_path()).map_err(unreadable)? {
        Startup::Dynamic { loader } => loader,
        Startup::Static => return Err(refused("a static program", "")),
        Startup::NotElf => return Err(refused("a script", "name the program that it runs, or ")),
    };
    let [has_preload, has_argv0] = mentions(loader.as_path(), [b"--preload", b"--argv0"])
        .map_err(|error| Error::io("read the loader", loader.as_path(), error))?;

    let mut argv = vec![loader.clone(), b"--library-path".to_vec(), options.library_path.clone()];
    if !options.preload.is_empty() {
        if !has_preload {
            return Err(Error::new(format!(
                "the loader {} has no --preload, which came with glibc 2.30",
                show(&loader)
            ))
            .fix("use libraries.path instead, or libraries.scope = \"inherit\""));
        }
        argv.extend([b"--preload".to_vec(), options.preload.clone()]);
    }
    if has_argv0 {
        argv.extend([b"--argv0".to_vec(), argv0.to_vec()]);
    }
    // The loader derives $ORIGIN from this path as written, whereas a normal exec resolves symlinks
    // first. So the resolved path is passed. But without `--argv0` the path also becomes the
    // program's `argv[0]`, and keeping the program's name matters more.
    let real = program.as_path().canonicalize().map_err(unreadable)?;
    let keeps_name = has_argv0 || path_bytes(&real).file_name() == program.file_name();
    argv.push(if keeps_name { path_bytes(&real) } else { program }.to_vec());
    Ok((loader, argv))
}

/// Returns, for each option, whether the loader's file contains its name. Distributions backport
/// the loader's options, so this is more reliable than the version of glibc.
fn mentions<const N: usize>(loader: &Path, options: [&[u8]; N]) -> io::Result<[bool; N]> {
    const OVERLAP: usize = 16;
    let file = File::open(loader)?;
    let mut chunk = vec![0; 16 << 10];
    let mut found = [false; N];
    // The file is searched from its end, because the strings come after the code.
    let mut end = file.metadata()?.len();
    loop {
        let start = end.saturating_sub(chunk.len() as u64);
        let text = &mut chunk[..(end - start) as usize];
        file.read_exact_at(text, start)?;
        for (found, option) in found.iter_mut().zip(options) {
            *found = *found || text.find(option).is_some();
        }
        if start == 0 || found == [true; N] {
            return Ok(found);
        }
        end = start + OVERLAP as u64;
    }
}
