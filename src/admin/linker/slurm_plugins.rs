//! The plugins of a Slurm client, and which of them its configuration uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::{Context, PluginFile};
use super::library::Usage;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::{content_of, paths_in};
use crate::schedulers::slurm::{self, conf::Conf};
use crate::sys::matches_pattern;

const MOST_INCLUDES: usize = 64;
const SUBMITTING: &str = "sbatch srun salloc";

/// A key of slurm.conf that chooses plugins: `AuthType=auth/munge` loads auth_munge.so.
struct Choice {
    /// In lower case.
    key: &'static str,
    kind: &'static str,
    default: &'static str,
    /// The clients that load it. Empty for all.
    clients: &'static str,
}

const CHOICES: [Choice; 12] = [
    Choice { key: "authtype", kind: "auth", default: "munge", clients: "" },
    Choice { key: "credtype", kind: "cred", default: "munge", clients: "" },
    Choice { key: "hashplugin", kind: "hash", default: "k12", clients: "" },
    Choice { key: "tlstype", kind: "tls", default: "", clients: "" },
    Choice { key: "selecttype", kind: "select", default: "", clients: "" },
    Choice { key: "clifilterplugins", kind: "cli_filter", default: "", clients: SUBMITTING },
    Choice { key: "launchtype", kind: "launch", default: "slurm", clients: "srun" },
    Choice { key: "mpidefault", kind: "mpi", default: "", clients: "srun" },
    Choice { key: "switchtype", kind: "switch", default: "", clients: "srun" },
    Choice { key: "topologyplugin", kind: "topology", default: "", clients: "srun" },
    Choice { key: "routeplugin", kind: "route", default: "", clients: "srun" },
    Choice {
        key: "accountingstoragetype",
        kind: "accounting_storage",
        default: "",
        clients: "sacct sacctmgr sreport sshare",
    },
];

pub fn of(libslurm: Option<&Path>, context: &mut Context) -> Vec<PluginFile> {
    let client = path_bytes(context.program).file_name();
    if libslurm.is_none() && !slurm::SCHEDULER.family.has(client) {
        return Vec::new();
    }
    let prefix = context.program.ancestors().nth(2).unwrap_or(Path::new("/"));
    let configuration = find_conf(prefix, context);
    let directories: Vec<PathBuf> = match configuration.get("plugindir") {
        Some(list) => list.fields(b':').map(|directory| directory.as_path().into()).collect(),
        None => built_in_directory(libslurm, prefix, context).into_iter().collect(),
    };

    // By file name. Of two with one name, the earlier directory's is loaded.
    let mut plugins = BTreeMap::new();
    let is_plugin = |name: &[u8]| name.ends_with(b".so") && !name.starts_with(b"lib");
    for name in directories.iter().flat_map(|directory| context.list(directory, is_plugin)) {
        plugins
            .entry(name.file_name().to_vec())
            .or_insert(PluginFile { name, usage: Usage::Unused });
    }
    // From 23.11, which brought this plugin, every client loads its credential plugin too.
    let loads_credentials = plugins.contains_key(&b"auth_slurm.so"[..]);
    // The srun of 24.11, which has this one, needs its topology plugin. Those of 22.05 and 26.05 do
    // not.
    let loads_topology = plugins.contains_key(&b"topology_default.so"[..]);
    for choice in CHOICES.iter().filter(|it| it.clients.is_empty() || client.is_one_of(it.clients))
    {
        let chosen = match (choice.kind, configuration.get(choice.key)) {
            ("cred", _) if !loads_credentials => continue,
            ("topology", _) if !loads_topology => continue,
            ("mpi", in_conf) => context.env.get_nonempty(b"SLURM_MPI_TYPE").or(in_conf),
            (_, in_conf) => in_conf,
        };
        for name in chosen.unwrap_or(choice.default.as_bytes()).fields(b',').map(Bytes::file_name) {
            let file_name = [choice.kind.as_bytes(), b"_", name, b".so"].concat();
            // Other types come and go with the releases, but these cannot be done without.
            let is_real = !name.is_empty() && !name.is_one_of("none default");
            let must_exist = is_real && ["auth", "mpi", "topology"].contains(&choice.kind);
            if let Some(plugin) = plugins.get_mut(&file_name) {
                plugin.usage = Usage::Required;
            } else if let (true, Some(directory)) = (must_exist, directories.first()) {
                let name = path_bytes(&directory.join(file_name.as_path())).to_vec();
                plugins.insert(file_name, PluginFile { name, usage: Usage::Required });
            }
        }
    }

    let mut plugins: Vec<PluginFile> = plugins.into_values().collect();
    if client.is_one_of(SUBMITTING) && configuration.file.is_file() {
        let stack = configuration.get("plugstackconfig").unwrap_or(b"plugstack.conf");
        let stack = configuration.file.with_file_name(stack.as_path());
        plugins.append(&mut spank_plugins(&stack, &directories));
    }
    plugins
}

