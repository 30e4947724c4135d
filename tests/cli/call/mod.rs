//! A wrapped call of any command: finding the program, its environment, and the exec.

mod environment;
mod faults;
mod finding;
mod lookup;
mod promises;
mod remote;
mod remote_links;
mod scope;
mod sizes;
