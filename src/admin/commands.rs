//! The commands of a profile, and their Plans when nothing is submitted.

use crate::base::bytes::Bytes;
use crate::base::error::{Error, Result, Status};
use crate::launchers::{Reading, Rules};
use crate::plan::{Call, Environment, Plan, drmaa};
use crate::preset::{Grammar, Preset};
use crate::profile::schema::Names;
use crate::profile::{Expander, Profile, Settings, check_name};

pub struct Command<'p> {
    pub name: String,
    /// A preset's command that the profile does not name is linked only if it exists.
    is_named: bool,
    pub settings: Settings<'p>,
}

/// Every command that may get a link, by name.
pub fn candidates<'p>(profile: &'p Profile<'p>) -> Result<Vec<Command<'p>>> {
    let links = profile.links();
    let preset = profile.common_settings().preset.filter(|_| links.is_none());
    let mut commands = Vec::new();
    for name in links.into_iter().flatten().chain(profile.commands()) {
        check_name(Names::Commands, &name.text).map_err(|error| error.at(name.at))?;
        commands.push(Command::new(profile, &name.text));
    }
    commands.extend(
        preset
            .iter()
            .flat_map(|preset| preset.commands())
            .map(|name| Command { is_named: false, ..Command::new(profile, name) }),
    );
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

pub fn plan<'a>(
    profile: &'a Profile<'a>,
    settings: &'a Settings<'a>,
    command: &'a [u8],
    args: &'a [&'a [u8]],
    env: &'a Environment<'a>,
) -> Result<Plan<'a>> {
    Plan::new(
        profile,
        settings,
        Call { command, args, env, reading: Reading::Nothing, wants_reasons: false },
    )
}

impl<'p> Command<'p> {
    pub fn new(profile: &'p Profile<'p>, name: &str) -> Self {
        Self { name: name.to_owned(), is_named: true, settings: profile.settings(name.as_bytes()) }
    }

    pub fn plan<'a>(
        &'a self,
        profile: &'a Profile<'a>,
        env: &'a Environment<'a>,
    ) -> Result<Plan<'a>> {
        plan(profile, &self.settings, self.name.as_bytes(), &[], env)
    }

    /// Whether its Plan's error only means that this installation lacks the command.
    pub fn is_absent(&self, error: &Error) -> bool {
        !self.is_named && error.details().status == Status::NotFound
    }

    /// An error is a fault that a call would meet. A refused command still gets its link.
    pub fn gets_link(&self, profile: &Profile, env: &Environment) -> Result<bool> {
        match self.plan(profile, env) {
            Err(error) if self.is_absent(&error) => Ok(false),
            Err(error) if self.settings.refuse.is_none() => Err(error),
            _ => Ok(true),
        }
    }

    pub fn grammar(&self) -> Option<Grammar> {
        self.settings.grammar(self.name.as_bytes())
    }

    pub fn submits_through_library(&self) -> bool {
        let program = self
            .settings
            .target
            .as_ref()
            .map_or(self.name.as_bytes(), |target| target.bytes().file_name());
        self.settings.submit.drmaa.is_some()
            && drmaa::applies(self.settings.preset, self.grammar(), program)
    }

    pub fn creates_jobs(&self) -> bool {
        self.grammar().is_some_and(|grammar| !grammar.family().is_mpi())
            || self.submits_through_library()
    }

    /// The scheduler of its jobs, and their rules, if it creates any and the rules are sound.
    pub fn job_rules(&self, expander: &Expander) -> Option<(Preset, Rules<'_>)> {
        let family = self.grammar().map(Grammar::family).or(self.settings.preset);
        let family = family.filter(|_| self.creates_jobs())?;
        Some((family, Rules::new(&self.settings, family, expander).ok()?))
    }
}

/// What is wrong with the set of commands that get a link.
pub fn check_linked(profile: &Profile, linked: &[&Command]) -> Result<()> {
    let common = profile.common_settings();
    if linked.is_empty() {
        return Err(match (common.preset, common.bin.first()) {
            (None, _) => Error::new("the profile names no command")
                .fix("set `preset`, or list the commands in `links`"),
            (Some(preset), Some(bin)) => bin
                .error(format!("no command of {} is in {}", preset.name(), bin.text))
                .fix("set `bin` to the directory of the real programs"),
            (Some(preset), None) => {
                Error::new(format!("no command of {} is on PATH", preset.name()))
                    .fix("set `bin` to the directory of the real programs")
            }
        });
    }
    let rule = common.submit.first_rule().or(common.submit.drmaa.as_ref().map(|text| text.at));
    match rule {
        Some(at) if !linked.iter().any(|command| command.creates_jobs()) => Err(Error::new("[submit] applies to none of the commands, because none creates a job")
            .at(at)
            .fix("link the scheduler's submitting client, or set submit.drmaa for a program that uses the library")),
        _ => Ok(()),
    }
}
