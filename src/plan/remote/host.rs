//! The far host, and the ssh command that reaches it.

use std::io::{IsTerminal, stdin, stdout};

use super::script::{self, Entering, Setup};
use super::variables;
use crate::base::bytes::{Bytes, Word, path_bytes, shell_word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::grammar::Input;
use crate::job::{Job, Kind, Rules};
use crate::plan::edits::Edits;
use crate::plan::guard::Guard;
use crate::plan::planned::{Client, Exec};
use crate::plan::program::Wanted;
use crate::plan::reasons::Reasons;
use crate::plan::request::Rewritten;
use crate::plan::role::Role;
use crate::profile::{Expander, Located, Remote};

pub struct Host<'p> {
    at: Origin<'p>,
    name: Word,
    /// The program and its options.
    ssh: Vec<Word>,
    /// The directory that the profile gives.
    pub directory: Option<Word>,
}

impl<'p> Host<'p> {
    #[inline(never)]
    pub fn new(remote: &Located<'p, Remote<'p>>, expander: &Expander) -> Result<Self> {
        let Remote { host, ssh, cwd } = &remote.value;
        let Some(host) = host else {
            let error = Error::new("[remote] names no host");
            return Err(error.at(remote.at).fix("add host = \"login1\""));
        };
        let name = expander.value(host)?;
        // ssh hands the name to a shell in ProxyCommand and Match exec.
        if name.is_empty() || name[0] == b'-' || !name.is_alphanumeric_or(b"._-@:%/[]+") {
            return Err(host
                .error(format!("\"{}\" is not a host name", show(&name)))
                .fix("write HOST or USER@HOST, and put options in `ssh`"));
        }
        let mut words = ssh.iter().map(|word| expander.value(word)).collect::<Result<Vec<_>>>()?;
        match words.first_mut() {
            Some(program) if program.contains(&b'/') => {
                *program = ssh[0].absolute(program.clone())?
            }
            Some(_) => {}
            None => words.push(b"ssh".to_vec()),
        }
        let directory = cwd.as_ref().map(|text| expander.path(text)).transpose()?;
        Ok(Self { at: host.at, name, ssh: words, directory: directory.filter(|it| !it.is_empty()) })
    }

    /// What the far shell must do before it starts the program. `env` has the profile's edits.
    #[inline(never)]
    pub fn setup(
        &self,
        wanted: &Wanted,
        edits: &Edits,
        env: &Environment,
        role: Role,
        job: Option<&Job>,
        rules: &Rules,
    ) -> Result<Setup> {
        let mut setup = Setup::new(&self.name);
        let current = || Some(path_bytes(&std::env::current_dir().ok()?).to_vec());
        match (self.directory.clone().or_else(current), job) {
            (Some(directory), Some(_)) => setup.enter(&directory, Entering::Required),
            (Some(directory), None) => setup.enter(&directory, Entering::IfPossible),
            (None, Some(_)) => {
                let cause = "the current directory no longer exists, so the job cannot start in it";
                return Err(Error::new(cause).fix("change to another"));
            }
            (None, None) => {}
        }
        setup.apply(edits);
        setup.find(wanted);
        for (name, value) in variables::to_send(env, role, job, &rules.forward) {
            setup.export(name, value);
        }
        Ok(setup)
    }

    /// ssh itself gets the caller's environment, untouched.
    #[inline(never)]
    pub fn run(
        &self,
        setup: Setup,
        wanted: &Wanted,
        Rewritten { args, mut inputs, job, .. }: Rewritten,
        caller: &Environment<'p>,
        reasons: &mut Reasons<'p>,
    ) -> Result<Exec<'p>> {
        let ssh = Wanted::helper(self.ssh[0].clone(), self.at);
        let ssh = ssh.find(caller, &Guard::default(), &mut Reasons::unwanted())?;
        if inputs.iter().any(|input| input.descriptor != 0) {
            let cause = format!("a descriptor of this host cannot be read on {}", show(&self.name));
            let fix = "give the script on standard input, or as a file that both hosts see";
            return Err(Error::new(cause).at(self.at).fix(fix));
        }

        let command = if variables::travel_unseen(job.as_ref()) {
            let mut bytes = setup.as_line();
            for script in &inputs {
                bytes.extend_from_slice(&script.bytes);
            }
            inputs = vec![Input { descriptor: 0, bytes: bytes.into(), is_file: false }];
            script::command_after_line(&args)
        } else {
            setup.into_command(&args)
        };

        // ssh keeps the first value of an option, so the profile's win. At its usual level it would
        // print banners and "Connection closed".
        let terminal = if job.as_ref().is_some_and(gets_terminal) { "-t -enone" } else { "-T" };
        let options = terminal.split(' ').chain(["-oLogLevel=ERROR", "--"]).map(Word::from);
        let argv = self.ssh.iter().cloned().chain(options).chain([self.name.clone(), command]);

        reasons.add(Some(self.at), "program", || self.describe(&wanted.name, &args));
        let (argv, client) = (argv.collect(), Client::Remote { args });
        Ok(Exec { program: ssh.path, argv, env: caller.clone(), inputs, client })
    }

    fn describe(&self, program: &Word, args: &[Word]) -> String {
        let words: Vec<Word> = [program].into_iter().chain(args).map(|it| shell_word(it)).collect();
        format!(
            "runs on {}, where the variables and libraries apply: {}",
            show(&self.name),
            show(&words.join(&b' '))
        )
    }
}

/// A terminal merges the two output streams, so `srun app > file` gets none unless it asks.
fn gets_terminal(job: &Job) -> bool {
    job.kind != Kind::Batch
        && stdin().is_terminal()
        && (job.wants_terminal || stdout().is_terminal())
}
