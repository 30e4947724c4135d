//! `[libraries]`: expands the paths, and validates that the dynamic loader will read them as they
//! are meant.

use std::fs;

use nix::unistd::{AccessFlags, access};

use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::disk::LIBRARY_DIRECTORIES;
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, PRELOAD};
use crate::base::source::Origin;
use crate::profile::{Expander, Located, Preload, PreloadSearch, Scope, Settings, Text};

/// The lists of `[libraries]` after expansion and validation. `Edits` turns them into edits of
/// variables or into options for the loader, depending on the scope.
#[derive(Default)]
pub struct ExpandedLibraries<'p> {
    pub path: Vec<LibraryEntry<'p>>,
    pub preload: Vec<LibraryEntry<'p>>,
    pub drop: Vec<Word>,
    /// The preloads whose paths are known, so that they can be checked. Only the loader can resolve
    /// a bare name, or a path with a token such as `$LIB`.
    pub preload_files: Vec<LibraryEntry<'p>>,
    /// One error for each preload that is missing or unusable on this machine.
    pub missing: Vec<Error>,
}

/// One directory for LD_LIBRARY_PATH, or one library for LD_PRELOAD.
#[derive(Clone)]
pub struct LibraryEntry<'p> {
    pub word: Word,
    pub at: Origin<'p>,
}

impl<'p> ExpandedLibraries<'p> {
    pub fn new(settings: &Settings<'p>, expander: &Expander) -> Result<Self> {
        let libraries = &settings.libraries;
        let mut expanded = Self::default();
        for text in &libraries.path {
            if let Some(directory) = directory(text, expander)? {
                expanded.path.push(LibraryEntry { word: directory, at: text.at });
            }
        }
        for item in &libraries.preload {
            expanded.add_preload(item, settings, expander)?;
        }
        for text in &libraries.drop {
            expanded.drop.push(expander.for_loader(text)?);
        }
        if let Some(Located { value: scope @ (Scope::Command | Scope::Job), at }) = libraries.scope
            && settings.remote.is_some()
        {
            let fix = "remove it: the remote host's jobs inherit the libraries";
            return Err(needs_local_files(&format!("scope = \"{}\"", scope.name()), at).fix(fix));
        }
        Ok(expanded)
    }

    #[inline(never)]
    fn add_preload(
        &mut self,
        item: &Preload<'p>,
        settings: &Settings,
        expander: &Expander,
    ) -> Result<()> {
        let is_local = settings.remote.is_none();
        let text = match item {
            Preload::File(text) => text,
            Preload::Search(search) if is_local => return self.add_searched(search, expander),
            Preload::Search(search) => {
                let fix = "write each library's full path";
                return Err(needs_local_files("{ dir, names }", search.at).fix(fix));
            }
        };
        let mut file = expander.for_loader(text)?;
        let is_path = file.contains(&b'/');
        if is_path {
            file = absolute_for_loader(file, text)?;
        }
        check_unsplit(PRELOAD, &file, text)?;
        if is_path && !has_loader_token(&file) {
            if is_local && let Err(error) = check_preload(&file) {
                self.missing.push(error.at(text.at));
            }
            self.preload_files.push(LibraryEntry { word: file.clone(), at: text.at });
        }
        if !file.is_empty() {
            self.preload.push(LibraryEntry { word: file, at: text.at });
        }
        Ok(())
    }

    fn add_searched(
        &mut self,
        search: &Located<'p, PreloadSearch<'p>>,
        expander: &Expander,
    ) -> Result<()> {
        let (Some(dir), names @ [_, ..]) = (&search.value.dir, search.value.names.as_slice())
        else {
            return Err(Error::new("a preload table needs both `dir` and `names`")
                .at(search.at)
                .fix("write { dir = \"/opt/ucx\", names = [\"libucp.so.0\"] }"));
        };
        let directory = expander.path(dir)?;
        for name in names {
            let file_name = expander.value(name)?;
            let file = find_library(&directory, &file_name).unwrap_or_else(|error| {
                self.missing.push(error.at(name.at));
                [&directory, &b"/"[..], &file_name].concat()
            });
            check_unsplit(PRELOAD, &file, dir)?;
            let entry = LibraryEntry { word: file, at: name.at };
            self.preload_files.push(entry.clone());
            self.preload.push(entry);
        }
        Ok(())
    }
}

