//! What the rules learn of a real call: its caller, its request, and what its hooks say.

use std::cell::RefCell;

use super::arguments::{self, Arguments};
use super::call::{Call, Reading};
use super::caller::Caller;
use super::edit::Pass;
use super::edits::Edits;
use super::hook;
use super::program::Wanted;
use super::reasons::Reasons;
use super::remote::Host;
use super::request::unreadable;
use super::role::Role;
use crate::base::bytes::{Bytes, Word};
use crate::base::error::Result;
use crate::base::source::Origin;
use crate::grammar::{Captured, Scripts, Stdin, Surroundings, Unread};
use crate::job::{Asks, Directories, Facts, Submission};
use crate::policy::{self, Creates, HookAnswer, World};
use crate::profile::fact::FactValue;
use crate::profile::{Expander, Hook, Profile, Settings, Test};

pub struct RealWorld<'p> {
    profile: &'p Profile<'p>,
    pub(super) call: Call<'p>,
    pub caller: Caller<'p>,
    pub(super) reading: RefCell<FirstReading>,
}

/// What the reading for the rules has left behind.
#[derive(Default)]
pub(super) struct FirstReading {
    pub script: Option<Captured>,
    pub has_skipped_script: bool,
    pub has_lost_input: bool,
}

/// The settings of a command that is run for no user's sake, or not run at all: the files', and
/// those of the rules that match this caller without a job.
pub fn settings_without_job<'p>(profile: &'p Profile<'p>, call: Call) -> Result<Settings<'p>> {
    let mut settings = profile.settings(call.command.file_name());
    policy::add_callers_rules(
        &mut settings,
        &RealWorld::new(profile, call),
        &Expander::new(call.env),
        |_| true,
    )?;
    Ok(settings)
}

impl<'p> RealWorld<'p> {
    pub(super) fn new(profile: &'p Profile<'p>, call: Call<'p>) -> Self {
        Self { profile, call, caller: Caller::new(call), reading: RefCell::default() }
    }

    #[inline(never)]
    pub(super) fn read_with(&self, settings: &Settings, reading: Reading) -> Result<Creates> {
        let (call, expander) = (self.call, &Expander::new(self.call.env));
        let wanted = Wanted::new(settings, call.command, expander)?;
        let role = Role::of(settings, call.command, &wanted.name);
        let Some((known, vocabulary)) =
            role.launcher.and_then(|known| Some((known, known.launcher.vocabulary?)))
        else {
            return role.check_that_it_is_no_scheduler().map(|()| Creates::Nothing);
        };
        let mut env = call.env.clone();
        Edits::of_variables(settings, expander)?.apply(
            &mut env,
            Pass::First,
            &mut Reasons::unwanted(),
        );
        let host =
            settings.remote.as_ref().map(|remote| Host::new(remote, expander)).transpose()?;
        let directory = host.as_ref().and_then(|host| host.directory_seen_from(call.env));
        let around = Surroundings {
            env: &env,
            program: if host.is_some() { None } else { Some(&wanted.name) },
            directory: directory.as_deref(),
            is_blind: false,
            site_options: &settings.spank_options,
        };
        let typed: Vec<Word> = call.args.iter().map(|arg| arg.to_vec()).collect();
        let Arguments { for_target, words } = arguments::with_profiles(
            typed.clone(),
            settings,
            call.command,
            &wanted,
            expander,
            &mut Reasons::unwanted(),
        )?;

        let mut scripts = Scripts::new(
            settings,
            if reading == Reading::NoInput { Stdin::TakenAsEmpty } else { Stdin::Read },
        );
        let job = known.launcher.grammar.read(&words, &around, &mut scripts).map(|read| read.job);
        let Scripts { has_skipped_script, has_lost_input, .. } = scripts;
        self.reading.replace(FirstReading {
            script: scripts.captured.clone(),
            has_skipped_script,
            has_lost_input,
        });
        let mut job = match (job, scripts.absence.take()) {
            (Ok(job), _) => job,
            // A client in a container may see a script that cannot be seen from here.
            (Err(_), Some(absence)) if !for_target.is_empty() => return Err(absence),
            (Err(Unread::Failed(error)), _) => return Err(error),
            (Err(why), _) => {
                let error = unreadable(why, role).filter(|_| !role.is_step(&env));
                return match error {
                    Some(_) if settings.submit.keeps_user() => Ok(Creates::Unknown),
                    Some(error) => Err(error),
                    None => Ok(Creates::Nothing),
                };
            }
        };
        // The profile's arguments have said where the script is. The rules add them by themselves.
        if words != typed {
            if scripts.captured.as_ref().is_none_or(Captured::is_named) {
                scripts.stdin = Stdin::TakenAsEmpty;
            }
            if let Ok(alone) = known.launcher.grammar.read(&typed, &around, &mut scripts) {
                job.components = alone.job.components;
            }
        }
        Ok(Submission::of(job, vocabulary).map_or(Creates::Nothing, Creates::Job))
    }
}

impl World for RealWorld<'_> {
    fn command(&self) -> &[u8] {
        self.call.command.file_name()
    }

    fn caller(&self, test: &Test) -> Option<FactValue> {
        self.caller.fact(test.fact)
    }

    fn knows(&self, _: &Test, _: Option<&Facts>) -> bool {
        true
    }

    fn read(&self, settings: &Settings) -> Result<Creates> {
        // Under on_conflict = "keep-user", a request that cannot be read gets no rule of the job.
        Ok(match self.read_with(settings, self.call.reading)? {
            Creates::Unknown => Creates::Nothing,
            known => known,
        })
    }

    fn asks_of(&self, args: &[Word], settings: &Settings) -> Asks {
        arguments::asks_of(args, settings, self.call.command, &Expander::new(self.call.env))
    }

    fn run_hook(&self, hook: &Hook, at: Origin, components: &[Facts]) -> Result<HookAnswer> {
        let script = self.reading.borrow().script.as_ref().map(Captured::whole).transpose()?;
        let question = hook::Question {
            command: self.command(),
            args: self.call.args,
            user: &self.caller.user(),
            cwd: self.current(),
            components,
            script: script.as_deref().map(Word::as_slice),
        };
        hook::run(hook, at, &question, self.profile, self.call)
    }
}

impl Directories for RealWorld<'_> {
    fn current(&self) -> Option<Word> {
        self.caller.current()
    }

    fn home(&self) -> Option<Word> {
        self.caller.home()
    }
}
