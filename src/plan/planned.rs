//! The result of planning: everything that `execve` needs, and the reasons for it.

use std::ffi::OsStr;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

use super::command_scope::LoaderOptions;
use crate::base::bytes::Word;
use crate::base::content::{self, Content};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::drmaa::Tree;
use crate::grammar::{Input, Patch};
use crate::job::{Exports, Reason};
use crate::sys;

/// A complete description of how an accepted call is run.
///
/// The planner makes a Plan without carrying out any of it. A link passes it to `execute`,
/// `explain` prints it, and `doctor` and `libs` inspect it, so the reports describe what a real
/// call would do.
pub struct Plan<'a> {
    pub exec: Exec<'a>,
    /// The private defaults for a DRMAA library, which must be created before the program starts.
    pub tree: Option<Tree>,
    /// The path of the DRMAA library, if the program submits its jobs through one.
    pub drmaa_library: Option<Word>,
    /// See `Call::is_repeat`.
    pub is_repeat: bool,
    /// The error with which the client will fail to open its script. If this is set, the job could
    /// not be parsed, and no rule could be applied to it.
    pub missing_script: Option<Error>,
    pub reasons: Vec<Reason<'a>>,
}

/// The part of a Plan that describes the new process: its program, arguments, environment and
/// inputs.
///
/// `LocalCall` makes an Exec for a program on this host, and `Host` makes one that runs ssh.
/// `execute` passes it to `execve`. When hpcshim must go on running, as in `doctor`, `to_command`
/// turns it into a child process instead.
pub struct Exec<'a> {
    /// The file that is executed: the real program, its dynamic loader, or ssh.
    pub program: Word,
    pub argv: Vec<Word>,
    pub env: Environment<'a>,
    pub inputs: Vec<Input>,
    pub client: RealProgram,
    pub prelude: Option<Prelude>,
}

/// A preliminary run of ssh, which must succeed before the Exec is executed. If a remote call needs
/// standard input for itself, the prelude copies the setup script to the remote host instead.
pub struct Prelude {
    pub argv: Vec<Word>,
    pub input: Word,
}

/// The arguments and inputs for the real program. The planner collects them first, and then turns
/// them into an Exec for this host or for a remote one.
#[derive(Default)]
pub struct ClientCall {
    pub args: Vec<Word>,
    pub inputs: Vec<Input>,
    /// Under `remote.script = "send"`: the path at which the arguments expect the script on the
    /// remote host, and the script's text.
    pub sent_script: Option<(Word, Rc<Word>)>,
    /// The work that the call starts. It is `None` if there is none, or if it was not parsed.
    pub launch: Option<Launch>,
}

/// What the planner must know about the job, step or ranks that a call starts.
pub struct Launch {
    /// Whether the program returns at once, as opposed to waiting for the work to end.
    pub is_batch: bool,
    pub wants_terminal: bool,
    pub exports: Exports,
}

/// The real program and its arguments. They differ from those of the Exec if the program is started
/// through its dynamic loader or through ssh.
pub enum RealProgram {
    Local {
        path: Word,
        /// The number of words at the end of `Exec::argv` that are the program's own arguments.
        arg_count: usize,
        loader_options: Option<LoaderOptions>,
    },
    Remote {
        args: Vec<Word>,
    },
}

impl ClientCall {
    /// Edits the arguments from the index `start` on, to which the patch's indices are relative.
    pub fn apply(&mut self, mut patch: Patch, start: usize) {
        patch.provide_file(|content| self.provide_file(content));
        let own = self.args.split_off(start);
        self.args.append(&mut patch.applied_to(own));
    }

    /// Arranges for the program to find `content` on a free descriptor, and returns a path to it.
    pub fn provide_file(&mut self, content: Rc<Word>) -> Word {
        let is_free = |&number: &RawFd| {
            !sys::is_open(number) && self.inputs.iter().all(|input| input.descriptor != number)
        };
        let descriptor = (3..).find(is_free).expect("not every number is open");
        self.inputs.push(Input { descriptor, content: Content::InMemory(content), is_file: true });
        format!("/dev/fd/{descriptor}").into_bytes()
    }
}

impl Exec<'_> {
    /// Returns a command that runs the program as a child process. Its standard input has the
    /// bytes that the Plan has for descriptor 0, or else is /dev/null.
    pub fn to_command(&self) -> Result<Command> {
        let input = self.inputs.iter().find(|input| input.descriptor == 0);
        let input = input.map(|input| content::reader_of(&input.content)).transpose()?;
        Ok(self.command_with(&self.argv, input))
    }

    pub fn prelude_command(&self, prelude: &Prelude) -> Result<Command> {
        Ok(self.command_with(&prelude.argv, Some(content::stream_of(&prelude.input)?)))
    }

    fn command_with(&self, argv: &[Word], input: Option<OwnedFd>) -> Command {
        let mut command = Command::new(OsStr::from_bytes(&self.program));
        command.arg0(OsStr::from_bytes(&argv[0]));
        command.args(argv[1..].iter().map(|word| OsStr::from_bytes(word)));
        command.stdin(input.map_or(Stdio::null(), Stdio::from));
        command.env_clear();
        for (name, value) in self.env.variables() {
            command.env(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
        command
    }

    /// Returns the path of the real program, or the path of ssh under `[remote]`.
    pub fn real_program(&self) -> &[u8] {
        match &self.client {
            RealProgram::Local { path, .. } => path,
            RealProgram::Remote { .. } => &self.program,
        }
    }

    /// Returns the real program's own arguments, without those of the dynamic loader or of ssh.
    pub fn client_args(&self) -> &[Word] {
        match &self.client {
            RealProgram::Local { arg_count, .. } => &self.argv[self.argv.len() - arg_count..],
            RealProgram::Remote { args } => args,
        }
    }
}
