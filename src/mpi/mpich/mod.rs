//! MPICH and its relatives, MVAPICH and Intel MPI.

mod config_file;
mod hydra;
mod hydra_options;
mod mpirun_rsh;
mod prefix;

use crate::family::trial::{Diagnosis, Trial, Trials};
use crate::family::{Family, Helper, Launcher};

const HYDRA: &str = "mpirun mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich";

/// `doctor` does not try mpirun_rsh, because that would log in to a host.
const TRIALS: Trials = Trials {
    calls: &[Trial::launch(HYDRA, "-launcher fork -hosts localhost -np 1 /bin/true")],
    diagnoses: &[Diagnosis::broken(
        "hydra_pmi_proxy|hydra_bstrap_proxy",
        "Hydra cannot start its proxy",
        "set `bin` to the directory that has both",
    )],
};

pub static FAMILY: Family = Family {
    name: "mpich",
    title: "MPICH",
    commands: "mpirun mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich mpirun_rsh",
    launchers: &[
        Launcher {
            // Intel MPI's mpirun is a script, which finds mpiexec.hydra on PATH.
            helpers: &[Helper::Beside("hydra_pmi_proxy"), Helper::OnPath("mpiexec.hydra")],
            ..Launcher::of_mpi(HYDRA, &hydra::Hydra)
        },
        Launcher {
            shares_name: false,
            helpers: &[Helper::Beside("mpispawn")],
            ..Launcher::of_mpi("mpirun_rsh", &mpirun_rsh::MpirunRsh)
        },
    ],
    client_variables: "",
    reads_input: |_, _| false,
    is_installed_in: |programs| programs.has_any("mpiexec.hydra hydra_pmi_proxy mpirun_rsh"),
    trials: TRIALS,
};
