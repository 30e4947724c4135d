//! All that hpcshim must be told about a scheduler or an MPI. Each supplies one value of these types.

mod description;
pub mod doctor;
pub mod drmaa;
mod installation;
pub mod portal;

pub use description::{
    Abilities, CheckDefault, Family, Launcher, Licensing, ParseConstraint, Scheduler, Starts,
};
pub use installation::{Configuration, Installation, Programs};
