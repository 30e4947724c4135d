//! `scope = "command"`: the program is started by its dynamic loader, whose options give it the
//! libraries without a variable that its children would inherit.
//!
//! `scope = "job"` may need the same the other way round. srun hands its own LD_PRELOAD to the
//! tasks, whatever `--export` says, so it must get the caller's from the loader instead.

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

/// The loader's options, both with colons.
pub struct LoaderOptions {
    pub scope: Scope,
    /// Replaces LD_LIBRARY_PATH, and so ends with the caller's.
    pub library_path: Word,
    /// Adds to LD_PRELOAD.
    pub preload: Word,
}

impl CommandLibraries {
    /// What the loader must be told, unless that is nothing.
    pub fn lists(&self, env: &Environment) -> Option<LoaderOptions> {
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

/// Takes the variables that the job gets by value out of `env`, for the loader to give the
/// launcher.
/// `None` if it has none of them.
pub fn withhold(for_job: &[Edit], env: &mut Environment) -> Option<LoaderOptions> {
    let is_in_the_way =
        |name: &[u8]| env.get(name).is_some() && for_job.iter().any(|edit| edit.name == name);
    let names: Vec<&[u8]> =
        [LIBRARY_PATH, PRELOAD].into_iter().filter(|name| is_in_the_way(name)).collect();
    let value = |name| env.get(name).unwrap_or_default().to_vec();
    let preload = if names.contains(&PRELOAD) { value(PRELOAD) } else { Word::new() };
    let lists = LoaderOptions { scope: Scope::Job, library_path: value(LIBRARY_PATH), preload };
    names.iter().for_each(|&name| env.set(name, None));
    if names.is_empty() { None } else { Some(lists) }
}

/// The loader's path, and its `argv` up to the program's own arguments.
#[inline(never)]
pub fn command(program: &[u8], argv0: &[u8], lists: &LoaderOptions) -> Result<(Word, Vec<Word>)> {
    let refused = |what: &str, fix: &str| {
        Error::new(format!(
            "scope = \"{}\" needs the dynamic loader, but {} is {what}",
            lists.scope.name(),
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

    let mut argv = vec![loader.clone(), b"--library-path".to_vec(), lists.library_path.clone()];
    if !lists.preload.is_empty() {
        if !has_preload {
            return Err(Error::new(format!(
                "the loader {} has no --preload, which came with glibc 2.30",
                show(&loader)
            ))
            .fix("use libraries.path instead, or libraries.scope = \"inherit\""));
        }
        argv.extend([b"--preload".to_vec(), lists.preload.clone()]);
    }
    if has_argv0 {
        argv.extend([b"--argv0".to_vec(), argv0.to_vec()]);
    }
    // The loader takes $ORIGIN from this path as written, where the kernel's has links resolved.
    // Without --argv0 it is also the name that the program sees, which matters more.
    let real = program.as_path().canonicalize().map_err(unreadable)?;
    let keeps_name = has_argv0 || path_bytes(&real).file_name() == program.file_name();
    argv.push(if keeps_name { path_bytes(&real) } else { program }.to_vec());
    Ok((loader, argv))
}

/// Distributions backport the loader's options, so its text says more than its version.
fn mentions<const N: usize>(loader: &Path, options: [&[u8]; N]) -> io::Result<[bool; N]> {
    const OVERLAP: usize = 16;
    let file = File::open(loader)?;
    let mut chunk = vec![0; 16 << 10];
    let mut found = [false; N];
    // From the end, because the strings follow the code.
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
