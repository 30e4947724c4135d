//! Generated requests go to qsub directly and through a link. The jobs differ only by the rules.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::Site;
use crate::{lab, requests_to_generate, some};

/// For the command line, for directives and for files alike.
const OPTIONS: &[&str] = &[
    "-l clcgridworker=0",
    "-l clcgridworker=1",
    "-l clcgridworker=2",
    "-l clcgridworker=2.0",
    "-l clcgridworker=0x2",
    "-l clcgridworker=+2,h_rt=5",
    "-l clcgridworker=0.5",
    "-l clcgridworker",
    "-l 'h_rt=7 clcgridworker=2'",
    "-l clcgw=2",
    "-l arch=x",
    "-soft",
    "-hard",
    "-soft -l arch=y",
    "-clear",
    "-N name",
    "-A -l",
    "-j y",
    "-cwd",
    "-b n",
    "-v A=1",
    "-v F=/mine",
    "-v A=2,F=/a:/b",
    "-v W=mine",
    "-V",
    "-@ more",
];

/// What stands in front of a directive's options, and behind them.
const FRAMES: &[(&str, &str)] = &[
    ("#$ ", ""),
    ("#$ ", ""),
    ("#$ ", ""),
    ("#$", "# note"),
    ("#$\t", " # -l clcgridworker=2"),
    ("true\n#$ ", " "),
    (" #$ ", ""),
    ("##$ ", ""),
];

type Record = BTreeMap<String, String>;

/// The job's attributes, with each resource as `l NAME` and each variable as `v NAME`.
fn record(site: &Site, id: &str) -> Record {
    let mut record = Record::new();
    for line in site.bash(&format!("qstat -j {id}")).ok().stdout.lines() {
        let Some((key, value)) = line.split_once(':') else { continue };
        let mut add_items = |kind: &str| {
            for (name, value) in value.trim().split(',').filter_map(|item| item.split_once('=')) {
                record.insert(format!("{kind} {name}"), value.to_owned());
            }
        };
        match key {
            "hard resource_list" => add_items("l"),
            "env_list" => add_items("v"),
            "job_number" | "exec_file" | "submission_time" | "scheduling info" => {}
            _ => _ = record.insert(key.to_owned(), value.trim().to_owned()),
        }
    }
    record
}

/// What the rules must make of the job that the direct call gave.
fn with_rules(mut job: Record) -> Record {
    let asks_for_enough = |count: &String| !["0", "0.5"].contains(&count.as_str());
    if !job.get("l clcgridworker").is_some_and(asks_for_enough) {
        job.insert("l clcgridworker".into(), "1".into());
    }
    let forwarded = job.get("v F").map_or("/site".into(), |own| format!("/site:{own}"));
    job.insert("v F".into(), forwarded);
    if job.contains_key("v HOME") {
        job.entry("v W".into()).or_insert("site".into());
    }
    job
}

fn lines(random: &mut Rng, frames: &[(&str, &str)], most: usize) -> String {
    let mut text = String::new();
    for _ in 0..random.usize(..=most) {
        let (front, back) = random.choice(frames).unwrap();
        text += &format!("{front}{}{back}\n", some(random, OPTIONS, 2).join(" "));
    }
    text
}

#[test]
fn generated_requests() {
    let site = super::site("forward = 'F'\nenv.F.prepend = '/site'\nenv.W = 'site'");
    let (mut random, requests, mut accepted) = (Rng::with_seed(819), requests_to_generate(), 0);
    let real = format!("SGE_ROOT={} {}", lab("SGE_ROOT"), lab("LAB_SGE_BIN"));
    for _ in 0..requests {
        let script = format!("#!/bin/sh\n{}true\n", lines(&mut random, FRAMES, 3));
        let defaults = lines(&mut random, &[("", ""), ("# ", "")], 1);
        let more = lines(&mut random, &[("", "")], 2).replace("-@ more", "");
        site.write("job.sh", &script);
        site.write(".sge_request", &defaults);
        site.write("more", &more);
        let ending = random.choice(["job.sh", "job.sh -l own", ""]).unwrap();
        let words = format!("qsub {} -terse -h {ending}", some(&mut random, OPTIONS, 3).join(" "));
        let request = format!("{words}\n{script}.sge_request: {defaults}more: {more}");

        let [direct, wrapped] =
            [&real, "links"].map(|place| site.feed(&format!("{place}/{words}"), &script));
        assert_eq!(wrapped.status, direct.status, "{request}\n{}{}", direct.stderr, wrapped.stderr);
        if !direct.status.success() {
            continue;
        }
        // Warnings of repeated options come in front of the id.
        let [theirs, ours] = [&direct, &wrapped].map(|call| {
            call.stdout.trim_end().rsplit_once('\n').unwrap_or(("", call.stdout.trim_end()))
        });
        assert_eq!((ours.0, &wrapped.stderr), (theirs.0, &direct.stderr), "{request}");
        let (expected, found) = (with_rules(record(&site, theirs.1)), record(&site, ours.1));
        let keys: BTreeSet<&String> = expected.keys().chain(found.keys()).collect();
        for key in keys {
            assert_eq!(found.get(key), expected.get(key), "{key} of {request}");
        }
        site.bash(&format!("qdel {} {}", theirs.1, ours.1)).ok();
        accepted += 1;
    }
    eprintln!("{accepted} of {requests} requests were accepted");
    assert!(accepted * 2 > requests);
}
