//! The result of a survey: a tree of libraries, each with where it was found and why.

use std::path::{Path, PathBuf};

use super::suite::Suite;
use super::symbols::NeededSymbol;
use crate::base::bytes::Word;

pub struct Library {
    /// As it was asked for.
    pub name: Word,
    pub state: State,
    /// Symbol versions that the one who needs it would not find.
    pub missing_versions: Vec<Word>,
    /// Symbols that it needs, and that nothing in the process defines.
    pub undefined: Vec<NeededSymbol>,
    pub needs: Vec<Library>,
    pub plugins: Vec<Plugin>,
    pub mixed: Vec<Mixed>,
}

/// A suite that a library brought in from more than one directory.
pub struct Mixed {
    pub suite: &'static Suite,
    pub members: Vec<PathBuf>,
}

pub enum State {
    Found { path: PathBuf, rule: Rule, is_repeat: bool },
    Missing { tried: Vec<Place> },
    Broken { path: PathBuf, why: String },
    Script { path: PathBuf },
}

/// Why the loader takes a copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Program,
    Interpreter,
    Preload,
    Opened,
    Named,
    Rpath,
    LibraryPath,
    Runpath,
    Cache,
    Default,
}

/// Where the loader has looked.
pub struct Place {
    pub rule: Rule,
    pub directory: PathBuf,
    /// Why a file that is there was passed over.
    pub note: Option<String>,
}

pub struct Plugin {
    pub kind: &'static str,
    pub usage: Usage,
    pub library: Library,
}

/// From the most to the least needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Required,
    /// Used if it loads, and skipped if not.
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

    pub fn is_faulty(&self) -> bool {
        matches!(self.state, State::Missing { .. } | State::Broken { .. })
            || !self.missing_versions.is_empty()
            || self.undefined.iter().any(|symbol| !symbol.is_lazy)
            || !self.mixed.is_empty()
    }

    /// Calls `visit` for this library and for all below it.
    pub fn walk<'l>(&'l self, visit: &mut impl FnMut(Visit<'l>)) {
        self.walk_from(
            Visit { library: self, needed_by: None, plugin: None, usage: Usage::Required },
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

#[derive(Clone, Copy)]
pub struct Visit<'l> {
    pub library: &'l Library,
    pub needed_by: Option<&'l Library>,
    /// The nearest plugin above it, or the one that it is.
    pub plugin: Option<&'l Plugin>,
    pub usage: Usage,
}

impl Rule {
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

    pub fn is_systems(self) -> bool {
        matches!(self, Self::Cache | Self::Default | Self::Interpreter)
    }
}

impl Usage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::Optional => "optional",
            Self::Unused => "unused",
        }
    }
}
