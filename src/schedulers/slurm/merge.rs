//! Merges the sources of a request: the command line beats a variable, which beats the script.
//!
//! The variables that set options are those in the `env_vars` table of each client's opt.c.

use std::rc::Rc;

use super::options::{Client, JOB_ID, Lookup, OptionTable};
use super::{hosts, mail};
use crate::base::bytes::{Bytes, Word};
use crate::job::{JobOption, JobOptions, Request, ValueSource};
use crate::profile::Takes;

/// Returns the winning options of each component, without those inherited from another component.
pub fn merge(client: Client, request: &Request) -> Vec<JobOptions> {
    let is_foreign =
        |option: &&Rc<JobOption>| matches!(option.source, ValueSource::ForeignDirective(_));
    let is_ignore_pbs = |option: &JobOption| option.key == b"--ignore-pbs";
    let foreign: Vec<_> = request.in_files[0].iter().filter(is_foreign).collect();
    let files_of_hosts = request.in_files[0].iter().filter(|it| hosts::is_file_content(it));

    // On the command line, --ignore-pbs applies to all components, whichever segment has it. As a
    // directive it applies from its own component on.
    let mut typed = request.segments.iter().flat_map(|segment| segment.iter());
    let mut ignores_foreign = foreign.is_empty() || typed.any(|option| is_ignore_pbs(option));
    let mut components = Vec::new();
    for component in 0..request.component_count() {
        let in_script = request.in_files.get(component).into_iter().flatten();
        let mut options: JobOptions = files_of_hosts.clone().cloned().collect();
        in_script.filter(|it| !is_foreign(it)).for_each(|option| add(option, &mut options));
        let in_variables = options_in_variables(client, &request.variables, component);
        ignores_foreign = ignores_foreign || options.iter().chain(&in_variables).any(is_ignore_pbs);
        if !ignores_foreign {
            add_foreign(&foreign, &mut options);
        }
        in_variables.into_iter().for_each(|option| add(&option.into(), &mut options));
        request.segment(component).iter().for_each(|option| add(option, &mut options));
        components.push(options);
    }
    components
}

/// Adds an option, which overrides an earlier one unless it is `--mail-type`.
fn add(option: &Rc<JobOption>, options: &mut JobOptions) {
    match &option.key[..] {
        b"--requeue" => _ = options.remove(b"--no-requeue"),
        b"--no-requeue" => _ = options.remove(b"--requeue"),
        mail::KEY => {
            if let Some(earlier) = options.get(mail::KEY) {
                return options.put(mail::joined(earlier, option));
            }
        }
        _ => {}
    }
    options.put(option.clone());
}

/// Adds what sbatch makes of `#PBS` and `#BSUB` lines. It reads them after the `#SBATCH` lines, and
/// again for every component (sbatch/opt.c, `process_options_second_pass`).
fn add_foreign(foreign: &[&Rc<JobOption>], options: &mut JobOptions) {
    for &option in foreign {
        match (option.key.as_slice(), options.get(&option.key)) {
            (b"--export" | b"--gres", _) => options.accumulate(option, b','),
            // A feature goes before the earlier ones: `-C a` and `#PBS -l proc=b` make `b,a`.
            (b"--constraint", Some(earlier)) => {
                let value = [&option.value[..], &earlier.value].join(&b',');
                options.put(JobOption { value, ..JobOption::clone(option) });
            }
            _ => add(option, options),
        }
    }
}

// These tables list the variables that set options, without the client's prefix. An entry is
// `option=VARIABLE`, or only `option` if the variable is that name in capitals. A later entry
// overrides an earlier one.
const OF_ALL: &str = "account acctg-freq bb=BURST_BUFFER cluster-constraint clusters \
    consolidate-segments \
    constraint core-spec cpu-freq=CPU_FREQ_REQ cpus-per-gpu delay-boot exclusive gpus \
    gpu-bind gpu-freq \
    gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint mem-bind mem-per-cpu \
    mem-per-gpu \
    mem=MEM_PER_NODE network no-kill overcommit partition power profile qos reservation \
    signal spread-job \
    spread-segments switches=REQ_SWITCH thread-spec threads-per-core time=TIMELIMIT \
    tres-bind tres-per-task \
    use-min-nodes wckey";
const OF_SBATCH: &str = "array=ARRAY_INX batch container container-id container-type \
    distribution error export get-user-env ignore-pbs \
    input job-name no-requeue open-mode output requeue segment=SEGMENT_SIZE wait wait-all-nodes";
const OF_SALLOC: &str = "bell container container-id container-type immediate \
    kill-command=KILL_CMD no-bell segment=SEGMENT_SIZE wait-all-nodes";
