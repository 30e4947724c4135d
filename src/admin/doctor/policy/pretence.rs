//! A job that is made up, to see what the profile would give it.

use crate::admin::commands::{Command, dry_call};
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::family::Starts;
use crate::job::{Asks, Directories, Facts, Submission};
use crate::plan::{self, Caller};
use crate::policy::{Creates, HookAnswer, View, World};
use crate::profile::fact::FactValue;
use crate::profile::{Expander, Hook, Settings, Test};

/// The caller is whoever runs `doctor`, and every hook agrees.
pub struct Pretence<'e> {
    pub submission: Submission,
    command: &'e [u8],
    caller: Caller<'e>,
    pub expander: Expander<'e>,
}

impl<'e> Pretence<'e> {
    /// `None` for a command that asks no scheduler's client for a job.
    pub fn new(command: &'e Command, asks: Asks, env: &'e Environment<'e>) -> Option<Self> {
        let launcher = command.role().launcher?.launcher;
        let is_interactive = launcher.starts != Starts::Batch;
        let submission =
            Submission { vocabulary: launcher.vocabulary?, is_interactive, components: vec![asks] };
        let command = command.name.as_bytes();
        Some(Self {
            submission,
            command,
            caller: Caller::new(dry_call(command, &[], env)),
            expander: Expander::new(env),
        })
    }

    pub fn view<'p>(&self, settings: &Settings<'p>) -> Option<View<'p>> {
        View::new(&self.submission, settings, &[], self, &self.expander).ok()
    }

    pub fn facts<'f>(&'f self, view: &'f View, settings: &'f Settings) -> Facts<'f> {
        Facts {
            known_size: None,
            submission: &self.submission,
            asks: &view.components[0],
            names: &settings.resource_names,
            directories: self,
        }
    }
}

impl World for Pretence<'_> {
    fn command(&self) -> &[u8] {
        self.command
    }

    fn caller(&self, test: &Test) -> Option<FactValue> {
        self.caller.fact(test.fact)
    }

    fn knows(&self, _: &Test, _: Option<&Facts>) -> bool {
        true
    }

    fn read(&self, _: &Settings) -> Result<Creates> {
        Ok(Creates::Job(self.submission.clone()))
    }

    fn asks_of(&self, args: &[Word], settings: &Settings) -> Asks {
        plan::asks_of(args, settings, self.command, &self.expander)
    }

    fn run_hook(&self, _: &Hook, _: Origin, _: &[Facts]) -> Result<HookAnswer> {
        Ok(HookAnswer::default())
    }
}

impl Directories for Pretence<'_> {
    fn current(&self) -> Option<Word> {
        self.caller.current()
    }

    fn home(&self) -> Option<Word> {
        self.caller.home()
    }
}
