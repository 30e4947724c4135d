//! The hook that `enforce` prints, inside the controller of `slurm-lab --accounting`.
//!
//! No test here has a link: each calls the real clients by their full paths.

mod clients;
mod cluster;
mod load;
mod operation;
mod released;
mod texts;
mod under_faults;
