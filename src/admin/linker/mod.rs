//! Works out what the dynamic loader would load for a Plan, plugins included, and runs none of it.

mod nearby;
mod object;
mod plugins;
mod process;
mod slurm_plugins;
mod system;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use nearby::Nearby;
pub use system::System;

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::real_directory;
use crate::base::error::{Error, describe};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::plan::Plan;
use plugins::{Context, Wanted};
use process::Process;

/// Libraries that only work with their own release of each other.
pub const FAMILIES: [(&str, &[&str]); 2] = [
    ("UCX", &["libucp", "libuct", "libucm", "libucs"]),
    ("Open MPI", &["libmpi", "libopen-rte", "libopen-pal"]),
];

pub fn family_of(name: &[u8]) -> Option<(&'static str, &'static [&'static str])> {
    FAMILIES.into_iter().find(|(_, stems)| {
        stems.iter().any(|stem| name.starts_with(format!("{stem}.so.").as_bytes()))
    })
}

pub struct Library {
    /// As it was asked for.
    pub name: Word,
    pub state: State,
    /// Symbol versions that the one who needs it would not find.
    pub missing_versions: Vec<Word>,
    pub needs: Vec<Library>,
    pub plugins: Vec<Plugin>,
    /// Families that it brought in from more than one directory, with their members.
    pub mixed: Vec<(&'static str, Vec<PathBuf>)>,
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

pub struct Survey {
    pub root: Library,
    /// Configuration files that cannot be read.
    pub problems: Vec<Error>,
}

/// `None` for a program on another host.
pub fn survey(system: &System, plan: &Plan) -> Option<Survey> {
    let program = plan.client.path.as_deref()?.as_path();
    let variable = |name| plan.env.get(name).unwrap_or_default();
    let inherited = (variable(LIBRARY_PATH), variable(PRELOAD));
    let own_preload =
        plan.client.loader_lists.as_ref().map(|lists| [inherited.1, b":", &lists.preload].concat());
    let own = plan
        .client
        .loader_lists
        .as_ref()
        .zip(own_preload.as_deref())
        .map_or(inherited, |(lists, preload)| (&lists.library_path, preload));

    let mut context = Context { env: &plan.env, program, problems: Vec::new(), is_rank: false };
    let (mut root, ranks) = run(system, program, own, &mut context);
    if let Some(libmpi) = ranks {
        context.is_rank = true;
        root.plugins.push(Plugin {
            kind: "in each rank",
            usage: Usage::Required,
            library: run(system, &libmpi, inherited, &mut context).0,
        });
    }
    Some(Survey { root, problems: context.problems })
}

/// Also returns the MPI library, if the program is a launcher.
fn run(
    system: &System,
    program: &Path,
    (library_path, preload): (&[u8], &[u8]),
    context: &mut Context,
) -> (Library, Option<PathBuf>) {
    let failed = |state| (Library::new(path_bytes(program).file_name(), state), None);
    let broken = |why| failed(State::Broken { path: program.into(), why });
    let object = match system.object(program) {
        Ok(object) => object,
        Err(error) if error.kind() == ErrorKind::InvalidData && is_script(program) => {
            return failed(State::Script { path: program.into() });
        }
        Err(error) => return broken(describe(&error)),
    };
    if let Some(host) = system.architecture.filter(|&host| !object.architecture.runs_on(host)) {
        return broken(format!(
            "it is of the wrong architecture: {}, not {host}",
            object.architecture
        ));
    }
    let (mut process, mut root) = Process::start(system, program, object, library_path, preload);
    add_plugins(&mut root, &mut process, 0, context);
    (root, plugins::library_of_ranks(&process.loaded))
}

/// Opens the plugins of the libraries from `start` on. Most are taken as the only one.
fn add_plugins(library: &mut Library, process: &mut Process, start: usize, context: &mut Context) {
    for (family, stems) in FAMILIES {
        let is_member = |loaded: &&process::Loaded| stems.iter().any(|stem| loaded.is(stem));
        if process.loaded[start..].iter().any(|loaded| is_member(&loaded)) {
            let members: Vec<PathBuf> =
                process.loaded.iter().filter(is_member).map(|loaded| loaded.path.clone()).collect();
            let home = real_directory(&members[0]);
            if members.iter().any(|path| real_directory(path) != home) {
                library.mixed.push((family, members));
            }
        }
    }
    for Wanted { kind, usage, name, caller } in plugins::of(&process.loaded, start, context) {
        let end = process.loaded.len();
        let mut plugin = process.open(&name, caller);
        add_plugins(&mut plugin, process, end, context);
        // A UCX module needs those that were opened before it, and finds them by name alone.
        if kind != plugins::UCX_MODULE || plugin.needs.iter().any(Library::is_faulty) {
            process.loaded.truncate(end);
        }
        library.plugins.push(Plugin { kind, usage, library: plugin });
    }
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    std::fs::File::open(program)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
        .is_ok()
        && start == *b"#!"
}

impl Library {
    fn new(name: &[u8], state: State) -> Self {
        Self {
            name: name.to_vec(),
            state,
            missing_versions: Vec::new(),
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
