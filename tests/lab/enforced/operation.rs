//! What a site does with the hook: call it from its own file, ask `doctor`, and replay its log.

use serde_json::Value;

use super::cluster::{BRACKET, Cluster, FORBIDDEN, MESSAGE, policy};
use crate::faults::{BINARY, Fault, PROFILE};

const OWN_HOOK: &str = "local hpcshim = dofile('@/hpcshim.lua')
function slurm_job_submit(job, partitions, uid)
    if job.name == 'unwanted' then
        slurm.log_user('The site says no.')
        return slurm.ERROR
    end
    job.time_limit = job.name == 'slow' and 3000 or job.time_limit
    return hpcshim.submit(job, partitions, uid)
end
";

#[test]
fn a_sites_own_hook_can_call_the_printed_one() {
    let cluster = Cluster::plain(&policy(""));
    cluster.load_from(OWN_HOOK);

    cluster.submit("-J unwanted").exits(1).complains("The site says no.");
    cluster.submit(FORBIDDEN).exits(1).complains(MESSAGE);
    let id = cluster.accepted("-J slow");
    assert_eq!(cluster.show(&id, "%P %f"), format!("long {BRACKET}"));
    // The site's file has no function for changes, so the printed one serves.
    cluster.update(&id, "Features=v100").ok();
    assert_eq!(cluster.show(&id, "%f"), format!("{BRACKET}&v100"));
}

#[test]
fn an_edit_of_the_profile_holds_for_the_next_job() {
    let cluster = Cluster::enforcing(&policy(""));
    cluster.accepted("-J late");
    let rule = "[[rule]]\nwhen = { name = 'late' }\nrefuse = 'Too late.'";
    cluster.server.replace_profile(&policy(rule));
    cluster.submit("-J late").exits(1).complains("Too late.");
}

#[test]
fn the_servers_decisions_are_logged_and_can_be_replayed() {
    let cluster = Cluster::enforcing(&policy("log.file = '@/decisions.jsonl'"));
    let site = &cluster.server.site;
    let id = cluster.accepted("-t 10");
    cluster.accepted("-t 2-0");
    cluster.submit(FORBIDDEN).exits(1);
    cluster.update(&id, "Partition=gpu").exits(1);

    let log = site.read("decisions.jsonl");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let summary = |line: &Value| {
        format!("{} {} {}", line["user"], line["rules"][0]["name"], line["refusal_kind"])
    };
    assert_eq!(
        lines.iter().map(summary).collect::<Vec<_>>(),
        [
            r#""labuser" null null"#,
            r#""labuser" "route" null"#,
            r#""labuser" "needs-gpu" "rule""#,
            r#""labuser" "needs-gpu" "rule""#,
        ]
    );

    let replay = |profile: &str| {
        site.write("new.toml", profile);
        site.run(&format!("{BINARY} replay -p new.toml decisions.jsonl"))
    };
    replay(&policy(""))
        .exits(0)
        .prints("4 calls: 0 newly refused, 0 newly allowed, 0 changed, 4 the same, 0 unknown.");
    let stricter = "[[rule]]\nwhen = { via = 'server', time = '> 1d' }\nrefuse = 'Too long.'";
    replay(&policy(stricter).replace("queue = 'gpu'", "queue = 'other'"))
        .exits(1)
        .prints("4 calls: 1 newly refused, 2 newly allowed, 0 changed, 1 the same, 0 unknown.");
}

#[test]
fn doctor_says_whether_the_hook_is_installed_and_works() {
    let cluster = Cluster::plain(&policy(""));
    let doctor = || cluster.server.site.run(&format!("hpcshim doctor --json -p {PROFILE}"));
    assert_eq!(doctor().ok().json()["server_hook"], "not-installed");
    for (on_error, fault) in [("refuse", Fault::CutAnswer), ("accept", Fault::MissingBinary)] {
        cluster.enforce(on_error);
        assert_eq!(doctor().ok().json()["server_hook"], "works", "{on_error}");
        let report = cluster.server.with_fault(fault, doctor).exits(1).json();
        assert_eq!(report["server_hook"], "broken", "{on_error}, {fault:?}");
    }
    assert_eq!(cluster.queue("%i"), [""; 0]);
}
