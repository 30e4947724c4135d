//! What Open OnDemand's adapters call, and which keys they read (ood_core 0.31.1).

use crate::preset::Preset;

pub struct Adapter {
    pub name: &'static str,
    pub preset: Preset,
    pub commands: &'static [&'static str],
    pub directory_key: &'static str,
    /// What it adds to that directory.
    pub below: &'static str,
    pub reads_overrides: bool,
    /// The variable that it sets to that directory, although the real clients need their own.
    pub misleading_variable: Option<&'static str>,
    /// Keys, each with the variable that it sets.
    pub variables: &'static [(&'static str, &'static str)],
    /// The key that names a library which the portal loads itself, and what to do about it.
    pub own_library: Option<(&'static str, &'static str)>,
}

const PLAIN: Adapter = Adapter {
    name: "slurm",
    preset: Preset::Slurm,
    commands: &["sbatch", "squeue", "scontrol", "scancel", "sinfo", "sacct", "sacctmgr"],
    directory_key: "bin",
    below: "",
    reads_overrides: true,
    misleading_variable: None,
    variables: &[("conf", "SLURM_CONF")],
    own_library: None,
};

pub const ADAPTERS: [Adapter; 5] = [
    PLAIN,
    Adapter {
        name: "pbspro",
        preset: Preset::Pbs,
        commands: &["qsub", "qstat", "qselect", "qhold", "qrls", "qdel", "pbsnodes"],
        directory_key: "exec",
        below: "bin",
        misleading_variable: Some("PBS_EXEC"),
        variables: &[("host", "PBS_DEFAULT")],
        ..PLAIN
    },
    Adapter {
        name: "torque",
        preset: Preset::Torque,
        commands: &["qsub"],
        reads_overrides: false,
        variables: &[("host", "PBS_DEFAULT")],
        own_library: Some((
            "lib",
            "The portal does all but qsub through libtorque.so, in its own process, where no link applies. \
             Set `lib` to that library's directory and `host` to the server; what the library needs must be found without a profile.",
        )),
        ..PLAIN
    },
    Adapter {
        name: "lsf",
        preset: Preset::Lsf,
        commands: &["bsub", "bjobs", "bstop", "bresume", "bkill"],
        directory_key: "bindir",
        misleading_variable: Some("LSF_BINDIR"),
        variables: &[
            ("envdir", "LSF_ENVDIR"),
            ("libdir", "LSF_LIBDIR"),
            ("serverdir", "LSF_SERVERDIR"),
        ],
        ..PLAIN
    },
    Adapter {
        name: "sge",
        preset: Preset::GridEngine,
        commands: &["qsub", "qstat", "qhold", "qrls", "qdel"],
        variables: &[("sge_root", "SGE_ROOT")],
        own_library: Some((
            "libdrmaa_path",
            "With `libdrmaa_path` the portal loads DRMAA in its own process, where no link applies. \
             Leave that key out, or set `sge_root` too and see that the library loads without a profile.",
        )),
        ..PLAIN
    },
];