/// Returns the expanded directories of `libraries.path`, skipping any that is invalid or empty.
pub fn directories(settings: &Settings, expander: &Expander) -> Vec<Word> {
    settings.libraries.path.iter().filter_map(|text| directory(text, expander).ok()?).collect()
}

/// Expands and validates one entry of `libraries.path`. Returns `None` if it expands to nothing.
pub fn directory(text: &Text, expander: &Expander) -> Result<Option<Word>> {
    let directory = absolute_for_loader(expander.for_loader(text)?, text)?;
    check_unsplit(LIBRARY_PATH, &directory, text)?;
    Ok(if directory.is_empty() { None } else { Some(directory) })
}

/// Makes a path absolute, unless it begins with `$ORIGIN`, which the loader itself expands.
fn absolute_for_loader(path: Word, text: &Text) -> Result<Word> {
    if path.starts_with(b"$ORIGIN") || path.starts_with(b"${ORIGIN}") {
        Ok(path)
    } else {
        text.absolute(path)
    }
}

/// Whether the path has a token that the dynamic loader expands: `$ORIGIN`, `$LIB` or `$PLATFORM`.
pub fn has_loader_token(path: &[u8]) -> bool {
    let tokens = ["ORIGIN", "{ORIGIN}", "LIB", "{LIB}", "PLATFORM", "{PLATFORM}"];
    path.fields(b'$')
        .skip(1)
        .any(|rest| tokens.iter().any(|token| rest.starts_with(token.as_bytes())))
}

/// Fails if `path` contains a character that the loader takes as a separator in the variable
/// `list`.
fn check_unsplit(list: &[u8], path: &[u8], text: &Text) -> Result<()> {
    let other = list::other_separator(list);
    let Some(&separator) = path.iter().find(|&&byte| byte == b':' || byte == other) else {
        return Ok(());
    };
    let cause = format!("the loader would split {} in two at '{}'", show(path), separator as char);
    let fix = "give each path as an item of its own in a list, \
        or use a symlink whose path lacks that character";
    Err(text.error(cause).fix(fix))
}

/// Fails unless the preload is a readable regular file. The loader would only print a warning, and
/// then run the program without the preload.
fn check_preload(file: &[u8]) -> Result<()> {
    let check = || {
        if !fs::metadata(file.as_path())?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        Ok(access(file, AccessFlags::R_OK)?)
    };
    check().map_err(|error| {
        Error::io("preload", file.as_path(), error)
            .fix("correct the path, or remove it from libraries.preload")
    })
}

fn find_library(directory: &[u8], name: &[u8]) -> Result<Word> {
    for below in [""].into_iter().chain(LIBRARY_DIRECTORIES) {
        let file = directory.as_path().join(below).join(name.as_path());
        // An empty `dir` would be the current directory.
        if !directory.is_empty() && file.is_file() {
            return match access(&file, AccessFlags::R_OK) {
                Ok(()) => Ok(path_bytes(&file).to_vec()),
                Err(errno) => Err(Error::io("preload", &file, errno).fix("make it readable")),
            };
        }
    }
    let (name, directory) = (show(name), show(directory));
    let cause = format!("cannot preload {name}: it is not in {directory}, nor in its lib or lib64");
    Err(Error::new(cause).fix("correct `dir` or the name"))
}

fn needs_local_files(what: &str, at: Origin) -> Error {
    Error::new(format!("{what} needs a look at the disk, which [remote] puts on another host"))
        .at(at)
}
