//! What Open MPI, UCX and DAPL open after the program has started.

use std::path::{Path, PathBuf};

use super::process::Loaded;
use super::{Usage, slurm_plugins};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::paths_in;
use crate::base::environment::Environment;
use crate::base::error::{Error, is_absent};
use crate::launchers::OpenMpiParameters;
use crate::preset::Preset;

pub const UCX_MODULE: &str = "UCX module";

pub struct Context<'c> {
    pub env: &'c Environment<'c>,
    pub program: &'c Path,
    pub problems: Vec<Error>,
    pub is_rank: bool,
}

pub struct Wanted {
    pub kind: &'static str,
    pub usage: Usage,
    /// A path, or a name for the loader to look for.
    pub name: Word,
    /// The library that opens it.
    pub caller: usize,
}

/// The plugins of the libraries from `start` on.
pub fn of(loaded: &[Loaded], start: usize, context: &mut Context) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    let mut add = |kind, caller, plugins: Vec<(Word, Usage)>| {
        wanted.extend(plugins.into_iter().map(|(name, usage)| Wanted { kind, usage, name, caller }))
    };
    let find = |stems: &[&str]| {
        (start..loaded.len()).find(|&index| stems.iter().any(|stem| loaded[index].is(stem)))
    };

    if start == 0 && !context.is_rank {
        add(
            "Slurm plugin",
            0,
            slurm_plugins::of(
                find(&["libslurmfull", "libslurm"]).map(|index| loaded[index].path.as_path()),
                context,
            ),
        );
    }
    if let Some(index) = find(&["libopen-pal"]).filter(|_| library_of_ranks(loaded).is_none()) {
        add("Open MPI component", index, components(&loaded[index].path, context));
    }
    if let Some(index) = find(&["libucs"]) {
        let own = context
            .env
            .get_nonempty(b"UCX_MODULE_DIR")
            .map(|directory| directory.as_path().to_owned());
        let is_module = |name: &[u8]| {
            name.ends_with(b".so.0")
                && ["libuct_", "libucm_", "libucs_"]
                    .iter()
                    .any(|prefix| name.starts_with(prefix.as_bytes()))
        };
        let modules =
            context.list(&own.unwrap_or(loaded[index].path.with_file_name("ucx")), is_module);
        add(UCX_MODULE, index, modules.into_iter().map(|path| (path, Usage::Optional)).collect());
    }
    // An MPI opens libdat itself, and then only the variable tells.
    let is_configured = start == 0 && context.env.get_nonempty(b"DAT_OVERRIDE").is_some();
    if let Some(index) = find(&["libdat", "libdat2"]).or(is_configured.then_some(0)) {
        add("DAPL provider", index, providers(context));
    }
    wanted
}

/// The libmpi of a launcher's installation. A program that has its own is no launcher.
pub fn library_of_ranks(loaded: &[Loaded]) -> Option<PathBuf> {
    let program = &loaded[0].path;
    let name = path_bytes(program).file_name();
    let directories = match loaded.iter().find(|library| library.is("libopen-pal")) {
        _ if loaded.iter().any(|library| library.is("libmpi")) => return None,
        Some(base) => vec![base.path.parent()?.to_owned()],
        // Open MPI 5 and Hydra load nothing of MPI's themselves.
        None if Preset::OpenMpi.has(name) || Preset::Mpich.has(name) => {
            let prefix = program.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
            vec![prefix.join("lib"), prefix.join("lib64")]
        }
        None => return None,
    };
    let files = directories.iter().flat_map(|directory| paths_in(directory));
    let is_by_soname = |path: &PathBuf| {
        path_bytes(path)
            .file_name()
            .strip_prefix(b"libmpi.so.")
            .is_some_and(|version| version.number::<u32>().is_some())
    };
    files.filter(is_by_soname).max()
}

fn components(libopen_pal: &Path, context: &mut Context) -> Vec<(Word, Usage)> {
    let parameters = OpenMpiParameters::read("", Vec::new(), context.env, Some(context.program));
    let directories: Vec<PathBuf> = match parameters.get("mca_base_component_path") {
        Some(list) => list.fields(b':').map(|directory| directory.as_path().into()).collect(),
        // The second is Debian's.
        None => ["openmpi", "openmpi/lib/openmpi3"]
            .map(|below| libopen_pal.with_file_name(below))
            .into(),
    };
    let usage = |path: &[u8]| {
        let (framework, component) =
            path.file_name().strip_prefix(b"mca_")?.strip_suffix(b".so")?.cut(b'_')?;
        let choice =
            parameters.get(str::from_utf8(framework).ok()?).filter(|choice| !choice.is_empty())?;
        let lists = |list: &[u8]| list.fields(b',').any(|name| name.trim_ascii() == component);
        match choice.strip_prefix(b"^") {
            Some(excluded) => lists(excluded).then_some(Usage::Unused),
            None => Some(if lists(choice) { Usage::Required } else { Usage::Unused }),
        }
    };
    let files = directories.iter().flat_map(|directory| {
        context.list(directory, |name| name.starts_with(b"mca_") && name.ends_with(b".so"))
    });
    files.map(|path| (path.clone(), usage(&path).unwrap_or(Usage::Optional))).collect()
}

/// The system's file lists providers for every kind of device. A site's own lists what it needs.
fn providers(context: &mut Context) -> Vec<(Word, Usage)> {
    let (text, usage) = match context.env.get_nonempty(b"DAT_OVERRIDE") {
        Some(file) => (context.read(file.as_path(), "DAT_OVERRIDE"), Usage::Required),
        None => (
            ["/etc/dat.conf", "/etc/rdma/dat.conf"]
                .iter()
                .find_map(|file| std::fs::read(file).ok())
                .unwrap_or_default(),
            Usage::Optional,
        ),
    };
    let lines = text.fields(b'\n').filter(|line| !line.trim_ascii().starts_with(b"#"));
    let names: std::collections::BTreeSet<&[u8]> =
        lines.filter_map(|line| line.words().nth(4)).collect();
    names.into_iter().map(|name| (name.to_vec(), usage)).collect()
}

impl Context<'_> {
    /// The paths of a directory's files, sorted. One that is absent has none.
    pub fn list(&mut self, directory: &Path, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Word> {
        let entries = directory.read_dir().map_err(|error| {
            self.problems.extend((!is_absent(&error)).then(|| {
                Error::io("list the plugins in", directory, error)
                    .fix("make the directory readable")
            }));
        });
        let paths = entries
            .into_iter()
            .flatten()
            .filter_map(Result::ok)
            .map(|entry| path_bytes(&entry.path()).to_vec());
        let mut paths: Vec<Word> = paths.filter(|path| is_wanted(path.file_name())).collect();
        paths.sort();
        paths
    }

    /// The file that a variable names.
    pub fn read(&mut self, path: &Path, variable: &str) -> Word {
        let content = path.metadata().and_then(|metadata| {
            if metadata.is_file() {
                std::fs::read(path)
            } else {
                Err(std::io::Error::other("it is not a regular file"))
            }
        });
        content.unwrap_or_else(|error| {
            self.problems.push(
                Error::io(&format!("read {variable},"), path, error)
                    .fix(format!("set env.{variable} to the right file")),
            );
            Word::new()
        })
    }
}
