//! Predicts which libraries Slurm, Open MPI, UCX, DAPL and programs that use DRMAA open after they
//! have started. An ELF file does not list these, so they are derived from each product's
//! configuration and directory layout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::context::{PluginContext, PluginFile};
use super::library::PluginNeed;
use super::process::{LoadedObject, PROGRAM};
use super::slurm_plugins;
use crate::base::bytes::{Bytes, path_bytes};
use crate::base::disk::{LIBRARY_DIRECTORIES, content_of, paths_in};
use crate::mpi;
use crate::mpi::openmpi::parameters::{CallParameters, Parameters};

pub const DRMAA_LIBRARY: &str = "DRMAA library";
pub const PMIX_LIBRARY: &str = "PMIx library";
pub const UCX_MODULE: &str = "UCX module";

/// A plugin that a loaded object would open. The function `of` lists them, and `survey.rs` opens
/// each in the simulated process.
pub struct PluginToOpen {
    /// A label for the output, such as "Slurm plugin".
    pub kind: &'static str,
    pub file: PluginFile,
    /// The index in `LinkedProcess::loaded` of the object that opens the plugin.
    pub caller: usize,
}

/// Returns the plugins that the objects in `loaded` from index `start` on would open.
pub fn of(loaded: &[LoadedObject], start: usize, context: &mut PluginContext) -> Vec<PluginToOpen> {
    let mut wanted = Vec::new();
    let mut add = |kind, caller, files: Vec<PluginFile>| {
        wanted.extend(files.into_iter().map(|file| PluginToOpen { kind, file, caller }))
    };
    let find = |stems: &[&str]| {
        (start..loaded.len()).find(|&index| stems.iter().any(|stem| loaded[index].is(stem)))
    };

    let libslurm = find(&["libslurmfull", "libslurm"]).map(|index| loaded[index].path.as_path());
    if start == PROGRAM && !context.is_rank {
        add("Slurm plugin", PROGRAM, slurm_plugins::of(libslurm, context));
        let drmaa = context
            .drmaa_library
            .map(|name| PluginFile { name: name.to_vec(), usage: PluginNeed::Required });
        add(DRMAA_LIBRARY, PROGRAM, drmaa.into_iter().collect());
    } else if let Some(opened) = loaded.get(start) {
        if libslurm.is_some() && Some(path_bytes(&opened.path)) == context.drmaa_library {
            add("Slurm plugin", start, slurm_plugins::of(libslurm, context));
        }
        add(PMIX_LIBRARY, start, slurm_plugins::pmix_library(&opened.path).into_iter().collect());
    }
    // A launcher's components are skipped here, because they are surveyed with its ranks.
    if let Some(index) = find(&["libopen-pal"])
        && library_of_ranks(loaded).is_none()
    {
        add("Open MPI component", index, components(&loaded[index].path, context));
    }
    if let Some(index) = find(&["libucs"]) {
        add(UCX_MODULE, index, ucx_modules(&loaded[index].path, context));
    }
    if let Some(index) = find(&["libdat", "libdat2"]) {
        add("DAPL provider", index, providers(context));
    } else if start == PROGRAM && context.env.get_nonempty(b"DAT_OVERRIDE").is_some() {
        // An MPI opens libdat at run time, so the variable is the only sign that DAPL is in use.
        add("DAPL provider", PROGRAM, providers(context));
    }
    wanted
}

/// Returns the MPI library of the program's installation, if the program is an MPI launcher. A
/// program that loads libmpi itself is not a launcher.
pub fn library_of_ranks(loaded: &[LoadedObject]) -> Option<PathBuf> {
    if loaded.iter().any(|library| library.is("libmpi")) {
        return None;
    }
    let program = &loaded[PROGRAM].path;
    let name = path_bytes(program).file_name();
    let directories = match loaded.iter().find(|library| library.is("libopen-pal")) {
        Some(base) => vec![base.path.parent()?.to_owned()],
        // The launchers of Open MPI 5 and Hydra load no MPI library themselves, so they are
        // recognised by name.
        None if mpi::ALL.iter().any(|family| family.has(name)) => {
            let prefix = program.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
            LIBRARY_DIRECTORIES.map(|below| prefix.join(below)).into()
        }
        None => return None,
    };
    let is_hydra = path_bytes(&program.canonicalize().ok()?).ends_with(b"hydra")
        && directories.iter().any(|directory| directory.join("libmpich.so.12").exists());
    let is_soname = |path: &PathBuf| {
        let name = path_bytes(path).file_name();
        // Debian names MPICH's library libmpich, and not libmpi.
        let version =
            name.strip_prefix(if is_hydra { &b"libmpich.so."[..] } else { b"libmpi.so." });
        version.and_then(Bytes::number::<u32>).is_some()
    };
    directories.iter().flat_map(|directory| paths_in(directory)).filter(is_soname).max()
}

