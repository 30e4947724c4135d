//! One process's libraries, found in the order of glibc's loader.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::library::{Library, Place, Rule, State};
use super::object::Object;
use super::symbols::Symbols;
use super::system::System;
use crate::base::bytes::{Bytes, Word, path_bytes, show_path};
use crate::base::disk::real_directory;
use crate::base::error::{describe, is_absent};
use crate::base::list::{self, LIBRARY_PATH, PRELOAD};

/// No real chain of libraries is this long, and the tree is walked by recursion.
const MOST_DEPTH: usize = 100;
/// Its place in `Process::loaded`.
const PROGRAM: usize = 0;

/// The values of LD_LIBRARY_PATH and LD_PRELOAD, or of the options that stand for them.
pub struct LoaderLists {
    pub library_path: Word,
    pub preload: Word,
}

pub struct Loaded {
    name: Word,
    pub path: PathBuf,
    object: Rc<Object>,
    rule: Rule,
    /// The place of the one that first needed it.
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

/// One library's need of another.
struct Edge {
    library: Library,
    /// Its place in `loaded`, if this is the need for which it was loaded.
    place: Option<usize>,
}

/// What the loader makes of one file.
enum Attempt {
    Loads(Rc<Object>),
    Absent,
    /// It goes on to the next file, for this reason.
    PassedOver(String),
    /// It gives up at a file that it cannot understand.
    Broken(String),
}

impl<'s> Process<'s> {
    pub fn start(
        system: &'s System,
        program: &Path,
        object: Rc<Object>,
        lists: &'s LoaderLists,
    ) -> (Self, Library) {
        let mut process = Self { system, library_path: b"", loaded: Vec::new() };
        let mut preload: &[u8] = b"";
        // The loader ignores both variables for a setuid program.
        if !object.is_setuid {
            (process.library_path, preload) = (&lists.library_path, &lists.preload);
        }
        let name = path_bytes(program).file_name();
        let root = process.add(name, program.to_owned(), object.clone(), Rule::Program, None);
        process.loaded[PROGRAM].origin = real_directory(program).unwrap_or_default();

        let mut first = Vec::new();
        if let Some(loader) = &object.interpreter {
            first.push(process.need(loader, PROGRAM, Some(Rule::Interpreter)));
        }
        let is_dynamic = object.interpreter.is_some() || !object.needed.is_empty();
        if is_dynamic {
            for name in list::entries(PRELOAD, Some(preload)).chain(system.preload.words()) {
                first.push(process.need(name, PROGRAM, Some(Rule::Preload)));
            }
        }
        let root = process.complete(root, PROGRAM, first);
        (process, root)
    }

    /// dlopen(3), called by the library at `caller`.
    pub fn open(&mut self, name: &[u8], caller: usize) -> Library {
        let start = self.loaded.len();
        let shown_rule = if name.contains(&b'/') { Some(Rule::Opened) } else { None };
        let edge = self.need(name, caller, shown_rule);
        // From here on, the caller's RPATH no longer counts.
        for opened in &mut self.loaded[start..] {
            opened.parent = None;
        }
        self.complete(edge, start, Vec::new())
    }

    /// Loads, breadth first, all that the libraries from `start` on need, and returns the tree.
    /// `first` goes in front of the root's own needs.
    fn complete(&mut self, root: Edge, start: usize, mut first: Vec<Edge>) -> Library {
        // For each library from `start` on. Both lists grow until this one has caught up.
        let mut needs: Vec<Vec<Edge>> = Vec::new();
        while let Some(loaded) = self.loaded.get(start + needs.len()) {
            let (index, object) = (start + needs.len(), loaded.object.clone());
            let mut edges = std::mem::take(&mut first);
            for name in &object.needed {
                let mut edge = self.need(name, index, None);
                edge.library.missing_versions = self.missing_versions(&object, &edge.library);
                edges.push(edge);
            }
            needs.push(edges);
        }
        grow(root, start, &mut needs, 0)
    }

