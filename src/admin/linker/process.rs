//! One process's libraries, found in the order of glibc's loader.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::object::Object;
use super::{Library, Place, Rule, State, System};
use crate::base::bytes::{Bytes, Word, path_bytes, show_path};
use crate::base::disk::real_directory;
use crate::base::error::{describe, is_absent};
use crate::base::list::{self, LIBRARY_PATH, PRELOAD};

/// No real chain of libraries is this long, and the tree is walked by recursion.
const MOST_DEPTH: usize = 100;

pub struct Loaded {
    name: Word,
    pub path: PathBuf,
    pub object: Rc<Object>,
    rule: Rule,
    /// The one that first needed it.
    parent: Option<usize>,
    /// What `$ORIGIN` stands for in its own paths.
    origin: PathBuf,
}

pub struct Process<'s> {
    system: &'s System,
    library_path: &'s [u8],
    /// In the loader's order. The program is first.
    pub loaded: Vec<Loaded>,
}

/// A library, and its place in `loaded` if this is where it was first loaded.
type Edge = (Library, Option<usize>);

impl<'s> Process<'s> {
    pub fn start(
        system: &'s System,
        program: &Path,
        object: Rc<Object>,
        library_path: &'s [u8],
        preload: &[u8],
    ) -> (Self, Library) {
        // The loader ignores both variables for a setuid program.
        let (library_path, preload) =
            if object.is_setuid { (&b""[..], &b""[..]) } else { (library_path, preload) };
        let mut process = Self { system, library_path, loaded: Vec::new() };
        let name = path_bytes(program).file_name();
        let root = process.add(name, program.to_owned(), object.clone(), Rule::Program, None);
        process.loaded[0].origin = real_directory(program).unwrap_or_default();

        let mut first = Vec::new();
        first.extend(
            object
                .interpreter
                .iter()
                .map(|loader| process.need(loader, 0, Some(Rule::Interpreter))),
        );
        if object.interpreter.is_some() || !object.needed.is_empty() {
            for name in list::entries(PRELOAD, Some(preload)).chain(system.preload.words()) {
                first.push(process.need(name, 0, Some(Rule::Preload)));
            }
        }
        let root = process.complete(root, 0, first);
        (process, root)
    }

    /// dlopen(3), called by the library at `caller`.
    pub fn open(&mut self, name: &[u8], caller: usize) -> Library {
        let start = self.loaded.len();
        let edge = self.need(name, caller, name.contains(&b'/').then_some(Rule::Opened));
        // From here on, the caller's RPATH no longer counts.
        self.loaded[start..].iter_mut().for_each(|opened| opened.parent = None);
        self.complete(edge, start, Vec::new())
    }

    /// Loads, breadth first, all that the libraries from `start` on need, and returns the tree.
    fn complete(&mut self, root: Edge, start: usize, mut first: Vec<Edge>) -> Library {
        let mut needs: Vec<Vec<Edge>> = Vec::new();
        while let Some(loaded) = self.loaded.get(start + needs.len()) {
            let (index, object) = (start + needs.len(), loaded.object.clone());
            let mut edges = std::mem::take(&mut first);
            for name in &object.needed {
                let (mut library, place) = self.need(name, index, None);
                if let Some(found) = library
                    .path()
                    .and_then(|path| self.system.object(path).ok())
                    .filter(|found| !found.defined_versions.is_empty())
                {
                    let lacking = object.needed_versions.iter().filter(|(file, version)| {
                        file == name && !found.defined_versions.contains(version)
                    });
                    library.missing_versions =
                        lacking.map(|(_, version)| version.clone()).collect();
                }
                edges.push((library, place));
            }
            needs.push(edges);
        }
        grow(root, start, &mut needs, 0)
    }

    /// `rule` replaces the rule of the search as the reason that is shown.
    fn need(&mut self, name: &[u8], by: usize, rule: Option<Rule>) -> Edge {
        if let Some(known) = self.loaded.iter().find(|loaded| {
            loaded.name == name && loaded.rule != Rule::Program
                || loaded.object.soname.as_deref() == Some(name)
        }) {
            return known.repeated(name);
        }
        let architecture = self.loaded[0].object.architecture;
        let mut tried = Vec::new();
        for (found_by, directory, files) in self.candidates(name, by) {
            let mut note = None;
            for path in files {
                match self.system.object(&path) {
                    Ok(object) if object.architecture != architecture => {
                        note = Some(format!(
                            "{} is of the wrong architecture: {}, not {architecture}",
                            show_path(&path),
                            object.architecture
                        ))
                    }
                    Ok(object) => {
                        return match self
                            .loaded
                            .iter()
                            .find(|loaded| loaded.object.identity == object.identity)
                        {
                            Some(known) => known.repeated(name),
                            None => {
                                self.add(name, path, object, rule.unwrap_or(found_by), Some(by))
                            }
                        };
                    }
                    Err(error) if is_absent(&error) => {}
                    Err(error)
                        if error.kind() == ErrorKind::PermissionDenied
                            || error.raw_os_error() == Some(nix::libc::ELOOP) =>
                    {
                        note = Some(format!("{}: {}", show_path(&path), describe(&error)));
                    }
                    // The loader gives up at a file that it cannot understand.
                    Err(error) => {
                        return (
                            Library::new(name, State::Broken { path, why: describe(&error) }),
                            None,
                        );
                    }
                }
            }
            tried.push(Place {
                rule: rule.filter(|_| name.contains(&b'/')).unwrap_or(found_by),
                directory,
                note,
            });
        }
        (Library::new(name, State::Missing { tried }), None)
    }

