//! One module for each MPI implementation. An MPI launcher creates no job, so `forward` is the only
//! rule that applies to it.

mod app_file;
pub mod mpich;
pub mod openmpi;

use crate::family::Family;

pub const ALL: &[&Family] = &[&openmpi::FAMILY, &mpich::FAMILY];