    /// A library that defines no versions at all is accepted for any.
    fn missing_versions(&self, needer: &Object, library: &Library) -> Vec<Word> {
        let Some(Ok(found)) = library.path().map(|path| self.system.object(path)) else {
            return Vec::new();
        };
        if found.defined_versions.is_empty() {
            return Vec::new();
        }
        let needed = needer.needed_versions.iter().filter(|need| need.library == library.name);
        let versions = needed.map(|need| &need.version);
        versions.filter(|version| !found.defined_versions.contains(version)).cloned().collect()
    }

    /// `shown_rule` replaces the rule of the search as the reason that is shown.
    fn need(&mut self, name: &[u8], by: usize, shown_rule: Option<Rule>) -> Edge {
        if let Some(known) = self.loaded.iter().find(|loaded| loaded.answers_to(name)) {
            return known.repeated(name);
        }
        let mut tried = Vec::new();
        for mut place in self.places(name, by) {
            for path in self.files_at(&place, name, by) {
                let object = match self.attempt(&path) {
                    Attempt::Loads(object) => object,
                    Attempt::Absent => continue,
                    Attempt::PassedOver(why) => {
                        place.note = Some(why);
                        continue;
                    }
                    Attempt::Broken(why) => return Edge::to(name, State::Broken { path, why }),
                };
                let is_same_file = |loaded: &&Loaded| loaded.object.identity == object.identity;
                return match self.loaded.iter().find(is_same_file) {
                    Some(known) => known.repeated(name),
                    None => {
                        self.add(name, path, object, shown_rule.unwrap_or(place.rule), Some(by))
                    }
                };
            }
            if place.rule == Rule::Named {
                place.rule = shown_rule.unwrap_or(Rule::Named);
            }
            tried.push(place);
        }
        Edge::to(name, State::Missing { tried })
    }

    fn attempt(&self, path: &Path) -> Attempt {
        let (file, architecture) = (show_path(path), self.loaded[PROGRAM].object.architecture);
        match self.system.object(path) {
            Ok(object) if object.architecture == architecture => Attempt::Loads(object),
            Ok(object) => Attempt::PassedOver(format!(
                "{file} is of the wrong architecture: {}, not {architecture}",
                object.architecture
            )),
            Err(error) if is_absent(&error) => Attempt::Absent,
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    || error.raw_os_error() == Some(nix::libc::ELOOP) =>
            {
                Attempt::PassedOver(format!("{file}: {}", describe(&error)))
            }
            Err(error) => Attempt::Broken(describe(&error)),
        }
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
        let library =
            Library::new(name, State::Found { path: path.clone(), rule, is_repeat: false });
        self.loaded.push(Loaded { name: name.to_vec(), path, object, rule, parent, origin });
        Edge { library, place: Some(self.loaded.len() - 1) }
    }

    /// Where the loader looks for `name`, in its order, as ld.so(8) gives it.
    fn places(&self, name: &[u8], by: usize) -> Vec<Place> {
        let (program, needer) = (&self.loaded[PROGRAM], &self.loaded[by]);
        let place = |rule, directory| Place { rule, directory, note: None };
        if name.contains(&b'/') {
            return vec![place(Rule::Named, self.expand(name, needer))];
        }
        let mut places = Vec::new();
        let mut add_list = |rule, list: &[u8], owner: &Loaded| {
            if list.is_empty() {
                return;
            }
            let other =
                if rule == Rule::LibraryPath { list::other_separator(LIBRARY_PATH) } else { b':' };
            for entry in list.split(|&byte| byte == b':' || byte == other) {
                let directory = if entry.is_empty() { b"." } else { entry };
                places.push(place(rule, self.expand(directory, owner)));
            }
        };
        if needer.object.runpath.is_none() {
            for owner in self.chain_of_needers(by) {
                add_list(Rule::Rpath, owner.object.rpath.as_deref().unwrap_or_default(), owner);
            }
        }
        add_list(Rule::LibraryPath, self.library_path, program);
        add_list(Rule::Runpath, needer.object.runpath.as_deref().unwrap_or_default(), needer);
        places.push(place(Rule::Cache, "/etc/ld.so.cache".into()));
        if !needer.object.skips_default_directories {
            for directory in &self.system.default_directories {
                places.push(place(Rule::Default, directory.clone()));
            }
        }
        places
    }

