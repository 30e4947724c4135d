//! Runs the model for a Plan: loads the program, then its plugins, and for an MPI launcher also the
//! libraries that each rank would load.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::context::PluginContext;
use super::library::{Library, MixedSuite, Plugin, PluginNeed, State};
use super::plugins::{self, PluginToOpen};
use super::process::{LinkedProcess, LoadedObject, LoaderLists, PROGRAM};
use super::suite::Suite;
use super::symbols::Symbols;
use super::system::System;
use crate::base::bytes::{Bytes, path_bytes};
use crate::base::disk::real_directory;
use crate::base::error::{Error, describe};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::plan::{Plan, RealProgram};

/// Everything that a Plan's program would load. The function `survey` returns it, `libs` prints it,
/// and `doctor` and `init` search it for faults.
pub struct Survey {
    /// The program, with its libraries and plugins below it.
    pub root: Library,
    /// An error for each configuration file or plugin directory that could not be read.
    pub problems: Vec<Error>,
}

/// The result of simulating the start of one program.
struct StartedProgram {
    root: Library,
    /// The MPI library that the ranks would load, if the program is an MPI launcher.
    library_of_ranks: Option<PathBuf>,
}

/// Works out what the program of `plan` would load. Returns `None` if the program runs on another
/// host.
pub fn survey(system: &System, plan: &Plan) -> Option<Survey> {
    let (exec, drmaa_library) = (&plan.exec, plan.drmaa_library.as_deref());
    let RealProgram::Local { path, loader_options, .. } = &exec.client else { return None };
    let variable = |name| exec.env.get(name).unwrap_or_default().to_vec();
    let inherited =
        LoaderLists { library_path: variable(LIBRARY_PATH), preload: variable(PRELOAD) };
    let own = loader_options.as_ref().map(|lists| LoaderLists {
        library_path: lists.library_path.clone(),
        preload: [&inherited.preload[..], b":", &lists.preload].concat(),
    });

    let program = path.as_path();
    let mut context = PluginContext {
        env: &exec.env,
        program,
        drmaa_library,
        problems: Vec::new(),
        is_rank: false,
    };
    let StartedProgram { mut root, library_of_ranks } =
        start(system, program, own.as_ref().unwrap_or(&inherited), &mut context);
    if let Some(libmpi) = library_of_ranks {
        context.is_rank = true;
        let library = start(system, &libmpi, &inherited, &mut context).root;
        root.plugins.push(Plugin { kind: "in each rank", usage: PluginNeed::Required, library });
    }
    Some(Survey { root, problems: context.problems })
}

/// Simulates the start of `program`, including its plugins. For a script, or a file that this
/// machine cannot run, the tree is a single node that says so.
fn start(
    system: &System,
    program: &Path,
    lists: &LoaderLists,
    context: &mut PluginContext,
) -> StartedProgram {
    let failed = |state| {
        let root = Library::new(path_bytes(program).file_name(), state);
        StartedProgram { root, library_of_ranks: None }
    };
    let broken = |why| failed(State::Broken { path: program.into(), why });
    let object = match system.object(program) {
        Ok(object) => object,
        Err(error) if error.kind() == ErrorKind::InvalidData && is_script(program) => {
            return failed(State::Script { path: program.into() });
        }
        Err(error) => return broken(describe(&error)),
    };
    if let Some(host) = system.architecture
        && !object.architecture.runs_on(host)
    {
        return broken(format!(
            "it is of the wrong architecture: {}, not {host}",
            object.architecture
        ));
    }
    let (mut process, mut root) = LinkedProcess::start(system, program, object, lists);
    find_undefined(&mut root, &process.loaded);
    add_plugins(&mut root, &mut process, PROGRAM, context);
    StartedProgram { root, library_of_ranks: plugins::library_of_ranks(&process.loaded) }
}

/// Opens the plugins of the objects from index `start` on, recursively, and adds them to `library`.
/// Also records the suites that those objects mix.
///
/// Most plugins are unloaded again afterwards, so that each is modelled as if it were the only one.
fn add_plugins(
    library: &mut Library,
    process: &mut LinkedProcess,
    start: usize,
    context: &mut PluginContext,
) {
    library.mixed =
        Suite::ALL.iter().filter_map(|suite| mixed(suite, &process.loaded, start)).collect();
    for PluginToOpen { kind, file, caller } in plugins::of(&process.loaded, start, context) {
        let end = process.loaded.len();
        let mut plugin = process.open(&file.name, caller);
        // Only the DRMAA library is checked for undefined symbols. Other plugins may use symbols of
        // each other, or of a different program than this one.
        if kind == plugins::DRMAA_LIBRARY {
            find_undefined(&mut plugin, &process.loaded);
        }
        add_plugins(&mut plugin, process, end, context);
        // A plugin opens its PMIx library only when it is started, which an unused one never is.
        if file.usage == PluginNeed::Unused {
            plugin.plugins.retain(|opened| opened.kind != plugins::PMIX_LIBRARY);
        }
        // A UCX module stays loaded unless a dependency is faulty, because later modules need the
        // earlier ones and find them by name alone.
        if kind != plugins::UCX_MODULE || plugin.needs.iter().any(Library::is_faulty) {
            process.loaded.truncate(end);
        }
        library.plugins.push(Plugin { kind, usage: file.usage, library: plugin });
    }
}

/// Records, for each library in the tree, the symbols that it needs and that no loaded object
/// defines. The system's own libraries are trusted, and are not checked.
fn find_undefined(root: &mut Library, loaded: &[LoadedObject]) {
    // A tree that already has a fault is not checked, because the symbols that a missing library
    // would have defined are no separate fault.
    let mut is_whole = true;
    root.walk(&mut |visit| is_whole &= !visit.library.is_faulty());
    let all: Option<Vec<&Symbols>> = loaded.iter().map(LoadedObject::symbols).collect();
    let (true, Some(all)) = (is_whole, all) else { return };
    let mut pending = vec![root];
    while let Some(library) = pending.pop() {
        if let State::Found { path, reason, is_repeat: false } = &library.state
            && !reason.is_system_library()
            && let Some(own) = loaded.iter().position(|it| it.path == *path)
        {
            library.undefined = all[own].needed.clone();
            library
                .undefined
                .retain(|it| all.iter().all(|other| !other.defined.contains(&it.name)));
        }
        pending.extend(&mut library.needs);
    }
}

/// Returns the loaded members of `suite` if they come from more than one directory, and at least
/// one of them was loaded at or after index `start`.
fn mixed(suite: &'static Suite, loaded: &[LoadedObject], start: usize) -> Option<MixedSuite> {
    let is_member = |library: &&LoadedObject| suite.stems.iter().any(|stem| library.is(stem));
    let newest = loaded[start..].iter().find(is_member)?;
    let members: Vec<PathBuf> = loaded.iter().filter(is_member).map(|it| it.path.clone()).collect();
    let home = real_directory(&newest.path);
    if members.iter().all(|path| real_directory(path) == home) {
        return None;
    }
    Some(MixedSuite { suite, members })
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
