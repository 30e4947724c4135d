//! What every other module builds on: byte strings, the environment, places in files, and errors.
//! Nothing here knows what a profile or a job is.

pub mod bytes;
pub mod children;
pub mod content;
pub mod deadline;
pub mod disk;
pub mod elf;
pub mod environment;
pub mod error;
pub mod invocation;
pub mod list;
pub mod place;
pub mod source;
pub mod units;
pub mod user;