    fn add(
        &mut self,
        name: &[u8],
        path: PathBuf,
        object: Rc<Object>,
        rule: Rule,
        parent: Option<usize>,
    ) -> Edge {
        let origin = path.parent().unwrap_or(&path).to_owned();
        self.loaded.push(Loaded {
            name: name.to_vec(),
            path: path.clone(),
            object,
            rule,
            parent,
            origin,
        });
        (
            Library::new(name, State::Found { path, rule, is_repeat: false }),
            Some(self.loaded.len() - 1),
        )
    }

    /// Each place to look, with the files to try there. A place is only looked at when it is reached.
    fn candidates(
        &self,
        name: &[u8],
        by: usize,
    ) -> impl Iterator<Item = (Rule, PathBuf, Vec<PathBuf>)> + use<'s> {
        let (program, needer) = (&self.loaded[0], &self.loaded[by]);
        let mut places: Vec<(Rule, PathBuf)> = Vec::new();
        let mut add = |rule, list: &[u8], separators: &[u8], owner: &Loaded| {
            let entries = list.split(|byte| separators.contains(byte)).filter(|_| !list.is_empty());
            places.extend(entries.map(|entry| {
                (rule, self.expand(if entry.is_empty() { b"." } else { entry }, owner))
            }));
        };
        if name.contains(&b'/') {
            add(Rule::Named, name, b"", needer);
        } else {
            let mut chain: Vec<usize> =
                std::iter::successors(Some(by), |&index| self.loaded[index].parent).collect();
            chain.extend((!chain.contains(&0)).then_some(0));
            for owner in chain
                .into_iter()
                .map(|index| &self.loaded[index])
                .filter(|_| needer.object.runpath.is_none())
            {
                add(Rule::Rpath, owner.object.rpath.as_deref().unwrap_or_default(), b":", owner);
            }
            add(
                Rule::LibraryPath,
                self.library_path,
                &[b':', list::other_separator(LIBRARY_PATH)],
                program,
            );
            add(Rule::Runpath, needer.object.runpath.as_deref().unwrap_or_default(), b":", needer);
            places.push((Rule::Cache, "/etc/ld.so.cache".into()));
        }
        let (system, name) = (self.system, name.to_vec());
        let skips_default = needer.object.skips_default_directories;
        places.extend(
            system
                .default_directories
                .iter()
                .filter(|_| !skips_default && !name.contains(&b'/'))
                .map(|directory| (Rule::Default, directory.clone())),
        );

        places.into_iter().map(move |(rule, place)| {
            let is_allowed = |path: &&PathBuf| {
                !skips_default
                    || !system
                        .default_directories
                        .iter()
                        .any(|directory| path.starts_with(directory))
            };
            let files = match rule {
                Rule::Named => vec![place.clone()],
                Rule::Cache => system
                    .cache
                    .get(&name)
                    .into_iter()
                    .flatten()
                    .filter(is_allowed)
                    .cloned()
                    .collect(),
                _ => system
                    .places_in(&place)
                    .iter()
                    .map(|directory| directory.join(name.as_path()))
                    .collect(),
            };
            (rule, place, files)
        })
    }

    fn expand(&self, path: &[u8], owner: &Loaded) -> PathBuf {
        let tokens = [
            ("ORIGIN", path_bytes(&owner.origin)),
            ("LIB", &self.system.lib),
            ("PLATFORM", &self.system.platform),
        ];
        let mut pieces = path.fields(b'$');
        let mut expanded = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let replaced = tokens.iter().find_map(|&(token, value)| {
                let bare = piece.strip_prefix(token.as_bytes()).filter(|rest| {
                    rest.first().is_none_or(|next| !next.is_ascii_alphanumeric() && *next != b'_')
                });
                Some([
                    value,
                    bare.or_else(|| piece.strip_prefix(format!("{{{token}}}").as_bytes()))?,
                ])
            });
            expanded.extend(replaced.unwrap_or([b"$", piece]).concat());
        }
        expanded.as_path().components().collect()
    }
}

impl Loaded {
    fn repeated(&self, name: &[u8]) -> Edge {
        (
            Library::new(
                name,
                State::Found { path: self.path.clone(), rule: self.rule, is_repeat: true },
            ),
            None,
        )
    }

    /// Whether it is the library of that name, in any version.
    pub fn is(&self, stem: &str) -> bool {
        let name = self.object.soname.as_deref().unwrap_or(path_bytes(&self.path).file_name());
        name.strip_prefix(stem.as_bytes()).is_some_and(|rest| rest.starts_with(b".so"))
    }
}

fn grow(
    (mut library, place): Edge,
    start: usize,
    needs: &mut [Vec<Edge>],
    depth: usize,
) -> Library {
    if let Some(place) = place.filter(|_| depth < MOST_DEPTH) {
        let edges = std::mem::take(&mut needs[place - start]);
        library.needs = edges.into_iter().map(|edge| grow(edge, start, needs, depth + 1)).collect();
    }
    library
}
