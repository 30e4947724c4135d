//! Each fault gives what `--on-error` has chosen, in time, and the controller's log says why.

use std::time::Instant;

use super::cluster::{BRACKET, Cluster, FORBIDDEN, MESSAGE, ON_ERROR, policy, with_controller_log};
use super::load::leftover_processes;
use crate::eventually;
use crate::faults::{DEADLINE, Fault, GROUP_RULE, HangingDisk, Mounted};
use crate::in_slurm::{administer, by_hand};
use crate::support::Outcome;

const TOO_SLOW: &str = "no answer within";

/// Returns a part of what the controller's log must say about a fault.
fn cause(fault: Fault) -> &'static str {
    match fault {
        Fault::BrokenProfile => "is not valid TOML",
        Fault::MissingProfile => "does not exist",
        Fault::ProfileOfAUser => "belongs to labuser",
        Fault::MissingBinary => "not found",
        Fault::KilledBinary | Fault::SilentBinary | Fault::Rubbish | Fault::CutAnswer => {
            "no complete answer"
        }
        Fault::HangingDisk | Fault::HangingNameService => TOO_SLOW,
    }
}

/// Makes a call that must end within the deadline. It gets three tries, for a busy machine.
fn in_time(call: impl Fn() -> Outcome) -> Outcome {
    let mut times = Vec::new();
    while times.len() < 3 {
        let start = Instant::now();
        let outcome = call();
        match start.elapsed() {
            time if time < DEADLINE => return outcome,
            time => times.push(time),
        }
    }
    panic!("the answers took {times:?}");
}

/// Makes a call that meets a fault, which the controller must log with this cause.
fn meeting(cause: &str, call: impl Fn() -> Outcome) -> Outcome {
    let (outcome, log) = with_controller_log(|| in_time(&call));
    let is_explained = log.lines().any(|line| line.contains("hpcshim: ") && line.contains(cause));
    assert!(is_explained, "expected {cause:?} in the log:\n{log}");
    outcome
}

/// Calls `check` during each fault, with its cause and the id of a waiting job. After each, the
/// hook must work again.
fn under_each_fault(on_error: &str, check: impl Fn(&Cluster, &str, &str)) {
    let cluster = Cluster::plain(&policy(GROUP_RULE));
    cluster.enforce(on_error);
    // The script is more than a pipe holds, so the hook also meets a reader that has gone.
    cluster.user.write("job.sh", &format!("#!/bin/sh\n{}", "true\n".repeat(40_000)));
    for (fault, id) in Fault::ALL.map(|fault| (fault, cluster.accepted(""))) {
        eprintln!("under {fault:?}");
        cluster.server.with_fault(fault, || check(&cluster, cause(fault), &id));
        cluster.submit(FORBIDDEN).exits(1).complains(MESSAGE);
    }
    eventually("the end of the hook's processes", || leftover_processes().is_empty());
}

#[test]
fn refuse_lets_nothing_in() {
    under_each_fault("refuse", |cluster, cause, id| {
        let before = cluster.queue("%i %P");
        meeting(cause, || cluster.submit("")).exits(1).complains("hpcshim: ").complains(cause);
        meeting(cause, || cluster.update(id, "Partition=long")).exits(1);
        assert_eq!(cluster.queue("%i %P"), before);

        // An administrator must be able to manage jobs while the hook is broken.
        administer(&format!("scontrol update JobId={id} Partition=long"));
        assert_eq!(cluster.show(id, "%P"), "long");
    });
}

#[test]
fn accept_lets_everything_in_unchanged() {
    under_each_fault("accept", |cluster, cause, id| {
        let submitted = meeting(cause, || cluster.submit("-t 2-0 -C v100"));
        assert_eq!(cluster.show(submitted.ok().stdout.trim(), "%P %f"), "main v100");
        meeting(cause, || cluster.update(id, "Partition=gpu Features=v100")).ok();
        assert_eq!(cluster.show(id, "%P %f"), "gpu v100");
    });
}

#[test]
fn a_rules_hook_that_hangs_is_ended_with_its_children() {
    let rule = "[[rule]]\nwhen = { via = 'server' }\nhook = '@/ask'";
    let cluster = Cluster::plain(&policy(rule));
    cluster.server.site.script("ask", "/usr/bin/sleep 600 & /usr/bin/sleep 600");
    cluster.enforce("refuse");
    meeting(TOO_SLOW, || cluster.submit("")).exits(1).complains(TOO_SLOW);
    eventually("the end of the hook's processes", || leftover_processes().is_empty());
}

#[test]
fn a_log_on_a_hanging_disk_does_not_cost_the_verdict() {
    let cluster = Cluster::plain(&policy("log.file = '@/log/decisions.jsonl'"));
    cluster.server.site.write("log/decisions.jsonl", "");
    cluster.enforce("accept");
    let _disk = HangingDisk::over(&cluster.server.site.path("log"));
    in_time(|| cluster.submit(FORBIDDEN)).exits(1).complains(MESSAGE);
    let submitted = in_time(|| cluster.submit(""));
    assert_eq!(cluster.show(submitted.ok().stdout.trim(), "%f"), BRACKET);
}

/// The answer comes back to Lua in a file in /tmp.
#[test]
fn a_full_temporary_directory_is_a_fault_like_any_other() {
    let cluster = Cluster::plain(&policy(""));
    for on_error in ON_ERROR {
        cluster.enforce(on_error);
        let _full = Mounted::tmpfs("/tmp", "size=4k");
        std::fs::write("/tmp/filler", [0; 4096]).unwrap();
        // `Site::run` would itself need room in /tmp.
        let mut sbatch = cluster.user.command(&by_hand("sbatch --hold job.sh"));
        let (output, log) = with_controller_log(|| sbatch.output().unwrap());
        assert_eq!(output.status.success(), on_error == "accept", "{output:?}");
        assert!(log.contains("hpcshim: no complete answer"), "{log}");
    }
}
