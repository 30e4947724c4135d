//! The result of planning: all that `execve` needs, and why.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;

use super::command_scope::LoaderOptions;
use crate::base::bytes::Word;
use crate::base::content;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::drmaa::Tree;
use crate::grammar::Input;
use crate::job::{Exports, Reason};

pub struct Plan<'a> {
    pub exec: Exec<'a>,
    /// Files that must exist first.
    pub tree: Option<Tree>,
    /// The library through which the program submits.
    pub drmaa_library: Option<Word>,
    /// Whether this process has been through the same link before, by way of someone's wrapper.
    pub is_repeat: bool,
    /// Why the client will fail to open its script, so that no rule could be applied.
    pub missing_script: Option<Error>,
    pub reasons: Vec<Reason<'a>>,
}

pub struct Exec<'a> {
    /// What is executed: the real program, its loader, or ssh.
    pub program: Word,
    pub argv: Vec<Word>,
    pub env: Environment<'a>,
    pub inputs: Vec<Input>,
    pub client: RealProgram,
    pub prelude: Option<Prelude>,
}

/// A call of the same program that must succeed first. Under `[remote]` it takes the variables to
/// the far host, if the real call needs its input for itself.
pub struct Prelude {
    pub argv: Vec<Word>,
    pub input: Word,
}

/// What the real program is to be given, before it is decided how the program is started.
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

/// The real program, whatever starts it.
pub enum RealProgram {
    Local {
        path: Word,
        /// So many of the last words of `argv` are its arguments.
        arg_count: usize,
        loader_lists: Option<LoaderOptions>,
    },
    Remote {
        args: Vec<Word>,
    },
}

impl Exec<'_> {
    /// To run it as a child, with nothing on its standard input but the Plan's own bytes.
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

    /// Under `[remote]` it is ssh.
    pub fn real_program(&self) -> &[u8] {
        match &self.client {
            RealProgram::Local { path, .. } => path,
            RealProgram::Remote { .. } => &self.program,
        }
    }

    pub fn client_args(&self) -> &[Word] {
        match &self.client {
            RealProgram::Local { arg_count, .. } => &self.argv[self.argv.len() - arg_count..],
            RealProgram::Remote { args } => args,
        }
    }
}
