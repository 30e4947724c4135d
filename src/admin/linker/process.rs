//! Simulates how glibc's dynamic loader finds and loads the libraries of one process.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::library::{Library, LoadReason, SearchPlace, State};
use super::object::Object;
use super::symbols::Symbols;
use super::system::System;
use crate::base::bytes::{Bytes, Word, path_bytes, show_path};
use crate::base::disk::real_directory;
use crate::base::error::{describe, is_absent};
use crate::base::list::{self, LIBRARY_PATH, PRELOAD};

/// The maximum depth of the dependency tree, which is limited because the tree is walked
/// recursively. No real chain of libraries is this long.
const MAX_DEPTH: usize = 100;
/// The index of the program itself in `LinkedProcess::loaded`.
pub const PROGRAM: usize = 0;

/// The values of LD_LIBRARY_PATH and LD_PRELOAD, or of the loader's equivalent options.
pub struct LoaderLists {
    pub library_path: Word,
    pub preload: Word,
}

/// The program or a library, once it has been loaded into a simulated `LinkedProcess`.
pub struct LoadedObject {
    /// The name by which the object was first requested.
    name: Word,
    pub path: PathBuf,
    object: Rc<Object>,
    reason: LoadReason,
    /// The index in `LinkedProcess::loaded` of the object that first needed this one. It is `None`
    /// for the program and for a library that was opened with dlopen(3).
    parent: Option<usize>,
    /// The directory to which `$ORIGIN` expands in this object's own paths.
    origin: PathBuf,
}

/// A simulated process: the objects loaded so far, and the state needed to find more.
///
/// `survey.rs` starts one for a program, and then opens the program's plugins in it. Both steps
/// return a `Library` tree that records what was found and why.
pub struct LinkedProcess<'s> {
    system: &'s System,
    library_path: &'s [u8],
    /// The loaded objects in the order in which the loader loads them. The program is first.
    pub loaded: Vec<LoadedObject>,
}

/// One dependency on a library, with the result of resolving it.
struct Edge {
    library: Library,
    /// The library's index in `LinkedProcess::loaded`, if this dependency is the one that caused it
    /// to be loaded.
    index: Option<usize>,
}

/// The outcome when the loader tries one candidate file.
enum LoadOutcome {
    Loads(Rc<Object>),
    Absent,
    /// The loader skips the file for the given reason, and continues its search.
    Skipped(String),
    /// The loader cannot parse the file for the given reason, and abandons its search.
    Broken(String),
}

impl<'s> LinkedProcess<'s> {
    /// Simulates the start of `program`: loads its interpreter, the preloads and all dependencies.
    /// Returns the process and the program's dependency tree.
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
        let root = process.add(name, program.to_owned(), object.clone(), LoadReason::Program, None);
        process.loaded[PROGRAM].origin = real_directory(program).unwrap_or_default();

