//! How a job on PBS gets a resource from `set` or `defaults`, and which options and resources PBS
//! rejects in combination.

use super::chunks::{chunks, resources_in_chunks};
use super::dialect::Changes;
use super::keys::{self, MEM_PER_CPU, MEM_PER_NODE};
use super::quantities::{bytes, seconds, spelled_size};
use super::size::{self, Group, given};
use crate::base::bytes::{Bytes, Word, show};
use crate::job::{Force, JobOptions, KeyChange, Translated};
use crate::profile::ResourceNames;

/// The built-in resources of a host, and `ngpus`, which most sites define. Such a resource must be
/// inside the chunks if the job has a `select`. The server marks it with the flag `h`.
pub const OF_HOST: &str = "ncpus mpiprocs ompthreads ngpus mem vmem hbmem arch host vnode vntype \
    aoe eoe naccelerators accelerator accelerator_model accelerator_memory accelerator_group";

/// Whether a resource is known to belong inside a chunk. `key` is in lower case.
pub fn is_of_host(key: &[u8], names: &ResourceNames) -> bool {
    let mut named = names.chunk.iter().chain(&names.gpus).chain(&names.mem);
    key.is_one_of(OF_HOST)
        || !key.is_one_of("pmem pvmem") && named.any(|name| name.bytes().eq_ignore_ascii_case(key))
}

pub fn resource_changes(
    wanted: &Translated,
    force: Force,
    options: &JobOptions,
    names: &ResourceNames,
) -> Changes {
    let key = wanted.key.to_ascii_lowercase();
    let is_in_chunk = || resources_in_chunks(options).any(|it| it.0.eq_ignore_ascii_case(&key));
    let change = match (key.as_slice(), options.value("select")) {
        (MEM_PER_NODE | MEM_PER_CPU, _) => memory_change(wanted, options, names)?,
        (b"walltime", _) if force == Force::Set => return Ok(time_changes(&wanted.value, options)),
        (b"nodes", _) if given(options, "ncpus").is_some() => return Err(beside_nodes()),
        (b"ncpus", _) if given(options, "nodes").is_some() => return Err(beside_nodes()),
        (_, Some(list)) if is_of_host(&key, names) || is_in_chunk() => {
            let edited =
                chunks(list).map(|chunk| chunk.with(&name_in_chunk(wanted), &wanted.value));
            Translated::new("select", edited.collect::<Vec<_>>().join(&b'+'))
        }
        _ => Translated::new(key, wanted.value.clone()),
    };
    Ok(vec![change.into()])
}

/// Returns the name with which to write a resource into a chunk. There the case of a name matters:
/// with `NCPUS=4`, a job is accepted but never starts. A site's own resource may be defined with
/// capitals, so only a built-in name is corrected.
fn name_in_chunk(wanted: &Translated) -> Word {
    let lower = wanted.key.to_ascii_lowercase();
    if lower.is_one_of(OF_HOST) { lower } else { wanted.key.clone() }
}

fn beside_nodes() -> String {
    "ncpus and nodes would both give the number of CPUs".into()
}

/// A job with `min_walltime` shrinks to fit: the scheduler replaces its `walltime` by a time
/// between that and `max_walltime`. qsub rejects an empty `min_walltime`, so a directive's
/// `min_walltime` cannot be cancelled, and both bounds are brought within the site's time instead.
fn time_changes(time: &[u8], options: &JobOptions) -> Vec<KeyChange> {
    let mut keys = vec!["walltime"];
    if let Some(least) = options.value("min_walltime") {
        keys.push("max_walltime");
        if seconds(least) > seconds(time) {
            keys.push("min_walltime");
        }
    }
    keys.into_iter().map(|key| Translated::new(key, time).into()).collect()
}

