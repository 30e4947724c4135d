//! The binary's side of the dialogue with a printed hook: faults, the deadline, and the log.

use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{rules, slurm_site};
use crate::support::{Outcome, Site};

/// A uid that no account has.
const UID: u32 = 61234;

/// Sends what Slurm's hook would send for a batch job of this user. `fields` has spaces between the
/// items.
fn ask_as(uid: u32, site: &Site, fields: &str) -> Outcome {
    let uid = format!("uid={uid}");
    let items = ["hpcshim slurm 1", &uid, "job.script=#!/bin/sh", "job.work_dir=/"];
    let items = items.into_iter().chain(fields.split_whitespace()).chain(["end", ""]);
    let line = "HPCSHIM_BYPASS=1 HPCSHIM_LOG=debug hpcshim judge slurm @/profile.toml";
    site.feed(line, Vec::from_iter(items).join("\0"))
}

fn ask(site: &Site, fields: &str) -> Outcome {
    ask_as(UID, site, fields)
}

#[test]
fn the_answer_has_the_changes_and_the_messages_and_nothing_else() {
    let site = slurm_site(&rules(&[
        "when.time = '> 1d'; submit.set = { queue = 'long', comment = '$USER' }; warn = 'Routed.'",
        "when = { queue = 'gpu', gpus = false }; refuse = 'No GPU.'",
    ]));
    assert_eq!(ask(&site, "").ok().stdout, "hpcshim slurm 1\0accept\0\0end\0");
    let call = ask(&site, "job.time_limit=2000");
    call.ok().prints("accept\0hpcshim: warning: Routed.\0").prints("\0partition\0long\0");
    call.prints(&format!("\0comment\0{UID}\0"));
    let message = "profile.toml:6: the job is refused: No GPU. (queue is gpu; gpus is 0)\0";
    ask(&site, "job.partition=gpu").ok().prints("\0refuse\0").prints(message);
}

#[test]
fn names_and_groups_come_from_the_name_service() {
    let site = slurm_site(&rules(&[
        "when = { user = 'root', group = 'root' }; refuse = 'In ${{ workdir }}.'",
    ]));
    ask_as(0, &site, "").ok().prints("refuse\0");
    ask(&site, "").ok().prints("accept\0");
}

#[test]
fn a_fault_is_no_answer_and_a_refusal_by_a_hook_is_one() {
    let hook = rules(&["when.via = 'server'; hook = '@/hook'"]);
    let site = slurm_site(&hook);
    site.script("hook", "echo \"no, $HOME\" >&2; exit 1");
    ask(&site, "").ok().prints("the job is refused: no, @/home\0");
    for (script, cause) in [
        ("kill -9 $$", "was killed by signal 9"),
        ("kill -9 $PPID", "the evaluation was killed by SIGKILL"),
        ("echo rubbish", "not valid TOML"),
    ] {
        site.script("hook", script);
        assert_eq!(ask(&site, "").exits(1).complains(cause).stdout, "");
    }
    for (profile, cause) in [
        ("preset = 'slurm'\nrule = 1", "profile.toml:2"),
        ("preset = 'slurm'\nlog.file = '~/calls'", "depends on the job's owner"),
        ("preset = 'slurm'\n[[rule]]\nwhen.user = { file = 'gone' }", "gone does not exist"),
    ] {
        site.write("profile.toml", profile);
        ask(&site, "").fails(1, cause);
    }
    site.feed("hpcshim judge slurm @/profile.toml", "rubbish").fails(1, "is not a job from");
}

#[test]
fn doctors_job_is_always_refused_and_finds_a_log_that_cannot_be_written() {
    let site = slurm_site("log.file = 'calls'");
    ask(&site, "job.partition=hpcshim-doctor").ok().prints("refuse\0hpcshim: the hook works");
    assert_eq!(site.read("calls"), "");
    ask(&site, "job.name=hpcshim-doctor").ok().prints("accept\0");
    let site = slurm_site("log.file = 'profile.toml/calls'");
    ask(&site, "job.partition=hpcshim-doctor").exits(1).complains("cannot write the log");
    ask(&site, "").ok().prints("accept\0");
}

#[test]
fn root_can_change_a_job_while_the_profile_is_broken() {
    let site = slurm_site("broken");
    let change = format!("job.time_limit=9 record.user_id={UID} record.time_limit=5");
    ask_as(0, &site, &change).ok().prints("accept\0");
    ask(&site, &change).exits(1);
}

#[test]
fn a_hook_that_hangs_is_given_up_on_and_ended_with_its_children() {
    let site = slurm_site(&rules(&["when.via = 'server'; hook = '@/hook'"]));
    site.script("hook", "sleep 100 & echo $! >@/pid; wait");
    ask(&site, "").fails(1, "no answer within 1.5 seconds");
    // On a very busy machine the hook may not have got so far.
    if let Ok(pid) = std::fs::read_to_string(site.path("pid")).unwrap_or_default().trim().parse() {
        let is_zombie = || {
            std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| it.contains(") Z"))
        };
        let has_ended = (0..500).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            kill(Pid::from_raw(pid), None).is_err() || is_zombie()
        });
        assert!(has_ended);
    }
}

#[test]
fn the_servers_decisions_are_logged_and_replayed() {
    let policy = |days| {
        "preset = 'slurm'\nlog.file = 'calls'\n".to_owned()
            + &rules(&[
                "when.terminal = true; submit.set.qos = 'unknown'",
                &format!("when = {{ time = '> {days}d', via = 'server' }}; refuse = 'Too long.'"),
            ])
    };
    let site = Site::new();
    site.write("profile.toml", &policy(3));
    let record = format!("record.user_id={UID} record.time_limit=3000");
    for fields in [
        "job.time_limit=3000",
        "job.time_limit=9000",
        &format!("job.time_limit=3001 {record}"),
        &format!("job.name=renamed {record}"),
    ] {
        ask(&site, fields).ok();
    }
    let lines: Vec<Value> =
        site.read("calls").lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let summary =
        |line: &Value| json!([line["via"], line["uid"], line["modifies"], line["refusal_kind"]]);
    assert_eq!(
        lines.iter().map(summary).collect::<Value>(),
        json!([
            ["server", UID, false, null],
            ["server", UID, false, "rule"],
            ["server", UID, true, null],
            ["server", UID, true, null],
        ])
    );

    for (days, expected) in [(3, [4, 0, 0]), (1, [2, 2, 0]), (9, [3, 0, 1])] {
        site.write("new.toml", &policy(days));
        let report = site.run("hpcshim replay --json -p new.toml calls").json();
        assert_eq!(
            ["same", "refused", "allowed"].map(|it| report[it].clone()),
            expected.map(|it| json!(it)),
            "{report}"
        );
    }
}
