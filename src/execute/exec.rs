//! The last steps of a wrapped call: running a preliminary ssh, giving the program its inputs, and
//! replacing this process by means of `execve`.

use std::convert::Infallible;
use std::ffi::CStr;
use std::process::Stdio;

use nix::errno::Errno;

use crate::base::bytes::{Bytes, Word};
use crate::base::content::Content;
use crate::base::error::{Error, Result, Status};
use crate::base::{children, content};
use crate::grammar::Input;
use crate::plan::{Exec, Prelude};
use crate::sys;

/// Executes the planned program in place of this process. Returns only if the program could not be
/// started.
#[inline(never)]
pub fn replace_process(exec: &Exec) -> Result<Infallible> {
    // One buffer has all the C strings: the program, its arguments, and the assigned variables.
    let words = || [&exec.program].into_iter().chain(&exec.argv);
    let size = words().map(|word| word.len() + 1).sum::<usize>()
        + exec.env.assigned().map(|(name, value)| name.len() + value.len() + 2).sum::<usize>();
    let mut buffer = Word::with_capacity(size);
    for word in words() {
        buffer.extend_from_slice(word);
        buffer.push(0);
    }
    for (name, value) in exec.env.assigned() {
        buffer.extend_from_slice(name);
        buffer.push(b'=');
        buffer.extend_from_slice(value);
        buffer.push(0);
    }

    let count = 1 + exec.argv.len() + exec.env.assigned().count();
    let mut strings = Vec::with_capacity(count);
    let mut rest = buffer.as_slice();
    while let Ok(string) = CStr::from_bytes_until_nul(rest) {
        strings.push(string);
        rest = &rest[string.count_bytes() + 1..];
    }
    if strings.len() != count {
        let cause = "the request contains a NUL byte, which no program can be given";
        return Err(Error::new(cause).fix("remove it from the script"));
    }

    let (argv, assigned) = strings[1..].split_at(exec.argv.len());
    let env: Vec<&CStr> = exec.env.untouched().chain(assigned.iter().copied()).collect();
    nix::unistd::execve(strings[0], argv, &env).map_err(|errno| failure(&exec.program, errno))
}

/// Builds the error for a failed `execve`, with a fix that suits `errno`.
#[cold]
fn failure(program: &[u8], errno: Errno) -> Error {
    let fix = match errno {
        Errno::ENOENT => {
            "install the interpreter that it names, in its #! line or as its dynamic loader"
        }
        Errno::ENOEXEC => "give it a #! line, or use a program built for this machine",
        Errno::E2BIG => {
            "pass fewer or shorter arguments and variables: \
             with the profile's they exceed the kernel's limit"
        }
        _ => "check that it runs when it is called directly",
    };
    let status = if program.as_path().exists() { Status::CannotExecute } else { Status::NotFound };
    Error::io("execute", program.as_path(), errno).fix(fix).status(status)
}

/// Puts bytes on one of the descriptors that the program inherits. They are either a script that
/// planning has consumed, or content that planning has generated.
#[inline(never)]
pub fn provide_input(Input { descriptor, content, is_file }: &Input) -> Result<()> {
    let holder = match content {
        Content::InMemory(bytes) if *is_file => content::file_of(bytes)?,
        _ => content::reader_of(content)?,
    };
    sys::replace_inherited(holder, *descriptor)
        .map_err(|errno| content::cannot_hand_on(content::input_of(content.length()), errno))
}

/// Runs ssh and waits for it to finish. ssh inherits standard error, so the user sees its own
/// explanation of a failure.
#[cold]
pub fn run_prelude(prelude: &Prelude, exec: &Exec) -> Result<()> {
    let mut ssh = exec.prelude_command(prelude)?;
    let status = children::status_of(ssh.stdout(Stdio::null())).map_err(|error| {
        let fix = "check that it runs when it is called directly";
        Error::io("execute", exec.program.as_path(), error).fix(fix).status(Status::CannotExecute)
    })?;
    let failure = Error::new("the call's variables could not be left on the remote host");
    match status.code() {
        Some(0) => Ok(()),
        Some(code) if code == Status::Refused as i32 => Err(Error::new(
            "a start-up file on the remote host, such as .bashrc, takes the input of this command",
        )
        .fix("let it read, or start another shell, only in an interactive shell")),
        Some(code) if code == Status::NoConnection as i32 => {
            Err(failure.fix("see that ssh can log in there").status(Status::NoConnection))
        }
        _ => Err(failure.fix("see that your home directory there, or its /tmp, has room")),
    }
}
