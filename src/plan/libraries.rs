//! `[libraries]`: paths that the loader will take as they are meant, as edits of its two lists.

use std::fs;

use nix::unistd::{AccessFlags, access};

use super::Environment;
use super::command_scope::Lists;
use super::edits::{Action, Edit, Edits};
use crate::base::bytes::{Bytes, Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::profile::{Expander, Origin, Preload, Settings, Text};

/// Under `scope = "command"`: what the loader is told instead of the variables.
pub(super) struct Private<'p> {
    at: Origin<'p>,
    path: ListEdit,
    preload: Vec<Word>,
}

impl<'p> Edits<'p> {
    pub(super) fn add_libraries(
        &mut self,
        settings: &'p Settings<'p>,
        expander: &Expander,
    ) -> Result<()> {
        let libraries = &settings.libraries;
        let mut path = Vec::with_capacity(libraries.path.len());
        for text in &libraries.path {
            path.extend(directory(text, expander)?);
        }
        let mut preload = Vec::new();
        for item in &libraries.preload {
            self.add_preload(item, settings.remote.is_some(), expander, &mut preload)?;
        }
        let remove = libraries
            .drop
            .iter()
            .map(|text| expander.for_loader(text))
            .collect::<Result<Vec<_>>>()?;

        let mut push = |name, edit: ListEdit, at: Option<Origin<'p>>| {
            self.list.extend(at.map(|at| Edit { name, action: Action::List(Box::new(edit)), at }));
        };
        let dropping = ListEdit { remove, ..ListEdit::default() };
        let drop_at = libraries.drop.first().map(|text| text.at);
        // The loader's --preload only adds, so even under the command scope a drop edits LD_PRELOAD.
        push(PRELOAD, dropping.clone(), drop_at);
        match libraries.command_scope {
            Some(at) if settings.remote.is_some() => {
                return Err(needs_far_disk("scope = \"command\"", at)
                    .fix("remove it: the far host's jobs inherit the libraries"));
            }
            Some(at) => {
                self.private =
                    Some(Private { at, path: ListEdit { front: path, ..dropping }, preload })
            }
            None => {
                push(LIBRARY_PATH, dropping, drop_at);
                push(
                    LIBRARY_PATH,
                    ListEdit { front: path, ..ListEdit::default() },
                    libraries.path.first().map(|text| text.at),
                );
                let preload_at = libraries.preload.first().map(|item| match item {
                    Preload::File(text) => text.at,
                    Preload::Search { at, .. } => *at,
                });
                push(PRELOAD, ListEdit { front: preload, ..ListEdit::default() }, preload_at);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn add_preload(
        &mut self,
        item: &'p Preload<'p>,
        is_remote: bool,
        expander: &Expander,
        preload: &mut Vec<Word>,
    ) -> Result<()> {
        match item {
            Preload::File(text) => {
                let mut file = expander.for_loader(text)?;
                if file.contains(&b'/') {
                    file = absolute_for_loader(file, expander)?;
                }
                check_unsplit(PRELOAD, &file, text)?;
                // The loader alone knows where a bare name, or a path with its tokens, leads.
                if file.contains(&b'/') && !has_loader_token(&file) {
                    if !is_remote {
                        check_preload(&file).map_err(|error| error.at(text.at))?;
                    }
                    self.preload_files.push((file.clone(), text.at));
                }
                preload.extend((!file.is_empty()).then_some(file));
            }
            Preload::Search { at, .. } if is_remote => {
                return Err(
                    needs_far_disk("{ dir, names }", *at).fix("write each library's full path")
                );
            }
            Preload::Search { dir: Some(dir), names, .. } if !names.is_empty() => {
                let directory = expander.path(dir)?;
                for name in names {
                    let file = find_library(&directory, &expander.value(name)?)
                        .map_err(|error| error.at(name.at))?;
                    check_unsplit(PRELOAD, &file, dir)?;
                    self.preload_files.push((file.clone(), name.at));
                    preload.push(file);
                }
            }
            Preload::Search { at, .. } => {
                return Err(Error::new("a preload table needs both `dir` and `names`")
                    .at(*at)
                    .fix("write { dir = \"/opt/ucx\", names = [\"libucp.so.0\"] }"));
            }
        }
        Ok(())
    }

    /// What the loader must be told under `scope = "command"`, unless that is nothing.
    pub fn for_loader(&self, env: &Environment) -> Option<(Lists, Origin<'p>)> {
        let private = self.private.as_ref()?;
        let library_path = private.path.apply(LIBRARY_PATH, env.get(LIBRARY_PATH));
        let is_needed = !private.preload.is_empty()
            || !private.path.front.is_empty()
            || library_path.as_deref() != env.get(LIBRARY_PATH);
        is_needed.then(|| {
            (
                Lists {
                    library_path: library_path.unwrap_or_default(),
                    preload: private.preload.join(&b':'),
                },
                private.at,
            )
        })
    }
}

/// The entries of `libraries.path` that can be used.
pub fn directories(settings: &Settings, expander: &Expander) -> Vec<Word> {
    settings.libraries.path.iter().filter_map(|text| directory(text, expander).ok()?).collect()
}

/// One entry of `libraries.path`, unless it expands to nothing.
pub fn directory(text: &Text, expander: &Expander) -> Result<Option<Word>> {
    let directory = absolute_for_loader(expander.for_loader(text)?, expander)?;
    check_unsplit(LIBRARY_PATH, &directory, text)?;
    Ok((!directory.is_empty()).then_some(directory))
}

fn absolute_for_loader(path: Word, expander: &Expander) -> Result<Word> {
    if path.starts_with(b"$ORIGIN") || path.starts_with(b"${ORIGIN}") {
        Ok(path)
    } else {
        expander.absolute(path)
    }
}

pub fn has_loader_token(path: &[u8]) -> bool {
    let tokens = ["ORIGIN", "{ORIGIN}", "LIB", "{LIB}", "PLATFORM", "{PLATFORM}"];
    path.fields(b'$')
        .skip(1)
        .any(|rest| tokens.iter().any(|token| rest.starts_with(token.as_bytes())))
}

fn check_unsplit(list: &[u8], path: &[u8], text: &Text) -> Result<()> {
    let other = list::other_separator(list);
    let Some(&separator) = path.iter().find(|&&byte| byte == b':' || byte == other) else {
        return Ok(());
    };
    Err(text
        .error(format!("the loader would split {} in two at '{}'", show(path), separator as char))
        .fix("give each path as an item of its own in a list, or use a symlink whose path lacks that character"))
}

/// The loader would only warn, and run the program with the old library.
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
    let candidates = ["", "lib", "lib64"]
        .into_iter()
        .map(|below| directory.as_path().join(below).join(name.as_path()));
    match candidates.filter(|_| !directory.is_empty()).find(|file| file.is_file()) {
        Some(file) => match access(&file, AccessFlags::R_OK) {
            Ok(()) => Ok(path_bytes(&file).to_vec()),
            Err(errno) => Err(Error::io("preload", &file, errno).fix("make it readable")),
        },
        None => Err(Error::new(format!(
            "cannot preload {}: it is not in {}, nor in its lib or lib64",
            show(name),
            show(directory)
        ))
        .fix("correct `dir` or the name")),
    }
}

fn needs_far_disk(what: &str, at: Origin) -> Error {
    Error::new(format!("{what} needs a look at the disk, which [remote] puts on another host"))
        .at(at)
}
