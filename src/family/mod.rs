//! All that hpcshim must be told about a scheduler or an MPI, as types that each fills in.

mod description;
pub mod doctor;
pub mod drmaa;
mod installation;
pub mod portal;
pub mod trial;

pub use description::{
    Abilities, AskClient, Constraints, Family, Helper, Launcher, Licensing, Scheduler, Starts,
};
pub use installation::{Configuration, Installation, Programs};
