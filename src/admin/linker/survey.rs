//! Loads a program in the model, then its plugins, and for a launcher also what each rank would.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::context::Context;
use super::library::{Library, Mixed, Plugin, State, Usage};
use super::plugins::{self, Wanted};
use super::process::{Loaded, LoaderLists, Process};
use super::suite::Suite;
use super::symbols::Symbols;
use super::system::System;
use crate::base::bytes::{Bytes, path_bytes};
use crate::base::disk::real_directory;
use crate::base::error::{Error, describe};
use crate::base::list::{LIBRARY_PATH, PRELOAD};
use crate::plan::{Client, Plan};

pub struct Survey {
    pub root: Library,
    /// Configuration files that cannot be read.
    pub problems: Vec<Error>,
}

struct Started {
    root: Library,
    /// The MPI library, if the program is a launcher.
    library_of_ranks: Option<PathBuf>,
}

/// `None` for a program on another host.
pub fn survey(system: &System, plan: &Plan) -> Option<Survey> {
    let (exec, drmaa_library) = (&plan.exec, plan.drmaa_library.as_deref());
    let Client::Local { path, loader_lists, .. } = &exec.client else { return None };
    let variable = |name| exec.env.get(name).unwrap_or_default().to_vec();
    let inherited =
        LoaderLists { library_path: variable(LIBRARY_PATH), preload: variable(PRELOAD) };
    let own = loader_lists.as_ref().map(|lists| LoaderLists {
        library_path: lists.library_path.clone(),
        preload: [&inherited.preload[..], b":", &lists.preload].concat(),
    });

    let program = path.as_path();
    let mut context =
        Context { env: &exec.env, program, drmaa_library, problems: Vec::new(), is_rank: false };
    let Started { mut root, library_of_ranks } =
        start(system, program, own.as_ref().unwrap_or(&inherited), &mut context);
    if let Some(libmpi) = library_of_ranks {
        context.is_rank = true;
        let library = start(system, &libmpi, &inherited, &mut context).root;
        root.plugins.push(Plugin { kind: "in each rank", usage: Usage::Required, library });
    }
    Some(Survey { root, problems: context.problems })
}

fn start(system: &System, program: &Path, lists: &LoaderLists, context: &mut Context) -> Started {
    let failed = |state| {
        let root = Library::new(path_bytes(program).file_name(), state);
        Started { root, library_of_ranks: None }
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
    let (mut process, mut root) = Process::start(system, program, object, lists);
    find_undefined(&mut root, &process.loaded);
    add_plugins(&mut root, &mut process, 0, context);
    Started { root, library_of_ranks: plugins::library_of_ranks(&process.loaded) }
}

/// Opens the plugins of the libraries from `start` on. Most are taken as the only one.
fn add_plugins(library: &mut Library, process: &mut Process, start: usize, context: &mut Context) {
    library.mixed =
        Suite::ALL.iter().filter_map(|suite| mixed(suite, &process.loaded, start)).collect();
    for Wanted { kind, file, caller } in plugins::of(&process.loaded, start, context) {
        let end = process.loaded.len();
        let mut plugin = process.open(&file.name, caller);
        // Other plugins may rely on a program that they were not built for, or on each other.
        if kind == plugins::DRMAA_LIBRARY {
            find_undefined(&mut plugin, &process.loaded);
        }
        add_plugins(&mut plugin, process, end, context);
        // What a plugin opens by itself only matters if it is started.
        if file.usage == Usage::Unused {
            plugin.plugins.retain(|opened| opened.kind != plugins::PMIX_LIBRARY);
        }
        // A UCX module needs those that were opened before it, and finds them by name alone.
        if kind != plugins::UCX_MODULE || plugin.needs.iter().any(Library::is_faulty) {
            process.loaded.truncate(end);
        }
        library.plugins.push(Plugin { kind, usage: file.usage, library: plugin });
    }
}

/// Notes what each library of the tree needs in vain. The system's own are trusted.
fn find_undefined(root: &mut Library, loaded: &[Loaded]) {
    // What a missing library would have defined is no further fault.
    let mut is_whole = true;
    root.walk(&mut |visit| is_whole &= !visit.library.is_faulty());
    let all: Option<Vec<&Symbols>> = loaded.iter().map(Loaded::symbols).collect();
    let (true, Some(all)) = (is_whole, all) else { return };
    let mut pending = vec![root];
    while let Some(library) = pending.pop() {
        if let State::Found { path, rule, is_repeat: false } = &library.state
            && !rule.is_systems()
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

/// The suite's members, if one came from `start` on, and they lie in more than one directory.
fn mixed(suite: &'static Suite, loaded: &[Loaded], start: usize) -> Option<Mixed> {
    let is_member = |library: &&Loaded| suite.stems.iter().any(|stem| library.is(stem));
    let newest = loaded[start..].iter().find(is_member)?;
    let members: Vec<PathBuf> = loaded.iter().filter(is_member).map(|it| it.path.clone()).collect();
    let home = real_directory(&newest.path);
    if members.iter().all(|path| real_directory(path) == home) {
        return None;
    }
    Some(Mixed { suite, members })
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
