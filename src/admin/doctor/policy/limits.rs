//! Finds a time or a size from the profile that exceeds a queue's limit. The scheduler may accept
//! such a job, and then never start it.

use crate::admin::commands::Command;
use crate::admin::findings::Findings;
use crate::admin::sample::{SampleFact, facts_of_sample};
use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::family::doctor::Queue;
use crate::job::Force;
use crate::profile::fact::{Fact, FactValue, JobFact};
use crate::profile::{NamedKey, toml_text};

/// Evaluates one job that asks for nothing, and one for each queue that asks only for that queue.
pub fn check(command: &Command, queues: &[Queue], env: &Environment, findings: &mut Findings) {
    let Some(grammar) = command.role().job_grammar() else { return };
    // The administrator's own variables must not add options, or turn srun's job into a step.
    let mut env = env.clone();
    grammar.variables_in(&env).into_iter().for_each(|(name, _)| env.set(name, None));
    let env = &env;
    // A job that asks for nothing at all should be the first to work, so its problem is an error.
    for problem in problems(&[], command, queues, env) {
        findings.error("queue-limit", problem);
    }
    for queue in queues {
        let names = &command.settings.resource_names;
        let Ok(Some(option)) = grammar.translate(NamedKey::Queue, &queue.name, names) else {
            continue;
        };
        for problem in problems(&[&option.key, &option.value], command, queues, env) {
            findings.warn("queue-limit", problem);
        }
    }
}

/// Evaluates a sample job with these arguments, and returns a problem for each value from the
/// profile that exceeds the limit of the job's queue.
fn problems(args: &[&[u8]], command: &Command, queues: &[Queue], env: &Environment) -> Vec<Error> {
    let wanted = [JobFact::Queue, JobFact::Time, JobFact::Mem];
    let [queue, time, mem] = facts_of_sample(wanted, command, args, command.file_settings(), env);
    let queue = match queue.map(|queue| queue.value) {
        Some(FactValue::List(names)) => queues.iter().find(|queue| names == [queue.name.clone()]),
        _ => queues.iter().find(|queue| queue.is_default),
    };
    let Some(queue) = queue else { return Vec::new() };

    let mut problems = Vec::new();
    for (fact, sample, most) in
        [(JobFact::Time, time, queue.max_time), (JobFact::Mem, mem, queue.max_mem)]
    {
        if let Some(SampleFact { value: FactValue::Number(given), given_by: Some((force, at)) }) =
            sample
            && let Some(most) = most.filter(|&most| given > most)
        {
            let fact = Fact::Job(fact);
            let [given, most] =
                [given, most].map(|number| fact.shown(Some(&FactValue::Number(number))));
            let name = toml_text::value(&queue.name);
            let test = if queue.is_default { format!("[{name}, false]") } else { name };
            let table = if force == Force::Set { "set" } else { "defaults" };
            let cause = format!(
                "a job in the queue {} gets {fact} = {given}, \
                    and the limit there is {most}, so it can never start",
                show(&queue.name)
            );
            let fix = format!(
                "add this rule:\n[[rule]]\nwhen = {{ queue = {test} }}\n\
                    submit.{table}.{fact} = \"{most}\""
            );
            problems.push(Error::new(cause).at(at).fix(fix));
        }
    }
    problems
}