        let mut first = Vec::new();
        if let Some(loader) = &object.interpreter {
            first.push(process.resolve(loader, PROGRAM, Some(LoadReason::Interpreter)));
        }
        let is_dynamic = object.interpreter.is_some() || !object.needed.is_empty();
        if is_dynamic {
            for name in list::entries(PRELOAD, Some(preload)).chain(system.preload.words()) {
                first.push(process.resolve(name, PROGRAM, Some(LoadReason::Preload)));
            }
        }
        let root = process.load_dependencies(root, PROGRAM, first);
        (process, root)
    }

    /// Simulates a call of dlopen(3) by the object at index `caller`, and returns the dependency
    /// tree of the opened library.
    pub fn open(&mut self, name: &[u8], caller: usize) -> Library {
        let start = self.loaded.len();
        let shown_reason = if name.contains(&b'/') { Some(LoadReason::Opened) } else { None };
        let edge = self.resolve(name, caller, shown_reason);
        // The caller's RPATH applies to finding the opened library, but not to finding that
        // library's own dependencies.
        for opened in &mut self.loaded[start..] {
            opened.parent = None;
        }
        self.load_dependencies(edge, start, Vec::new())
    }

    /// Loads, breadth first, all dependencies of the objects from index `start` on, and returns the
    /// tree below `root`. The edges in `first` go before the root's own dependencies.
    fn load_dependencies(&mut self, root: Edge, start: usize, mut first: Vec<Edge>) -> Library {
        // `needs[i]` lists the dependencies of `loaded[start + i]`. Resolving them can add to
        // `loaded`, so the loop runs until `needs` has caught up.
        let mut needs: Vec<Vec<Edge>> = Vec::new();
        while let Some(loaded) = self.loaded.get(start + needs.len()) {
            let (index, object) = (start + needs.len(), loaded.object.clone());
            let mut edges = std::mem::take(&mut first);
            for name in &object.needed {
                let mut edge = self.resolve(name, index, None);
                edge.library.missing_versions = self.missing_versions(&object, &edge.library);
                edges.push(edge);
            }
            needs.push(edges);
        }
        build_tree(root, start, &mut needs, 0)
    }

    /// Returns the symbol versions that `needer` requires from `library`, and that the copy found
    /// does not define. A library that defines no versions at all satisfies any requirement.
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

    /// Resolves the library `name` for the object at index `by`, and loads it unless it is already
    /// loaded. If `shown_reason` is given, it is reported as the reason for loading the library,
    /// instead of the step of the search that found it.
    fn resolve(&mut self, name: &[u8], by: usize, shown_reason: Option<LoadReason>) -> Edge {
        if let Some(known) = self.loaded.iter().find(|loaded| loaded.has_name(name)) {
            return known.repeat_edge(name);
        }
        let mut tried = Vec::new();
        for mut place in self.places(name, by) {
            for path in self.files_at(&place, name, by) {
                let object = match self.try_file(&path) {
                    LoadOutcome::Loads(object) => object,
                    LoadOutcome::Absent => continue,
                    LoadOutcome::Skipped(why) => {
                        place.note = Some(why);
                        continue;
                    }
                    LoadOutcome::Broken(why) => {
                        return Edge::without_loading(name, State::Broken { path, why });
                    }
                };
                let is_same_file =
                    |loaded: &&LoadedObject| loaded.object.identity == object.identity;
                return match self.loaded.iter().find(is_same_file) {
                    Some(known) => known.repeat_edge(name),
                    None => {
                        self.add(name, path, object, shown_reason.unwrap_or(place.reason), Some(by))
                    }
                };
            }
            if place.reason == LoadReason::Named {
                place.reason = shown_reason.unwrap_or(LoadReason::Named);
            }
            tried.push(place);
        }
        Edge::without_loading(name, State::Missing { tried })
    }

    /// Determines what the loader would do with the candidate file at `path`.
    fn try_file(&self, path: &Path) -> LoadOutcome {
        let (file, architecture) = (show_path(path), self.loaded[PROGRAM].object.architecture);
        match self.system.object(path) {
            Ok(object) if object.architecture == architecture => LoadOutcome::Loads(object),
            Ok(object) => LoadOutcome::Skipped(format!(
                "{file} is of the wrong architecture: {}, not {architecture}",
                object.architecture
            )),
            Err(error) if is_absent(&error) => LoadOutcome::Absent,
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    || error.raw_os_error() == Some(nix::libc::ELOOP) =>
            {
                LoadOutcome::Skipped(format!("{file}: {}", describe(&error)))
            }
            Err(error) => LoadOutcome::Broken(describe(&error)),
        }
    }

    /// Appends an object to `loaded`, and returns the edge that leads to it.
    fn add(
        &mut self,
        name: &[u8],
        path: PathBuf,
        object: Rc<Object>,
        reason: LoadReason,
        parent: Option<usize>,
    ) -> Edge {
        let origin = path.parent().unwrap_or(&path).to_owned();
        let library =
            Library::new(name, State::Found { path: path.clone(), reason, is_repeat: false });
        self.loaded.push(LoadedObject {
            name: name.to_vec(),
            path,
            object,
            reason,
            parent,
            origin,
        });
        Edge { library, index: Some(self.loaded.len() - 1) }
    }

    /// Returns the places where the loader looks for `name` on behalf of the object at index `by`,
    /// in the order that ld.so(8) gives.
    fn places(&self, name: &[u8], by: usize) -> Vec<SearchPlace> {
        let (program, needer) = (&self.loaded[PROGRAM], &self.loaded[by]);
        let place = |reason, directory| SearchPlace { reason, directory, note: None };
        if name.contains(&b'/') {
            return vec![place(LoadReason::Named, self.expand(name, needer))];
        }
        let mut places = Vec::new();
        let mut add_list = |reason, list: &[u8], owner: &LoadedObject| {
            if list.is_empty() {
                return;
            }
            let other = if reason == LoadReason::LibraryPath {
                list::other_separator(LIBRARY_PATH)
            } else {
                b':'
            };
            for entry in list.split(|&byte| byte == b':' || byte == other) {
                let directory = if entry.is_empty() { b"." } else { entry };
                places.push(place(reason, self.expand(directory, owner)));
            }
        };
        if needer.object.runpath.is_none() {
            for owner in self.chain_of_needers(by) {
                add_list(
                    LoadReason::Rpath,
                    owner.object.rpath.as_deref().unwrap_or_default(),
                    owner,
                );
            }
        }
        add_list(LoadReason::LibraryPath, self.library_path, program);
        add_list(LoadReason::Runpath, needer.object.runpath.as_deref().unwrap_or_default(), needer);
        places.push(place(LoadReason::Cache, "/etc/ld.so.cache".into()));
        if !needer.object.skips_default_directories {
            for directory in &self.system.default_directories {
                places.push(place(LoadReason::Default, directory.clone()));
            }
        }
        places
    }

    /// Returns the objects whose RPATHs apply to a search: the object at index `start`, the object
    /// that needed it, and so on. The program is always included.
    fn chain_of_needers(&self, start: usize) -> impl Iterator<Item = &LoadedObject> {
        let parent = |&index: &usize| self.loaded[index].parent;
        let mut chain: Vec<usize> = std::iter::successors(Some(start), parent).collect();
        if !chain.contains(&PROGRAM) {
            chain.push(PROGRAM);
        }
        chain.into_iter().map(|index| &self.loaded[index])
    }

    /// Returns the candidate files for the library `name` at one place of the search.
    fn files_at(&self, place: &SearchPlace, name: &[u8], by: usize) -> Vec<PathBuf> {
        let system = self.system;
        match place.reason {
            LoadReason::Named => vec![place.directory.clone()],
            LoadReason::Cache => {
                let mut files = system.cache.get(name).cloned().unwrap_or_default();
                if self.loaded[by].object.skips_default_directories {
                    let defaults = &system.default_directories;
                    files.retain(|file| !defaults.iter().any(|default| file.starts_with(default)));
                }
                files
            }
            _ => {
                let directories = system.search_directories(&place.directory);
                directories.iter().map(|directory| directory.join(name.as_path())).collect()
            }
        }
    }

    /// Expands `$ORIGIN`, `$LIB` and `$PLATFORM` in `path`, with or without braces. `owner` is the
    /// object to which `$ORIGIN` refers.
    fn expand(&self, path: &[u8], owner: &LoadedObject) -> PathBuf {
        let tokens = [
            ("ORIGIN", path_bytes(&owner.origin)),
            ("LIB", &self.system.lib),
            ("PLATFORM", &self.system.platform),
        ];
        let mut pieces = path.fields(b'$');
        let mut expanded = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let known =
                tokens.iter().find_map(|&(token, value)| Some([value, strip_token(token, piece)?]));
            expanded.extend(known.unwrap_or([b"$", piece]).concat());
        }
        expanded.as_path().components().collect()
    }
}

