//! `[remote]`: the call becomes an exec of ssh, and a shell script that the far host runs.
//!
//! Other users can read a command line, on either host. So that script, which holds the variables,
//! goes on ssh's standard input. A call that needs the input for itself leaves the script in a
//! private file first, by a connection of its own.

mod call;
mod host;
mod limits;
mod script;

pub use call::RemoteCall;
pub use call::path_for_script;
pub use host::{Host, directory_seen_from};
