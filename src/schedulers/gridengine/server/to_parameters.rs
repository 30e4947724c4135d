//! Converts a job's options to qmaster's parameters. The answer is made from these, and `explain`
//! and `test` use them in place of a real qmaster.

use super::super::merge::{SOFT_QNAME, SOFT_QUEUES};
use super::super::ranges::slot_bounds;
use super::super::resources::full_name;
use super::super::scope::Scope;
use super::parameters::{OF_OPTIONS, Parameters};
use crate::base::bytes::{Bytes, Word, assignment};
use crate::job::{Job, JobKind, JobOptions, ScriptState};

/// The parameter that lists the hard resources of each scope.
pub const RESOURCE_LISTS: [(Scope, &str); 3] =
    [(Scope::Global, "l_hard"), (Scope::Master, "master_l_hard"), (Scope::Slave, "slave_l_hard")];
/// The upper bound of a range of slots that is left open, as in `-pe mpi 4-`.
pub const UNBOUNDED: u32 = 9_999_999;

pub fn of_options(options: &JobOptions) -> Parameters {
    let mut job = Parameters::default();
    for (name, key) in OF_OPTIONS.into_iter().chain([("masterq", "-q:master")]) {
        if let Some(value) = options.value(key) {
            job.set(name, value);
        }
    }
    for (name, key, value) in [("h", "-h", "u"), ("notify", "-notify", "y")] {
        if options.get(key).is_some() {
            job.set(name, value);
        }
    }
    for (scope, parameter) in RESOURCE_LISTS {
        let resources = options.iter().filter(|option| option.is_resource());
        let list = resources.filter_map(|option| {
            let (own, name) = Scope::split(&option.key);
            (own == scope).then(|| assignment(full_name(name), &option.value))
        });
        let list: Vec<Word> = list.collect();
        if !list.is_empty() {
            job.set(parameter, list.join(&b','));
        }
    }
    if let Some(queues) = options.value(SOFT_QUEUES) {
        job.set("q_soft", queues);
    }
    if let Some(queue) = options.value(SOFT_QNAME) {
        job.set("l_soft", assignment(b"qname", queue));
    }
    if let Some((name, slots)) = options.value("-pe").and_then(|value| value.cut(b' ')) {
        let bounds = slot_bounds(slots).unwrap_or_default();
        job.set("pe_name", name);
        job.set("pe_min", bounds.0.to_string());
        job.set("pe_max", bounds.1.min(UNBOUNDED.into()).to_string());
    }
    job
}

/// Returns the parameters that qmaster would send for a job, except for the directory that `-cwd`
/// gives.
pub fn of_job(job: &Job) -> Parameters {
    let options = &job.components()[0];
    let mut parameters = of_options(options);
    if let Ok(Some(elements)) = job.semantics.array(options)
        && options.value("-t").is_some_and(|range| !range.is_one_of("1 1-1 1-1:1"))
    {
        parameters.set("t_min", "1");
        parameters.set("t_max", elements.to_string());
        parameters.set("t_step", "1");
    }

    let is_batch = job.request.kind == JobKind::Batch;
    let (command, args) = job.semantics.script_and_args(&job.request, options);
    if command.is_some() && job.request.script == ScriptState::NotUsed {
        parameters.set("b", "y");
    }
    let command = command.unwrap_or_else(|| if is_batch { "STDIN" } else { "NONE" }.into());
    if is_batch {
        for (index, arg) in args.iter().enumerate() {
            parameters.set(&format!("CMDARG{index}"), &arg[..]);
        }
    } else {
        let words = [vec![command.clone()], args].concat().join(&0xff);
        parameters.variables = vec![b"QRSH_PORT ".into(), [b"QRSH_COMMAND ", &words[..]].concat()];
    }
    parameters.set("CMDNAME", command);
    parameters
}
