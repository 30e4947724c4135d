//! One module for each MPI implementation, and `any` for the preset that chooses between them. An
//! MPI launcher creates no job, so its grammar only has to add the forwarded variables and
//! `args_before_program`.

pub mod any;
mod app_file;
pub mod mpich;
pub mod openmpi;

use crate::family::Family;

pub const ALL: &[&Family] = &[&openmpi::FAMILY, &mpich::FAMILY, &any::FAMILY];
