//! `doctor`'s checks for PBS: whether each licence exists, whether the profile knows which
//! resources belong inside a chunk, and which of the server's own defaults a rule would replace. A
//! call cannot take those defaults into account, because qsub fetches them only after hpcshim has
//! executed it.

use std::collections::BTreeSet;

use super::qstat::{ask_for_attributes, queues};
use super::values::{OF_HOST, is_of_host};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::disk::content_of;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, SubmitCommand, values_in};
use crate::job::License;
use crate::profile::RequestKey;

/// The built-in resources that a user can ask for, besides those of a host
/// (src/lib/Libattr/master_resc_def_all.xml). qmgr lists none of the built-in ones.
const JOB_WIDE: &str = "select place nodes walltime min_walltime max_walltime cput pcput pmem \
    pvmem file nice software site resc preempt_targets hpm ssinodes pstate pgov pcap_node \
    pcap_accelerator";

/// A resource that the server knows.
struct Definition {
    name: Word,
    /// Whether the resource has the flag `h`, which means that it belongs inside a chunk.
    is_of_host: bool,
}

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    for license in command.licenses {
        check_license(license, command, doctor);
    }
    check_chunk_resources(command, doctor);
    if let Some(forward) = command.settings.forward.first()
        && let Some(server) = ask_for_attributes("qstat -Bf", doctor)
        && default_arguments(&server).any(|word| word.starts_with(b"-v"))
    {
        let cause = "`forward` gives qsub a -v, which replaces the one in the server's \
            default_qsub_arguments";
        let fix = "set those variables in the profile, and add their names to `forward`";
        doctor.warn("server-default", Error::new(cause).at(forward.at).fix(fix));
    }
}

/// Checks that each resource which the profile may write goes where the server takes it: inside the
/// chunks, or beside them.
fn check_chunk_resources(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let (submit, names) = (&command.settings.submit, &command.settings.resource_names);
    let given = submit.set.iter().chain(&submit.defaults).filter_map(|entry| match entry.key {
        RequestKey::Resource(name) => Some((name.as_bytes(), entry.at)),
        _ => None,
    });
    let named = names.chunk.iter().chain(&names.gpus).chain(&names.mem);
    let used: Vec<_> = named.map(|name| (name.bytes(), name.at)).chain(given).collect();
    if used.is_empty() {
        return;
    }
    let Some(definitions) = definitions(doctor) else { return };
    let definition = |name| definitions.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    for name in names.chunk.iter().filter(|name| definition(name.bytes()).is_none()) {
        let cause = format!("the scheduler defines no resource {}", show(name.bytes()));
        doctor.warn("resource-names", name.error(cause).fix("correct the name, or remove it"));
    }
    let mut seen = BTreeSet::new();
    for (name, at) in used.iter().filter(|(name, _)| seen.insert(name.to_ascii_lowercase())) {
        let is_in_chunks = is_of_host(&name.to_ascii_lowercase(), names);
        if definition(name).is_none_or(|it| it.is_of_host == is_in_chunks) {
            continue;
        }
        let name = show(name);
        let problem = if is_in_chunks {
            Error::new(format!("{name} is no host's resource, so the server rejects it in a chunk"))
                .fix("remove it from resource_names, or give it the flag h with qmgr")
        } else {
            Error::new(format!(
                "{name} is a host's resource, which the server rejects beside select"
            ))
            .fix(format!("add {name} to resource_names.chunk"))
        };
        doctor.error("resource-names", problem.at(*at));
    }
}

/// Returns the site's resources and the built-in ones, or `None` if qmgr does not list them.
fn definitions(doctor: &mut dyn Doctor) -> Option<Vec<Definition>> {
    let answer = doctor.try_to_ask(&[b"qmgr", b"-c", b"list resource"])?;
    let mut all: Vec<Definition> = Vec::new();
    for line in answer.fields(b'\n').map(<[u8]>::trim_ascii) {
        if let Some(name) = line.strip_prefix(b"Resource ") {
            all.push(Definition { name: name.to_vec(), is_of_host: false });
        } else if let Some((flags, last)) = line.strip_prefix(b"flag = ").zip(all.last_mut()) {
            last.is_of_host = flags.contains(&b'h');
        }
    }
    for (names, is_of_host) in [(OF_HOST, true), (JOB_WIDE, false)] {
        let built_in = names.as_bytes().words().filter(|name| *name != b"ngpus");
        all.extend(built_in.map(|name| Definition { name: name.to_vec(), is_of_host }));
    }
    Some(all)
}