/// The directory that is compiled in cannot be read, so it is guessed: it has an auth plugin.
fn built_in_directory(
    libslurm: Option<&Path>,
    prefix: &Path,
    context: &mut Context,
) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(library) = libslurm {
        candidates.extend([library.with_file_name(""), library.with_file_name("slurm")]);
    }
    candidates.extend([prefix.join("lib/slurm"), prefix.join("lib64/slurm")]);
    let is_auth = |name: &[u8]| name.starts_with(b"auth_");
    candidates.into_iter().find(|directory| !context.list(directory, is_auth).is_empty())
}

fn find_conf(prefix: &Path, context: &mut Context) -> Conf {
    if let Some(file) = context.env.get_nonempty(b"SLURM_CONF").map(Bytes::as_path) {
        return Conf::parse(file, &context.read(file, "SLURM_CONF"));
    }
    let own = prefix.join("etc/slurm.conf");
    let usual = [&own, Path::new("/etc/slurm/slurm.conf"), Path::new("/run/slurm/conf/slurm.conf")];
    usual
        .into_iter()
        .find_map(|file| Some(Conf::parse(file, &content_of(file)?)))
        .unwrap_or_default()
}

/// The library that an `mpi_pmix` plugin opens by itself. Its name is one of the plugin's texts,
/// and so is its directory, if one was compiled in (plugins/mpi/pmix/mpi_pmix.c, `_libpmix_open`).
pub fn pmix_library(plugin: &Path) -> Option<PluginFile> {
    path_bytes(plugin).file_name().starts_with(b"mpi_pmix").then_some(())?;
    let content = content_of(plugin)?;
    let texts: Vec<&[u8]> = content.fields(0).filter(|text| !text.is_empty()).collect();
    let place = texts.iter().position(|text| text.starts_with(b"libpmix.so"))?;
    let is_directory = |text: &&&[u8]| {
        text.starts_with(b"/") && text.is_alphanumeric_or(b"/_-.+") && text.find(b"/lib").is_some()
    };
    let has_directory = texts[..place].last().is_some_and(|format| format == b"%s/");
    let directory = texts.iter().find(is_directory).filter(|_| has_directory);
    let name = directory.map_or(texts[place].to_vec(), |it| [*it, texts[place]].join(&b'/'));
    Some(PluginFile { name, usage: Usage::Required })
}

/// The lines of plugstack.conf, without comments, and with what it includes.
fn lines(file: &Path, text: Word) -> Vec<Word> {
    let (mut pending, mut all) = (vec![text], Vec::new());
    for _ in 0..MOST_INCLUDES {
        let Some(text) = pending.pop() else { break };
        for line in text.fields(b'\n') {
            let line = line.cut(b'#').map_or(line, |(before, _)| before);
            let mut words = line.words();
            match (words.next(), words.next()) {
                (Some(first), Some(pattern)) if first.eq_ignore_ascii_case(b"include") => {
                    pending.append(&mut included(&file.with_file_name(pattern.as_path())));
                }
                _ => all.push(line.to_vec()),
            }
        }
    }
    all
}

/// The text of each file that matches.
fn included(pattern: &Path) -> Vec<Word> {
    let files = pattern.parent().into_iter().flat_map(paths_in);
    let matching = files.filter(|path| matches_pattern(path_bytes(pattern), path_bytes(path)));
    matching.filter_map(|path| content_of(&path)).collect()
}

/// From lines such as `required x11.so option=1`.
fn spank_plugins(stack: &Path, directories: &[PathBuf]) -> Vec<PluginFile> {
    let plugin = |line: &Word| {
        let mut words = line.words();
        let usage = if words.next()? == b"required" { Usage::Required } else { Usage::Optional };
        let name = words.next()?.as_path();
        let path =
            directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
        Some(PluginFile { name: path_bytes(path.as_deref().unwrap_or(name)).to_vec(), usage })
    };
    lines(stack, content_of(stack).unwrap_or_default()).iter().filter_map(plugin).collect()
}
