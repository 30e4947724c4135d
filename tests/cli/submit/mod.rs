//! What `[submit]` and `forward` write, for each scheduler and MPI launcher.

mod drmaa;
mod mpi;
mod recorded;
mod schedulers;
mod slurm;
mod values;