    /// The library at `start`, the one that needed it, and so on, and in any case the program.
    fn chain_of_needers(&self, start: usize) -> impl Iterator<Item = &Loaded> {
        let parent = |&index: &usize| self.loaded[index].parent;
        let mut chain: Vec<usize> = std::iter::successors(Some(start), parent).collect();
        if !chain.contains(&PROGRAM) {
            chain.push(PROGRAM);
        }
        chain.into_iter().map(|index| &self.loaded[index])
    }

    /// The files to try at one place.
    fn files_at(&self, place: &Place, name: &[u8], by: usize) -> Vec<PathBuf> {
        let system = self.system;
        match place.rule {
            Rule::Named => vec![place.directory.clone()],
            Rule::Cache => {
                let mut files = system.cache.get(name).cloned().unwrap_or_default();
                if self.loaded[by].object.skips_default_directories {
                    let defaults = &system.default_directories;
                    files.retain(|file| !defaults.iter().any(|default| file.starts_with(default)));
                }
                files
            }
            _ => {
                let directories = system.places_in(&place.directory);
                directories.iter().map(|directory| directory.join(name.as_path())).collect()
            }
        }
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`, with or without braces.
    fn expand(&self, path: &[u8], owner: &Loaded) -> PathBuf {
        let tokens = [
            ("ORIGIN", path_bytes(&owner.origin)),
            ("LIB", &self.system.lib),
            ("PLATFORM", &self.system.platform),
        ];
        let mut pieces = path.fields(b'$');
        let mut expanded = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let known =
                tokens.iter().find_map(|&(token, value)| Some([value, behind(token, piece)?]));
            expanded.extend(known.unwrap_or([b"$", piece]).concat());
        }
        expanded.as_path().components().collect()
    }
}

/// What follows `TOKEN` or `{TOKEN}` at the start of `text`. `$LIBS` is not `$LIB`.
fn behind<'t>(token: &str, text: &'t [u8]) -> Option<&'t [u8]> {
    match text.strip_prefix(token.as_bytes()) {
        Some([next, ..]) if next.is_ascii_alphanumeric() || *next == b'_' => None,
        Some(rest) => Some(rest),
        None => text.strip_prefix(format!("{{{token}}}").as_bytes()),
    }
}

impl Edge {
    /// One for which nothing was loaded.
    fn to(name: &[u8], state: State) -> Self {
        Self { library: Library::new(name, state), place: None }
    }
}

impl Loaded {
    fn answers_to(&self, name: &[u8]) -> bool {
        self.name == name && self.rule != Rule::Program
            || self.object.soname.as_deref() == Some(name)
    }

    fn repeated(&self, name: &[u8]) -> Edge {
        Edge::to(name, State::Found { path: self.path.clone(), rule: self.rule, is_repeat: true })
    }

    pub fn symbols(&self) -> Option<&Symbols> {
        self.object
            .symbols
            .get_or_init(|| Symbols::read(&self.path, self.object.binds_now))
            .as_ref()
    }

    /// Whether it is the library of that name, in any version.
    pub fn is(&self, stem: &str) -> bool {
        let name = self.object.soname.as_deref().unwrap_or(path_bytes(&self.path).file_name());
        name.strip_prefix(stem.as_bytes()).is_some_and(|rest| rest.starts_with(b".so"))
    }
}

/// Hangs each library's needs below the edge for which it was loaded.
fn grow(edge: Edge, start: usize, needs: &mut [Vec<Edge>], depth: usize) -> Library {
    let Edge { mut library, place } = edge;
    if let Some(place) = place
        && depth < MOST_DEPTH
    {
        let edges = std::mem::take(&mut needs[place - start]);
        library.needs = edges.into_iter().map(|edge| grow(edge, start, needs, depth + 1)).collect();
    }
    library
}