/// Returns the components of the Open MPI to which `libopen_pal` belongs. A component is optional
/// unless the MCA parameters select or exclude it.
fn components(libopen_pal: &Path, context: &mut PluginContext) -> Vec<PluginFile> {
    let parameters =
        Parameters::read("", CallParameters::default(), context.env, Some(context.program));
    let directories: Vec<PathBuf> = match parameters.get("mca_base_component_path") {
        Some(list) => list.fields(b':').map(|directory| directory.as_path().into()).collect(),
        // The second directory is where Debian installs the components.
        None => ["openmpi", "openmpi/lib/openmpi3"].map(|it| libopen_pal.with_file_name(it)).into(),
    };
    let is_component = |name: &[u8]| name.starts_with(b"mca_") && name.ends_with(b".so");
    let mut files = Vec::new();
    for directory in &directories {
        for name in context.list(directory, is_component) {
            let usage = chosen_usage(name.file_name(), &parameters).unwrap_or(PluginNeed::Optional);
            files.push(PluginFile { name, usage });
        }
    }
    files
}

/// Returns the usage that the MCA parameters give to a component, or `None` if they leave it open.
/// For `mca_pml_ucx.so`, `pml = ucx` makes it required, and both `pml = ob1` and `pml = ^ucx` make
/// it unused.
fn chosen_usage(file_name: &[u8], parameters: &Parameters) -> Option<PluginNeed> {
    let (framework, component) =
        file_name.strip_prefix(b"mca_")?.strip_suffix(b".so")?.cut(b'_')?;
    let is_listed_in = |list: &[u8]| list.fields(b',').any(|name| name.trim_ascii() == component);
    match parameters.get(str::from_utf8(framework).ok()?)? {
        [b'^', excluded @ ..] if is_listed_in(excluded) => Some(PluginNeed::Unused),
        [] | [b'^', ..] => None,
        included if is_listed_in(included) => Some(PluginNeed::Required),
        _ => Some(PluginNeed::Unused),
    }
}

/// Returns the modules in UCX_MODULE_DIR, or by default in the `ucx` directory beside `libucs`.
fn ucx_modules(libucs: &Path, context: &mut PluginContext) -> Vec<PluginFile> {
    let directory = match context.env.get_nonempty(b"UCX_MODULE_DIR") {
        Some(directory) => directory.as_path().to_owned(),
        None => libucs.with_file_name("ucx"),
    };
    let is_module = |name: &[u8]| {
        let owner = name.cut(b'_').map(|(owner, _)| owner);
        name.ends_with(b".so.0")
            && owner.is_some_and(|owner| owner.is_one_of("libuct libucm libucs"))
    };
    let modules = context.list(&directory, is_module).into_iter();
    modules.map(|name| PluginFile { name, usage: PluginNeed::Optional }).collect()
}

/// Returns the DAPL providers that dat.conf lists.
///
/// The system's file lists providers for every kind of device, so they are optional. A site's own
/// file, named by DAT_OVERRIDE, lists what the site needs, so its providers are required.
fn providers(context: &mut PluginContext) -> Vec<PluginFile> {
    let (text, usage) = match context.env.get_nonempty(b"DAT_OVERRIDE") {
        Some(file) => (context.read(file.as_path(), "DAT_OVERRIDE"), PluginNeed::Required),
        None => {
            let files = ["/etc/dat.conf", "/etc/rdma/dat.conf"].map(Path::new);
            (files.into_iter().find_map(content_of).unwrap_or_default(), PluginNeed::Optional)
        }
    };
    let lines = text.fields(b'\n').filter(|line| !line.trim_ascii().starts_with(b"#"));
    // The library is the fifth field of a line.
    let names: BTreeSet<&[u8]> = lines.filter_map(|line| line.words().nth(4)).collect();
    names.into_iter().map(|name| PluginFile { name: name.to_vec(), usage }).collect()
}
