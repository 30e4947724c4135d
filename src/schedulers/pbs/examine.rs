//! `doctor`'s checks for PBS: whether each licence exists, and which of the server's own defaults a
//! rule would replace. A call cannot take those defaults into account, because qsub fetches them
//! only after hpcshim has executed it.

use crate::base::bytes::{Bytes, Word, show};
use crate::base::disk::content_of;
use crate::base::environment::Environment;
use crate::base::error::Error;
use crate::base::units;
use crate::family::doctor::{Catalogue, Doctor, LicenseTotal, Queue, SubmitCommand};
use crate::job::License;

pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    for license in command.licenses {
        check_license(license, command, doctor);
    }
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

/// Checks that the server counts a licence, and has no default that is larger than the site's
/// count.
fn check_license(license: &License, command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(server) = ask_for_attributes("qstat -Bf", doctor) else { return };
    let available = [b"resources_available.", &license.name[..]].concat();
    let total = match values(&server, &available).next() {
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

    let queues = ask_for_attributes("qstat -Qf", doctor).unwrap_or_default();
    let label = [b"resources_default.", &license.name[..]].concat();
    let items = default_arguments(&server).flat_map(|word| word.fields(b','));
    let in_arguments = items.filter_map(|item| {
        let (name, count) = item.strip_prefix(b"-l").unwrap_or(item).cut(b'=')?;
        if name.eq_ignore_ascii_case(&license.name) { Some(count) } else { None }
    });
    let defaults = values(&server, &label).chain(values(&queues, &label)).chain(in_arguments);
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

/// Asks the server for its queues. TORQUE uses this too, because its qstat has the same format.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let Some(lines) = ask_for_attributes("qstat -Qf", doctor) else { return Catalogue::default() };
    let server = ask_for_attributes("qstat -Bf", doctor).unwrap_or_default();
    let mut queues = Vec::new();
    for block in lines.chunk_by(|_, next| !next.starts_with(b"Queue:")) {
        let Some(name) = block[0].strip_prefix(b"Queue:").map(<[u8]>::trim_ascii) else { continue };
        queues.push(Queue {
            name: name.to_vec(),
            is_default: values(&server, b"default_queue").any(|default| default == name),
            max_time: values(block, b"resources_max.walltime").next().and_then(units::in_sixties),
            max_mem: None,
        });
    }
    Catalogue { queues: Some(queues), ..Catalogue::default() }
}

/// Runs qstat and returns its lines, such as `resources_available.clc = 4`. qstat wraps a long line
/// and begins each continuation with a tab, so those are joined again.
fn ask_for_attributes(question: &str, doctor: &mut dyn Doctor) -> Option<Vec<Word>> {
    let mut lines: Vec<Word> = Vec::new();
    for line in doctor.ask(question)?.fields(b'\n') {
        match (line.strip_prefix(b"\t"), lines.last_mut()) {
            (Some(rest), Some(last)) => last.extend_from_slice(rest),
            _ => lines.push(line.to_vec()),
        }
    }
    Some(lines)
}

fn values<'a>(attributes: &'a [Word], name: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    let pairs = attributes.iter().filter_map(|line| line.cut(b'='));
    pairs.filter(move |(found, _)| found.trim_ascii() == name).map(|(_, value)| value.trim_ascii())
}

fn default_arguments(server: &[Word]) -> impl Iterator<Item = &[u8]> {
    values(server, b"default_qsub_arguments").flat_map(Bytes::words)
}
