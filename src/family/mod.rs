//! The types that describe a family of commands, which is a scheduler or an MPI.
//!
//! Each family's module fills these in, and the rest of hpcshim learns about the family from them.

mod description;
pub mod doctor;
pub mod drmaa;
mod installation;
pub mod portal;
pub mod server;
pub mod trial;

pub use description::{
    Abilities, AskClient, Constraints, Family, Helper, Launcher, Licensing, Scheduler, Starts,
};
pub use installation::{Configuration, Installation, Programs};
