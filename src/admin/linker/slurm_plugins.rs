//! The plugins of a Slurm client, and which of them its configuration uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::{Context, PluginFile};
use super::library::Usage;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::{content_of, paths_in};
use crate::schedulers::slurm;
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

const CHOICES: [Choice; 10] = [
    Choice { key: "authtype", kind: "auth", default: "munge", clients: "" },
    Choice { key: "hashplugin", kind: "hash", default: "k12", clients: "" },
    Choice { key: "tlstype", kind: "tls", default: "", clients: "" },
    Choice { key: "selecttype", kind: "select", default: "", clients: "" },
    Choice { key: "clifilterplugins", kind: "cli_filter", default: "", clients: SUBMITTING },
    Choice { key: "launchtype", kind: "launch", default: "slurm", clients: "srun" },
    Choice { key: "mpidefault", kind: "mpi", default: "", clients: "srun" },
    Choice { key: "switchtype", kind: "switch", default: "", clients: "srun" },
    Choice { key: "routeplugin", kind: "route", default: "", clients: "srun" },
    Choice {
        key: "accountingstoragetype",
        kind: "accounting_storage",
        default: "",
        clients: "sacct sacctmgr sreport sshare",
    },
];

/// slurm.conf.
#[derive(Default)]
struct Configuration {
    file: PathBuf,
    /// By the key in lower case.
    settings: BTreeMap<Word, Word>,
}

pub fn of(libslurm: Option<&Path>, context: &mut Context) -> Vec<PluginFile> {
    let client = path_bytes(context.program).file_name();
    if libslurm.is_none() && !slurm::SCHEDULER.family.has(client) {
        return Vec::new();
    }
    let prefix = context.program.ancestors().nth(2).unwrap_or(Path::new("/"));
    let configuration = Configuration::find(prefix, context);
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
    for choice in CHOICES.iter().filter(|it| it.clients.is_empty() || client.is_one_of(it.clients))
    {
        for chosen in
            configuration.get(choice.key).unwrap_or(choice.default.as_bytes()).fields(b',')
        {
            let file_name = [choice.kind.as_bytes(), b"_", chosen.file_name(), b".so"].concat();
            if let Some(plugin) = plugins.get_mut(&file_name) {
                plugin.usage = Usage::Required;
            } else if let ("auth", Some(directory)) = (choice.kind, directories.first()) {
                // Other types come and go with the releases, but no client works without this one.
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

impl Configuration {
    fn find(prefix: &Path, context: &mut Context) -> Self {
        if let Some(file) = context.env.get_nonempty(b"SLURM_CONF").map(Bytes::as_path) {
            return Self::parse(file, context.read(file, "SLURM_CONF"));
        }
        let own = prefix.join("etc/slurm.conf");
        let usual =
            [&own, Path::new("/etc/slurm/slurm.conf"), Path::new("/run/slurm/conf/slurm.conf")];
        usual
            .into_iter()
            .find_map(|file| Some(Self::parse(file, content_of(file)?)))
            .unwrap_or_default()
    }

    fn parse(file: &Path, text: Word) -> Self {
        let mut settings = BTreeMap::new();
        for line in lines(file, text) {
            if let Some((key, rest)) = line.cut(b'=')
                && let Some(value) = rest.words().next()
            {
                settings.insert(key.trim_ascii().to_ascii_lowercase(), value.to_vec());
            }
        }
        Self { file: file.into(), settings }
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        self.settings.get(key.as_bytes()).map(Word::as_slice)
    }
}

/// The lines of a configuration file, without comments, and with what it includes.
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
