//! Runs the preliminary ssh connection of a remote call that needs standard input for itself. That
//! connection stores the setup script, with the call's variables, on the remote host.

use std::process::Stdio;

use crate::base::bytes::Bytes;
use crate::base::children;
use crate::base::error::{Error, Result, Status};
use crate::plan::{Exec, Prelude};

/// Runs ssh and waits for it to finish. ssh inherits standard error, so the user sees its own
/// explanation of a failure.
#[cold]
pub fn run(prelude: &Prelude, exec: &Exec) -> Result<()> {
    let mut ssh = exec.prelude_command(prelude)?;
    let status = children::status_of(ssh.stdout(Stdio::null())).map_err(|error| {
        let fix = "check that it runs when it is called directly";
        Error::io("execute", exec.program.as_path(), error).fix(fix).status(Status::CannotExecute)
    })?;
    let failure = Error::new("the call's variables could not be left on the far host");
    match status.code() {
        Some(0) => Ok(()),
        Some(255) => Err(failure.fix("see that ssh can log in there").status(Status::NoConnection)),
        _ => Err(failure.fix("see that your home directory there, or its /tmp, has room")),
    }
}
