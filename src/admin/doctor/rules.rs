//! Settings that would beat users' directives, or that a job would not get, under any scheduler.

use super::linked::Linked;
use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::family::Starts;
use crate::grammar::{Scripts, Stdin, Surroundings};
use crate::plan::drmaa;
use crate::presets::KnownLauncher;
use crate::profile::{DefaultKey, Expander, Scalar};

pub fn check(linked: &[Linked], env: &Environment, findings: &mut Findings) {
    for Linked { command, .. } in linked {
        check_args(command, env, findings);
        check_library(command, env, findings);
    }
}

fn check_args(command: &Command, env: &Environment, findings: &mut Findings) {
    let Some(known) = command.role().launcher.filter(|it| it.launcher.starts == Starts::Batch)
    else {
        return;
    };
    let (name, settings) = (&command.name, &command.settings);
    if let Some(first) = settings.args.first() {
        let cause = format!(
            "`args` go on the command line of {name}, where they beat a script's directives"
        );
        let keys: Vec<String> = defaults_in_place_of_args(command, known, env)
            .iter()
            .map(|key| format!("submit.defaults.{}", key.name()))
            .collect();
        let fix = if keys.is_empty() {
            "if users are to have the last word, use the scheduler's own defaults".into()
        } else {
            format!("if users are to have the last word, use {}", keys.join(" and "))
        };
        findings.warn("beats-directives", first.error(cause).fix(fix));
    }
    if let Some(first) = settings.args_after.first() {
        let cause = format!(
            "`args_after` go behind the name of a script, \
                where {name} takes them for that script's arguments"
        );
        findings.warn("args-after", first.error(cause).fix("move the options to `args`"));
    }
}

/// The keys of `submit.defaults` that this scheduler takes for what `args` ask for.
fn defaults_in_place_of_args(
    command: &Command,
    known: KnownLauncher,
    env: &Environment,
) -> Vec<DefaultKey> {
    if known.preset.scheduler().is_none_or(|scheduler| scheduler.abilities.defaults.is_none()) {
        return Vec::new();
    }
    let expand = |text: &Scalar| Expander::new(env).argument(text).ok().flatten();
    let args: Vec<Word> = command.settings.args.iter().filter_map(expand).collect();
    let site_options = &command.settings.spank_options;
    let around =
        Surroundings { env: &Environment::new(&[]), program: None, directory: None, site_options };
    let mut scripts = Scripts { stdin: Stdin::TakenAsEmpty, ..Scripts::default() };
    let Ok(read) = known.launcher.grammar.read(&args, &around, &mut scripts) else {
        return Vec::new();
    };
    DefaultKey::ALL
        .iter()
        .map(|&(key, _)| key)
        .filter(|&key| read.job.asks_for(key.into()))
        .collect()
}

fn check_library(command: &Command, env: &Environment, findings: &mut Findings) {
    if let Some(library) = command.role().drmaa_library(&command.settings)
        && let Some((scheduler, rules)) = command.job_rules(env)
        && let Some(specification) = drmaa::native_specification(scheduler, &rules)
    {
        let cause = format!(
            "the jobs that {} submits through DRMAA get the rules only from its own settings",
            command.name
        );
        let fix = format!("see that its native specification holds:\n{specification}");
        findings.warn("drmaa", library.error(cause).fix(fix));
    }
}
