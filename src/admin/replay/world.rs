//! What the rules learn of a logged call. Every fact comes from its line.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::base::user;
use crate::execute::log::HIDDEN;
use crate::execute::log::line::Line;
use crate::family::Starts;
use crate::grammar::{Scripts, Surroundings, Unread};
use crate::job::{Ask, Asks, Directories, Facts, Submission, Whence};
use crate::plan::hook::{self, Question};
use crate::plan::{self, Call, Purpose, Role};
use crate::policy::{Creates, HookAnswer, World};
use crate::presets::KnownLauncher;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{Expander, Hook, Profile, Settings, Test};

pub struct Logged<'l> {
    pub line: &'l Line,
    pub profile: &'l Profile<'l>,
    /// That of whoever replays. It only serves to find programs, and to run hooks.
    pub own_env: &'l Environment<'l>,
    pub names: &'l Names,
    /// Whether the request is known only as far as the command line has it, as in a line of 0.1.0.
    pub lacks_script: Cell<bool>,
    /// Whether a hook would have been asked about such a request.
    pub has_skipped_hook: Cell<bool>,
}

/// The name service's answers, for the numbers in a line that lacks the names.
#[derive(Default)]
pub struct Names {
    users: RefCell<BTreeMap<u32, Option<Word>>>,
    groups: RefCell<BTreeMap<u32, Option<Word>>>,
}

impl Logged<'_> {
    pub fn user(&self) -> Option<Word> {
        let uid = self.line.uid;
        let look_up = || user::account(uid).map(|account| account.name);
        self.line
            .user
            .clone()
            .map(Word::from)
            .or_else(|| self.names.users.borrow_mut().entry(uid).or_insert_with(look_up).clone())
    }

    fn groups(&self) -> Option<Vec<Word>> {
        if let Some(names) = &self.line.groups {
            return Some(names.iter().map(|name| name.as_str().into()).collect());
        }
        let mut known = self.names.groups.borrow_mut();
        let look_up = |id: u32| user::group_names(&[id]).pop();
        self.line
            .gids
            .as_ref()?
            .iter()
            .map(|&id| known.entry(id).or_insert_with(|| look_up(id)).clone())
            .collect()
    }

    /// The few of the caller's variables that follow from the line.
    pub fn environment(&self) -> Environment<'static> {
        let mut env = Environment::new(&[]);
        let of_line = |text: &Option<String>| text.clone().map(Word::from);
        let (line, user) = (self.line, self.user());
        let known = [
            ("USER", user.clone()),
            ("LOGNAME", user),
            ("HOME", of_line(&line.home)),
            ("PWD", of_line(&line.cwd)),
        ];
        for (name, value) in known {
            env.set(name.as_bytes(), value);
        }
        env.set(&b"HOSTNAME"[..], Some(of_line(&line.host).unwrap_or_default()));
        env
    }

    pub fn args(&self) -> Vec<&[u8]> {
        self.line.args.iter().map(String::as_bytes).collect()
    }

    pub fn launcher(&self, settings: &Settings) -> Option<KnownLauncher> {
        let target = settings
            .target
            .as_ref()
            .map(|text| Expander::new(self.own_env).value(text).unwrap_or(text.bytes().to_vec()));
        Role::of(settings, self.command(), target.as_deref().unwrap_or(self.command())).launcher
    }

    /// A line of 0.1.0 has only the arguments.
    fn read_args(&self, known: KnownLauncher, settings: &Settings) -> Result<Creates, Unread> {
        let words: Vec<Word> = self.args().into_iter().map(<[u8]>::to_vec).collect();
        let (env, mut scripts) = (Environment::new(&[]), Scripts::default());
        let job = known
            .launcher
            .grammar
            .read(&words, &Surroundings::blind(&env, settings), &mut scripts)?
            .job;
        self.lacks_script.set(scripts.has_skipped_script);
        Ok(match known.launcher.vocabulary.and_then(|vocabulary| Submission::of(job, vocabulary)) {
            // The line does not say whether it ran inside a job.
            Some(_) if known.launcher.starts == Starts::SessionOrStep => Creates::Unknown,
            Some(submission) => Creates::Job(submission),
            None => Creates::Nothing,
        })
    }

    /// Whether no directive could have changed the test's answer.
    fn is_settled_without_script(test: &Test, fact: JobFact, facts: &Facts) -> bool {
        use JobFact::{Account, Array, Interactive, Name, Option, Qos, Queue, Time};
        let beats_script = facts.sources(fact).any(|ask| !matches!(ask.from, Whence::Default(_)));
        let has_one_source =
            matches!(fact, Account | Array | Name | Option(_) | Qos | Queue | Time);
        fact == Interactive
            || beats_script
                && facts.get(fact).is_some()
                && (has_one_source || test.asks_only_if_given())
    }
}

