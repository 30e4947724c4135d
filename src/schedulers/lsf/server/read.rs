//! Describes the job in an esub's parameters, or a change of a job, as a call of bsub.

use nix::unistd::{gethostname, getuid};

use super::super::conf::{self, Conf};
use super::super::{merge, numbers};
use super::fields::{self, Field, Form, HOST_SPEC, MAX_TASKS, SESSIONS};
use super::parameters::{Parameters, unclear};
use crate::base::bytes::{Bytes, Word, path_bytes};
use crate::base::environment::Environment;
use crate::base::error::Result;
use crate::family::server::{ExistingJob, JobDescription, KnownFacts, Submission, User};
use crate::job::{Job, JobOptions};
use crate::profile::ResourceNames;
use crate::profile::fact::{Fact, JobFact};

/// The operand of every description. Without one, bsub's grammar would look for a script.
const COMMAND: &[u8] = b"job";
/// The facts that depend on `-gpu`. Only IBM's LSF has that option, and it is not known under which
/// name an esub sees it.
const GPU_FACTS: &str = "gpus gpus-per-node gpu-type cpus-per-gpu";

/// Each entry has some options of bmod, and the facts that are known if a bmod gives all of those
/// options. bmod replaces the whole of `-R`, so that option reveals every resource.
const SHOWN_BY: [(&str, &str); 10] = [
    ("-J", "name"),
    ("-q", "queue"),
    ("-P", "account"),
    ("-W", "time"),
    ("-x", "exclusive"),
    ("-cwd", "workdir"),
    ("-M", "mem"),
    ("-n", "tasks cpus"),
    ("-R", "resource.* mem gpus gpus-per-node gpu-type"),
    ("-n -R", "nodes max-nodes cpus-per-node cpus-per-gpu mem-total mem-per-cpu"),
];

pub fn read(input: &[u8], env: &Environment) -> Result<Submission> {
    let parameters = Parameters::parse(input)?;
    let conf = Conf::of_this_host(env);
    if conf.is_volclava() {
        parameters.forgeable_options()?;
    }
    let mut args = Vec::new();
    let session = SESSIONS.iter().find(|field| parameters.given(field.variable).is_some());
    let session = session.filter(|_| parameters.given("LSB_SUB_INTERACTIVE").is_some());
    let is_change = parameters.is_modification();
    let name = parameters.given("LSB_SUB_JOB_NAME").unwrap_or_default();
    // `bmod -J %2` only limits how many elements of an array run at once (`modifyJob`).
    let is_limit = is_change && name.strip_prefix(b"%").and_then(numbers::whole).is_some();
    let fields = || fields::non_session_fields().filter(|field| field.option != "-J" || !is_limit);
    for field in fields().chain(session) {
        if let Some(value) = option_value(field, &parameters)? {
            args.push(field.option.into());
            args.extend((field.form != Form::Flag).then_some(value));
        }
    }
    args.push(COMMAND.to_vec());

    // Besides LSF's settings, only the variables whose defaults have yet to be applied are passed
    // on. The default queue is applied after the esub has run. bsub has applied the default project
    // already, and LSF's library never applies it. A change gets no defaults.
    let counts = |key: &str| conf::is_setting(key.as_bytes()) || !is_change && key != "-P";
    let variables = merge::VARIABLES.iter().filter(|(_, key)| counts(key));
    let variables = variables
        .filter_map(|&(name, _)| Some((name.into(), env.get_nonempty(name.as_bytes())?.to_vec())));
    let variables = variables.chain(conf::stand_ins(&conf.as_options().collect())).collect();

    let mut job = JobDescription {
        command: "bsub",
        args,
        variables,
        cwd: std::env::current_dir().ok().map(|directory| path_bytes(&directory).to_vec()),
        host: gethostname().ok().map(std::ffi::OsString::into_encoded_bytes),
        known: known_of_new_job(conf.is_volclava()),
        ..JobDescription::default()
    };
    if is_change {
        let shown = fields().filter(|field| parameters.mentions(field.variable));
        let shown: Vec<&str> = shown.map(|field| field.option).collect();
        job.known = known_of_change(&shown, &name, conf.is_volclava());
        job.existing = ExistingJob::Unknown;
    }
    let caller = User::Id(getuid().as_raw());
    Ok(Submission { job, owner: caller.clone(), asked_by: caller })
}

/// Returns the value of a field as bsub's command line would have it, if the job has that option.
fn option_value(field: &Field, parameters: &Parameters) -> Result<Option<Word>> {
    // A program can give the library a negative limit, which means none (`getCommonParams`).
    let number = |variable: &str| match parameters.given(variable) {
        None => Ok(None),
        Some(text) => match text.number::<i64>() {
            Some(number) => Ok(u64::try_from(number).ok()),
            None => Err(unclear(variable.as_bytes())),
        },
    };
    Ok(match field.form {
        Form::Flag | Form::Text => parameters.given(field.variable),
        Form::List => parameters.given(field.variable).map(|names| list(&names)),
        // Zero means no limit, except for `-C`, the size of a core file.
        Form::Count | Form::Size => number(field.variable)?
            .filter(|&number| number > 0 || field.option == "-C")
            .map(|number| number.to_string().into()),
        Form::Seconds => {
            let host = parameters.given(HOST_SPEC);
            number(field.variable)?.map(|seconds| time(seconds as f64, host.as_deref()))
        }
        Form::Tasks => match (number(field.variable)?, number(MAX_TASKS)?) {
            (None, None) => None,
            (least, most) => {
                let least = least.unwrap_or(1);
                Some(range(least as f64, most.unwrap_or(least) as f64))
            }
        },
    })
}

