//! `[remote]`: the call as one exec of ssh, to a host that needs no hpcshim.

mod script;
mod variables;

use std::io::{IsTerminal, stdin, stdout};

use super::edits::Edits;
use super::guard::Guard;
use super::program::Wanted;
use super::{Call, Client, ClientArgs, Input, Plan, Reasons};
use crate::base::bytes::{Word, path_bytes, show};
use crate::base::error::{Error, Result};
use crate::launchers::{Launched, Work};
use crate::preset::Preset;
use crate::profile::{Expander, Origin, Remote};
use script::Script;

pub struct Host<'p> {
    at: Origin<'p>,
    name: Word,
    ssh: Vec<Word>,
    directory: Option<Word>,
}

impl<'p> Host<'p> {
    #[inline(never)]
    pub fn new(remote: &Remote<'p>, expander: &Expander) -> Result<Self> {
        let Some(host) = &remote.host else {
            return Err(Error::new("[remote] names no host")
                .at(remote.at)
                .fix("add host = \"login1\""));
        };
        let name = expander.value(host)?;
        // ssh hands the name to a shell in ProxyCommand and Match exec.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-@:%/[]+".contains(byte);
        if name.is_empty() || name[0] == b'-' || !name.iter().all(is_plain) {
            return Err(host
                .error(format!("\"{}\" is not a host name", show(&name)))
                .fix("write HOST or USER@HOST, and put options in `ssh`"));
        }
        let mut ssh =
            remote.ssh.iter().map(|word| expander.value(word)).collect::<Result<Vec<_>>>()?;
        match ssh.first_mut() {
            Some(program) if program.contains(&b'/') => {
                *program = expander.absolute(program.clone())?
            }
            Some(_) => {}
            None => ssh.push(b"ssh".to_vec()),
        }
        let directory = remote.cwd.as_ref().map(|text| expander.path(text)).transpose()?;
        Ok(Self { at: host.at, name, ssh, directory: directory.filter(|path| !path.is_empty()) })
    }

    /// The directory that the profile gives.
    pub fn directory(&self) -> Option<Word> {
        self.directory.clone()
    }

    #[inline(never)]
    pub fn plan(
        self,
        call: Call<'p>,
        family: Option<Preset>,
        wanted: &Wanted,
        launched: Launched<'p>,
        edits: &Edits,
    ) -> Result<Plan<'p>> {
        let Launched { args, env, inputs, mut reasons, outcome } = launched;
        let ssh = Wanted::helper(self.ssh[0].clone(), self.at).find(
            call.env,
            &Guard::default(),
            &mut Reasons::new(false),
        )?;
        if inputs.iter().any(|input| input.descriptor != 0) {
            return Err(Error::new(format!(
                "a descriptor of this host cannot be read on {}",
                show(&self.name)
            ))
            .at(self.at)
            .fix("give the script on standard input, or as a file that both hosts see"));
        }

        let mut setup = Script::new(&self.name);
        let needs_directory = outcome.work != Work::None;
        match self
            .directory
            .clone()
            .or_else(|| Some(path_bytes(&std::env::current_dir().ok()?).to_vec()))
        {
            Some(directory) => setup.enter(&directory, needs_directory),
            None if needs_directory => {
                return Err(Error::new(
                    "the current directory no longer exists, so the job cannot start in it",
                )
                .fix("change to another"));
            }
            None => {}
        }
        setup.apply(edits);
        setup.find(wanted);
        let is_batch = outcome.work == Work::Batch;
        setup.export(variables::to_send(&env, family, &outcome.exports, is_batch));

        // Other users can read a command line, so a submission's variables go ahead of its script.
        let mut input = Vec::new();
        let command = if is_batch {
            let mut bytes = setup.as_line();
            inputs.iter().for_each(|script| bytes.extend_from_slice(&script.bytes));
            input.push(Input { descriptor: 0, bytes: bytes.into(), is_file: false });
            Script::from_stdin().run(&args)
        } else {
            input = inputs;
            setup.run(&args)
        };

        let has_terminal = match outcome.work {
            Work::Interactive { asks_for_terminal } => {
                stdin().is_terminal() && (asks_for_terminal || stdout().is_terminal())
            }
            _ => false,
        };
        // ssh keeps the first value of an option, so the profile's win. At its usual level it would
        // print banners and "Connection closed".
        let terminal: &[&[u8]] = if has_terminal { &[b"-t", b"-enone"] } else { &[b"-T"] };
        let mut argv = self.ssh;
        argv.extend(terminal.iter().map(|word| word.to_vec()));
        argv.extend([b"-oLogLevel=ERROR".to_vec(), b"--".to_vec(), self.name.clone(), command]);

        reasons.add(Some(self.at), "program", || {
            let words: Vec<Word> = [&wanted.name]
                .into_iter()
                .chain(&args)
                .map(|word| crate::base::bytes::shell_word(word))
                .collect();
            format!(
                "runs on {}, where the variables and libraries apply: {}",
                show(&self.name),
                show(&words.join(&b' '))
            )
        });
        let client = Client {
            path: None,
            args: ClientArgs::Remote(args),
            loader_lists: None,
            is_repeat: false,
        };
        Ok(Plan {
            program: ssh.path,
            argv,
            env: call.env.clone(),
            client,
            inputs: input,
            tree: None,
            reasons: reasons.into_vec(),
        })
    }
}
