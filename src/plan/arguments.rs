//! The profile's `args` and `args_after`, around the user's.

use super::program::Wanted;
use super::reasons::Reasons;
use super::role::Role;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::grammar::{Scripts, Surroundings};
use crate::job::Asks;
use crate::profile::{Expander, Scalar, Settings};

#[derive(Default)]
pub struct Arguments {
    /// Those that lead from a `target` to the command, as in `docker exec slurm sbatch`.
    pub for_target: Vec<Word>,
    /// Those that the command itself gets.
    pub words: Vec<Word>,
}

pub fn with_profiles<'a>(
    mut users: Vec<Word>,
    settings: &Settings<'a>,
    command: &[u8],
    wanted: &Wanted,
    expander: &Expander,
    reasons: &mut Reasons<'a>,
) -> Result<Arguments> {
    if settings.args.is_empty() && settings.args_after.is_empty() {
        return Ok(Arguments { words: users, ..Arguments::default() });
    }
    let mut for_target = expand(&settings.args, "in front of", expander, reasons)?;
    let mut words = for_target.split_off(count_for_target(&for_target, command, wanted));
    words.append(&mut users);
    words.append(&mut expand(&settings.args_after, "behind", expander, reasons)?);
    Ok(Arguments { for_target, words })
}

/// `place` is for the reason: where they go, seen from the user's.
pub fn expand<'a>(
    texts: &[Scalar<'a>],
    place: &str,
    expander: &Expander,
    reasons: &mut Reasons<'a>,
) -> Result<Vec<Word>> {
    let mut args = Vec::new();
    for text in texts {
        let Some(arg) = expander.argument(text)? else { continue };
        reasons
            .add(Some(text.at), "argument", || format!("{} goes {place} the user's", show(&arg)));
        args.push(arg);
    }
    Ok(args)
}

/// What the profile's arguments ask of a job by themselves.
pub fn asks_of(args: &[Word], settings: &Settings, command: &[u8], expander: &Expander) -> Asks {
    let Ok(wanted) = Wanted::new(settings, command, expander) else { return Asks::default() };
    let Some(known) = Role::of(settings, command, &wanted.name).launcher else {
        return Asks::default();
    };
    let words = &args[count_for_target(args, command, &wanted)..];
    let env = Environment::new(&[]);
    let read = known.launcher.grammar.read(
        words,
        &Surroundings::blind(&env, settings),
        &mut Scripts::default(),
    );
    read.ok()
        .and_then(|read| read.job.components.into_iter().next())
        .map(|first| first.asks)
        .unwrap_or_default()
}

fn count_for_target(args: &[Word], command: &[u8], wanted: &Wanted) -> usize {
    let own_name = args.iter().position(|arg| arg.file_name() == command.file_name());
    own_name.filter(|_| wanted.is_another_than(command)).map_or(0, |place| place + 1)
}
