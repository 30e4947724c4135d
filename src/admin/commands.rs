//! Lists the commands of a profile, and plans each one without submitting anything.
//!
//! `install`, `init` and `doctor` use this to find out which commands get a link, and whether a
//! call through that link would fail.

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result, Status};
use crate::family::{Scheduler, Starts};
use crate::grammar::JobGrammar;
use crate::job::License;
use crate::mpi;
use crate::plan::{self, Plan};
use crate::policy::{self, Call, Machine, Reading, Role, SiteValue};
use crate::presets::Preset;
use crate::profile::schema::Names;
use crate::profile::{Expander, Profile, Rule, Settings, check_name};

/// One command of a profile, with the settings that apply to it before any job is known.
///
/// `candidates` makes one for each name that may get a link, and `variants::of` makes more that
/// have one rule applied. `install`, `init` and `doctor` plan them to find the profile's errors.
#[derive(Clone)]
pub struct Command<'p> {
    pub profile: &'p Profile<'p>,
    pub name: String,
    /// Whether the profile names the command itself. A command that only comes from a preset gets a
    /// link only if its program is installed.
    is_named: bool,
    /// The command's expanded `target`, or else its name.
    program: Word,
    /// The settings from the profile's files, and from the rules that match this caller without a
    /// job.
    pub settings: Settings<'p>,
    /// The machine on which the command is planned.
    pub machine: Machine,
}

/// Returns every command that may get a link, sorted by name.
pub fn candidates<'p>(profile: &'p Profile<'p>, env: &Environment) -> Result<Vec<Command<'p>>> {
    let common = profile.common_settings();
    let mut commands = Vec::new();
    for name in common.links.iter().flat_map(|links| &links.value).chain(&profile.commands()) {
        check_name(Names::Commands, &name.text).map_err(|error| error.at(name.at))?;
        commands.push(Command::new(profile, &name.text, env));
    }
    for (preset, at) in Preset::all_in(&common) {
        // If a file has both `preset` and `links`, the list replaces that preset's commands.
        if common.links.iter().any(|links| links.at.layer() == at.layer()) {
            continue;
        }
        for name in preset.family().commands.split(' ') {
            commands.push(Command { is_named: false, ..Command::new(profile, name, env) });
        }
    }
    // The sort is stable, so a command that the profile names is kept in place of a preset's
    // command of the same name.
    commands.sort_by(|one, other| one.name.cmp(&other.name));
    commands.dedup_by(|later, earlier| later.name == earlier.name);
    Ok(commands)
}

/// Returns the caller's environment without the variables that would make a check skip the profile.
pub fn env_for_checks<'a>(env: &Environment<'a>) -> Environment<'a> {
    let mut env = env.clone();
    env.set(&b"HPCSHIM_BYPASS"[..], None);
    env.set(&b"HPCSHIM_GUARD"[..], None);
    env
}

/// Returns a call for which the profile's settings are validated, but no request is parsed or
/// changed.
pub fn dry_call<'a>(command: &'a [u8], args: &'a [&'a [u8]], env: &'a Environment<'a>) -> Call<'a> {
    Call { reading: Reading::Nothing, ..Call::new(command, args, env) }
}

impl<'p> Command<'p> {
    pub fn new(profile: &'p Profile<'p>, name: &str, env: &Environment) -> Self {
        // An error from evaluating a rule is ignored here. It is reported when the rules are
        // checked.
        let settings = plan::settings_without_job(profile, dry_call(name.as_bytes(), &[], env));
        let settings = settings.unwrap_or_else(|_| profile.settings(name.as_bytes()));
        let program = policy::program_name(&settings, name.as_bytes(), env).into();
        let (name, machine) = (name.to_owned(), Machine::Real);
        Self { profile, name, is_named: true, program, settings, machine }
    }

    /// Returns the command's settings from the profile's files alone, without any rule's.
    pub fn file_settings(&self) -> Settings<'p> {
        self.profile.settings(self.name.as_bytes())
    }

    /// Merges a rule into the settings as if it had matched. The rule may change `target`.
    pub fn add_rule(&mut self, rule: &Rule<'p>, layer: u32, env: &Environment) {
        self.settings.add_rule(rule, layer);
        self.program = policy::program_name(&self.settings, self.name.as_bytes(), env).into();
    }

    /// Plans a call of the command without arguments, and without trying any further rule.
    pub fn plan<'a>(&'a self, env: &'a Environment<'a>) -> Result<Plan<'a>> {
        let call = Call { machine: self.machine, ..dry_call(self.name.as_bytes(), &[], env) };
        plan::plan_without_rules(self.profile, &self.settings, call)
    }

    /// Whether an error from `plan` only means that this installation lacks one of its preset's
    /// commands.
    pub fn is_absent(&self, error: &Error) -> bool {
        self.link_depends_on_program() && error.details().status == Status::NotFound
    }

    /// Whether an error from `plan` only means that the command's MPI module is not loaded. mpirun,
    /// mpiexec and the launchers that the profile names need their links all the same. The others
    /// get none, because build tools take a command such as mpiexec.hydra for a sign of its MPI.
    fn is_missing_until_module_loads(&self, error: &Error) -> bool {
        error.details().status == Status::NotFound
            && self.role().follows_module(&self.settings)
            && (self.is_named || self.program.is_one_of(mpi::any::COMMON_NAMES))
    }

    /// Whether the command gets a link only if its MPI's module is loaded during `install`.
    pub fn link_depends_on_module(&self) -> bool {
        !self.is_named
            && self.role().follows_module(&self.settings)
            && !self.program.is_one_of(mpi::any::COMMON_NAMES)
    }

    /// Whether the command gets a link only if its program is installed. That is never so under
    /// `[remote]`, because `install` cannot see which programs the remote host has.
    pub fn link_depends_on_program(&self) -> bool {
        !self.is_named && self.settings.remote.is_none()
    }

    /// Returns whether the command gets a link, or the error with which a call of it would fail. A
    /// command that the profile refuses still gets a link, so that its callers see the refusal.
    pub fn gets_link(&self, env: &Environment) -> Result<bool> {
        match self.plan(env) {
            Err(error) if self.is_missing_until_module_loads(&error) => Ok(true),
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

    /// Returns the values of `set` and `defaults` for the command's jobs, unless they are invalid.
    pub fn values(&self, env: &Environment) -> Option<Vec<SiteValue<'p>>> {
        let (settings, expander) = (&self.settings, &Expander::new(env));
        policy::read_values(&settings.submit, settings, self.job_grammar()?, expander).ok()
    }
}

/// Returns an error if no command gets a link, or if `[submit]` applies to none of those that do.
pub fn check_linked(profile: &Profile, linked: &[Command]) -> Result<()> {
    let common = profile.common_settings();
    if linked.is_empty() {
        return Err(no_commands_error(&common));
    }
    let library = common.submit.drmaa.as_ref().map(|text| text.at);
    if let Some(at) = common.submit.first_setting().or(library)
        && !linked.iter().any(Command::creates_jobs)
    {
        let cause = "[submit] applies to none of the commands, because none creates a job";
        let fix = "link the scheduler's submitting client, \
            or set submit.drmaa for a program that uses the library";
        return Err(Error::new(cause).at(at).fix(fix));
    }
    Ok(())
}

fn no_commands_error(common: &Settings) -> Error {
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
