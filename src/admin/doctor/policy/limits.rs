//! A time or a size from the profile that is more than a queue allows. The scheduler may accept
//! such a job, and never start it.

use super::pretence::Pretence;
use crate::admin::commands::Command;
use crate::admin::findings::{Findings, Severity};
use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::family::doctor::Queue;
use crate::job::{Ask, Asks, Force, Whence};
use crate::policy::Sieve;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{DefaultKey, Profile, toml_text};

pub fn check(
    command: &Command,
    queues: &[Queue],
    profile: &Profile,
    env: &Environment,
    findings: &mut Findings,
) {
    let Some(vocabulary) = command.vocabulary() else { return };
    let naming = |queue: &Queue| {
        let spelled = vocabulary
            .spell(DefaultKey::Queue, &queue.name, &command.settings.resource_names)
            .ok()??;
        Some(Asks::from_iter([Ask::new(spelled.key, spelled.value, Whence::CommandLine)]))
    };
    for asks in [Asks::default()].into_iter().chain(queues.iter().filter_map(naming)) {
        let names_none = asks.iter().next().is_none();
        if let Some(world) = Pretence::new(command, asks, env) {
            // A job that asks for nothing at all should be the first to work.
            for problem in problems(&world, command, queues, profile) {
                findings.add(Severity::error_if(names_none), "queue-limit", problem);
            }
        }
    }
}

fn problems(
    world: &Pretence,
    command: &Command,
    queues: &[Queue],
    profile: &Profile,
) -> Vec<Error> {
    let files = &|| profile.settings(command.name.as_bytes());
    let rules: Vec<_> = files().rule.iter().map(|rule| (*rule, rule.head())).collect();
    let (outputs, expander) = (&Default::default(), &world.expander);
    let verdict = Sieve { files, rules: &rules, outputs, world, expander, wants_reasons: false }
        .judge(files());
    let (Some(view), None) = (world.view(&verdict.settings), &verdict.refusal) else {
        return Vec::new();
    };
    let facts = world.facts(&view, &verdict.settings);
    let queue = match facts.get(JobFact::Queue) {
        Some(FactValue::List(names)) => queues.iter().find(|queue| names == [queue.name.clone()]),
        _ => queues.iter().find(|queue| queue.is_default),
    };
    let Some(queue) = queue else { return Vec::new() };

    let mut problems = Vec::new();
    for (fact, most) in [(JobFact::Time, queue.most_time), (JobFact::Mem, queue.most_mem)] {
        if let (Some(FactValue::Number(given)), Some(most)) = (facts.get(fact), most)
            && given > most
            && let Some(rule) = facts.sources(fact).find_map(|ask| view.rule_behind(0, ask))
        {
            let fact = Fact::Job(fact);
            let [given, most] =
                [given, most].map(|number| fact.shown(Some(&FactValue::Number(number))));
            let name = toml_text::value(&queue.name);
            let test = if queue.is_default { format!("[{name}, false]") } else { name };
            let table = if rule.force == Force::Set { "set" } else { "defaults" };
            let cause = format!(
                "a job in the queue {} gets {fact} = {given}, \
                    and the limit there is {most}, so it can never start",
                show(&queue.name)
            );
            let fix = format!(
                "add this rule:\n[[rule]]\nwhen = {{ queue = {test} }}\n\
                    submit.{table}.{fact} = \"{most}\""
            );
            problems.push(Error::new(cause).at(rule.at).fix(fix));
        }
    }
    problems
}
