//! One module for each MPI implementation. An MPI launcher creates no job, so only `forward` and
//! `args_before_program` apply to it.

pub mod any;
mod app_file;
pub mod mpich;
pub mod openmpi;

use crate::family::Family;

pub const ALL: &[&Family] = &[&openmpi::FAMILY, &mpich::FAMILY, &any::FAMILY];
