//! `[env]` and `[libraries]`, expanded and checked, as edits of variables.

use std::fs;

use nix::unistd::{AccessFlags, access};

use super::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use super::loader::Lists;
use super::program::Wanted;
use super::{Environment, Reasons};
use crate::bytes::{Bytes, Word, path_bytes, show};
use crate::error::{Error, Result};
use crate::profile::{Change, Expander, Origin, Preload, Settings, Text, Variable};
use crate::sys::matches_pattern;

#[derive(Default)]
pub struct Edits<'p> {
    /// In the order in which they apply.
    pub list: Vec<Edit<'p>>,
    /// The preloads that are files, which a remote call checks on its host.
    pub preload_files: Vec<(Word, Origin<'p>)>,
    /// Under `scope = "command"`: what the loader is told instead of the variables.
    private: Option<Private<'p>>,
}

struct Private<'p> {
    at: Origin<'p>,
    path: ListEdit,
    preload: Vec<Word>,
}

pub struct Edit<'p> {
    /// A pattern under `Action::UnsetMatching`.
    pub name: &'p [u8],
    pub action: Action,
    pub at: Origin<'p>,
}

pub enum Action {
    Set(Word),
    Default(Word),
    Unset,
    UnsetMatching,
    List(Box<ListEdit>),
}

impl<'p> Edits<'p> {
    pub fn new(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        edits.list.reserve(settings.env.len() + 2);
        // Patterns come first, so that they never remove what the profile sets.
        let is_pattern = |variable: &&Variable| list::is_pattern(variable.name.bytes());
        for variable in settings.env.iter().filter(is_pattern) {
            edits.add_pattern(variable)?;
        }
        for variable in settings.env.iter().filter(|variable| !is_pattern(variable)) {
            edits.add_variable(variable, expander)?;
        }
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// No more than it takes to find the same program as without `HPCSHIM_BYPASS`.
    pub fn finding_only(
        settings: &'p Settings<'p>,
        expander: &Expander,
        wanted: &Wanted,
    ) -> Result<Self> {
        let mut edits = Self::default();
        if let Some(path) = settings.env.iter().find(|variable| variable.name.text == "PATH")
            && wanted.searches_path
        {
            edits.add_variable(path, expander)?;
        }
        Ok(edits)
    }

    fn add_pattern(&mut self, Variable { name, change }: &'p Variable<'p>) -> Result<()> {
        if !matches!(change, Change::Unset) {
            let cause =
                format!("{} is a pattern, and a pattern can only unset", show(name.bytes()));
            return Err(name.error(cause).fix("give it the value false, or name one variable"));
        }
        self.list.push(Edit { name: name.bytes(), action: Action::UnsetMatching, at: name.at });
        Ok(())
    }

    fn add_variable(&mut self, variable: &'p Variable<'p>, expander: &Expander) -> Result<()> {
        let (name, at) = (variable.name.bytes(), variable.name.at);
        let is_loader_list = list::is_loader_list(name);
        let expand =
            |text| if is_loader_list { expander.for_loader(text) } else { expander.value(text) };
        let whole = |text| {
            let value = expand(text)?;
            Ok::<_, Error>(if is_loader_list {
                list::entries(name, Some(&value)).collect::<Vec<_>>().join(&b':')
            } else {
                value
            })
        };
        let entries = |texts: &'p [Text<'p>]| {
            let mut entries = Vec::with_capacity(texts.len());
            for text in texts {
                let value = expand(text)?;
                entries.extend(
                    list::entries(name, Some(&value))
                        .filter(|entry| !entry.is_empty())
                        .map(<[u8]>::to_vec),
                );
            }
            Ok::<_, Error>(entries)
        };
        let mut push = |action| self.list.push(Edit { name, action, at });
        match &variable.change {
            Change::Unset => push(Action::Unset),
            Change::Set(text) => match whole(text)? {
                value if value.is_empty() && is_loader_list => push(Action::Unset),
                value => push(Action::Set(value)),
            },
            Change::Edit(edit) => {
                if let Some(text) = &edit.default {
                    push(Action::Default(whole(text)?));
                }
                let list = ListEdit {
                    front: entries(&edit.prepend)?,
                    back: entries(&edit.append)?,
                    remove: entries(&edit.remove)?,
                };
                if list != ListEdit::default() {
                    push(Action::List(Box::new(list)));
                }
            }
        }
        Ok(())
    }

    fn add_libraries(&mut self, settings: &'p Settings<'p>, expander: &Expander) -> Result<()> {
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

    /// On a repeat, whole values stay as they are: one such as `"$X -v"` would grow each time.
    pub fn apply(&self, env: &mut Environment<'p>, is_repeat: bool, reasons: &mut Reasons<'p>) {
        for &Edit { name, ref action, at } in &self.list {
            match action {
                Action::Set(_) if is_repeat && env.get(name).is_some() => continue,
                Action::Set(value) => env.set(name, Some(value.clone())),
                Action::Default(_) if env.get(name).is_some() => continue,
                Action::Default(value) => env.set(name, Some(value.clone())),
                Action::Unset => env.set(name, None),
                Action::UnsetMatching => {
                    for matched in
                        env.inherited_names().filter(|candidate| matches_pattern(name, candidate))
                    {
                        env.set(matched, None);
                        reasons.add(Some(at), show(matched), || {
                            format!("is unset by the pattern {}", show(name))
                        });
                    }
                    continue;
                }
                Action::List(edit) => {
                    let edited = edit.apply(name, env.get(name));
                    if edited.as_deref() == env.get(name) {
                        continue;
                    }
                    env.set(name, edited);
                }
            }
            reasons.add(Some(at), show(name), || action.describe());
        }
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

impl Action {
    /// Whether the variable has a value from the profile afterwards, or may have.
    pub fn sets(&self) -> bool {
        match self {
            Self::Set(_) | Self::Default(_) => true,
            Self::Unset | Self::UnsetMatching => false,
            Self::List(edit) => !edit.front.is_empty() || !edit.back.is_empty(),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Set(_) => "is set".into(),
            Self::Default(_) => "gets its default".into(),
            Self::Unset | Self::UnsetMatching => "is unset".into(),
            Self::List(edit) => {
                let parts = [
                    ("begins with", &edit.front),
                    ("ends with", &edit.back),
                    ("loses", &edit.remove),
                ];
                let parts = parts.iter().filter(|(_, entries)| !entries.is_empty());
                let parts: Vec<_> = parts
                    .map(|(verb, entries)| format!("{verb} {}", show(&entries.join(&b':'))))
                    .collect();
                parts.join(", and ")
            }
        }
    }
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
    match candidates.into_iter().find(|file| !directory.is_empty() && file.is_file()) {
        Some(file) => check_preload(path_bytes(&file)).map(|()| path_bytes(&file).to_vec()),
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
