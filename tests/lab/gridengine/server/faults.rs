//! Whatever goes wrong, qmaster gets the answer that `--on-error` has chosen, and gets it in time.

use std::time::{Duration, Instant};

use super::super::record::Record;
use super::hook::{Hook, submit, user};
use crate::faults::{BINARY, DEADLINE, Fault, GROUP_RULE};
use crate::support::{Outcome, Site};

/// What qsub and qmaster themselves may need on a busy machine.
const ALLOWANCE: Duration = Duration::from_secs(1);

fn timed(site: &Site) -> (Outcome, Duration) {
    let start = Instant::now();
    (submit(site, &["-l", "h_rt=5"]), start.elapsed())
}

fn survives_every_fault(on_error: &str) {
    let policy = format!("submit.licenses.clcgridworker = 1\n{GROUP_RULE}");
    let (hook, site) = (Hook::install(&policy, on_error), user());
    let licence = |call: &Outcome| {
        let job = Record::take(&site, call.ok().stdout.trim());
        assert_eq!(job.get("l h_rt"), Some("5"));
        job.get("l clcgridworker").is_some()
    };
    let faults_logged = || hook.new_messages().matches("|E|hpcshim: ").count();
    let check = |what: &str, (call, time): (Outcome, Duration), logged_before| {
        eprintln!("{what}: {time:.2?}: {}", hook.new_messages().lines().last().unwrap_or(""));
        assert!(time < DEADLINE + ALLOWANCE, "{what} took {time:?}");
        assert_eq!(faults_logged(), logged_before + 1, "{what}");
        match on_error {
            "accept" => assert!(!licence(&call), "{what}"),
            _ => _ = call.exits(1).complains("Unable to run job: hpcshim: "),
        }
        assert!(licence(&timed(&site).0), "after {what}");
    };
    for fault in Fault::ALL {
        let logged = faults_logged();
        check(&format!("{fault:?}"), hook.files.with_fault(fault, || timed(&site)), logged);
    }
    for (what, script) in [
        ("a binary that hangs", "exec /usr/bin/sleep 30"),
        ("an endless answer", "exec /usr/bin/yes 'PARAM A x'"),
        (
            "a line that would overflow qmaster's buffer",
            "printf 'hpcshim-jsv 1\\nPARAM A %020000d\\nRESULT STATE CORRECT\\n' 0",
        ),
    ] {
        let logged = faults_logged();
        let outcome = hook.files.with_fault(Fault::MissingBinary, || {
            hook.files.site.script(BINARY, script);
            timed(&site)
        });
        check(what, outcome, logged);
    }
}

#[test]
fn each_fault_refuses_the_job() {
    survives_every_fault("refuse");
}

#[test]
fn each_fault_accepts_the_job_unchanged() {
    survives_every_fault("accept");
}

/// qmaster stops reading at a value that it cannot parse, and takes the remaining lines for the
/// answer about the next job.
#[test]
fn the_rest_of_an_answer_never_reaches_another_job() {
    let (hook, site) = (Hook::install("", "refuse"), user());
    let answer = "hpcshim-jsv 1\nPARAM p 9999\nPARAM A stale\nRESULT STATE CORRECT";
    hook.files.with_fault(Fault::MissingBinary, || {
        hook.files.site.script(BINARY, &format!("echo '{answer}'"));
        submit(&site, &[""; 0]).exits(1);
    });
    let calls = [(); 6].map(|()| submit(&site, &[""; 0]));
    let accepted: Vec<_> = calls.iter().filter(|call| call.status.success()).collect();
    assert!(accepted.len() >= 5);
    for call in accepted {
        assert_eq!(Record::take(&site, call.stdout.trim()).get("account"), Some("sge"));
    }
}
