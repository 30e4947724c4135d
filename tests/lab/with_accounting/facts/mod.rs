//! Generated requests go to Slurm, held. Their facts must be what the controller has on record.

mod record;
mod request;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use fastrand::Rng;

use super::open_cluster;
use crate::in_slurm::{Record, by_hand, cancel_all, linked, records, release};
use crate::support::Site;
use crate::{eventually, requests_to_generate};
use record::{SIZES, compare_memory, compare_words, sizes};
use request::Request;

/// A job, and the client that may still be waiting for it. Both end with this value.
struct Held<'s> {
    site: &'s Site,
    id: String,
    client: Child,
}

impl<'s> Held<'s> {
    /// `None` if Slurm rejects the request.
    fn submit(site: &'s Site, request: &Request, more: &str) -> Option<Self> {
        let call = by_hand(&request.call(&format!("-H {more}")));
        let (reader, writer) = std::io::pipe().unwrap();
        let client = site
            .command(&format!("{} {call}", request.variables))
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .spawn()
            .unwrap();
        let mut held = Self { site, id: String::new(), client };
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        let line =
            lines.find(|it| it.contains("Submitted batch") || it.contains(" queued and "))?;
        held.id = line.split(' ').find(|word| word.parse::<u32>().is_ok())?.to_owned();
        // A client that could not write would end, and take its job along.
        std::thread::spawn(move || lines.count());
        Some(held)
    }

    fn record(&self) -> Record {
        records(self.site, &self.id).remove(0)
    }

    /// What the job gets on the idle cluster. `None` if no node there can run it.
    fn run(self) -> Option<Record> {
        let queue = || self.site.run(&by_hand("squeue -h -o %T,%r")).stdout;
        eventually("an idle cluster", || queue().lines().count() == 1);
        self.site.run(&by_hand(&format!("scontrol release {}", self.id)));
        eventually("the scheduler", || queue() != "PENDING,None\n");
        Some(self.record()).filter(|record| record.contains_key("BatchHost"))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        cancel_all(self.site);
        self.client.kill().unwrap();
        self.client.wait().unwrap();
    }
}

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
        site.executable("job.sh", &request.script);
        let Some(record) = Held::submit(&site, &request, "").map(|job| job.record()) else {
            continue;
        };
        accepted += 1;
        let explain = format!("{} hpcshim explain --json {}", request.variables, request.call(""));
        let facts = site.run(&explain).ok().json()["job"].take();
        let mut verdict =
            compare_words(request.client, &facts, &record).and(compare_memory(&facts, &record));

        // The totals of a job that waits are only an estimate. Where one differs, the job is run.
        let (ours, estimate) = (SIZES.map(|fact| facts[fact].as_f64().unwrap()), sizes(&record));
        let only_once = if record.contains_key("ArrayTaskId") { "--array=0" } else { "" };
        if ours != estimate && !request.has_clear_size(release) {
            unclear += 1;
        } else if ours != estimate
            && let Some(running) = Held::submit(&site, &request, only_once).unwrap().run()
        {
            started += 1;
            let given = sizes(&running);
            if !fits(ours, estimate, given) {
                verdict = Err(format!("{ours:?}, but {estimate:?} on record, and {given:?} given"));
            }
        }
        wrong.extend(verdict.err().map(|why| format!("{why}: {request}")));
    }
    eprintln!(
        "{accepted} of {requests} requests were accepted; {started} of those had to be run, \
        and {unclear} had no clear size"
    );
    assert!(wrong.is_empty(), "{SIZES:?}\n{}", wrong.join("\n"));
    assert!(accepted * 3 > requests && unclear * 20 < accepted);
}
