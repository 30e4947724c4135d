//! Decides one logged call again, and holds that against what happened to it.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::world::{Logged, Names};
use crate::base::bytes::{Word, lossy};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::execute::log::line::Line;
use crate::job::Rules;
use crate::plan::{self, Call};
use crate::policy::{self, Creates, Sieve, Trial, Tried, Verdict, World};
use crate::profile::{Expander, HookOutputs, Profile, Rule, RuleHead};

/// A log may name any number of commands, since `hpcshim run` takes any.
const MOST_COMMANDS: usize = 1000;

/// What matters most comes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Outcome {
    Refused,
    Allowed,
    Changed,
    Unknown,
    Same,
}

pub struct Replayed<'p> {
    pub outcome: Outcome,
    pub user: Option<Word>,
    pub trials: Vec<Trial<'p>>,
    /// Under the new profile.
    pub refusal: Option<Error>,
    /// Whether the last rule that matched has refused it, itself or by its hook.
    pub is_refused_by_rule: bool,
}

pub struct Replayer<'p> {
    profile: &'p Profile<'p>,
    env: &'p Environment<'p>,
    names: Names,
    /// Each command's, read once.
    rules: BTreeMap<Word, Vec<(Rule<'p>, RuleHead<'p>)>>,
}

impl<'p> Replayer<'p> {
    pub fn new(profile: &'p Profile<'p>, env: &'p Environment<'p>) -> Self {
        Self { profile, env, names: Names::default(), rules: BTreeMap::new() }
    }

    pub fn decide(&mut self, line: &Line) -> Replayed<'p> {
        let (profile, own_env, names) = (self.profile, self.env, &self.names);
        let world = &Logged {
            line,
            profile,
            own_env,
            names,
            lacks_script: Cell::default(),
            has_skipped_hook: Cell::default(),
        };
        let env = world.environment();
        let expander = &Expander::new(&env);
        let files = &|| profile.settings(world.command());
        let settings = profile.settings(world.command());
        if self.rules.len() > MOST_COMMANDS {
            self.rules.clear();
        }
        let read_rules = || settings.rule.iter().map(|rule| (*rule, rule.head())).collect();
        let rules = self.rules.entry(world.command().to_vec()).or_insert_with(read_rules);
        let outputs = &HookOutputs::default();
        let mut verdict =
            Sieve { files, rules, outputs, world, expander, wants_reasons: false }.judge(settings);
        if verdict.creates.is_none() {
            verdict.creates = world.read(&verdict.settings).ok();
        }

        let decided =
            refusal(&verdict, world, expander).map(|()| is_same(&verdict, world, expander, &env));
        let is_unsure = |trial: &Trial| {
            let only_warns =
                |(rule, _): &(Rule, RuleHead)| rule.at.key() == trial.at.key() && rule.only_warns();
            trial.result == Tried::Unknown && !rules.iter().any(only_warns)
        };
        let lacks_facts = world.has_skipped_hook.get() || verdict.trials.iter().any(is_unsure);
        let outcome = match (&decided, &line.refusal) {
            // The profile has asked for one of the caller's variables.
            _ if expander.has_missed_variable.get() => Outcome::Unknown,
            (Err(_), _) if world.has_skipped_hook.get() => Outcome::Unknown,
            (Err(_), None) => Outcome::Refused,
            (Err(_), Some(_)) => Outcome::Same,
            _ if lacks_facts => Outcome::Unknown,
            (Ok(_), Some(message)) if was_by_policy(message) => Outcome::Allowed,
            (Ok(Some(true)), None) => Outcome::Same,
            (Ok(Some(false)), None) => Outcome::Changed,
            (Ok(_), _) => Outcome::Unknown,
        };
        let is_at = |trial: &Trial| {
            verdict
                .refusal
                .as_ref()
                .and_then(|it| it.details().place.as_ref())
                .is_some_and(|place| trial.at.is_at(place))
        };
        let is_refused_by_rule = verdict.is_refused_by_hook || verdict.trials.iter().any(is_at);
        // The verdict may point into a hook's output, which ends with this line of the log.
        let in_profile = |((rule, _), Trial { result, why, .. }): (&(Rule<'p>, _), Trial)| Trial {
            at: rule.at,
            result,
            why,
        };
        Replayed {
            outcome,
            is_refused_by_rule,
            user: world.user(),
            trials: rules.iter().zip(verdict.trials).map(in_profile).collect(),
            refusal: decided.err(),
        }
    }
}

/// Any other refusal, as for a missing program, had causes that the line does not hold.
fn was_by_policy(message: &str) -> bool {
    ["is refused: ", "refused by the hook", "the site's "]
        .iter()
        .any(|words| message.contains(words))
}

/// `Err` if a rule, `refuse` or a conflict would end the call.
fn refusal(verdict: &Verdict, world: &Logged, expander: &Expander) -> Result<()> {
    let settings = &verdict.settings;
    if let Some(error) = &verdict.refusal {
        return Err(error.clone());
    }
    if let Some(message) = &settings.refuse {
        return Err(message.error(message.text.trim_end()));
    }
    let Some(submission) = verdict.creates.as_ref().and_then(Creates::submission) else {
        return Ok(());
    };
    let scheduler = || world.launcher(settings)?.preset.scheduler();
    let Some(scheduler) = settings.submit.first_rule().and_then(|_| scheduler()) else {
        return Ok(());
    };
    let read = |settings| policy::read_rules(settings, scheduler, submission.vocabulary, expander);
    let of_components = verdict.components.iter().map(read).collect::<Result<_>>()?;
    let rules = Rules { of_components, ..read(settings)? };
    match policy::decide(&rules, &submission.to_job()).conflicts.into_iter().next() {
        Some(conflict) if !settings.submit.keeps_user() => Err(conflict),
        _ => Ok(()),
    }
}

/// Whether the call would run as it did. `None` if the line does not hold enough to tell.
fn is_same(
    verdict: &Verdict,
    world: &Logged,
    expander: &Expander,
    env: &Environment,
) -> Option<bool> {
    let (line, settings) = (world.line, &verdict.settings);
    let is_job_known =
        !matches!(verdict.creates, None | Some(Creates::Unknown)) && !world.lacks_script.get();
    if let Some(logged) = &line.changes
        && (line.submits.is_some() && is_job_known || settings.submit.first_rule().is_none())
    {
        return Some(policy::effect(verdict, world, expander).ok()? == *logged);
    }
    // A line of 0.1.0 only says what the arguments became.
    let args = world.args();
    let words = plan::arguments_without_files(
        world.profile,
        settings,
        Call::new(world.command(), &args, env),
    )
    .ok()?;
    let has_same_words =
        words.iter().map(|word| lossy(word)).eq(line.args_after.iter().flatten().cloned());
    if line.changes.is_none() && verdict.layers.iter().any(policy::changes_command) {
        return Some(false);
    }
    // What is forwarded depends on the caller's variables.
    let may_forward = !settings.forward.is_empty()
        || world.launcher(settings).is_some_and(|known| known.preset.is_mpi());
    if has_same_words || is_job_known && !may_forward { Some(has_same_words) } else { None }
}
