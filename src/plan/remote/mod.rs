//! `[remote]`: turns a call into an exec of ssh, and a setup script that the remote shell runs.
//!
//! The setup script contains the values of variables, and other users can read a command line on
//! either host. So the script is sent on ssh's standard input. If the call needs that input for
//! itself, a separate connection first stores the script in a private file on the remote host.

mod call;
mod hops;
mod host;
mod limits;
mod script;
mod transport;

pub use call::{RemoteCall, path_for_script};
pub use host::{Host, directory_seen_from};
