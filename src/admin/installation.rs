//! Recognises an installation by its files.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::elf::is_hpcshim;
use crate::preset::Preset;

const MOST_ENTRIES: usize = 50_000;

/// The family whose programs lie in this directory.
pub fn preset_of(bin: &Path) -> Option<Preset> {
    let has = |names: &str| {
        names.split(' ').map(|name| bin.join(name)).any(|path| path.is_file() && !is_hpcshim(&path))
    };
    let has_libpbs = || {
        ["../lib/libpbs.so", "../lib/libpbs.so.0", "../lib/libpbs.a"]
            .iter()
            .any(|library| bin.join(library).exists())
    };
    Some(match () {
        () if has("sbatch srun squeue") => Preset::Slurm,
        () if has("bsub") => Preset::Lsf,
        () if has("qsub") && has("qconf qhost") => Preset::GridEngine,
        () if has("qsub") && (has("pbs_rsub pbs_rstat") || has_libpbs()) => Preset::Pbs,
        () if has("qsub") => Preset::Torque,
        () if has("ompi_info orterun prterun mpirun.openmpi") => Preset::OpenMpi,
        () if has("mpiexec.hydra hydra_pmi_proxy mpirun_rsh") => Preset::Mpich,
        () => return None,
    })
}

/// The files below a prefix, the shallowest first.
pub struct Files(Vec<PathBuf>);

impl Files {
    pub fn below(prefix: &Path) -> Self {
        let is_bulk = |entry: &walkdir::DirEntry| {
            entry.depth() > 0
                && path_bytes(entry.path())
                    .file_name()
                    .is_one_of("share include man doc src examples")
        };
        let entries = WalkDir::new(prefix)
            .max_depth(4)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_bulk(entry));
        let mut entries: Vec<_> = entries.take(MOST_ENTRIES).filter_map(Result::ok).collect();
        entries.sort_by_key(walkdir::DirEntry::depth);
        Self(entries.into_iter().map(walkdir::DirEntry::into_path).collect())
    }

    pub fn find(&self, ending: &str) -> Option<&Path> {
        self.0.iter().map(PathBuf::as_path).find(|path| path.ends_with(ending))
    }

    /// The directory of the programs. Grid Engine and LSF have one for each architecture.
    pub fn programs(&self) -> Option<(Preset, &Path)> {
        let ours: &[&str] = if cfg!(target_arch = "x86_64") {
            &["amd64", "x86_64"]
        } else {
            &[std::env::consts::ARCH, "arm64"]
        };
        let found: Vec<(Preset, &Path)> = self
            .0
            .iter()
            .filter(|path| path.is_dir())
            .filter_map(|bin| Some((preset_of(bin)?, bin.as_path())))
            .collect();
        let depth = found.first()?.1.components().count();
        let is_ours = |(_, bin): &&(Preset, &Path)| {
            bin.components().count() == depth
                && ours.iter().any(|name| path_bytes(bin).find(name.as_bytes()).is_some())
        };
        found.iter().find(is_ours).or(found.first()).copied()
    }

    /// The variables by which the clients find their configuration.
    pub fn variables(&self, preset: Preset, bin: &Path) -> Vec<(&'static str, Word)> {
        let above =
            |path: Option<&Path>, steps| Some(path_bytes(path?.ancestors().nth(steps)?).to_vec());
        let variables = match preset {
            Preset::Slurm => vec![(
                "SLURM_CONF",
                above(self.find("etc/slurm.conf").or(self.find("slurm.conf")), 0),
            )],
            Preset::GridEngine => {
                let master = self.find("common/act_qmaster");
                vec![
                    ("SGE_ROOT", above(master, 3)),
                    ("SGE_CELL", above(master, 2).map(|cell| cell.file_name().to_vec())),
                ]
            }
            Preset::Pbs => vec![
                ("PBS_CONF_FILE", above(self.find("pbs.conf"), 0)),
                ("PBS_EXEC", above(Some(bin), 1)),
            ],
            Preset::Torque => {
                let servers = self
                    .find("server_name")
                    .filter(|file| file.is_file())
                    .and_then(|file| std::fs::read(file).ok());
                vec![(
                    "PBS_DEFAULT",
                    servers.and_then(|servers| Some(servers.words().next()?.to_vec())),
                )]
            }
            Preset::Lsf => {
                let beside = |name| {
                    above(
                        Some(&bin.with_file_name(name))
                            .filter(|path| path.is_dir())
                            .map(PathBuf::as_path),
                        0,
                    )
                };
                vec![
                    ("LSF_ENVDIR", above(self.find("lsf.conf"), 1)),
                    ("LSF_BINDIR", beside("bin")),
                    ("LSF_LIBDIR", beside("lib")),
                    ("LSF_SERVERDIR", beside("etc")),
                ]
            }
            Preset::OpenMpi | Preset::Mpich => Vec::new(),
        };
        variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
