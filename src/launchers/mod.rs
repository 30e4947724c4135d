//! The commands that create a job or start ranks: one module for each grammar.
//!
//! Each reads the request as its client would, and adds what `[submit]` and `forward` ask for.

mod app_file;
mod forward;
pub mod getopt;
pub mod gridengine;
mod hydra;
pub mod lsf;
mod mpirun_rsh;
mod openmpi;
mod patch;
pub mod pbs;
mod rules;
mod script;
pub mod slurm;
pub mod variable_list;

pub use forward::Forwarded;
pub use openmpi::parameters::Parameters as OpenMpiParameters;
pub use rules::{License, Rules};

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::plan::edits::Edits;
use crate::plan::{Call, Environment, Input, Reasons, Request};
use crate::preset::Grammar;
use crate::profile::{Expander, Origin, Profile, Settings};
use patch::Patch;

/// How much of the request planning may read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Everything,
    /// A script on standard input counts as empty.
    NoInput,
    /// The rules are checked, and applied to nothing.
    Nothing,
}

/// A call on its way through a grammar.
pub struct Launch<'a, 'c> {
    profile: &'a Profile<'a>,
    pub settings: &'a Settings<'a>,
    reading: Reading,
    args: Vec<Word>,
    pub env: Environment<'a>,
    pub reasons: Reasons<'a>,
    pub forwarded: Forwarded<'a>,
    /// The real program, unless it is on another host.
    pub program: Option<&'c [u8]>,
    /// Where the program starts, if not in the current directory.
    pub directory: Option<Word>,
    is_bypassed: bool,
    inputs: Vec<Input>,
    outcome: Outcome,
}

pub struct Launched<'a> {
    pub args: Vec<Word>,
    pub env: Environment<'a>,
    pub inputs: Vec<Input>,
    pub reasons: Reasons<'a>,
    pub outcome: Outcome,
}

/// What the call turned out to be. Only a remote call needs to know.
#[derive(Default)]
pub struct Outcome {
    pub work: Work,
    pub exports: Exports,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Work {
    #[default]
    None,
    Batch,
    Interactive {
        asks_for_terminal: bool,
    },
}

/// The client's variables that the job gets.
#[derive(Default)]
pub struct Exports {
    pub all: bool,
    pub names: Vec<Word>,
}

/// Why a request cannot be read.
#[derive(Debug, PartialEq)]
pub enum Unread {
    /// The client will only print its help, or reject it in its own words.
    Rejected,
    /// The client may know this option, and whether it takes the next word.
    UnknownOption(Word),
    Ambiguous(&'static str),
}

impl<'a> Launch<'a, '_> {
    pub fn new(
        profile: &'a Profile<'a>,
        settings: &'a Settings<'a>,
        call: Call<'a>,
        args: Vec<Word>,
        env: Environment<'a>,
        reasons: Reasons<'a>,
    ) -> Self {
        Self {
            profile,
            settings,
            reading: call.reading,
            args,
            env,
            reasons,
            forwarded: Forwarded::default(),
            program: None,
            directory: None,
            is_bypassed: call.is_bypassed(),
            inputs: Vec::new(),
            outcome: Outcome::default(),
        }
    }

    /// The rules that this command obeys. One that it should obey and cannot is an error.
    pub fn take_rules(
        &mut self,
        grammar: Option<Grammar>,
        program: &[u8],
        edits: &Edits<'a>,
        expander: &Expander,
    ) -> Result<Rules<'a>> {
        let settings = self.settings;
        let name = program.file_name();
        if grammar.is_none() {
            let lost = settings
                .forward
                .first()
                .map(|text| text.at)
                .or(settings.submit.first_rule().filter(|_| name == b"qsub"));
            let is_mpi = settings.preset.is_some_and(|preset| preset.is_mpi());
            if let Some(at) = lost.filter(|_| Grammar::needs_preset(name)) {
                return Err(Error::new(format!(
                    "several families have a {}, and the preset does not say which this is",
                    show(name)
                ))
                .at(at)
                .fix("set `preset`, in the command's table if it differs from the profile's"));
            }
            if settings.submit.drmaa.is_none() {
                return match settings.own_launch_rule {
                    None => Ok(Rules::default()),
                    Some(at) => Err(Error::new(format!(
                        "{} starts no job or rank that hpcshim knows of, so this would be ignored",
                        show(name)
                    ))
                    .at(at)
                    .fix(if is_mpi {
                        "set `target` to the launcher"
                    } else {
                        "set `target` to the scheduler's client, or submit.drmaa to its library"
                    })),
                };
            }
        }
        self.forwarded = Forwarded::new(settings, edits, &self.env)?;
        match grammar.map(Grammar::family) {
            Some(family) if !family.is_mpi() => Rules::new(settings, family, expander),
            _ => Ok(Rules::default()),
        }
    }

