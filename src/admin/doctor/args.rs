//! Finds `args` and `args_after` on a batch command, where they rarely do what was meant.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::source::LAST_FILE_LAYER;
use crate::policy::{self, Call};
use crate::profile::{Expander, NamedKey};

pub fn check(command: &Command, env: &Environment, findings: &mut Findings) {
    if !command.starts_batch_jobs() {
        return;
    }
    let (name, settings) = (&command.name, &command.settings);
    // `args` in a rule are not reported, because there they are how a site overrides the user on
    // purpose.
    if let Some(first) = settings.args.iter().find(|text| text.at.layer() <= LAST_FILE_LAYER) {
        let cause = format!(
            "`args` go on the command line of {name}, where they beat a script's directives"
        );
        let keys: Vec<String> = defaults_in_place_of_args(command, env)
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

/// Returns the keys of `submit.defaults` that would set the same options as the command's `args`.
fn defaults_in_place_of_args(command: &Command, env: &Environment) -> Vec<NamedKey> {
    let (settings, expander) = (&command.settings, Expander::new(env));
    let Some(grammar) = command.job_grammar() else { return Vec::new() };
    let args: Vec<Word> =
        settings.args.iter().filter_map(|text| text.expand(&expander).ok().flatten()).collect();
    let options =
        policy::options_in(&args, grammar, settings, Call::new(command.name.as_bytes(), &[], env));
    // Only the option that a key is spelled as matters, and not its value. Every key accepts one of
    // these three values.
    let is_asked_for = |&key: &NamedKey| {
        let spelled = ["1", "END", "true"]
            .map(|value| grammar.translate(key, value.as_bytes(), &settings.resource_names));
        spelled.into_iter().flatten().flatten().any(|spelled| options.get(&spelled.key).is_some())
    };
    // `queue` and `partition` are synonyms, so only one is suggested. Slurm's users know the queue
    // as `partition`.
    let unused_synonym = if grammar.option_takes(b"partition").is_some() {
        NamedKey::Queue
    } else {
        NamedKey::Partition
    };
    NamedKey::ALL
        .iter()
        .map(|&(key, _)| key)
        .filter(|&key| key != unused_synonym)
        .filter(is_asked_for)
        .collect()
}
