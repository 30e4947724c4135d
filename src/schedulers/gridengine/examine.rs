//! `doctor`'s checks for Grid Engine: whether the master counts each licence and each resource as
//! the profile assumes, and which queues and resources it has.

use super::amount::amount;
use super::resources::{Resource, could_abbreviate, is_built_in};
use super::size::is_memory_per_slot;
use super::{qconf, server};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::Error;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::job::License;
use crate::profile::{NamedKey, RequestKey, ResourceNames, Settings, Text};

const CHECK: &str = "resource-names";
/// The limits on memory that are multiplied by a node's slots even if they are not consumable
/// (daemons/shepherd/setrlimits.c, `setrlimits`).
const LIMITS_PER_SLOT: &str = "h_vmem s_vmem h_data s_data";

/// The definition of one resource: a line of `qconf -sc`.
struct Complex {
    name: Word,
    short_name: Word,
    /// `YES` if the resource counts for each slot, or else `JOB`, `HOST` or `NO`.
    consumable: Word,
}

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    for license in command.licenses {
        check_license(license, doctor);
    }
    if command.client.is_some() {
        check_resource_names(&command.settings.resource_names, doctor);
        check_values(command.settings, doctor);
        server::check_later_changes(command, doctor);
    }
}

/// Asks the cluster for its resources, and for its queues with their limits.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let Some(names) = doctor.ask("qconf -sql") else { return Catalogue::default() };
    let mut queues = Vec::new();
    for name in names.words() {
        let answer = doctor.run(&[b"qconf", b"-sq", name]).map(|it| it.stdout).unwrap_or_default();
        queues.push(Queue {
            name: name.to_vec(),
            // A job that names no queue goes to any that takes it.
            is_default: names.words().count() == 1,
            max_time: limit(&answer, b"h_rt"),
            max_mem: limit(&answer, b"h_vmem"),
        });
    }
    let both_names = |complex: Complex| [complex.name, complex.short_name];
    let resources = complexes(doctor).map(|all| all.into_iter().flat_map(both_names).collect());
    Catalogue { queues: Some(queues), resources, ..Catalogue::default() }
}

/// Returns a limit from the output of `qconf -sq`. If the limit differs between hosts, as in
/// `4G,[@big=64G]`, returns the largest value.
fn limit(configuration: &[u8], name: &[u8]) -> Option<f64> {
    let list = qconf::parameter(configuration, name)?;
    let value = |item: &[u8]| {
        let item = item.trim_ascii();
        amount(item.cut(b'=').map_or(Some(item), |(_, value)| value.strip_suffix(b"]"))?)
    };
    list.fields(b',').map(value).try_fold(0.0, |most: f64, value| Some(most.max(value?)))
}

/// Asks the master for the definitions of all resources. The columns of `qconf -sc` are name, short
/// name, type, relation, requestable, consumable, default and urgency.
fn complexes(doctor: &mut dyn Doctor) -> Option<Vec<Complex>> {
    let parse = |line: &[u8]| match line.words().collect::<Vec<_>>()[..] {
        [name, short_name, _, _, _, consumable, ..] if !name.starts_with(b"#") => Some(Complex {
            name: name.to_vec(),
            short_name: short_name.to_vec(),
            consumable: consumable.to_vec(),
        }),
        _ => None,
    };
    Some(doctor.ask("qconf -sc")?.fields(b'\n').filter_map(parse).collect())
}

/// Returns the definition of the resource that has this full or short name.
fn complex_named(name: &[u8], doctor: &mut dyn Doctor) -> Option<Complex> {
    complexes(doctor)?.into_iter().find(|it| it.name == name || it.short_name == name)
}

/// Compares `resource_names` with the master's definitions. A resource for GPUs or memory that the
/// master does not define is skipped here, because the checks that all schedulers share report it.
fn check_resource_names(names: &ResourceNames, doctor: &mut dyn Doctor) {
    let gpus_are_per_slot = Resource::of_list(&names.gpus).is_per_task(names);
    for (key, list, is_per_slot) in
        [("gpus", &names.gpus, gpus_are_per_slot), ("mem", &names.mem, is_memory_per_slot(names))]
    {
        let Some(first) = list.first() else { continue };
        let Some(complex) = complex_named(first.bytes(), doctor) else { continue };
        check_counting(first, &complex, is_per_slot, names, doctor);
        let resource = Resource::of_list(list);
        let both = [&complex.name, &complex.short_name];
        if let Some(missing) = both.into_iter().find(|name| !resource.has_name(name)) {
            let missing = show(missing);
            let cause = format!("rules do not see a request for {} as {missing}", first.text);
            let fix = format!("add \"{missing}\" to resource_names.{key}");
            doctor.warn(CHECK, first.error(cause).fix(fix));
        }
    }
    for name in &names.per_task {
        let is_checked = |list| Resource::of_list(list).has_name(name.bytes());
        match complex_named(name.bytes(), doctor) {
            Some(_) if is_checked(&names.gpus) || is_checked(&names.mem) => {}
            Some(complex) => check_counting(name, &complex, true, names, doctor),
            None if complexes(doctor).is_none() => {}
            None => {
                let cause = format!("the scheduler defines no resource {}", show(name.bytes()));
                doctor.warn(CHECK, name.error(cause).fix("correct resource_names.per_task"));
            }
        }
    }
}

