//! `doctor`'s checks of an LSF installation, and its questions to the cluster.

use super::conf::{self, Conf};
use super::{rusage, size};
use crate::base::bytes::{Bytes, Word, show, show_path};
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::units;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::job::names_or;
use crate::profile::Settings;
use crate::profile::fact::{Fact, JobFact};

/// `lsinfo -r` cuts a resource's name to this many characters.
const NAME_WIDTH: usize = 13;

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    if let Some(env) = command.env.filter(|_| command.client.is_some()) {
        let conf = Conf::of_this_host(env);
        if conf.text.is_empty() {
            check_unit(command.settings, env, doctor);
        } else if command.settings.remote.is_none() {
            check_server_directory(&conf, env, doctor);
        }
        check_per_task(command.settings, doctor);
    }
    for license in command.licenses {
        let Some(resources) = resources(doctor) else { return };
        let is_defined = resources.contains(&license.name);
        let total = if is_defined { LicenseTotal::Unknown } else { LicenseTotal::Undefined };
        let name = show(&license.name);
        let setup =
            format!("define {name} in lsf.shared, and its count in the cluster file's ResourceMap");
        doctor.check_license_total(license, total, &setup);
    }
}

/// Warns if the profile tests or sets memory but no variable gives the unit of a size. It is called
/// only when lsf.conf, which would give that unit, cannot be read.
fn check_unit(settings: &Settings, env: &Environment, doctor: &mut dyn Doctor) {
    if uses_memory(settings) && env.get_nonempty(b"LSF_UNIT_FOR_LIMITS").is_none() {
        let result = match settings.remote.is_none() && conf::is_absent(env) {
            true => "LSF's default units are assumed",
            false => "a default for memory is left out, and a test or a `set` of it is a conflict",
        };
        let cause = format!(
            "{} cannot be read, so the unit of memory is not known: {result}",
            show_path(&conf::path(env))
        );
        let fix = "set env.LSF_ENVDIR, or else env.LSF_UNIT_FOR_LIMITS and env.LSF_VERSION to what \
            the cluster's lsf.conf has";
        doctor.warn("configuration", Error::new(cause).fix(fix));
    }
}

/// Checks `LSF_SERVERDIR`. No client starts without it (lsf/lib/lib.initenv.c, `initenv_`), and
/// bsub runs eauth from there. Queries need no eauth, so they work even if the directory is the
/// wrong one.
fn check_server_directory(conf: &Conf, env: &Environment, doctor: &mut dyn Doctor) {
    let needs_eauth = conf.get("LSF_AUTH", env).is_some_and(|method| method == b"eauth");
    let cause = match conf.get("LSF_SERVERDIR", env) {
        None => "neither the profile nor lsf.conf sets LSF_SERVERDIR".into(),
        Some(path) if !path.as_path().is_dir() => {
            format!("LSF_SERVERDIR is {}, which is no directory", show(&path))
        }
        Some(path) if needs_eauth && !path.as_path().join("eauth").exists() => {
            format!("LSF_SERVERDIR is {}, which has no eauth", show(&path))
        }
        Some(_) => return,
    };
    let fix = "set env.LSF_SERVERDIR to the directory that contains eauth";
    doctor.error("configuration", Error::new(format!("{cause}, so bsub will fail")).fix(fix));
}

/// Compares `resource_names.per_task` with the cluster, for the memory and the GPUs if the profile
/// counts them, and for each resource that it lists.
fn check_per_task(settings: &Settings, doctor: &mut dyn Doctor) {
    let names = &settings.resource_names;
    let mut counted: Vec<Word> = names.per_task.iter().map(|name| name.bytes().into()).collect();
    if uses_memory(settings) {
        counted.extend(names_or(&names.mem, "mem").map(Word::from));
    }
    if tests_any(settings, [JobFact::Gpus, JobFact::GpusPerNode, JobFact::CpusPerGpu]) {
        let defined = resources(doctor).unwrap_or_default();
        let gpus = size::gpu_resources(names).map(Word::from);
        counted.extend(gpus.filter(|name| defined.contains(name)));
    }
    counted.sort();
    counted.dedup();
    let Some(by_default) = counted.first().and_then(|_| reserves_per_task(doctor)) else { return };
    for name in counted {
        let is_listed = size::is_per_task(&name, names);
        if is_listed == is_per_task_in_table(&name, doctor).unwrap_or(by_default) {
            continue;
        }
        let name = show(&name);
        let (cause, fix) = if is_listed {
            let cause = format!(
                "resource_names.per_task has {name}, which LSF does not reserve for each task"
            );
            (cause, format!("remove \"{name}\" from it"))
        } else {
            let cause =
                format!("LSF reserves {name} for each task, but resource_names.per_task lacks it");
            (cause, format!("add \"{name}\" to it"))
        };
        doctor.warn("resource-names", Error::new(cause).fix(fix));
    }
}

