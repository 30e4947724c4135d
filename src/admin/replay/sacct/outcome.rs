//! Evaluates one job from sacct. The job was submitted, so any refusal or change is a new one.

use super::caller::RecordedCaller;
use super::gaps;
use super::jobs::JobRows;
use super::request::Component;
use super::submit_line::{self, SubmitLine};
use crate::admin::replay::rule_cache::RuleCache;
use crate::admin::replay::tally::{Example, Recorded, Tally};
use crate::admin::replay::verdict::{Gap, Outcome, Verdict};
use crate::base::bytes::{Bytes, Word, fingerprint, lossy};
use crate::base::environment::Environment;
use crate::base::error::{ErrorKind, Result};
use crate::base::source::Origin;
use crate::grammar::{ClientContext, JobGrammar, ParseError, Scripts};
use crate::job::{Facts, Request};
use crate::policy::{self, Call, CallSource, Evaluation, HookOutput, Need, Purpose, RuleOutcome};
use crate::profile::{Expander, Hook, ParsedRule, Settings};

const NOT_SLURM: Gap = gaps::never("the profile cannot read the job as Slurm's");

pub fn replay(job: &JobRows, are_gpus_tracked: bool, cache: &mut RuleCache, tally: &mut Tally) {
    let (row, client) = (job.first(), submit_line::client(job.first()));
    // Each component of a heterogeneous job repeats the whole command line.
    let of_whole_job = client.filter(|_| job.components.len() == 1);
    let mut typed =
        of_whole_job.and_then(|it| SubmitLine::of(row, &cache.of_command(it.as_bytes()).0));
    let components: Vec<_> = (job.components.iter())
        .map(|(_, row)| {
            Component::new(row, job, typed.take().unwrap_or_default(), are_gpus_tracked)
        })
        .collect();
    let words = components.iter().map(|it| it.words.iter().map(Word::as_slice).collect());
    let args = words.collect::<Vec<Vec<_>>>().join(&&b":"[..]);

    // Only sbatch submits arrays. Any other job without its SubmitLine may be from any client.
    let client = client.or(job.array.as_ref().map(|_| "sbatch"));
    let clients =
        submit_line::CLIENTS.into_iter().filter(|&it| client.is_none_or(|known| known == it));
    let verdicts = clients.map(|command| {
        Verdict::of_every_rule(|all| evaluate(command, &args, &components, cache, all))
    });
    let mut verdict = verdicts.reduce(merge_verdicts).expect("there is a client");
    if !verdict.gaps.is_empty() && row.is_ambiguous {
        verdict.gaps.push(gaps::AMBIGUOUS);
    }
    for gap in &mut verdict.gaps {
        *gap = gaps::for_row(*gap, row);
    }
    verdict.gaps.sort();
    verdict.gaps.dedup();

    let user = row.user().unwrap_or_default();
    let example = &|| {
        let typed = row.first_of(&["SubmitLine"]).map(|line| line.words().map(lossy).collect());
        let made_up = || args.iter().map(|word| lossy(word)).collect();
        let mut args: Vec<String> = typed
            .filter(|it: &Vec<_>| !it.is_empty())
            .unwrap_or_else(|| [vec![client.unwrap_or("sbatch").into()], made_up()].concat());
        Example {
            time: lossy(row.get("Submit").unwrap_or_default()),
            user: lossy(user),
            command: args.remove(0),
            args,
            job: row.job_id().map(lossy),
        }
    };
    let call = Recorded { position: (job.number, 0), user: fingerprint(&[user.into()]), example };
    tally.add(&call, &verdict);
}

/// Combines the verdicts for two clients. Whatever differs between them is unknown.
fn merge_verdicts(mut one: Verdict, mut other: Verdict) -> Verdict {
    let mut differs = one.outcome != other.outcome;
    if differs {
        (one.outcome, one.cause) = (Outcome::Unknown, None);
    }
    for rule in &mut one.rules {
        match other.rules.iter().position(|it| it.key == rule.key).map(|it| other.rules.remove(it))
        {
            Some(same) if same.outcome == rule.outcome => {}
            _ => (rule.outcome, differs) = (RuleOutcome::Unknown, true),
        }
    }
    for mut rule in other.rules {
        (rule.outcome, differs) = (RuleOutcome::Unknown, true);
        one.rules.push(rule);
    }
    one.gaps.extend(other.gaps.into_iter().chain(differs.then_some(gaps::CLIENT)));
    one
}

