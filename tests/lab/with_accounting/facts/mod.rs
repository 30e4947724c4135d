//! Generated requests go to Slurm, held. Their facts must be what the controller has on record.

mod grammar;
mod pools;
pub mod record;
pub mod request;

use fastrand::Rng;

use super::held::Held;
use super::open_cluster;
use crate::in_slurm::{by_hand, cancel_all, linked, records, release};
use crate::requests_to_generate;
use record::{SIZES, compare_memory, compare_totals, compare_words, sizes};
use request::Request;

/// A job may get more than the least that it asked for, but never less. On further nodes it gets
/// more of everything.
fn fits(ours: [f64; 4], estimate: [f64; 4], given: [f64; 4]) -> bool {
    let has_spread = given[0] > ours[0];
    (0..SIZES.len()).all(|at| {
        let least = if has_spread { 1.0 } else { estimate[at].min(given[at]) };
        ours[at] == estimate[at] || (least..=given[at]).contains(&ours[at])
    })
}

#[test]
fn generated_requests() {
    open_cluster();
    let (site, mut random, release) = (linked("slurm", ""), Rng::with_seed(1212), release());
    let (requests, mut accepted, mut started, mut unclear) = (requests_to_generate(), 0, 0, 0);
    let mut wrong = Vec::new();
    for _ in 0..requests {
        let request = Request::generate(&mut random, release);
        request.write_files(&site, "exec sleep 600");
        let Ok(record) = Held::directly(&site, &request, "").map(|job| job.record()) else {
            continue;
        };
        accepted += 1;
        let explain = format!("{} hpcshim explain --json {}", request.variables, request.call(""));
        let facts = site.run(&explain).ok().json()["job"].take();
        if facts.as_object().unwrap().values().any(|fact| fact == "unreadable") {
            wrong.push(format!("a fact is unreadable: {request}"));
            continue;
        }
        let mut verdict =
            compare_words(request.client, &facts, &record).and(compare_memory(&facts, &record));

        // The totals of a job that waits are only an estimate. Where one differs, the job is run.
        let (ours, estimate) = (SIZES.map(|fact| facts[fact].as_f64().unwrap()), sizes(&record));
        let only_once = if record.contains_key("ArrayTaskId") { "--array=0" } else { "" };
        if ours == estimate {
            verdict = verdict.and(compare_totals(&facts, &record));
        } else if !request.has_clear_size(release) {
            unclear += 1;
        } else if let Some(running) = Held::directly(&site, &request, only_once).unwrap().run() {
            started += 1;
            let given = sizes(&running);
            if !fits(ours, estimate, given) || Some(given[0]) > facts["max-nodes"].as_f64() {
                verdict = Err(format!("{ours:?}, but {estimate:?} on record, and {given:?} given"));
            } else if ours == given {
                verdict = verdict.and(compare_totals(&facts, &running));
            }
        }
        wrong.extend(verdict.err().map(|why| format!("{why}: {request}")));
    }
    eprintln!(
        "{accepted} of {requests} requests were accepted; {started} of those had to be run, \
        and {unclear} had no clear size"
    );
    assert!(wrong.is_empty(), "{SIZES:?}\n{}", wrong.join("\n"));
    assert!(accepted * 3 > requests && unclear * 10 < accepted);
}

/// sbatch carries `--mem` from one component to the next, and from the last to the first.
#[test]
fn memory_in_each_component() {
    open_cluster();
    let site = linked("slurm", "");
    site.script("job.sh", "");
    let kinds = ["-n1", "--mem=3G", "--mem-per-cpu=100", "-G1 --mem-per-gpu=200"];
    let mut accepted = 0;
    for number in 0..kinds.len().pow(3) {
        let options = [number % 4, number / 4 % 4, number / 16].map(|at| kinds[at]).join(" : ");
        let call = format!("sbatch --parsable -H {options} job.sh");
        let submission = site.run(&by_hand(&call));
        if submission.status.success() {
            accepted += 1;
            let explained = site.run(&format!("hpcshim explain --json {call}")).ok().json();
            for (at, record) in records(&site, &submission.stdout).iter().enumerate() {
                let verdict = compare_memory(&explained["components"][at], record);
                assert_eq!(verdict, Ok(()), "component {at} of {options}");
            }
        }
    }
    cancel_all(&site);
    assert!(accepted > 20);
}
