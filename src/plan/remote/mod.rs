//! `[remote]`: the call as one exec of ssh, to a host that needs no hpcshim.
//!
//! A POSIX shell there does what hpcshim would. Its text is in `far/`.

mod host;
mod script;
mod variables;

pub use host::Host;
