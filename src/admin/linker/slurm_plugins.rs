//! The plugins of a Slurm client, and which of them its configuration uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Usage;
use super::plugins::Context;
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::disk::paths_in;
use crate::preset::Preset;

const MOST_INCLUDES: usize = 64;
const SUBMITTING: &str = "sbatch srun salloc";

/// slurm.conf's key, the plugins' type, the default, and the clients that load it (or all).
const USED: [(&str, &str, &str, &str); 10] = [
    ("authtype", "auth", "munge", ""),
    ("hashplugin", "hash", "k12", ""),
    ("tlstype", "tls", "", ""),
    ("selecttype", "select", "", ""),
    ("clifilterplugins", "cli_filter", "", SUBMITTING),
    ("launchtype", "launch", "slurm", "srun"),
    ("mpidefault", "mpi", "", "srun"),
    ("switchtype", "switch", "", "srun"),
    ("routeplugin", "route", "", "srun"),
    ("accountingstoragetype", "accounting_storage", "", "sacct sacctmgr sreport sshare"),
];

pub fn of(libslurm: Option<&Path>, context: &mut Context) -> Vec<(Word, Usage)> {
    let client = path_bytes(context.program).file_name();
    if libslurm.is_none() && !Preset::Slurm.has(client) {
        return Vec::new();
    }
    let prefix = context.program.ancestors().nth(2).unwrap_or(Path::new("/"));
    let (file, text) = match context.env.get_nonempty(b"SLURM_CONF").map(Bytes::as_path) {
        Some(file) => (file.to_owned(), context.read(file, "SLURM_CONF")),
        None => [
            prefix.join("etc/slurm.conf"),
            "/etc/slurm/slurm.conf".into(),
            "/run/slurm/conf/slurm.conf".into(),
        ]
        .into_iter()
        .filter(|file| file.is_file())
        .find_map(|file| std::fs::read(&file).ok().map(|text| (file, text)))
        .unwrap_or_default(),
    };
    let settings = settings(&file, text);
    let directories: Vec<PathBuf> = match settings.get(&b"plugindir"[..]) {
        Some(list) => list.fields(b':').map(|directory| directory.as_path().into()).collect(),
        None => {
            let beside = libslurm
                .into_iter()
                .flat_map(|library| [library.with_file_name(""), library.with_file_name("slurm")]);
            let candidates = beside.chain([prefix.join("lib/slurm"), prefix.join("lib64/slurm")]);
            candidates
                .into_iter()
                .find(|directory| {
                    !context.list(directory, |name| name.starts_with(b"auth_")).is_empty()
                })
                .into_iter()
                .collect()
        }
    };

    let mut plugins = BTreeMap::new();
    for path in directories.iter().flat_map(|directory| {
        context.list(directory, |name| name.ends_with(b".so") && !name.starts_with(b"lib"))
    }) {
        plugins.entry(path.file_name().to_vec()).or_insert((path, Usage::Unused));
    }
    for (key, kind, default, _) in
        USED.iter().filter(|(.., clients)| clients.is_empty() || client.is_one_of(clients))
    {
        let configured = settings.get(key.as_bytes());
        for choice in
            configured.map_or(default.as_bytes(), Word::as_slice).fields(b',').map(Bytes::file_name)
        {
            let name = [kind.as_bytes(), b"_", choice, b".so"].concat();
            match (plugins.get_mut(&name), directories.first()) {
                (Some((_, usage)), _) => *usage = Usage::Required,
                // Other types come and go with the releases, but no client works without this one.
                (None, Some(directory)) if *kind == "auth" => {
                    _ = plugins.insert(
                        name.clone(),
                        (path_bytes(&directory.join(name.as_path())).to_vec(), Usage::Required),
                    )
                }
                _ => {}
            }
        }
    }
    let mut plugins: Vec<(Word, Usage)> = plugins.into_values().collect();
    if client.is_one_of(SUBMITTING) {
        let stack = settings
            .get(&b"plugstackconfig"[..])
            .map_or(Path::new("plugstack.conf"), |path| path.as_path());
        plugins.extend(
            spank_plugins(&file.with_file_name(stack), &directories)
                .into_iter()
                .filter(|_| file.is_file()),
        );
    }
    plugins
}

/// The lines of a configuration file, without comments, and with what it includes.
fn lines(file: &Path, text: Word) -> Vec<Word> {
    let (mut pending, mut all) = (vec![text], Vec::new());
    for _ in 0..MOST_INCLUDES {
        let Some(text) = pending.pop() else { break };
        for line in text.fields(b'\n').map(|line| line.cut(b'#').map_or(line, |(before, _)| before))
        {
            let mut words = line.words();
            match (words.next(), words.next()) {
                (Some(first), Some(pattern)) if first.eq_ignore_ascii_case(b"include") => {
                    let pattern = file.with_file_name(pattern.as_path());
                    let files = pattern.parent().into_iter().flat_map(paths_in).filter(|path| {
                        path.is_file()
                            && crate::sys::matches_pattern(path_bytes(&pattern), path_bytes(path))
                    });
                    pending.extend(files.filter_map(|path| std::fs::read(path).ok()));
                }
                _ => all.push(line.to_vec()),
            }
        }
    }
    all
}

/// By the key in lower case.
fn settings(file: &Path, text: Word) -> BTreeMap<Word, Word> {
    let setting = |line: &Word| {
        line.cut(b'=').and_then(|(key, value)| {
            Some((key.trim_ascii().to_ascii_lowercase(), value.words().next()?.to_vec()))
        })
    };
    lines(file, text).iter().filter_map(setting).collect()
}

fn spank_plugins(stack: &Path, directories: &[PathBuf]) -> Vec<(Word, Usage)> {
    let plugin = |line: &Word| {
        let mut words = line.words();
        let usage = if words.next()? == b"required" { Usage::Required } else { Usage::Optional };
        let name = words.next()?.as_path();
        let path =
            directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
        Some((path_bytes(path.as_deref().unwrap_or(name)).to_vec(), usage))
    };
    let text = if stack.is_file() { std::fs::read(stack).unwrap_or_default() } else { Word::new() };
    lines(stack, text).iter().filter_map(plugin).collect()
}
