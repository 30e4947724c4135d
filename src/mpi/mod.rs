//! One module for each MPI. Their launchers create no job, so of the rules only `forward` applies.

mod app_file;
pub mod mpich;
pub mod openmpi;

use crate::family::Family;

pub const ALL: &[&Family] = &[&openmpi::FAMILY, &mpich::FAMILY];
