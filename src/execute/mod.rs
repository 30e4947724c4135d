//! Carries a Plan out: its files, its descriptors, and `execve`.

mod inputs;
pub mod log;
mod tree;

use std::convert::Infallible;
use std::ffi::CStr;

use nix::errno::Errno;

use crate::base::bytes::{Bytes, Word};
use crate::base::error::{Error, Result, Status};
use crate::plan::Plan;

/// Returns only if the program could not be started.
pub fn execute(plan: &Plan) -> Result<Infallible> {
    plan.tree.iter().try_for_each(tree::make)?;
    inputs::provide(&plan.inputs)?;

    // All the C strings lie in one buffer: the program, its arguments, and the new variables.
    let words = || [&plan.program].into_iter().chain(&plan.argv);
    let size = words().map(|word| word.len() + 1).sum::<usize>()
        + plan.env.assigned().map(|(name, value)| name.len() + value.len() + 2).sum::<usize>();
    let mut buffer = Word::with_capacity(size);
    let mut ends = Vec::with_capacity(plan.argv.len() + 1 + plan.env.assigned().count());
    let parts = words()
        .map(|word| [word.as_slice(), b"", b""])
        .chain(plan.env.assigned().map(|(name, value)| [name, b"=", value]));
    for string in parts {
        string.iter().for_each(|part| buffer.extend_from_slice(part));
        buffer.push(0);
        ends.push(buffer.len());
    }
    let mut start = 0;
    let mut strings = Vec::with_capacity(ends.len());
    for end in ends {
        let string = CStr::from_bytes_with_nul(&buffer[std::mem::replace(&mut start, end)..end]);
        strings.push(string.map_err(|_| {
            Error::new("the request holds a NUL byte, which no program can be given")
                .fix("remove it from the script")
        })?);
    }

    let (argv, assigned) = strings[1..].split_at(plan.argv.len());
    let env: Vec<&CStr> = plan.env.untouched().chain(assigned.iter().copied()).collect();
    nix::unistd::execve(strings[0], argv, &env).map_err(|errno| failure(&plan.program, errno))
}

#[cold]
fn failure(program: &[u8], errno: Errno) -> Error {
    let fix = match errno {
        Errno::ENOENT => {
            "install the interpreter that it names, in its #! line or as its dynamic loader"
        }
        Errno::ENOEXEC => "give it a #! line, or use a program built for this machine",
        Errno::E2BIG => {
            "pass fewer or shorter arguments and variables: with the profile's they exceed the kernel's limit"
        }
        _ => "check that it runs when it is called directly",
    };
    let status = if program.as_path().exists() { Status::CannotExecute } else { Status::NotFound };
    Error::io("execute", program.as_path(), errno).fix(fix).status(status)
}
