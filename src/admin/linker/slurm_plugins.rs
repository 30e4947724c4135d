//! Finds the plugins of a Slurm client, and determines which of them its configuration uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::{PluginContext, PluginFile};
use super::library::PluginNeed;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::{content_of, paths_in};
use crate::schedulers::slurm::{self, conf::Conf};
use crate::sys::matches_pattern;

/// The maximum number of files that are parsed for one plugstack.conf, which ends an include cycle.
const MAX_INCLUDES: usize = 64;
/// The clients that submit jobs. Only these load CLI filters and SPANK plugins.
const SUBMITTING: &str = "sbatch srun salloc";

/// A key of slurm.conf that selects plugins. For example, `AuthType=auth/munge` loads
/// auth_munge.so.
struct PluginKey {
    /// The key's name, in lower case.
    key: &'static str,
    /// The plugin type, which is the start of the plugin's file name.
    kind: &'static str,
    /// The plugin that is assumed if the key is absent, or an empty string for none.
    default: &'static str,
    /// The clients that load the plugin, separated by spaces. An empty string means all clients.
    clients: &'static str,
}

const PLUGIN_KEYS: [PluginKey; 12] = [
    PluginKey { key: "authtype", kind: "auth", default: "munge", clients: "" },
    PluginKey { key: "credtype", kind: "cred", default: "munge", clients: "" },
    PluginKey { key: "hashplugin", kind: "hash", default: "k12", clients: "" },
    PluginKey { key: "tlstype", kind: "tls", default: "", clients: "" },
    PluginKey { key: "selecttype", kind: "select", default: "", clients: "" },
    PluginKey { key: "clifilterplugins", kind: "cli_filter", default: "", clients: SUBMITTING },
    PluginKey { key: "launchtype", kind: "launch", default: "slurm", clients: "srun" },
    PluginKey { key: "mpidefault", kind: "mpi", default: "", clients: "srun" },
    PluginKey { key: "switchtype", kind: "switch", default: "", clients: "srun" },
    PluginKey { key: "topologyplugin", kind: "topology", default: "", clients: "srun" },
    PluginKey { key: "routeplugin", kind: "route", default: "", clients: "srun" },
    PluginKey {
        key: "accountingstoragetype",
        kind: "accounting_storage",
        default: "",
        clients: "sacct sacctmgr sreport sshare",
    },
];

/// Returns the plugins in Slurm's plugin directories and the SPANK plugins, each with its usage by
/// this client. Returns nothing if the program neither loads libslurm nor has the name of a Slurm
/// client.
pub fn of(libslurm: Option<&Path>, context: &mut PluginContext) -> Vec<PluginFile> {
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

    // The plugins are keyed by file name. If two directories have a plugin of the same name, Slurm
    // loads the one from the earlier directory.
    let mut plugins = BTreeMap::new();
    let is_plugin = |name: &[u8]| name.ends_with(b".so") && !name.starts_with(b"lib");
    for name in directories.iter().flat_map(|directory| context.list(directory, is_plugin)) {
        plugins
            .entry(name.file_name().to_vec())
            .or_insert(PluginFile { name, usage: PluginNeed::Unused });
    }
    // From Slurm 23.11 on, every client also loads its credential plugin. That release introduced
    // auth_slurm.so, so the file identifies it.
    let loads_credentials = plugins.contains_key(&b"auth_slurm.so"[..]);
    // The srun of Slurm 24.11, which has topology_default.so, needs its topology plugin. The srun
    // of 22.05 and that of 26.05 do not.
    let loads_topology = plugins.contains_key(&b"topology_default.so"[..]);
    for plugin_key in
        PLUGIN_KEYS.iter().filter(|it| it.clients.is_empty() || client.is_one_of(it.clients))
    {
        let chosen = match (plugin_key.kind, configuration.get(plugin_key.key)) {
            ("cred", _) if !loads_credentials => continue,
            ("topology", _) if !loads_topology => continue,
            ("mpi", in_conf) => context.env.get_nonempty(b"SLURM_MPI_TYPE").or(in_conf),
            (_, in_conf) => in_conf,
        };
        for name in
            chosen.unwrap_or(plugin_key.default.as_bytes()).fields(b',').map(Bytes::file_name)
        {
            let file_name = [plugin_key.kind.as_bytes(), b"_", name, b".so"].concat();
            // An absent file is a fault only for the types that a client cannot do without. Plugins
            // of the other types come and go between releases.
            let is_real = !name.is_empty() && !name.is_one_of("none default");
            let must_exist = is_real && ["auth", "mpi", "topology"].contains(&plugin_key.kind);
            if let Some(plugin) = plugins.get_mut(&file_name) {
                plugin.usage = PluginNeed::Required;
            } else if let (true, Some(directory)) = (must_exist, directories.first()) {
                let name = path_bytes(&directory.join(file_name.as_path())).to_vec();
                plugins.insert(file_name, PluginFile { name, usage: PluginNeed::Required });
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

/// Guesses the plugin directory that is compiled into Slurm, which cannot be read directly. The
/// guess is the first of the usual directories that has an auth plugin.
fn built_in_directory(
    libslurm: Option<&Path>,
    prefix: &Path,
    context: &mut PluginContext,
) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(library) = libslurm {
        candidates.extend([library.with_file_name(""), library.with_file_name("slurm")]);
    }
    candidates.extend([prefix.join("lib/slurm"), prefix.join("lib64/slurm")]);
    let is_auth = |name: &[u8]| name.starts_with(b"auth_");
    candidates.into_iter().find(|directory| !context.list(directory, is_auth).is_empty())
}

/// Parses the slurm.conf that SLURM_CONF names, or otherwise the first one found in the usual
/// places. Returns an empty configuration if there is none.
fn find_conf(prefix: &Path, context: &mut PluginContext) -> Conf {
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

/// Returns the PMIx library that an `mpi_pmix` plugin opens by itself, or `None` for any other
/// plugin.
///
/// The library's name is one of the strings in the plugin's file, and so is its directory, if one
/// was compiled in (plugins/mpi/pmix/mpi_pmix.c, `_libpmix_open`).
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
    Some(PluginFile { name, usage: PluginNeed::Required })
}

/// Returns the lines of plugstack.conf and of the files that it includes, without comments.
fn stack_lines(file: &Path, text: Word) -> Vec<Word> {
    let (mut pending, mut all) = (vec![text], Vec::new());
    for _ in 0..MAX_INCLUDES {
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

/// Returns the content of each file that matches the pattern of an `include` line.
fn included(pattern: &Path) -> Vec<Word> {
    let files = pattern.parent().into_iter().flat_map(paths_in);
    let matching = files.filter(|path| matches_pattern(path_bytes(pattern), path_bytes(path)));
    matching.filter_map(|path| content_of(&path)).collect()
}

/// Returns the SPANK plugins that the file `stack` lists, in lines such as
/// `required x11.so option=1`. A relative name is looked up in `directories`.
fn spank_plugins(stack: &Path, directories: &[PathBuf]) -> Vec<PluginFile> {
    let plugin = |line: &Word| {
        let mut words = line.words();
        let usage =
            if words.next()? == b"required" { PluginNeed::Required } else { PluginNeed::Optional };
        let name = words.next()?.as_path();
        let path =
            directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
        Some(PluginFile { name: path_bytes(path.as_deref().unwrap_or(name)).to_vec(), usage })
    };
    stack_lines(stack, content_of(stack).unwrap_or_default()).iter().filter_map(plugin).collect()
}
