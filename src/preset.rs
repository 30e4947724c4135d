//! The families of commands that hpcshim knows, and the grammar of each command that starts work.

use crate::base::bytes::Bytes;
use crate::launchers::slurm::Client;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Preset {
    Slurm,
    GridEngine,
    Pbs,
    Torque,
    Lsf,
    OpenMpi,
    Mpich,
}

/// How a command that creates a job or starts ranks reads its arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grammar {
    Slurm(Client),
    GridEngineBatch,
    GridEngineInteractive,
    Pbs,
    Torque,
    Lsf,
    OpenMpi,
    Hydra,
    MpirunRsh,
}

const OPEN_MPI_COMMANDS: &str =
    "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun oshrun shmemrun prterun";
const HYDRA_COMMANDS: &str = "mpirun mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich";

impl Preset {
    pub const ALL: [Self; 7] = [
        Self::Slurm,
        Self::GridEngine,
        Self::Pbs,
        Self::Torque,
        Self::Lsf,
        Self::OpenMpi,
        Self::Mpich,
    ];
    /// In the order of `ALL`.
    pub const NAMES: [&str; 7] =
        ["slurm", "gridengine", "pbs", "torque", "lsf", "openmpi", "mpich"];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|preset| preset.name() == name)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn commands(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Slurm => {
                "sbatch srun salloc squeue scontrol sinfo scancel sacct sacctmgr sattach sbcast \
                 scrontab sdiag sprio sreport sshare sstat strigger sview"
            }
            Self::GridEngine => {
                "qsub qrsh qsh qlogin qalter qresub qstat qdel qhold qrls qmod qconf qhost qacct \
                 qselect qquota qrsub qrstat qrdel"
            }
            Self::Pbs => {
                "qsub qstat qselect qhold qrls qdel qalter qmove qmsg qorder qrerun qsig qmgr \
                 pbsnodes pbs_rsub pbs_rstat pbs_rdel pbs_ralter tracejob"
            }
            Self::Torque => {
                "qsub qstat qselect qhold qrls qdel qalter qmove qmsg qorder qrerun qsig qmgr \
                 qchkpt pbsnodes pbsdsh tracejob"
            }
            Self::Lsf => {
                "bsub bjobs bkill bstop bresume bmod bpeek bqueues bhosts bhist bacct brequeue \
                 bswitch btop bbot busers bparams blimits bwait lsid lsinfo lshosts lsload"
            }
            Self::OpenMpi => OPEN_MPI_COMMANDS,
            Self::Mpich => HYDRA_COMMANDS,
        };
        names.split(' ').chain((self == Self::Mpich).then_some("mpirun_rsh"))
    }

    pub fn has(self, command: &[u8]) -> bool {
        self.commands().any(|name| name.as_bytes() == command)
    }

    pub fn is_mpi(self) -> bool {
        matches!(self, Self::OpenMpi | Self::Mpich)
    }
}

impl Grammar {
    /// A name that only one family uses has its grammar under any preset, or none.
    pub fn of(command: &[u8], preset: Option<Preset>) -> Option<Self> {
        Some(match (command, preset) {
            (b"sbatch", _) => Self::Slurm(Client::Sbatch),
            (b"srun", _) => Self::Slurm(Client::Srun),
            (b"salloc", _) => Self::Slurm(Client::Salloc),
            (b"qsub", Some(Preset::GridEngine)) => Self::GridEngineBatch,
            (b"qrsh" | b"qsh" | b"qlogin", _) => Self::GridEngineInteractive,
            (b"qsub", Some(Preset::Pbs)) => Self::Pbs,
            (b"qsub", Some(Preset::Torque)) => Self::Torque,
            (b"bsub", _) => Self::Lsf,
            (b"mpirun_rsh", _) => Self::MpirunRsh,
            (_, Some(Preset::OpenMpi)) if command.is_one_of(OPEN_MPI_COMMANDS) => Self::OpenMpi,
            (_, Some(Preset::Mpich)) if command.is_one_of(HYDRA_COMMANDS) => Self::Hydra,
            _ => return None,
        })
    }

    /// Whether several families have a launcher of this name.
    pub fn needs_preset(command: &[u8]) -> bool {
        Preset::ALL.into_iter().any(|preset| Self::of(command, Some(preset)).is_some())
    }

    pub fn family(self) -> Preset {
        match self {
            Self::Slurm(_) => Preset::Slurm,
            Self::GridEngineBatch | Self::GridEngineInteractive => Preset::GridEngine,
            Self::Pbs => Preset::Pbs,
            Self::Torque => Preset::Torque,
            Self::Lsf => Preset::Lsf,
            Self::OpenMpi => Preset::OpenMpi,
            Self::Hydra | Self::MpirunRsh => Preset::Mpich,
        }
    }
}
