//! The commands of a profile, and their Plans when nothing is submitted.

use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Status};
use crate::family::{Scheduler, Starts};
use crate::grammar::JobGrammar;
use crate::job::License;
use crate::plan::{self, Plan};
use crate::policy::{self, Call, Machine, Reading, Role, SiteValue};
use crate::presets::Preset;
use crate::profile::schema::Names;
use crate::profile::{Expander, Profile, Rule, Settings, check_name};

pub struct Command<'p> {
    pub name: String,
    /// A preset's command that the profile does not name is linked only if it exists.
    is_named: bool,
    /// Its expanded `target`, or else its name.
    program: Word,
    pub settings: Settings<'p>,
    /// Where it is planned.
    pub machine: Machine,
}

/// Every command that may get a link, by name.
pub fn candidates<'p>(profile: &'p Profile<'p>, env: &Environment) -> Result<Vec<Command<'p>>> {
    let common = profile.common_settings();
    let mut commands = Vec::new();
    for name in common.links.iter().flat_map(|links| &links.value).chain(&profile.commands()) {
        check_name(Names::Commands, &name.text).map_err(|error| error.at(name.at))?;
        commands.push(Command::new(profile, &name.text, env));
    }
    for (preset, at) in Preset::all_in(&common) {
        // In its own file, `links` takes the place of the preset's commands.
        if common.links.iter().any(|links| links.at.layer() == at.layer()) {
            continue;
        }
        for name in preset.family().commands.split(' ') {
            commands.push(Command { is_named: false, ..Command::new(profile, name, env) });
        }
    }
    // The sort is stable, so of two with one name the named one stays.
    commands.sort_by(|one, other| one.name.cmp(&other.name));
    commands.dedup_by(|later, earlier| later.name == earlier.name);
    Ok(commands)
}

/// The caller's environment, less what would hide the profile from a check.
pub fn for_checks<'a>(env: &Environment<'a>) -> Environment<'a> {
    let mut env = env.clone();
    env.set(&b"HPCSHIM_BYPASS"[..], None);
    env.set(&b"HPCSHIM_GUARD"[..], None);
    env
}

/// A call whose rules are checked, and applied to nothing.
pub fn dry_call<'a>(command: &'a [u8], args: &'a [&'a [u8]], env: &'a Environment<'a>) -> Call<'a> {
    Call { reading: Reading::Nothing, ..Call::new(command, args, env) }
}

impl<'p> Command<'p> {
    pub fn new(profile: &'p Profile<'p>, name: &str, env: &Environment) -> Self {
        // A rule that cannot be tried is reported when the rules are checked.
        let settings = plan::settings_without_job(profile, dry_call(name.as_bytes(), &[], env));
        let settings = settings.unwrap_or_else(|_| profile.settings(name.as_bytes()));
        let program = policy::program_name(&settings, name.as_bytes(), env).into();
        Self { name: name.to_owned(), is_named: true, program, settings, machine: Machine::Real }
    }

    pub fn add_rule(&mut self, rule: &Rule<'p>, layer: u32, env: &Environment) {
        self.settings.add_rule(rule, layer);
        self.program = policy::program_name(&self.settings, self.name.as_bytes(), env).into();
    }

    pub fn plan<'a>(
        &'a self,
        profile: &'a Profile<'a>,
        env: &'a Environment<'a>,
    ) -> Result<Plan<'a>> {
        let call = Call { machine: self.machine, ..dry_call(self.name.as_bytes(), &[], env) };
        plan::plan_without_rules(profile, &self.settings, call)
    }

    /// Whether its Plan's error only means that this installation lacks the command.
    pub fn is_absent(&self, error: &Error) -> bool {
        // Under [remote] it is ssh that was not found.
        !self.is_named
            && self.settings.remote.is_none()
            && error.details().status == Status::NotFound
    }

    /// An error is a fault that a call would meet. A refused command still gets its link.
    pub fn gets_link(&self, profile: &Profile, env: &Environment) -> Result<bool> {
        match self.plan(profile, env) {
            Err(error) if self.is_absent(&error) => Ok(false),
            Err(error) if self.settings.refuse.is_none() => Err(error),
            _ => Ok(true),
        }
    }

    pub fn role(&self) -> Role<'_> {
        Role::of(&self.settings, self.name.as_bytes(), &self.program)
    }

    pub fn submits_through_library(&self) -> bool {
        self.role().drmaa_library(&self.settings).is_some()
    }

    pub fn starts_batch_jobs(&self) -> bool {
        self.role().launcher.is_some_and(|known| known.launcher.starts == Starts::Batch)
    }

    fn creates_jobs(&self) -> bool {
        self.role().submits_to(&self.settings).is_some() || self.submits_through_library()
    }

    /// Returns the grammar in which the command asks for jobs, if it creates any. For a user of
    /// DRMAA that is the grammar of the scheduler's batch command.
    pub fn job_grammar(&self) -> Option<&'static dyn JobGrammar> {
        let scheduler = self.role().submits_to(&self.settings)?;
        Some(self.role().job_grammar().unwrap_or(scheduler.batch_grammar()))
    }

    /// Returns the scheduler of the command's jobs and the licences that they get, unless it
    /// creates no jobs or its licences are invalid.
    pub fn licenses(&self) -> Option<(&'static Scheduler, Vec<License<'p>>)> {
        let scheduler = self.role().submits_to(&self.settings)?;
        Some((scheduler, policy::read_licenses(&self.settings.submit, scheduler).ok()?))
    }

    /// Returns the values of `set` and `defaults` that its jobs get, unless those are invalid.
    pub fn values(&self, env: &Environment) -> Option<Vec<SiteValue<'p>>> {
        let (settings, expander) = (&self.settings, &Expander::new(env));
        policy::read_values(&settings.submit, settings, self.job_grammar()?, expander).ok()
    }
}

/// What is wrong with the set of commands that get a link.
pub fn check_linked(profile: &Profile, linked: &[Command]) -> Result<()> {
    let common = profile.common_settings();
    if linked.is_empty() {
        return Err(why_none(&common));
    }
    let library = common.submit.drmaa.as_ref().map(|text| text.at);
    if let Some(at) = common.submit.first_rule().or(library)
        && !linked.iter().any(Command::creates_jobs)
    {
        let cause = "[submit] applies to none of the commands, because none creates a job";
        let fix = "link the scheduler's submitting client, \
            or set submit.drmaa for a program that uses the library";
        return Err(Error::new(cause).at(at).fix(fix));
    }
    Ok(())
}

fn why_none(common: &Settings) -> Error {
    let Some(preset) = Preset::all_in(common).next_back().map(|(preset, _)| preset.name()) else {
        let fix = "set `preset`, or list the commands in `links`";
        return Error::new("the profile names no command").fix(fix);
    };
    let error = match common.bin.first() {
        Some(bin) => bin.error(format!("no command of {preset} is in {}", bin.text)),
        None => Error::new(format!("no command of {preset} is on PATH")),
    };
    error.fix("set `bin` to the directory of the real programs")
}
