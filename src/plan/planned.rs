//! The result of planning: all that `execve` needs, and why.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::command_scope::Lists;
use super::reasons::Reason;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::family::drmaa::Tree;
use crate::grammar::Input;

pub struct Plan<'a> {
    pub exec: Exec<'a>,
    /// Files that must exist first.
    pub tree: Option<Tree>,
    /// Whether this process has been through the same link before, by way of someone's wrapper.
    pub is_repeat: bool,
    pub reasons: Vec<Reason<'a>>,
}

pub struct Exec<'a> {
    /// What is executed: the real program, its loader, or ssh.
    pub program: Word,
    pub argv: Vec<Word>,
    pub env: Environment<'a>,
    pub inputs: Vec<Input>,
    pub client: Client,
}

/// The real program, whatever starts it.
pub enum Client {
    Local {
        path: Word,
        /// So many of the last words of `argv` are its arguments.
        arg_count: usize,
        loader_lists: Option<Lists>,
    },
    Remote {
        args: Vec<Word>,
    },
}

impl Exec<'_> {
    /// To run it as a child. Its `inputs` are left out.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(OsStr::from_bytes(&self.program));
        command.arg0(OsStr::from_bytes(&self.argv[0]));
        command.args(self.argv[1..].iter().map(|word| OsStr::from_bytes(word)));
        command.env_clear();
        for (name, value) in self.env.variables() {
            command.env(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
        command
    }

    pub fn client_args(&self) -> &[Word] {
        match &self.client {
            Client::Local { arg_count, .. } => &self.argv[self.argv.len() - arg_count..],
            Client::Remote { args } => args,
        }
    }
}
