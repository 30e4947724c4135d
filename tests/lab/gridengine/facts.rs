//! Generated requests go to qsub, held. Their facts must be what the master has on record.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::grammar;
use super::policy::{RESOURCE_NAMES, profile, site_with};
use super::record::Record;
use super::request::{Request, id_and_warnings, real};
use crate::{eventually, lab, requests_to_generate};

/// Each profile's `resource_names`, with the full names of its GPUs and its memory.
const NAMINGS: [(&str, &str, &str); 3] = [
    (RESOURCE_NAMES, "gpu", "mem_free"),
    (CARDS, "card", "h_vmem"),
    (
        "resource_names = { gpus = ['card', 'cd'], mem = ['jobmem', 'jm'], per_task = 'cd' }",
        "card",
        "jobmem",
    ),
];
const CARDS: &str =
    "resource_names = { gpus = ['card', 'cd'], mem = 'h_vmem', per_task = ['card', 'h_vmem'] }";

/// Returns a number as `explain` prints it. The master has the largest double for `INFINITY`.
fn number(number: Option<f64>, infinity: &str) -> Value {
    number.map_or(Value::Null, |it| if it > 1e300 { json!(infinity) } else { json!(it) })
}

fn facts_on_record(record: &Record, gpus: &str, memory: &str) -> Value {
    let amount = |name: &str| record.numbers(&format!("l {name}")).first().copied();
    let text = |key, usual: &[&str]| record.get(key).filter(|it| !usual.contains(it));
    let (slots, most_slots) = record.slots();
    let tasks = record.numbers("ja_structure");
    let mut lists = vec!["hard_queue_list", "l qname"];
    if lists.iter().all(|key| record.get(key).is_none()) {
        lists.extend(["soft_queue_list", "soft qname"]);
    }
    lists.push("master_hard_queue_list");
    let references = lists.iter().filter_map(|key| record.get(key)).flat_map(|it| it.split(' '));
    let queues: BTreeSet<_> =
        references.flat_map(|it| it.split('@').next().unwrap().split('|')).collect();
    let gpus_asked = amount(gpus).unwrap_or(0.0);
    let gpu_factor = if record.get(&format!("per-slot {gpus}")).is_some() { slots } else { 1.0 };
    let per_cpu = |bytes: f64| if memory == "jobmem" { (bytes / slots).ceil() } else { bytes };
    let in_total = |bytes: f64| if memory == "jobmem" { bytes } else { bytes * slots };
    json!({
        "queue": Some(queues).filter(|queues| !queues.is_empty()),
        "account": text("account", &["sge"]),
        "name": text("job_name", &["job.sh", "STDIN"]),
        "workdir": record.get("cwd").map_or(lab("LAB_TMP"), String::from),
        "time": number(amount("h_rt").or(amount("s_rt")), "unlimited"),
        "array": record.is_array().then(|| ((tasks[1] - tasks[0]) / tasks[2]).floor() + 1.0),
        "tasks": slots,
        "cpus": slots,
        "gpus": number(Some(gpus_asked * gpu_factor), "unlimited"),
        "gpus-per-node": number(Some(gpus_asked), "unlimited"),
        // This is the master's RANGE_INFINITY.
        "max-nodes": if most_slots == 9_999_999.0 { json!("unlimited") } else { json!(most_slots) },
        "exclusive": amount("exclusive").is_some_and(|it| it != 0.0),
        "script": { "args": record.get("job_args").map_or(0, |args| args.split(' ').count()) },
        "mem-total": number(amount(memory).map(in_total), "all"),
        "mem": number(amount(memory), "all"),
        "mem-per-cpu": number(amount(memory).map(per_cpu), "all"),
    })
}

/// The record has six decimals.
fn agree(ours: &Value, theirs: &Value) -> bool {
    match (ours.as_f64(), theirs.as_f64()) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() < 1e-3,
        _ => ours == theirs,
    }
}

#[test]
fn generated_requests() {
    let (site, mut random) = (site_with(|_| ""), Rng::with_seed(1212));
    let (requests, mut accepted, mut wrong) = (requests_to_generate(), 0, Vec::new());
    for index in 0..requests {
        let (names, gpus, memory) = NAMINGS[index % NAMINGS.len()];
        site.write("profile.toml", &profile(names));
        let request = Request::generate(&site, &mut random, grammar::option);
        let direct = request.direct(&site, "-h");
        if !direct.status.success() {
            continue;
        }
        accepted += 1;
        let record = Record::take(&site, id_and_warnings(&direct).0);
        let mut ours = request.call(&site, "hpcshim explain --json qsub", "-h").ok().json();
        let ours = &mut ours["job"];
        if let Some(queues) = ours["queue"].as_array_mut() {
            queues.sort_by_key(|queue| queue.as_str().map(String::from));
            queues.dedup();
        }
        let theirs = facts_on_record(&record, gpus, memory);
        let facts = theirs.as_object().unwrap().iter();
        let differences: Vec<_> = facts
            .filter(|(fact, value)| !agree(&ours[fact], value))
            .map(|(fact, value)| format!("{fact} is {}, but {value} on record", ours[fact]))
            .collect();
        if !differences.is_empty() {
            wrong.push(format!("{}: {request}", differences.join("; ")));
        }
    }
    eprintln!("{accepted} of {requests} requests were accepted, and {} disagree", wrong.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(accepted * 2 > requests);
}

#[test]
fn a_rule_matches_each_queue_that_an_expression_selects() {
    let (site, mut random) = (site_with(|_| ""), Rng::with_seed(62));
    let rule = |name| format!("[[rule]]\nwhen.queue = '{name}'\nwarn = '<{name}>'\n");
    site.write("profile.toml", &profile(&["gpu", "long", "all.q", "gp*"].map(rule).concat()));
    let (requests, mut wrong) = (requests_to_generate(), Vec::new());
    for _ in 0..requests {
        let depth = random.u8(1..5);
        let queues = grammar::queues(&mut random, depth);
        let selected = site.run(&format!("{} -q {queues}", real("qselect"))).stdout;
        let warnings = site.run(&format!("links/qsub -verify -q {queues} -b y true")).stderr;
        let is_selected = |name| selected.contains(&format!("{name}@"));
        let holds = |name| warnings.contains(&format!("<{name}>"));
        // The pattern may also hold for a queue that this cluster does not have.
        if ["gpu", "long", "all.q"].iter().any(|name| holds(name) != is_selected(name))
            || is_selected(&"gpu") && !holds(&"gp*")
        {
            wrong.push(format!("{queues} selects {selected:?}, but gives {warnings:?}"));
        }
    }
    eprintln!("{} of {requests} expressions disagree", wrong.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_running_job_holds_the_gpus_that_the_fact_says() {
    let site = site_with(|_| "");
    site.write("profile.toml", &profile(CARDS));
    site.script("job.sh", "ulimit -v >@/draft; mv @/draft @/limit; sleep 600");
    let call = "qsub -terse -pe smp 3 -l cd=2,h_vmem=1G job.sh";
    let facts = site.run(&format!("hpcshim explain --json {call}")).ok().json()["job"].take();
    let id = site.run(&format!("links/{call}")).ok().stdout.clone();
    eventually("the job", || site.path("limit").exists());
    let left = site.run("links/qstat -F card -q gpu");
    site.run(&format!("links/qdel {id}")).ok();
    left.ok().prints(&format!("gc:card={}", 8 - facts["gpus"].as_u64().unwrap()));
    let total = facts["mem-total"].as_u64().unwrap();
    assert_eq!(site.read("limit").trim(), (total / 1024).to_string());
}
