//! The result of a survey: a tree of libraries, each with where it was found and why.

use std::path::{Path, PathBuf};

use super::suite::Suite;
use super::symbols::NeededSymbol;
use crate::base::bytes::Word;

/// A node of the dependency tree: the program, a library or a plugin, with all that it loads.
///
/// `LinkedProcess` builds the tree, and `survey.rs` adds the plugins, the undefined symbols and the
/// mixed suites. `libs` draws it, and `doctor` and `init` traverse it with `walk`. A library that
/// several others need appears below each of them, but only the first of those nodes has its
/// dependencies.
pub struct Library {
    /// The name or path by which the library was requested.
    pub name: Word,
    pub state: State,
    /// The symbol versions that the parent node requires, and that this copy does not define.
    pub missing_versions: Vec<Word>,
    /// The symbols that this library needs, and that nothing in the process defines.
    pub undefined: Vec<NeededSymbol>,
    /// The direct dependencies. For the program, they start with the interpreter and the preloads.
    pub needs: Vec<Library>,
    /// The plugins that this library or one of its dependencies opens at run time.
    pub plugins: Vec<Plugin>,
    pub mixed: Vec<MixedSuite>,
}

/// A suite whose members a library has caused to be loaded from more than one directory.
pub struct MixedSuite {
    pub suite: &'static Suite,
    pub members: Vec<PathBuf>,
}

/// The outcome of the search for a library.
pub enum State {
    /// The library loads. `is_repeat` means that an earlier node has already loaded it.
    Found { path: PathBuf, reason: LoadReason, is_repeat: bool },
    /// None of the places in `tried` has a usable copy.
    Missing { tried: Vec<SearchPlace> },
    /// The file cannot be loaded, for example because it is damaged.
    Broken { path: PathBuf, why: String },
    /// The program is a script, so it loads no library itself.
    Script { path: PathBuf },
}

/// The reason why the loader loads a file, or the step of its search that finds the file. The
/// JSON of `libs` calls it `rule`.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadReason {
    Program,
    Interpreter,
    Preload,
    /// The file is opened by its path with dlopen(3).
    Opened,
    /// The dependency's name contains a slash, so the loader does not search for it.
    Named,
    Rpath,
    LibraryPath,
    Runpath,
    /// The file is listed in /etc/ld.so.cache.
    Cache,
    /// The file is in one of the loader's built-in directories.
    Default,
}

/// A place where the loader has looked for a library.
pub struct SearchPlace {
    pub reason: LoadReason,
    /// The directory that was searched. For `LoadReason::Cache` this is the cache file, and for a
    /// library that was requested by its path, it is that path.
    pub directory: PathBuf,
    /// The reason why the loader skipped a file that exists at this place.
    pub note: Option<String>,
}

/// A library that is loaded after the program has started, and not as a dependency.
pub struct Plugin {
    /// A label for the output, such as "Slurm plugin".
    pub kind: &'static str,
    pub usage: PluginNeed,
    pub library: Library,
}

/// How much a program depends on a plugin. The variants are ordered from the most to the least
/// needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PluginNeed {
    Required,
    /// The plugin is used if it loads, and skipped if it does not.
    Optional,
    Unused,
}

impl Library {
    pub fn new(name: &[u8], state: State) -> Self {
        Self {
            name: name.to_vec(),
            state,
            missing_versions: Vec::new(),
            undefined: Vec::new(),
            needs: Vec::new(),
            plugins: Vec::new(),
            mixed: Vec::new(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.state {
            State::Found { path, .. } | State::Broken { path, .. } | State::Script { path } => {
                Some(path)
            }
            State::Missing { .. } => None,
        }
    }

    /// Returns whether this library is missing or broken, lacks a symbol version, mixes a suite, or
    /// needs an undefined symbol at load time. The nodes below it are not considered.
    pub fn is_faulty(&self) -> bool {
        matches!(self.state, State::Missing { .. } | State::Broken { .. })
            || !self.missing_versions.is_empty()
            || self.undefined.iter().any(|symbol| !symbol.is_lazy)
            || !self.mixed.is_empty()
    }

    /// Calls `visit` for this library and for every library and plugin below it.
    pub fn walk<'l>(&'l self, visit: &mut impl FnMut(Visit<'l>)) {
        self.walk_from(
            Visit { library: self, needed_by: None, plugin: None, usage: PluginNeed::Required },
            visit,
        );
    }

    fn walk_from<'l>(&'l self, here: Visit<'l>, visit: &mut impl FnMut(Visit<'l>)) {
        visit(here);
        for library in &self.needs {
            library.walk_from(Visit { library, needed_by: Some(self), ..here }, visit);
        }
        for plugin in &self.plugins {
            let (library, usage) = (&plugin.library, here.usage.max(plugin.usage));
            library
                .walk_from(Visit { library, needed_by: None, plugin: Some(plugin), usage }, visit);
        }
    }
}

/// A library together with its position in the tree, as `Library::walk` passes it to its callback.
#[derive(Clone, Copy)]
pub struct Visit<'l> {
    pub library: &'l Library,
    /// The library that depends on this one. It is `None` for the root and for a plugin.
    pub needed_by: Option<&'l Library>,
    /// The plugin that this library is, or otherwise the nearest plugin above it.
    pub plugin: Option<&'l Plugin>,
    /// The least needed usage among the plugins on the way from the root to this library.
    pub usage: PluginNeed,
}

impl LoadReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Interpreter => "interpreter",
            Self::Preload => "preload",
            Self::Opened => "opened",
            Self::Named => "full path",
            Self::Rpath => "RPATH",
            Self::LibraryPath => "library path",
            Self::Runpath => "RUNPATH",
            Self::Cache => "cache",
            Self::Default => "default",
        }
    }

    /// Returns whether a file that is loaded for this reason is one of the system's own libraries.
    pub fn is_system_library(self) -> bool {
        matches!(self, Self::Cache | Self::Default | Self::Interpreter)
    }
}

impl PluginNeed {
    pub fn name(self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::Optional => "optional",
            Self::Unused => "unused",
        }
    }
}