    /// A rule and the request have no safe merge. `Ok` means that the rule is to be left out.
    #[cold]
    pub fn conflict(&mut self, error: Error) -> Result<()> {
        if !self.settings.submit.keep_user {
            return Err(error);
        }
        self.reasons.add(None, "on_conflict", || format!("keeps the user's request: {error}"));
        Ok(())
    }

    #[cold]
    fn unread(&mut self, why: Unread, rules: &Rules<'a>) -> Result<()> {
        let error = match why {
            Unread::Rejected => {
                self.reasons.add(None, "request", || "is left as it is: the client creates no job from it".into());
                return Ok(());
            }
            Unread::UnknownOption(option) => Error::new(format!(
                "the option {} is unknown, so it is unclear whether the next word is its value, and the request cannot be read",
                show(&option)
            ))
            .fix(if option.starts_with(b"--") {
                "correct its spelling, write it as --option=value, or have it declared in the profile's spank_options"
            } else {
                "correct its spelling, or call the real program with HPCSHIM_BYPASS=1"
            }),
            Unread::Ambiguous(cause) => Error::new(cause).fix("write the request without it"),
        };
        match &self.settings.remote {
            Some(remote) => Err(error.at(remote.at)),
            None => self.conflict(
                rules.first().or(self.forwarded.first()).into_iter().fold(error, Error::at),
            ),
        }
    }

    /// Records how a rule met the user's value, which comes with where it was given.
    fn note(
        &mut self,
        at: Origin<'a>,
        subject: &str,
        user: Option<(&[u8], &dyn std::fmt::Display)>,
        site: &[u8],
        result: &[u8],
    ) {
        self.reasons.add_request(at, subject, || Request {
            user: user.map(|(value, _)| show(value).to_string()),
            from: user.map(|(_, from)| from.to_string()),
            site: show(site).to_string(),
            result: show(result).to_string(),
        });
    }

    fn is_remote(&self) -> bool {
        self.settings.remote.is_some()
    }
}

pub fn apply<'a>(
    grammar: Option<Grammar>,
    mut launch: Launch<'a, '_>,
    rules: &Rules<'a>,
) -> Result<Launched<'a>> {
    if let Some(grammar) = grammar
        && launch.reading != Reading::Nothing
    {
        let may_be_step = grammar == Grammar::Slurm(slurm::Client::Srun)
            && !launch.is_bypassed
            && launch.env.get(b"SLURM_JOB_ID").is_some();
        if rules.first().is_some()
            || launch.forwarded.first().is_some()
            || launch.is_remote()
            || may_be_step
        {
            let args = std::mem::take(&mut launch.args);
            let edited = match grammar {
                Grammar::Slurm(client) => slurm::apply(client, &args, &mut launch, rules),
                Grammar::GridEngineBatch | Grammar::GridEngineInteractive => {
                    gridengine::apply(grammar, &args, &mut launch, rules)
                }
                Grammar::Pbs | Grammar::Torque => {
                    pbs::apply(grammar.family(), &args, &mut launch, rules)
                }
                Grammar::Lsf => lsf::apply(&args, &mut launch, rules),
                Grammar::OpenMpi => openmpi::apply(&args, &mut launch),
                Grammar::Hydra => hydra::apply(&args, &mut launch),
                Grammar::MpirunRsh => mpirun_rsh::apply(&args, &mut launch),
            };
            launch.args = edited?.applied_to(args);
        }
    }
    let Launch { args, env, inputs, reasons, outcome, .. } = launch;
    Ok(Launched { args, env, inputs, reasons, outcome })
}

/// The file name. Two launchers find their helpers by a full path in `argv[0]`, and get that.
pub fn argv0(grammar: Option<Grammar>, program: &[u8]) -> &[u8] {
    let helper = match grammar {
        Some(Grammar::Hydra) => "hydra_pmi_proxy",
        Some(Grammar::MpirunRsh) => "mpispawn",
        _ => return program.file_name(),
    };
    if program.as_path().with_file_name(helper).exists() { program } else { program.file_name() }
}