/// Checks that the server counts a licence, and has no default that is larger than the site's
/// count.
fn check_license(license: &License, command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(server) = ask_for_attributes("qstat -Bf", doctor) else { return };
    let available = [b"resources_available.", &license.name[..]].concat();
    let total = match values_in(&server, &available).next() {
        Some(total) => total.number().map_or(LicenseTotal::Unknown, LicenseTotal::Total),
        None => LicenseTotal::Undefined,
    };
    let name = show(&license.name);
    let setup = format!(
        "qmgr -c 'create resource {name} type=long, flag=q'\n\
         qmgr -c 'set server resources_available.{name} = COUNT'\n\
         add {name} to `resources:` in PBS_HOME/sched_priv/sched_config"
    );
    if !matches!(total, LicenseTotal::Undefined) {
        check_scheduler_counts(license, command, doctor);
    }
    doctor.check_license_total(license, total, &setup);

    let of_queues = ask_for_attributes("qstat -Qf", doctor).unwrap_or_default();
    let label = [b"resources_default.", &license.name[..]].concat();
    let items = default_arguments(&server).flat_map(|word| word.fields(b','));
    let in_arguments = items.filter_map(|item| {
        let (name, count) = item.strip_prefix(b"-l").unwrap_or(item).cut(b'=')?;
        if name.eq_ignore_ascii_case(&license.name) { Some(count) } else { None }
    });
    let defaults =
        values_in(&server, &label).chain(values_in(&of_queues, &label)).chain(in_arguments);
    if let Some(largest) = defaults.filter_map(Bytes::number::<u64>).max()
        && largest > license.count
    {
        let cause = format!(
            "the server or a queue has a default of {largest} for {name}, which a call cannot see: \
             a job that names no count now gets {}",
            license.count
        );
        let fix = format!("raise the rule to {largest}, or remove that default with qmgr");
        doctor.warn("server-default", Error::new(cause).at(license.at).fix(fix));
    }
}

/// Checks that `sched_config` lists the licence, because the scheduler does not limit the jobs that
/// use an unlisted resource. No client reports that list, and usually only root on the server can
/// read the file.
fn check_scheduler_counts(license: &License, command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let name = show(&license.name);
    let file =
        command.env.and_then(home).map(|home| home.as_path().join("sched_priv/sched_config"));
    let problem = |cause: String, fix: String| Error::new(cause).at(license.at).fix(fix);
    let Some(text) = file.and_then(|file| content_of(&file)) else {
        let cause = format!(
            "{name} is only counted if the scheduler's sched_config lists it, \
                which cannot be read here"
        );
        let fix = "run doctor once as root on the server, \
            or look at `resources:` in PBS_HOME/sched_priv/sched_config";
        return doctor.warn("license", problem(cause, fix.into()));
    };
    let lists = text.fields(b'\n').filter_map(|line| line.trim_ascii().strip_prefix(b"resources:"));
    let mut listed = lists.flat_map(|list| list.split(|byte| b"\",".contains(byte)));
    if !listed.any(|item| item.trim_ascii() == license.name) {
        let cause = format!(
            "sched_config does not list {name}, so the scheduler starts more jobs than \
                there are licences"
        );
        let fix = format!(
            "add {name} to `resources:` in PBS_HOME/sched_priv/sched_config, \
                and send pbs_sched a SIGHUP"
        );
        doctor.error("license", problem(cause, fix));
    }
}

/// Returns PBS_HOME, from the environment or else from pbs.conf.
fn home(env: &Environment) -> Option<Word> {
    let in_file = || {
        let file = env.get_nonempty(b"PBS_CONF_FILE").unwrap_or(b"/etc/pbs.conf");
        let text = content_of(file.as_path())?;
        let home = text.fields(b'\n').rev().find_map(|line| line.strip_prefix(b"PBS_HOME="))?;
        Some(home.trim_ascii().to_vec())
    };
    env.get_nonempty(b"PBS_HOME").map(<[u8]>::to_vec).or_else(in_file)
}

pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    Catalogue {
        queues: queues(doctor),
        accounts: None,
        resources: definitions(doctor).map(|all| all.into_iter().map(|it| it.name).collect()),
        resource_names_ignore_case: true,
    }
}

fn default_arguments(server: &[u8]) -> impl Iterator<Item = &[u8]> {
    values_in(server, b"default_qsub_arguments").flat_map(Bytes::words)
}
