//! Converts between a job's attributes and the arguments with which qsub would ask for them.

use super::event::Attributes;
use crate::base::bytes::{Bytes, Word, assignment, lossy, show};
use crate::base::error::{Error, Result};
use crate::job::{Job, JobKind};
use crate::schedulers::pbs::attributes::{OPTIONS, PREFIX};
use crate::schedulers::pbs::lists::{ENDS_LIST, quoted};

pub const HOLDS: &str = "Hold_Types";
const SESSION: &str = "interactive";
const X11: &str = "forward_x11_port";

/// The attributes that a user sets by `-W` (src/lib/Libattr/master_job_attr_def.xml).
const BY_NAME: &str = "block create_resv_from_job cred depend gridname group_list max_run_subjobs \
    no_stdio_sockets release_nodes_on_stageout run_count sandbox stagein stageout \
    tolerate_node_failures umask";

/// Yields each option whose value is that of an attribute, with the attribute's name.
fn options() -> impl Iterator<Item = (&'static str, &'static str)> {
    [("-q", "queue")].into_iter().chain(OPTIONS)
}

/// Returns the attribute that an option or one item of `-W` sets, given its key.
pub fn attribute_of(key: &[u8]) -> Option<String> {
    let of_option = || options().find(|(option, _)| option.as_bytes() == key);
    key.strip_prefix(PREFIX).map(lossy).or_else(|| Some(of_option()?.1.into()))
}

/// Returns arguments that ask for a job with these attributes.
pub fn of(job: &Attributes) -> Result<Vec<Word>> {
    let mut args: Vec<Word> = Vec::new();
    for (option, name) in options() {
        let value = match (option, job.text(name)) {
            // These values stand for "not given", and qsub does not take `-c u`.
            (_, None) | ("-c", Some("u")) | ("-P", Some("_pbs_project_default")) => continue,
            ("-r", Some("True")) => "y",
            ("-r", Some("False")) => "n",
            (_, Some(value)) => value,
        };
        args.extend([option.into(), value.into()]);
    }
    let is_on = |name| job.text(name).is_some_and(|port| port != "0");
    let is_held = job.text(HOLDS).is_some_and(|holds| holds.contains('u'));
    let flags = [("-h", is_held), ("-I", is_on(SESSION)), ("-X", is_on(X11))];
    args.extend(flags.iter().filter(|(_, is_given)| *is_given).map(|&(flag, _)| flag.into()));

    for (name, value) in &job.others {
        if name.as_bytes().is_one_of(BY_NAME) && !value.is_empty() {
            // `-W` cannot quote every text. No rule tests these values, but a default must see
            // that the attribute is given.
            let value = value.replace(['=', '\'', '"'], "?");
            args.extend(["-W".into(), format!("{name}={value}").into()]);
        }
    }
    for (name, value) in &job.resources {
        args.extend(["-l".into(), resource(name.as_bytes(), value.as_bytes())?]);
    }
    Ok(args)
}

fn resource(name: &[u8], value: &[u8]) -> Result<Word> {
    if name == ENDS_LIST {
        return Ok(assignment(name, value));
    }
    if value.contains(&b'\'') && value.contains(&b'"') {
        let cause = format!("the resource {} contains both kinds of quote", show(name));
        return Err(Error::conflict(cause).fix("use only one kind"));
    }
    Ok(assignment(name, &quoted(value)))
}

/// Returns the attributes that the server would get for a job, apart from qsub's own defaults.
pub fn sent_by_qsub(job: &Job, component: usize) -> Attributes {
    let mut sent = Attributes::default();
    for option in job.components()[component].iter() {
        let (name, value) = match (&option.key[..], attribute_of(&option.key)) {
            (b"-h", _) => (HOLDS.into(), &b"u"[..]),
            (b"-X", _) => (X11.into(), &b"1"[..]),
            (key, Some(name)) => (name, attribute_value(key, &option.value)),
            (key, None) if option.is_resource() => {
                sent.resources.insert(lossy(key), lossy(&option.value));
                continue;
            }
            (_, None) => continue,
        };
        sent.others.insert(name, lossy(value));
    }
    let is_session = job.request.kind == JobKind::Interactive;
    sent.others.insert(SESSION.into(), u8::from(is_session).to_string());
    sent
}

/// Returns an option's value as the server gets it. For an item of `-W`, that is the part of
/// `NAME=VALUE` after the `=`.
pub fn attribute_value<'v>(key: &[u8], value: &'v [u8]) -> &'v [u8] {
    value.cut(b'=').filter(|_| key.starts_with(PREFIX)).map_or(value, |(_, value)| value)
}