/// Strips `TOKEN` or `{TOKEN}` from the start of `text`, and returns the rest. The token must be a
/// whole name: `$LIBS` is not `$LIB`.
fn strip_token<'t>(token: &str, text: &'t [u8]) -> Option<&'t [u8]> {
    match text.strip_prefix(token.as_bytes()) {
        Some([next, ..]) if next.is_ascii_alphanumeric() || *next == b'_' => None,
        Some(rest) => Some(rest),
        None => text.strip_prefix(format!("{{{token}}}").as_bytes()),
    }
}

impl Edge {
    /// Returns an edge that loaded nothing, because the library is missing, broken or already
    /// loaded.
    fn without_loading(name: &[u8], state: State) -> Self {
        Self { library: Library::new(name, state), index: None }
    }
}

impl LoadedObject {
    /// Returns whether this object satisfies a dependency on `name`, either by its soname or, for a
    /// library, by the name under which it was loaded.
    fn has_name(&self, name: &[u8]) -> bool {
        self.name == name && self.reason != LoadReason::Program
            || self.object.soname.as_deref() == Some(name)
    }

    /// Returns the edge for a further dependency on this object, which is already loaded.
    fn repeat_edge(&self, name: &[u8]) -> Edge {
        Edge::without_loading(
            name,
            State::Found { path: self.path.clone(), reason: self.reason, is_repeat: true },
        )
    }

    /// Returns the object's dynamic symbols, which are read on first use, or `None` if they cannot
    /// be read.
    pub fn symbols(&self) -> Option<&Symbols> {
        self.object
            .symbols
            .get_or_init(|| Symbols::read(&self.path, self.object.binds_now))
            .as_ref()
    }

    /// Returns whether this object is any version of the library `stem`, such as `libmpi`.
    pub fn is(&self, stem: &str) -> bool {
        let name = self.object.soname.as_deref().unwrap_or(path_bytes(&self.path).file_name());
        name.strip_prefix(stem.as_bytes()).is_some_and(|rest| rest.starts_with(b".so"))
    }
}

/// Builds the tree below `edge`, attaching each library's dependencies to the edge that caused the
/// library to be loaded.
fn build_tree(edge: Edge, start: usize, needs: &mut [Vec<Edge>], depth: usize) -> Library {
    let Edge { mut library, index } = edge;
    if let Some(index) = index
        && depth < MAX_DEPTH
    {
        let edges = std::mem::take(&mut needs[index - start]);
        library.needs =
            edges.into_iter().map(|edge| build_tree(edge, start, needs, depth + 1)).collect();
    }
    library
}