const OF_SRUN: &str = "bcast chdir=REMOTE_CWD chdir=WORKING_DIR cores-per-socket=NCORES_PER_SOCKET \
    cpu-bind cpus-per-task dependency distribution epilog error=STDERRMODE exact export=EXPORT_ENV \
    input=STDINMODE job-name kill-on-bad-exit=KILL_BAD_EXIT label=LABELIO mpi=MPI_TYPE \
    nodes=JOB_NUM_NODES ntasks=NPROCS ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node \
    ntasks-per-tres open-mode output=STDOUTMODE overlap prolog resv-ports \
    sockets-per-node=NSOCKETS_PER_NODE task-epilog task-prolog unbuffered=UNBUFFEREDIO wait \
    bcast-exclude compress disable-status external-launcher multi-prog=SRUN_MULTI oom-kill-step \
    send-libs threads";
/// srun's variables with the prefix `SRUN_`, which override those with `SLURM_`.
const SRUN_PREFIXED: &str = "container container-id container-type cpus-per-task error \
    export=EXPORT_ENV input output segment=SEGMENT_SIZE";
/// The variables that every client also reads with the prefix `SLURM_`. All others override them.
const SLURM_PREFIXED: &str = "clusters hint";

/// Returns the key of the option that a variable sets for any component, if it sets one.
pub fn key_of_variable(client: Client, name: &[u8]) -> Option<Word> {
    // This variable makes srun start a step, just as the option does.
    if client == Client::Srun && name == JOB_ID.as_bytes() {
        return Some("--jobid".into());
    }
    if name == hosts::VARIABLE.as_bytes() {
        return Some(name.to_vec());
    }
    let (_, option) = option_of_variable(client, split_group(client, name).0)?;
    Some([b"--", option].concat())
}

/// Returns the options that the variables give one component, from weakest to strongest.
fn options_in_variables(
    client: Client,
    variables: &[(Word, Word)],
    component: usize,
) -> Vec<JobOption> {
    let mut found = Vec::new();
    for (name, value) in variables {
        let (plain_name, group) = split_group(client, name);
        if name == hosts::VARIABLE.as_bytes() {
            let option = JobOption::new(&name[..], &value[..], ValueSource::Variable(name.clone()));
            found.push((Default::default(), option));
        } else if group.is_none_or(|group| group == component.to_string().as_bytes())
            && let Some((rank, option)) = option_of_variable(client, plain_name)
            && let Some(value) = value_for(client, option, value)
        {
            let (key, source) = ([b"--", option].concat(), ValueSource::Variable(name.clone()));
            found.push(((rank, group.is_some()), JobOption::new(key, value, source)));
        }
    }
    if found.len() > 1 {
        found.sort_by_key(|(rank, _)| *rank);
    }
    found.into_iter().map(|(_, option)| option).collect()
}

/// Returns a variable's rank and the option that it sets. Of two variables for one option, the one
/// with the higher rank wins.
pub fn option_of_variable(client: Client, variable: &[u8]) -> Option<([usize; 2], &'static [u8])> {
    let (own, last) = match client {
        Client::Sbatch => (OF_SBATCH, ""),
        Client::Salloc => (OF_SALLOC, ""),
        Client::Srun => (OF_SRUN, SRUN_PREFIXED),
    };
    let prefix = client.variable_prefix();
    let tables = [("SLURM_", SLURM_PREFIXED), (prefix, OF_ALL), (prefix, own), ("SRUN_", last)];
    let mut found = None;
    for (table_index, (prefix, table)) in tables.into_iter().enumerate() {
        let Some(rest) = variable.strip_prefix(prefix.as_bytes()) else { continue };
        for (index, entry) in table.as_bytes().words().enumerate() {
            let (option, name) = entry.cut(b'=').unwrap_or((entry, entry));
            let in_capitals = name
                .iter()
                .map(|&byte| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() });
            if in_capitals.eq(rest.iter().copied()) {
                found = Some(([table_index, index], option));
            }
        }
    }
    found
}

/// Splits the number of a component off a variable's name. For srun's second component,
/// `SLURM_QOS_HET_GROUP_1` beats `SLURM_QOS` (srun/opt.c, `_opt_env`).
fn split_group(client: Client, name: &[u8]) -> (&[u8], Option<&[u8]>) {
    let split =
        |mark: &&[u8]| name.find(mark).map(|at| (&name[..at], Some(&name[at + mark.len()..])));
    let marks: &[&[u8]] =
        if client == Client::Srun { &[b"_HET_GROUP_", b"_PACK_GROUP_"] } else { &[] };
    marks.iter().find_map(split).unwrap_or((name, None))
}

/// Returns the value that a variable gives its option, or `None` if it leaves a flag off. A
/// variable turns a flag on if it is empty, `yes`, or a number other than 0.
fn value_for(client: Client, option: &[u8], value: &[u8]) -> Option<Word> {
    match (OptionTable { client, spank: &[] }).long(option) {
        Lookup::Found(known) if known.takes == Takes::Nothing => {
            let is_on = value.is_empty()
                || value.eq_ignore_ascii_case(b"yes")
                || value.number::<i64>().is_some_and(|number| number != 0);
            if is_on { Some(Word::new()) } else { None }
        }
        _ => Some(value.to_vec()),
    }
}
