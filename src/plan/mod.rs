//! `(profile, call) -> Plan`.
//!
//! The wrapper executes a Plan, `explain` prints it and `doctor` inspects it. Planning writes
//! nothing: the files and descriptors that a call needs are part of its Plan.

mod command_scope;
pub mod drmaa;
pub mod edits;
mod guard;
pub mod libraries;
pub mod program;
mod reasons;
mod remote;

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::rc::Rc;

pub use crate::base::environment::Environment;
pub use reasons::{Reason, Reasons, Request};

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::launchers::{self, Launch, Launched, Reading, Rules};
use crate::preset::Grammar;
use crate::profile::{Expander, Profile, Settings, Text};
use edits::Edits;
use guard::Guard;
use program::Program;

/// What was asked for.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// A name, or under `run` also a path.
    pub command: &'a [u8],
    pub args: &'a [&'a [u8]],
    pub env: &'a Environment<'a>,
    pub reading: Reading,
    pub wants_reasons: bool,
}

pub struct Plan<'a> {
    /// What is executed: the real program, its loader, or ssh.
    pub program: Word,
    pub argv: Vec<Word>,
    pub env: Environment<'a>,
    pub client: Client,
    pub inputs: Vec<Input>,
    pub tree: Option<Tree>,
    pub reasons: Vec<Reason<'a>>,
}

/// The real program, whatever starts it.
pub struct Client {
    /// Absent if it is on another host.
    pub path: Option<Word>,
    /// How many of the last words of `argv` are its arguments, or else the arguments themselves.
    args: ClientArgs,
    pub loader_lists: Option<command_scope::Lists>,
    /// Whether this process has been through the same link before, by way of someone's wrapper.
    pub is_repeat: bool,
}

enum ClientArgs {
    LastOfArgv(usize),
    Remote(Vec<Word>),
}

/// Bytes that the program must find on a descriptor.
pub struct Input {
    pub descriptor: RawFd,
    pub bytes: Rc<Word>,
    /// Whether it stands for a file, which the program may open more than once.
    pub is_file: bool,
}

/// Files that must exist before the program starts.
pub struct Tree {
    /// The directory that only this user may write to. Every entry lies below it.
    pub private: PathBuf,
    pub entries: Vec<(PathBuf, TreeEntry)>,
}

pub enum TreeEntry {
    File(Word),
    Link(PathBuf),
}

impl Call<'_> {
    pub fn is_bypassed(&self) -> bool {
        self.env.get_nonempty(b"HPCSHIM_BYPASS").is_some_and(|value| value != b"0")
    }
}

