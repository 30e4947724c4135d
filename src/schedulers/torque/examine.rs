//! `doctor`'s checks for TORQUE, and its list of queues and resources.

use crate::base::bytes::{Bytes, show};
use crate::family::doctor::{Catalogue, Doctor, SubmitCommand, values_in};
use crate::schedulers::pbs::qstat::{ask_for_attributes, queues};

/// The resources that the server is built with (src/server/resc_def_all.c). No client lists them.
const BUILT_IN: &str = "advres arch cpaadmincookie cpaalloccookie cpapartitionid cpuclock cput \
    ddisk deadline depend dmem epilogue feature file flags gattr geometry gmetric gpus gres host \
    hostlist image jgroup jobflags latency loglevel maxmem mem mics minpreempttime minprocspeed \
    minwclimit mpparch mppdepth mppe mpphost mpplabel mpplabels mppmem mppnodect mppnodes mppnppn \
    mppt mpptime mppwidth mta mtb mtc mtd mte mtf mtg mth naccesspolicy nallocpolicy ncpus nice \
    nodemask nodes nodeset opsys os other partition pcput pe_mask pf pmem pmppt ppf pref procs \
    procs_bitmap prologue psds pvmem qos queuejob reqattr retrycc retrycount rmtype sds select sid \
    signal size software spriority srfs_assist srfs_big srfs_fast srfs_tmp stagein subnode \
    subnode_list taskdistpolicy taskspn template termsig termtime tid tokens tpn trig trl var \
    vcores vmem walltime wcrequeue";

/// Checks that the `license_queue` exists, and that it limits the number of running jobs.
pub fn examine(command: &SubmitCommand, doctor: &mut dyn Doctor) {
    let Some(queue) = &command.settings.submit.license_queue else { return };
    let question = [b"qstat", b"-Qf".as_slice(), queue.bytes()];
    let Some(answer) = doctor.run(&question) else { return };
    let name = show(queue.bytes());
    let cap = format!("qmgr -c 'set queue {name} max_running = COUNT'");
    if answer.stderr.to_ascii_lowercase().find(b"unknown queue").is_some() {
        let fix = format!("qmgr -c 'create queue {name} queue_type=execution'\n{cap}");
        doctor.error("queue", queue.error(format!("there is no queue {name}")).fix(fix));
    } else if !answer.status.success() {
        doctor.give_up(&question, answer.stderr.trim_ascii());
    } else if !answer.stdout.words().any(|word| word == b"max_running") {
        let cause =
            format!("the queue {name} has no max_running, so nothing caps the licensed jobs");
        doctor.error("queue", queue.error(cause).fix(cap));
    }
}

/// Asks the server for its queues and resources. A site adds resources of its own in the server's
/// `extra_resc`.
pub fn catalogue(doctor: &mut dyn Doctor) -> Catalogue {
    let queues = queues(doctor);
    let resources = ask_for_attributes("qstat -Bf", doctor).map(|server| {
        let added = values_in(&server, b"extra_resc").flat_map(|list| list.fields(b','));
        BUILT_IN.as_bytes().words().chain(added).map(|name| name.trim_ascii().to_vec()).collect()
    });
    Catalogue { queues, accounts: None, resources, resource_names_ignore_case: false }
}