fn evaluate(
    command: &'static str,
    args: &[&[u8]],
    components: &[Component],
    cache: &mut RuleCache,
    tries_every_rule: bool,
) -> Verdict {
    let mut env = Environment::new(&[]);
    for name in ["USER", "LOGNAME"] {
        env.set(name.as_bytes(), components[0].row.first_of(&["User"]).map(Word::from));
    }
    let (profile, (settings, rules)) = (cache.profile, cache.of_command(command.as_bytes()));
    let call = Call::new(command.as_bytes(), args, &env);
    let call = Call { purpose: Purpose::Report, tries_every_rule, ..call };
    let expander = Expander::new(&env);
    let caller = &RecordedCaller { command, components, expander, gaps: Default::default() };
    let evaluation = &policy::evaluate(profile, settings, rules, call, caller, &mut RecordedSource);

    let outcome = outcome(evaluation, caller);
    let mut verdict = Verdict::new(evaluation, outcome.unwrap_or(Outcome::Unknown));
    verdict.gaps = gaps_of_rules(evaluation, rules, caller);
    verdict.gaps.extend(outcome.err().flatten());
    verdict
}

/// An error means that the outcome is unknown. The error is the gap, or `None` if the cause is an
/// unknown rule, whose gaps `gaps_of_rules` finds.
fn outcome(evaluation: &Evaluation, caller: &RecordedCaller) -> Result<Outcome, Option<Gap>> {
    if caller.expander.has_missed_variable.get() {
        return Err(Some(gaps::VARIABLE));
    }
    if !evaluation.is_certain {
        return Err(None);
    }
    if let Err(refusal) = &evaluation.verdict {
        // Only a conflict with `submit.constraint` is certain. Any other may involve an option that
        // `request.rs` made up and the user never gave.
        let (details, constraints) = (refusal.details(), &evaluation.settings.submit.constraint);
        let is_about = |at: Origin| details.place.as_ref().is_some_and(|place| at.is_at(place));
        let is_certain =
            details.kind != ErrorKind::Conflict || constraints.iter().any(|it| is_about(it.at));
        return if is_certain { Ok(Outcome::Refused) } else { Err(Some(gaps::OPTION)) };
    }
    evaluation.users_job.known().ok_or(NOT_SLURM)?;
    let changes = evaluation.change_summary().unwrap_or_default();
    let is_recorded = |change: &str, component: &Component| {
        let memory = component.amounts.memory.map(|_| ["--mem", "--mem-per-cpu"]);
        let recorded = component.recorded.iter().filter_map(|key| str::from_utf8(key).ok());
        recorded.chain(memory.into_iter().flatten()).any(|it| policy::is_difference_in(it, change))
    };
    // An option that is not on record may have had the profile's value already.
    let is_certain = |change: &String| {
        policy::is_command_change(change)
            || caller.components.iter().all(|component| is_recorded(change, component))
    };
    match changes.first() {
        None => Ok(Outcome::Same),
        Some(_) if changes.iter().any(is_certain) => Ok(Outcome::Changed),
        Some(change) => Err(Some(gaps::of_option(|key| policy::is_difference_in(key, change)))),
    }
}

/// Returns the gaps in those facts that the rules with an unknown outcome name.
fn gaps_of_rules(
    evaluation: &Evaluation,
    rules: &[ParsedRule],
    caller: &RecordedCaller,
) -> Vec<Gap> {
    let (noted, mut gaps) = (caller.gaps.borrow(), Vec::new());
    let results = evaluation.rule_results.iter().zip(rules);
    for (_, (_, head)) in results.filter(|(result, _)| result.outcome == RuleOutcome::Unknown) {
        let (names, before): (Vec<_>, _) =
            (head.facts().map(|it| it.to_string()).collect(), gaps.len());
        gaps.extend(noted.iter().filter(|(name, _)| names.contains(name)).map(|(_, gap)| *gap));
        if gaps.len() == before && head.hook.is_some() {
            gaps.push(gaps::HOOK);
        }
    }
    gaps
}

/// The `CallSource` for a made-up command line, which has no script and no variables.
struct RecordedSource;

impl<'p> CallSource<'p> for RecordedSource {
    fn parse(
        &mut self,
        grammar: &dyn JobGrammar,
        words: &[Word],
        settings: &Settings<'p>,
        env: &Environment,
        _: Need,
    ) -> Result<Request, ParseError> {
        let context = ClientContext::without_files(env, settings);
        let request = grammar.parse(words, &context, &mut Scripts::default());
        request.map_err(|_| ParseError::NotRecorded)
    }

    fn run_hook(&mut self, _: &Hook, _: Origin<'p>, _: &[Facts]) -> Result<Option<HookOutput<'p>>> {
        Ok(None)
    }
}
