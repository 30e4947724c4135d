//! The policy holds for each way of making or changing a job.

use serde_json::{Value, json};

use super::cluster::{BRACKET, Cluster, FORBIDDEN, MESSAGE, policy, with_controller_log};
use crate::in_slurm::{administer, by_hand, release};
use crate::lab;

#[test]
fn sbatch_is_refused_routed_and_constrained() {
    let cluster = Cluster::enforcing(&policy(""));
    cluster.submit(FORBIDDEN).exits(1).complains(MESSAGE);
    cluster.submit(&format!("-n1 : {FORBIDDEN}")).exits(1).complains(MESSAGE);
    let script = format!("#!/bin/sh\n#SBATCH {FORBIDDEN}\n");
    cluster.user.feed(&by_hand("sbatch --hold"), script).exits(1).complains(MESSAGE);
    assert_eq!(cluster.queue("%i"), [""; 0]);

    for (options, expected) in [
        ("", format!("main {BRACKET}")),
        ("-t 2-0", format!("long {BRACKET}")),
        ("-t 2-0 --array=1-3", format!("long {BRACKET}")),
        ("-p gpu --gpus=1 -C v100", format!("gpu {BRACKET}&v100")),
    ] {
        assert_eq!(cluster.show(&cluster.accepted(options), "%P %f"), expected, "{options}");
    }
}

#[test]
fn srun_and_salloc_are_refused_routed_and_constrained() {
    let cluster = Cluster::enforcing(&policy(""));
    let show_own_job = by_hand("squeue -h -o \"%P %f\" -j $SLURM_JOB_ID");
    for client in ["srun", "salloc"] {
        cluster.call(&format!("{client} {FORBIDDEN} true")).exits(1).complains(MESSAGE);
        let inside = cluster.call(&format!("{client} -t 2-0 -C v100 sh -c '{show_own_job}'"));
        assert_eq!(inside.exits(0).stdout, format!("long {BRACKET}&v100\n"), "{client}");
    }
}

#[test]
fn a_later_change_is_judged_unless_root_makes_it() {
    let cluster = Cluster::enforcing(&policy(""));
    let id = cluster.accepted("-t 10");
    let update = |change: &str| cluster.update(&id, change);

    let refused = update("Partition=gpu");
    refused.exits(1);
    // The scontrol of 22.05 shows no message of a plugin.
    if release() > 2205 {
        refused.complains(MESSAGE);
    }
    assert_eq!(cluster.show(&id, "%P"), "main");
    update("Features=v100").ok();
    assert_eq!(cluster.show(&id, "%f"), format!("{BRACKET}&v100"));
    update("Features=").ok();
    assert_eq!(cluster.show(&id, "%f"), BRACKET);
    update("JobName=renamed").ok();
    assert_eq!(cluster.show(&id, "%j %P %f"), format!("renamed main {BRACKET}"));

    administer(&format!("scontrol update JobId={id} Partition=gpu Features=v100"));
    assert_eq!(cluster.show(&id, "%P %f"), "gpu v100");
}

#[test]
fn scrontab_is_refused_routed_and_constrained() {
    if release() == 2205 {
        return eprintln!("skipped: Debian's packages of this release have no scrontab");
    }
    let cluster = Cluster::enforcing(&policy(""));
    let schedule = |options: &str| {
        cluster.user.feed(&by_hand("scrontab -"), format!("#SCRON {options}\n0 0 29 2 * true\n"))
    };
    let (refused, log) = with_controller_log(|| schedule(FORBIDDEN));
    refused.exits(1);
    // scrontab shows a plugin's message only if it succeeds.
    assert!(log.contains(MESSAGE), "{log}");
    assert_eq!(cluster.queue("%i"), [""; 0]);

    schedule("-t 2-0 -C v100").exits(0);
    let queue = cluster.queue("%P %f");
    cluster.call("scrontab -r").exits(0);
    assert_eq!(queue, [format!("long {BRACKET}&v100")]);
}

/// Submits a held job with these further fields through slurmrestd, and returns the answer.
fn post(cluster: &Cluster, mut job: Value) -> Value {
    let (version, environment) = match release() {
        2205 => ("v0.0.38", json!({ "PATH": "/usr/bin" })),
        _ => ("v0.0.42", json!(["PATH=/usr/bin"])),
    };
    job["environment"] = environment;
    job["hold"] = json!(true);
    job["current_working_directory"] = json!(cluster.user.path(""));
    let curl = format!(
        "/usr/bin/curl -sS --unix-socket {}/home/slurmrestd.socket --json @- \
            http://localhost/slurm/{version}/job/submit",
        lab("LAB_DIR")
    );
    cluster.user.feed(&curl, json!({ "script": "#!/bin/sh\ntrue", "job": job }).to_string()).json()
}

#[test]
fn slurmrestd_is_refused_routed_and_constrained() {
    let cluster = Cluster::enforcing(&policy(""));
    let (refused, log) = with_controller_log(|| post(&cluster, json!({ "partition": "gpu" })));
    assert_ne!(refused["errors"], json!([]), "{refused:#}");
    // slurmrestd does not pass a plugin's refusal on.
    assert!(log.contains(MESSAGE), "{log}");
    assert_eq!(cluster.queue("%i"), [""; 0]);

    let accepted = post(&cluster, json!({ "time_limit": 2 * 24 * 60, "constraints": "v100" }));
    assert_eq!(cluster.queue("%P %f"), [format!("long {BRACKET}&v100")], "{accepted:#}");
}

/// Reading the field `assoc_qos` of such a user's job crashes slurmctld 24.11.
#[test]
fn a_user_without_an_association_is_judged_like_any_other() {
    let mut cluster = Cluster::enforcing(&policy(
        "[[rule]]\nwhen = [{ account = 'closed' }, { qos = 'closed' }]\nrefuse = 'It is closed.'",
    ));
    cluster.user.drop_root();
    cluster.user.run("/usr/bin/id -un").ok().prints("nobody");
    let associations = cluster.call("sacctmgr -nP show associations format=user");
    associations.ok().prints(&lab("LAB_USER")).lacks("nobody");

    cluster.submit("-A closed").exits(1).complains("It is closed.");
    let id = cluster.accepted("-t 2-0");
    cluster.update(&id, "Account=closed").exits(1).complains("denied");
    cluster.update(&id, "Features=v100").ok();
    assert_eq!(cluster.show(&id, "%P %f"), format!("long {BRACKET}&v100"));
}
