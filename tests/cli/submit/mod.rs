//! What `[submit]` and `forward` write, for each scheduler and MPI launcher.

mod any_mpi;
mod before_program;
mod drmaa;
mod mpi;
mod recorded;
mod schedulers;
mod slurm;
mod values;