impl World for Logged<'_> {
    fn command(&self) -> &[u8] {
        self.line.command.as_bytes().file_name()
    }

    fn caller(&self, test: &Test) -> Option<FactValue> {
        let text = |text: &Option<String>| text.clone().map(|text| FactValue::Text(text.into()));
        match test.fact {
            Fact::Command => Some(FactValue::Text(self.command().to_vec())),
            Fact::Env(name) => self.line.env.get(name).copied().map(FactValue::Switch),
            Fact::Terminal => self.line.terminal.map(FactValue::Switch),
            Fact::Cwd => text(&self.line.cwd),
            Fact::Host => text(&self.line.host),
            Fact::User => self.user().map(FactValue::Text),
            Fact::Group => self.groups().map(FactValue::List),
            Fact::Submits | Fact::Job(_) => None,
        }
    }

    fn knows(&self, test: &Test, facts: Option<&Facts>) -> bool {
        match (test.fact, facts) {
            (Fact::Submits, _) => true,
            // The line only says whether a variable was given.
            (Fact::Env(name), _) => self
                .line
                .env
                .get(name)
                .is_some_and(|&is_given| !is_given || test.asks_only_if_given()),
            (Fact::Job(fact), Some(facts)) if self.lacks_script.get() => {
                Self::is_settled_without_script(test, fact, facts)
            }
            (Fact::Job(JobFact::Workdir), Some(facts)) => facts.get(JobFact::Workdir).is_some(),
            (Fact::Job(fact), Some(facts)) => {
                let is_hidden = |ask: &Ask| ask.value == HIDDEN;
                !facts.asks.iter().any(is_hidden)
                    || test.asks_only_if_given()
                    || !facts.sources(fact).any(is_hidden)
            }
            _ => self.caller(test).is_some(),
        }
    }

    fn read(&self, settings: &Settings) -> Result<Creates> {
        let Some((known, vocabulary)) =
            self.launcher(settings).and_then(|known| Some((known, known.launcher.vocabulary?)))
        else {
            return Ok(if self.line.request.is_some() {
                Creates::Unknown
            } else {
                Creates::Nothing
            });
        };
        Ok(match (&self.line.request, self.line.submits) {
            (Some(request), _) => {
                request.to_submission(vocabulary).map_or(Creates::Unknown, Creates::Job)
            }
            (None, Some(false)) => Creates::Nothing,
            (None, _) => match self.read_args(known, settings) {
                Ok(creates) => creates,
                Err(Unread::NoJob | Unread::Rejected) => Creates::Nothing,
                Err(_) => Creates::Unknown,
            },
        })
    }

    fn asks_of(&self, args: &[Word], settings: &Settings) -> Asks {
        plan::asks_of(args, settings, self.command(), &Expander::new(self.own_env))
    }

    fn run_hook(&self, hook: &Hook, at: Origin, components: &[Facts]) -> Result<HookAnswer> {
        let Some(user) = self.user().filter(|_| !self.lacks_script.get()) else {
            self.has_skipped_hook.set(true);
            return Ok(HookAnswer::default());
        };
        let (command, args) = (self.command(), &self.args());
        let question =
            Question { command, args, user: &user, cwd: self.current(), components, script: None };
        hook::run(
            hook,
            at,
            &question,
            self.profile,
            Call { purpose: Purpose::Replay, ..Call::new(command, args, self.own_env) },
        )
    }
}

impl Directories for Logged<'_> {
    fn current(&self) -> Option<Word> {
        self.line.cwd.clone().map(Word::from)
    }

    fn home(&self) -> Option<Word> {
        self.line.home.clone().map(Word::from)
    }
}