/// Converts memory per node or per CPU into that of each chunk, or into a total for the job.
fn memory_change(
    wanted: &Translated,
    options: &JobOptions,
    names: &ResourceNames,
) -> Result<Translated, String> {
    let (name, each) = (keys::memory_name(names), bytes(&wanted.value).unwrap_or_default());
    let of_chunk =
        |group: &Group| if wanted.key == MEM_PER_CPU { each * group.cpus.max(1.0) } else { each };
    let groups = size::groups(options).map_err(|_| "its nodes and CPUs cannot be counted")?;
    if let Some(list) = options.value("select") {
        let with_memory = chunks(list).zip(&groups);
        let edited = with_memory.map(|(chunk, it)| chunk.with(name, &spelled_size(of_chunk(it))));
        return Ok(Translated::new("select", edited.collect::<Vec<_>>().join(&b'+')));
    }
    if groups.iter().any(|group| of_chunk(group) != of_chunk(&groups[0])) {
        return Err("under `nodes`, every node gets the same memory, whatever its CPUs".into());
    }
    let total = of_chunk(&groups[0]) * size::total(&groups, |_| 1.0);
    Ok(Translated::new(name.to_ascii_lowercase(), spelled_size(total)))
}

pub fn incompatibilities(options: &JobOptions, names: &ResourceNames) -> Vec<String> {
    let mut all = chunk_incompatibilities(options, names);
    all.extend(option_incompatibilities(options).map(String::from));
    all
}

/// Returns a reason for each job-wide resource that does not fit the job's chunks. The server
/// accepts either `select` or the older forms, but not both (`req_quejob`).
fn chunk_incompatibilities(options: &JobOptions, names: &ResourceNames) -> Vec<String> {
    let has = |key| given(options, key).is_some();
    let (has_select, has_nodes) = (has("select"), has("nodes"));
    let why = |key: &[u8]| match key {
        b"place" if !has_select => Some("the server rejects place without select".into()),
        _ if has_select && (key == b"nodes" || is_of_host(key, names)) => {
            Some(format!("the server rejects a job-wide {} beside select", show(key)))
        }
        // Of a host's resources, `cvt_nodespec_to_select` passes only two on to the chunks.
        _ if has_nodes && is_of_host(key, names) && !key.is_one_of("ncpus mem") => {
            Some(format!("beside nodes, the server allocates no {}", show(key)))
        }
        _ => None,
    };
    let job_wide = options.iter().filter(|it| it.is_resource() && !it.value.is_empty());
    job_wide.filter_map(|resource| why(&resource.key)).collect()
}

/// Returns a reason for each invalid combination of times, arrays and sessions. These are the
/// checks in qsub's `process_opts`, and in the server's `action_min_walltime` and
/// `action_max_walltime`.
fn option_incompatibilities(options: &JobOptions) -> impl Iterator<Item = &'static str> {
    let time = |key| options.value(key).and_then(seconds);
    let (least, most, array) = (time("min_walltime"), time("max_walltime"), given(options, "-J"));
    // qsub checks `-m j` at the end of the command line, before it has read a directive's `-J`.
    let mail_lacks_array =
        options.get("-m").filter(|it| it.value.contains(&b'j')).is_some_and(|mail| {
            array.is_none_or(|it| {
                mail.source.is_on_command_line() && !it.source.is_on_command_line()
            })
        });
    let limit_lacks_array = options.get("-W max_run_subjobs").is_some()
        && array.is_none_or(|array| array.value.contains(&b'%'));
    let is_interactive = options.get("-I").or(options.get("-W interactive")).is_some();
    let checks = [
        (most.is_some() && least.is_none(), "max_walltime needs min_walltime"),
        (most.is_some() && least > most, "min_walltime must not exceed max_walltime"),
        (array.is_some() && least.is_some(), "an array cannot have min_walltime"),
        (array.is_some() && options.value("-r") == Some(b"n"), "an array must be rerunnable"),
        (mail_lacks_array, "-m j needs -J on the command line"),
        (limit_lacks_array, "max_run_subjobs needs an array that has no limit of its own"),
        (options.get("-X").is_some() && !is_interactive, "-X needs an interactive job"),
    ];
    checks.into_iter().filter_map(|(fails, why)| fails.then_some(why))
}
