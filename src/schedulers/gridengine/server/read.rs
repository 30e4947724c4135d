//! Reads qmaster's parameters as a call of the client that would have made the job.

use super::super::scope::Scope;
use super::answer::confirmations;
use super::parameters::{OF_OPTIONS, Parameters};
use super::to_parameters::{self, RESOURCE_LISTS, UNBOUNDED};
use crate::base::bytes::{Bytes, Word};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::family::server::{JobDescription, Submission, User};
use crate::job::Job;

/// The options for which qmaster's parameter does not show whether the user has given one. It sends
/// nothing for `-j n` or `-p 0`, and the owner's address for a job without `-M`.
pub const AMBIGUOUS: &str = "-j -js -m -M -p -R";

pub fn read(input: &[u8], _: &Environment) -> Result<Submission> {
    let job = Parameters::parse(input)?;
    // An accepting answer must repeat the `CONFIRMED` parameters. If that is impossible, as for a
    // list that is too long, the job is refused before any time is spent on the rules.
    confirmations(&job)?;
    let owner = job.get("USER").ok_or_else(|| Error::new("qmaster has named no user"))?;
    let owner = User::Name(owner.into());
    Ok(Submission { job: description(&job), asked_by: owner.clone(), owner })
}

pub fn describe(job: &Job, _: usize) -> JobDescription {
    let mut described = description(&to_parameters::of_job(job));
    // A real client turns `-cwd` into its current directory. That directory is not known here, so
    // `-cwd` is kept, and the evaluator gets the directory from its `Caller`.
    described.args.splice(..0, job.components()[0].get("-cwd").map(|_| "-cwd".into()));
    described
}

fn description(job: &Parameters) -> JobDescription {
    let command = client(job);
    let args = [options(job, command), requests(job), operands(job, command)].concat();
    JobDescription { command, args, ..JobDescription::default() }
}

/// Finds out which client has made the job, which qmaster does not say.
///
/// The interactive clients give every job QRSH_PORT, and qrsh puts its command into QRSH_COMMAND. A
/// `qsub -V` inside a session passes both on, but then the command is not that of the job.
fn client(job: &Parameters) -> &'static str {
    let command = job.get("CMDNAME").unwrap_or_default();
    match (job.variable("QRSH_PORT").next(), command, job.get("N")) {
        (None, ..) => "qsub",
        (_, b"NONE", Some(b"QLOGIN")) => "qlogin",
        (_, b"NONE", Some(b"INTERACTIVE")) => "qsh",
        (_, b"NONE", _) => "qrsh",
        _ if remote_command(job).is_some() => "qrsh",
        _ => "qsub",
    }
}

/// Returns qrsh's command and its arguments, which are separated by the byte 0xff.
fn remote_command(job: &Parameters) -> Option<&[u8]> {
    // qmaster escapes control characters in a variable, and not in a parameter.
    let start = job.get("CMDNAME")?.split(u8::is_ascii_control).next()?;
    job.variable("QRSH_COMMAND").find(|words| words.starts_with(start))
}

/// Whether a client or qmaster gives this value to a job that lacks the option.
fn is_filled_in(key: &str, value: &[u8], job: &Parameters, client: &str) -> bool {
    let command = job.get("CMDNAME").unwrap_or_default();
    match key {
        "-A" => value == b"sge",
        "-N" if client == "qsub" => value == command.file_name(),
        "-N" => {
            let program = command.split(|byte| b" ;".contains(byte)).next().unwrap_or_default();
            value == program.file_name() || value.is_one_of("INTERACTIVE QLOGIN QRLOGIN QRSH")
        }
        "-e" | "-o" => client != "qsub" && value == b"/dev/null",
        _ => false,
    }
}

/// Returns the options other than the requests for resources.
fn options(job: &Parameters, client: &str) -> Vec<Word> {
    let mut args: Vec<Word> = Vec::new();
    for (name, key) in OF_OPTIONS {
        let is_own = |value: &&[u8]| !is_filled_in(key, value, job, client);
        let Some(value) = job.get(name).filter(is_own) else { continue };
        match key {
            "-q:slave" => args.extend(in_scope(Scope::Slave, "-q", value)),
            // The client leaves a relative path as it is, and the job resolves it from a spool
            // directory. The job can start only if enough `..` lead from there to the root, so the
            // path is judged as if it began at the root.
            "-wd" if !value.starts_with(b"/") => args.extend([key.into(), [b"/", value].concat()]),
            _ if key.as_bytes().is_one_of(AMBIGUOUS) => {}
            _ => args.extend([key.into(), value.into()]),
        }
    }
    for (name, flag) in [("h", "-h"), ("notify", "-notify")] {
        args.extend(job.get(name).filter(|&value| value != b"n").map(|_| flag.into()));
    }
    let number = |name| job.get(name).and_then(Bytes::number::<u32>).unwrap_or(1);
    if let Some(name) = job.get("pe_name") {
        let slots = match (number("pe_min"), number("pe_max")) {
            (min, max) if min == max => format!("{min}"),
            (min, UNBOUNDED) => format!("{min}-"),
            (min, max) => format!("{min}-{max}"),
        };
        args.extend(["-pe".into(), name.into(), slots.into()]);
    }
    if job.get("t_min").is_some() {
        let [min, max, step] = ["t_min", "t_max", "t_step"].map(number);
        args.extend(["-t".into(), format!("{min}-{max}:{step}").into()]);
    }
    args
}

fn requests(job: &Parameters) -> Vec<Word> {
    let mut args: Vec<Word> = Vec::new();
    for (name, option) in [("q_soft", "-q"), ("l_soft", "-l")] {
        if let Some(list) = job.get(name) {
            args.extend(["-soft".into(), option.into(), list.into(), "-hard".into()]);
        }
    }
    for (scope, name) in RESOURCE_LISTS {
        args.extend(job.get(name).into_iter().flat_map(|list| in_scope(scope, "-l", list)));
    }
    args
}

fn in_scope(scope: Scope, option: &str, value: &[u8]) -> Vec<Word> {
    let switch = |scope: Scope| vec!["-scope".into(), scope.name().into()];
    let words = vec![option.into(), value.into()];
    match scope {
        Scope::Global => words,
        _ => [switch(scope), words, switch(Scope::Global)].concat(),
    }
}

/// Returns the command or the script with its arguments, after a `-b` that says which it is.
fn operands(job: &Parameters, client: &str) -> Vec<Word> {
    let (command, is_binary) = (job.get("CMDNAME").unwrap_or(b"STDIN"), job.get("b") == Some(b"y"));
    let is_batch = client == "qsub";
    let command = match command {
        b"NONE" if !is_batch => return Vec::new(),
        b"STDIN" if is_batch && !is_binary => b"--".into(),
        // A DRMAA program can name a command that the grammar would take for an option.
        [b'-', ..] => [b"./", command].concat(),
        _ => command.into(),
    };
    let mut words = vec!["-b".into(), if is_binary { "y" } else { "n" }.into(), command];
    if is_batch {
        words.extend((0..).map_while(|index| job.get(&format!("CMDARG{index}"))).map(Word::from));
    } else {
        words.extend(remote_command(job).unwrap_or_default().fields(0xff).skip(1).map(Word::from));
    }
    words
}
