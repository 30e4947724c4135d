//! The entry point. The name under which the binary was called decides whether it wraps a command
//! or runs the administrator's tool.
#![no_main]

use hpcshim::base::invocation::Invocation;
use hpcshim::sys::Process;
use hpcshim::{admin, shim};

hpcshim::entry_point!(run);

fn run(process: &Process) -> u8 {
    let called = Invocation::by(process);
    if called.is_admin() { admin::main(process, &called) } else { shim::main(process, &called) }
}