impl<'a> Plan<'a> {
    pub fn new(
        profile: &'a Profile<'a>,
        settings: &'a Settings<'a>,
        call: Call<'a>,
    ) -> Result<Self> {
        let expander = Expander::new(profile.source, call.env);
        let mut reasons = Reasons::new(call.wants_reasons);
        let is_bypassed = call.is_bypassed();
        if is_bypassed {
            reasons.add(None, "HPCSHIM_BYPASS", || {
                "is set, so the profile only finds the program".into()
            });
        } else if let Some(message) = &settings.refuse {
            let text = message.text.trim_end();
            return Err(message.error(format!("{} is refused: {text}", show(call.command))));
        }

        let wanted = program::Wanted::new(settings, call.command, &expander)?;
        let grammar = settings
            .grammar(call.command)
            .or_else(|| Grammar::of(wanted.name.file_name(), settings.preset));
        let guard = Guard::read(call.env, profile.source, call.command);
        let is_repeat = guard.has_applied_profile();

        let edits = if is_bypassed {
            Edits::finding_only(settings, &expander, &wanted)?
        } else {
            Edits::new(settings, &expander)?
        };
        let mut env = call.env.clone();
        edits.apply(&mut env, is_repeat, &mut reasons);

        // Before any script is read: a program that is missing must not cost the caller's input.
        let program = match settings.remote {
            None => Some(wanted.find(&env, &guard, &mut reasons)?),
            Some(_) => None,
        };
        if is_bypassed {
            env = call.env.clone();
        }

        let mut args = Vec::with_capacity(call.args.len() + 4);
        let adds_args = !is_bypassed && !is_repeat;
        if adds_args {
            add_args(&mut args, &settings.args, "in front of", &expander, &mut reasons)?;
        }
        args.extend(call.args.iter().map(|arg| arg.to_vec()));
        if adds_args {
            add_args(&mut args, &settings.args_after, "behind", &expander, &mut reasons)?;
        }

        let far = settings
            .remote
            .as_ref()
            .map(|remote| remote::Host::new(remote, &expander))
            .transpose()?;
        let mut launch = Launch::new(profile, settings, call, args, env, reasons);
        launch.program = program.as_ref().map(|program| program.path.as_slice());
        launch.directory = far.as_ref().and_then(remote::Host::directory);
        let (mut rules, mut tree) = (Rules::default(), None);
        if !is_bypassed {
            rules = launch.take_rules(grammar, &wanted.name, &edits, &expander)?;
            if let Some(library) = &settings.submit.drmaa
                && drmaa::applies(settings.preset, grammar, &wanted.name)
            {
                tree = drmaa::carry(&mut launch, library, &expander)?;
            }
        }
        let launched = launchers::apply(grammar, launch, &rules)?;

        let mut plan = match (program, far) {
            (Some(program), _) => Self::local(program, grammar, launched, &edits, &guard)?,
            (None, far) => {
                let edits = if is_bypassed { Edits::default() } else { edits };
                let family = grammar.map(Grammar::family).or(settings.preset);
                far.expect("a program is local unless there is a host")
                    .plan(call, family, &wanted, launched, &edits)?
            }
        };
        plan.tree = tree;
        plan.client.is_repeat = is_repeat;
        Ok(plan)
    }

    fn local(
        program: Program,
        grammar: Option<Grammar>,
        launched: Launched<'a>,
        edits: &Edits<'a>,
        guard: &Guard,
    ) -> Result<Self> {
        let Launched { args, mut env, inputs, mut reasons, .. } = launched;
        if program.is_from_path {
            guard.extend(&program, &mut env)?;
            reasons.add(None, guard::VARIABLE, || {
                "guards against loops, because the program was found on PATH".into()
            });
        }
        let argv0 = launchers::argv0(grammar, &program.path);
        let loader_lists = edits.for_loader(&env);
        let (executed, mut argv) = match &loader_lists {
            Some((lists, at)) => {
                reasons.add(Some(*at), "program", || {
                    "is started by its dynamic loader, so that only it gets the libraries".into()
                });
                command_scope::command(&program.path, argv0, lists)
                    .map_err(|error| error.at(*at))?
            }
            None => (program.path.clone(), vec![argv0.to_vec()]),
        };
        let client = Client {
            path: Some(program.path),
            args: ClientArgs::LastOfArgv(args.len()),
            loader_lists: loader_lists.map(|(lists, _)| lists),
            is_repeat: false,
        };
        argv.extend(args);
        Ok(Self {
            program: executed,
            argv,
            env,
            client,
            inputs,
            tree: None,
            reasons: reasons.into_vec(),
        })
    }

    pub fn client_args(&self) -> &[Word] {
        match &self.client.args {
            ClientArgs::LastOfArgv(count) => &self.argv[self.argv.len() - count..],
            ClientArgs::Remote(args) => args,
        }
    }
}

fn add_args<'a>(
    args: &mut Vec<Word>,
    texts: &[Text<'a>],
    place: &str,
    expander: &Expander,
    reasons: &mut Reasons<'a>,
) -> Result<(), Error> {
    for text in texts {
        let arg = expander.value(text)?;
        reasons
            .add(Some(text.at), "argument", || format!("{} goes {place} the user's", show(&arg)));
        args.push(arg);
    }
    Ok(())
}