/// Warns if the master and the profile disagree on whether a resource counts for each slot.
fn check_counting(
    name: &Text,
    complex: &Complex,
    is_per_slot: bool,
    names: &ResourceNames,
    doctor: &mut dyn Doctor,
) {
    let full_name = show(&complex.name);
    let counted_for = match complex.consumable.as_slice() {
        b"YES" => "slot",
        b"JOB" => "job",
        b"HOST" => "host",
        _ if complex.name.is_one_of(LIMITS_PER_SLOT) => "slot",
        // The master does not count such a resource, so only the site knows what it stands for.
        _ => return,
    };
    if is_per_slot == (counted_for == "slot") {
        return;
    }
    let cause = format!(
        "Grid Engine counts {full_name} for each {counted_for}, but the profile counts it {}",
        if is_per_slot { "for each slot" } else { "once" }
    );
    // An empty `per_task` makes memory count for each slot. To turn that off, the list needs some
    // name, and `slots` is always a correct one.
    let fix = match (is_per_slot, names.per_task.len()) {
        (false, 0) => {
            format!("list {full_name} in resource_names.per_task, and the memory if it counts so")
        }
        (false, _) => format!("add {full_name} to resource_names.per_task"),
        (true, 0 | 1) => "write resource_names.per_task = [\"slots\"]".into(),
        (true, _) => format!("remove {full_name} from resource_names.per_task"),
    };
    doctor.warn(CHECK, name.error(cause).fix(fix));
}

/// Warns of values of `set` and `defaults` that some jobs will not get as the site expects.
fn check_values(settings: &Settings, doctor: &mut dyn Doctor) {
    let (submit, names) = (&settings.submit, &settings.resource_names);
    let (inexact, exact) = match is_memory_per_slot(names) {
        true => (NamedKey::Mem, NamedKey::MemPerCpu),
        false => (NamedKey::MemPerCpu, NamedKey::Mem),
    };
    for entry in submit.set.iter().chain(&submit.defaults) {
        let problem = match entry.key {
            RequestKey::Named(key) if key == inexact && has_parallel_environments(doctor) => {
                let cause = format!(
                    "a job with several slots cannot be given {}, because only the server knows \
                     how many of them share a node",
                    key.name()
                );
                Error::new(cause).fix(format!("give {} instead", exact.name()))
            }
            RequestKey::Resource(name) if !is_built_in(name.as_bytes()) => {
                let Some(complex) = complex_named(name.as_bytes(), doctor) else { continue };
                let known = Resource::of_site(name.as_bytes(), names);
                if could_abbreviate(&complex.short_name, &complex.name)
                    || known.has_name(&complex.short_name) && known.has_name(&complex.name)
                {
                    continue;
                }
                unknown_short_name("a request", &complex)
            }
            _ => continue,
        };
        doctor.warn(CHECK, problem.at(entry.at));
    }
}

/// Whether the cluster has a parallel environment. `qconf -spl` fails if it has none.
fn has_parallel_environments(doctor: &mut dyn Doctor) -> bool {
    doctor.try_to_ask(&[b"qconf", b"-spl"]).is_some_and(|names| !names.is_empty())
}

fn unknown_short_name(request: &str, complex: &Complex) -> Error {
    let (name, short) = (show(&complex.name), show(&complex.short_name));
    Error::new(format!("{request} under the short name {short} cannot be recognised as {name}"))
        .fix(format!(
            "with qconf -mc, give it a short name whose letters stand in {name} in their order"
        ))
}

/// Checks that a licence is a consumable resource, with a short name that hpcshim can recognise.
fn check_license(license: &License, doctor: &mut dyn Doctor) {
    if complexes(doctor).is_none() {
        return;
    }
    let name = show(&license.name);
    let setup = format!(
        "add this line with qconf -mc, and the count with qconf -me global:\n\
         {name} {name} INT <= YES JOB 0 0"
    );
    match complex_named(&license.name, doctor) {
        None => doctor.check_license_total(license, LicenseTotal::Undefined, &setup),
        Some(complex) if complex.consumable == b"NO" => {
            let cause = format!("{name} is not consumable, so it is not counted");
            doctor.error("license", Error::new(cause).at(license.at).fix(setup));
        }
        Some(complex) if !could_abbreviate(&complex.short_name, &license.name) => {
            doctor.warn("license", unknown_short_name("a larger request", &complex).at(license.at));
        }
        Some(_) => {}
    }
}
