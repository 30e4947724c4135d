//! Open MPI 4 and 5. Comments cite the source of Open MPI 4.1.

mod env_list;
mod mpirun;
mod parameter_file;
pub mod parameters;
mod prefix;
mod segment;

use crate::family::trial::{Diagnosis, Trial, Trials};
use crate::family::{Family, Launcher};

const COMMANDS: &str =
    "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun oshrun shmemrun prterun";

const TRIALS: Trials = Trials {
    calls: &[Trial::launch(COMMANDS, "-np 1 --host localhost /bin/true")],
    diagnoses: &[Diagnosis::only_this_call(
        "run as root",
        "Open MPI does not run as root",
        "run doctor as an ordinary user",
    )],
};

pub static FAMILY: Family = Family {
    name: "openmpi",
    title: "Open MPI",
    commands: COMMANDS,
    launchers: &[Launcher::of_mpi(COMMANDS, &mpirun::Mpirun)],
    client_variables: "",
    reads_input: |_, _| false,
    is_installed_in: |programs| programs.has_any("ompi_info orterun prterun mpirun.openmpi"),
    trials: TRIALS,
};