fn uses_memory(settings: &Settings) -> bool {
    let mut entries = settings.submit.set.iter().chain(&settings.submit.defaults);
    entries.any(|it| it.key.is_memory())
        || tests_any(settings, [JobFact::Mem, JobFact::MemTotal, JobFact::MemPerCpu])
}

fn tests_any(settings: &Settings, facts: [JobFact; 3]) -> bool {
    let is_wanted = |fact| matches!(fact, Fact::Job(fact) if facts.contains(&fact));
    settings.parsed_rules().iter().any(|(_, head)| head.facts().any(is_wanted))
}

/// Returns `RESOURCE_RESERVE_PER_TASK` of lsb.params, which older releases call `..._PER_SLOT`.
/// IBM's bparams lists every parameter under `-a`, and volclava's under `-l`.
fn reserves_per_task(doctor: &mut dyn Doctor) -> Option<bool> {
    ["-a", "-l"].into_iter().find_map(|option| {
        let answer = doctor.run(&[b"bparams", option.as_bytes()])?.stdout;
        let names = ["RESOURCE_RESERVE_PER_TASK", "RESOURCE_RESERVE_PER_SLOT"];
        let value = names.into_iter().find_map(|name| conf::setting(name, &answer))?;
        Some(matches!(value[..], [b'y' | b'Y', ..]))
    })
}

/// Returns what the `ReservationUsage` table of IBM's lsb.resources says of a resource, in a line
/// such as `mem PER_TASK N`. It overrides the cluster's default.
fn is_per_task_in_table(name: &[u8], doctor: &mut dyn Doctor) -> Option<bool> {
    // volclava has neither `bparams -a` nor bresources.
    doctor.try_to_ask(&[b"bparams", b"-a"])?;
    doctor.run(&[b"bresources"])?.stdout.fields(b'\n').find_map(|line| {
        let mut words = line.words();
        let method = words.next().filter(|first| *first == name).and(words.next())?;
        method.starts_with(b"PER_").then(|| method.is_one_of("PER_TASK PER_SLOT"))
    })
}

pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let queues = doctor.ask("bqueues -l").map(|answer| queues(&answer));
    let aliases = rusage::ALIASES.map(|(alias, _)| Word::from(alias));
    let resources = resources(doctor).map(|defined| [&defined[..], &aliases].concat());
    Catalogue { queues, resources, ..Catalogue::default() }
}

/// Returns the names of the cluster's resources. Each begins a line of `lsinfo -r`. If a name may
/// have been truncated there, the full names are read from `lsinfo -l`.
fn resources(doctor: &mut dyn Doctor) -> Option<Vec<Word>> {
    let first_word = |line: &[u8]| line.words().next().map(Word::from);
    let mut names: Vec<_> = doctor.ask("lsinfo -r")?.fields(b'\n').filter_map(first_word).collect();
    if names.iter().any(|name| name.len() == NAME_WIDTH) {
        let answer = doctor.ask("lsinfo -l")?;
        let lines = answer.fields(b'\n').filter_map(|line| line.strip_prefix(b"RESOURCE_NAME:"));
        names.extend(lines.filter_map(first_word));
    }
    Some(names)
}

/// Parses the output of `bqueues -l`. A queue's limits are in tables of two lines, with the names
/// above the values. If it has default limits too, those come first, under a heading.
fn queues(answer: &[u8]) -> Vec<Queue> {
    let (mut queues, mut are_defaults) = (Vec::<Queue>::new(), false);
    for (line, next) in answer.fields(b'\n').zip(answer.fields(b'\n').skip(1)) {
        if let Some(name) = line.strip_prefix(b"QUEUE:") {
            queues.push(Queue { name: name.trim_ascii().to_vec(), ..Queue::default() });
            are_defaults = false;
        }
        let Some(queue) = queues.last_mut() else { continue };
        queue.is_default |= line.find(b"This is the default queue").is_some();
        if line.trim_ascii().ends_with(b" LIMITS:") {
            are_defaults = line.starts_with(b"DEFAULT");
        } else if !are_defaults && line.words().all(|word| word.ends_with(b"LIMIT")) {
            for (name, (number, unit)) in line.words().zip(quantities(next)) {
                match name {
                    b"RUNLIMIT" if unit == b"min" => queue.max_time = Some(number * 60.0),
                    b"MEMLIMIT" => queue.max_mem = units::size_unit(unit).map(|it| it * number),
                    _ => {}
                }
            }
        }
    }
    queues
}

/// Returns each number in a line such as `600.0 min of HOST  2880.0 min`, with the word after it.
fn quantities(line: &[u8]) -> impl Iterator<Item = (f64, &[u8])> {
    let following = line.words().skip(1).chain([&b""[..]]);
    line.words().zip(following).filter_map(|(word, next)| Some((units::decimal(word)?, next)))
}
