//! The hook through which the server of PBS hands each job to hpcshim.
//!
//! `hook.py` sends the event's attributes as JSON (`event.rs`). They are read as a call of qsub
//! (`arguments.rs`, `stored.rs`), and the profile's changes go back as attributes (`answer.rs`).

mod answer;
mod arguments;
mod event;
mod examine;
mod stored;

use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::family::server::{
    ExistingJob, HookSetup, HookUser, JobDescription, PROBE_QUEUE, ServerHook, Submission, User,
    fill_in,
};
use crate::job::{Force, Job};
use crate::profile::ResourceNames;
use crate::profile::fact::{Fact, JobFact};
use event::Event;
use stored::Change;

pub static HOOK: ServerHook = ServerHook {
    print,
    instructions: "\
Save this as hpcshim.py on the server's host, and run there as root:
    qmgr -c 'create hook hpcshim event=\"queuejob,modifyjob,movejob\"'
    qmgr -c 'import hook hpcshim application/x-python default hpcshim.py'
To remove it: qmgr -c 'delete hook hpcshim'\n",
    user: HookUser::Server(|_| Some(b"root".to_vec())),
    read,
    write: answer::write,
    describe,
    describe_modification,
    is_told,
    why_cannot_set,
    shows_warnings: false,
    examine: examine::examine,
    probe: &["qsub", "-h", "-q", PROBE_QUEUE, "--", "/bin/true"],
};

fn print(setup: &HookSetup) -> Word {
    // Rust's escapes of bytes mean the same in a bytes literal of Python.
    let literal = |word: &Word| format!("b\"{}\"", word.escape_ascii());
    let command: Vec<String> = setup.command.iter().map(literal).collect();
    let command = format!("COMMAND = [{}]", command.join(", "));
    let accepts = if setup.accepts_on_error { "True" } else { "False" };
    let on_error = format!("ACCEPTS_ON_ERROR = {accepts}");
    fill_in(include_str!("hook.py"), [command.as_bytes(), on_error.as_bytes()])
}

fn read(input: &[u8], _: &Environment) -> Result<Submission> {
    let event = Event::parse(input)?;
    let requestor = User::Name(event.requestor.clone().into_bytes());
    let Some(change) = stored::change(&event)? else {
        event.check_new_job()?;
        let job = description(arguments::of(&event.job)?);
        return Ok(Submission { job, owner: requestor.clone(), asked_by: requestor });
    };
    let owner = change.before.text("Job_Owner").and_then(|owner| owner.split('@').next());
    Ok(Submission {
        job: description_of_change(&change)?,
        owner: owner.map_or(requestor.clone(), |name| User::Name(name.into())),
        asked_by: requestor,
    })
}

fn describe(job: &Job, component: usize) -> JobDescription {
    let attributes = arguments::sent_by_qsub(job, component);
    // `of` fails only for a value that contains both kinds of quote, and no value that qsub has
    // parsed does.
    description(arguments::of(&attributes).unwrap_or_default())
}

fn describe_modification(before: &Job, after: &Job) -> Option<JobDescription> {
    let existing = ExistingJob::Known(describe(before, 0).args);
    Some(JobDescription { existing, ..describe(after, 0) })
}

fn description_of_change(change: &Change) -> Result<JobDescription> {
    let existing = ExistingJob::Known(arguments::of(&change.before)?);
    Ok(JobDescription { existing, ..description(arguments::of(&change.after)?) })
}

fn description(args: Vec<Word>) -> JobDescription {
    JobDescription { command: "qsub", args, ..JobDescription::default() }
}

fn is_told(fact: Fact, _: &ResourceNames) -> bool {
    match fact {
        // PBS_O_WORKDIR is only a variable, which a program need not send. The server names the
        // host by the address of the connection, which is often not the host's own name.
        Fact::Cwd | Fact::Host => false,
        // qsub names a job after its script, and the server cannot tell that from `-N`.
        Fact::Job(JobFact::Name | JobFact::ScriptArgs | JobFact::ScriptLine) => false,
        // qsub fills in, rewrites or keeps to itself each of the other options.
        Fact::Job(JobFact::Option(name)) => name.as_bytes().is_one_of("A c h M P q R S u X"),
        _ => true,
    }
}

fn why_cannot_set(key: &[u8], force: Force) -> Option<&'static str> {
    match key {
        b"-a" | b"-e" | b"-o" => Some("qsub completes this value on the user's host"),
        b"-f" | b"-V" | b"-X" | b"-z" => Some("only qsub acts on this option"),
        b"-j" | b"-k" | b"-m" | b"-N" | b"-p" | b"-r" if force == Force::Default => {
            Some("qsub sends a default of its own, which the server cannot tell from the user's")
        }
        _ => None,
    }
}