fn list(names: &[u8]) -> Word {
    names.words().collect::<Vec<_>>().join(&b' ')
}

fn time(seconds: f64, host: Option<&[u8]>) -> Word {
    let clock = numbers::hours_and_minutes(seconds);
    host.map_or(clock.clone(), |host| [&clock, host].join(&b'/'))
}

fn range(least: f64, most: f64) -> Word {
    if most > least { format!("{least},{most}") } else { least.to_string() }.into()
}

fn known_of_new_job(is_volclava: bool) -> KnownFacts {
    let unknown = GPU_FACTS.split(' ').filter(|_| !is_volclava);
    KnownFacts::AllBut(unknown.map(String::from).collect())
}

/// Returns the facts of a change that gives or takes back these options. `name` is its new `-J`.
fn known_of_change(shown: &[&str], name: &[u8], is_volclava: bool) -> KnownFacts {
    let are_shown = |options: &str| options.split(' ').all(|option| shown.contains(&option));
    let facts = SHOWN_BY.iter().filter(|(options, _)| are_shown(options));
    let mut facts: Vec<&str> = facts.flat_map(|(_, facts)| facts.split(' ')).collect();
    facts.retain(|fact| is_volclava || !fact.as_bytes().is_one_of(GPU_FACTS));
    // An array keeps its indices under a new name.
    facts.extend(name.contains(&b'[').then_some("array"));
    let options = shown.iter().map(|option| format!("option.{}", &option[1..]));
    KnownFacts::Only(facts.into_iter().map(String::from).chain(options).collect())
}

pub fn describe(job: &Job, component: usize) -> JobDescription {
    description(job, &job.components()[component], |_| true)
}

/// Describes the bmod that gives just the options in which the two jobs differ.
pub fn describe_modification(before: &Job, after: &Job) -> Option<JobDescription> {
    let (old, new) = (&before.own[0], &after.own[0]);
    let differs = |key: &[u8]| old.get(key).map(|it| &it.value) != new.get(key).map(|it| &it.value);
    let options = fields::non_session_fields().map(|field| field.option);
    let shown: Vec<&str> = options.filter(|option| differs(option.as_bytes())).collect();
    let name = new.value("-J").filter(|_| differs(b"-J")).unwrap_or_default();
    Some(JobDescription {
        known: known_of_change(&shown, name, conf::is_volclava(new)),
        existing: ExistingJob::Unknown,
        ..description(after, new, differs)
    })
}

/// Describes a job by those of its options that an esub sees, and that pass `is_given`.
fn description(
    job: &Job,
    options: &JobOptions,
    is_given: impl Fn(&[u8]) -> bool,
) -> JobDescription {
    let mut args = Vec::new();
    for option in options.iter().filter(|option| is_given(&option.key)) {
        // IBM's `-IS`, `-IX` and their relatives are interactive jobs too.
        let is_other_session = option.key.starts_with(b"-I") && !fields::is_shown(&option.key);
        let key = if is_other_session { b"-I" } else { &option.key[..] };
        let mut all = fields::non_session_fields().chain(&SESSIONS);
        let Some(field) = all.find(|field| key.is_one_of(field.option)) else { continue };
        let typed = &option.value[..];
        let host = typed.cut(b'/').map(|(_, host)| host);
        let respelled = match field.form {
            Form::Flag => None,
            Form::Text => Some(typed.iter().copied().filter(|&byte| byte != b'\n').collect()),
            Form::List => Some(list(typed)),
            Form::Count | Form::Size => numbers::whole(typed).map(|it| it.to_string().into()),
            Form::Seconds => numbers::time(typed).map(|seconds| time(seconds, host)),
            Form::Tasks => numbers::range(typed).map(|(least, most)| range(least, most)),
        };
        args.push(key.to_vec());
        args.extend((field.form != Form::Flag).then(|| respelled.unwrap_or(typed.to_vec())));
    }
    args.push(COMMAND.to_vec());
    let is_setting = |(name, _): &&(Word, Word)| {
        merge::key_of_variable(name).is_some_and(|key| conf::is_setting(key.as_bytes()))
    };
    let variables = job.request.variables.iter().filter(is_setting).cloned();
    JobDescription {
        command: "bsub",
        args,
        variables: variables.chain(conf::stand_ins(options)).collect(),
        known: known_of_new_job(conf::is_volclava(options)),
        ..JobDescription::default()
    }
}

pub fn is_told(fact: Fact, _: &ResourceNames) -> bool {
    match fact {
        // `LSB_SUB_COMMAND_LINE` is there only on request, and has the script's lines joined.
        Fact::Job(JobFact::ScriptArgs | JobFact::ScriptLine) => false,
        Fact::Job(JobFact::Option(name)) => fields::is_shown(&[b"-", name.as_bytes()].concat()),
        _ => true,
    }
}
