//! MPICH and its relatives, MVAPICH and Intel MPI.

mod hydra;
mod hydra_options;
mod mpirun_rsh;

use crate::family::{Family, Helper, Launcher, Starts};

pub static FAMILY: Family = Family {
    name: "mpich",
    title: "MPICH",
    commands: "mpirun mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich mpirun_rsh",
    launchers: &[
        Launcher {
            names: "mpirun mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich",
            shares_name: true,
            starts: Starts::Ranks,
            // Intel MPI's mpirun is a script.
            helpers: &[Helper::Beside("hydra_pmi_proxy"), Helper::OnPath("mpiexec.hydra")],
            outranks_listed_values: false,
            grammar: &hydra::Hydra,
            vocabulary: None,
        },
        Launcher {
            names: "mpirun_rsh",
            shares_name: false,
            starts: Starts::Ranks,
            helpers: &[Helper::Beside("mpispawn")],
            outranks_listed_values: false,
            grammar: &mpirun_rsh::MpirunRsh,
            vocabulary: None,
        },
    ],
    client_variables: "",
    reads_input: |_, _| false,
    is_in: |programs| programs.has_any("mpiexec.hydra hydra_pmi_proxy mpirun_rsh"),
};
