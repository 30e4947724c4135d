//! Generated requests go to qsub, held. Their facts must be what the master has on record.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::policy::site_with;
use crate::support::Site;
use crate::{lab, requests_to_generate, some};

/// For the command line, for directives and for files alike.
const OPTIONS: &[&str] = &[
    "-q gpu",
    "-q long,all.q",
    "-q g*",
    "-q long@gridlab",
    "-soft -q long",
    "-l h_rt=90",
    "-l h_rt=1:30:00",
    "-l h_rt=::30",
    "-l h_rt=48::",
    "-l h_rt=INFINITY",
    "-l s_rt=0:10:0",
    "-l gpu=2",
    "-l ng=1",
    "-l gpu=0",
    "-l gpu=1,h_rt=7",
    "-soft -l gpu=1",
    "-l mem_free=2G",
    "-l mf=500m",
    "-l mem_free=1.5g,gpu=1",
    "-l mem_free=4096",
    "-pe smp 4",
    "-pe smp 2-8",
    "-pe smp -6",
    "-pe s* 3-",
    "-pe smp 1",
    "-t 1-10",
    "-t 2-20:4",
    "-t 5",
    "-A chem",
    "-A bio",
    "-N one",
    "-N two",
    "-cwd",
    "-wd /tmp",
    "-wd /var/tmp",
    "-hard",
    "-clear",
    "-@ more",
];

/// The text inside each `<tag>` of `qstat -xml`.
fn inside<'x>(xml: &'x str, tag: &str) -> Vec<&'x str> {
    let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
    xml.split(&open).skip(1).map(|rest| rest.split_once(&close).unwrap().0).collect()
}

fn first<'x>(xml: &'x str, tag: &str) -> &'x str {
    inside(xml, tag).first().unwrap_or(&"")
}

fn facts_on_record(site: &Site, id: &str) -> Value {
    let xml =
        site.bash(&format!("qstat -xml -j {}", id.split('.').next().unwrap())).ok().stdout.clone();
    let resources = first(&xml, "JB_hard_resource_list");
    let amount = |name: &str| {
        let place = inside(resources, "CE_name").iter().position(|it| *it == name)?;
        inside(resources, "CE_doubleval")[place].parse::<f64>().ok()
    };
    let number = |list: &str, tag: &str| first(first(&xml, list), tag).parse::<u64>().unwrap_or(1);
    let [from, to, step] =
        ["RN_min", "RN_max", "RN_step"].map(|tag| number("JB_ja_structure", tag));
    let instances = inside(first(&xml, "JB_hard_queue_list"), "QR_name");
    let queues: BTreeSet<_> = instances.iter().map(|it| it.split('@').next().unwrap()).collect();
    let text = |tag: &str, own: &[&str]| Some(first(&xml, tag)).filter(|it| !own.contains(it));
    let time = amount("h_rt").or(amount("s_rt"));
    let slots = number("JB_pe_range", "RN_min");
    json!({
        "queue": Some(queues).filter(|queues| !queues.is_empty()),
        "account": text("JB_account", &["sge"]),
        "name": text("JB_job_name", &["job.sh", "STDIN"]),
        "workdir": text("JB_cwd", &[""]).map_or(lab("LAB_TMP"), String::from),
        "time": time.map(|time| if time > 1e18 { json!("unlimited") } else { json!(time as u64) }),
        "array": id.contains('.').then(|| (from..=to).step_by(step as usize).count()),
        "tasks": slots,
        "cpus": slots,
        "gpus": amount("gpu").unwrap_or(0.0) as u64,
        "mem-per-cpu": amount("mem_free").map(|bytes| bytes as u64),
    })
}

#[test]
fn generated_requests() {
    let (site, mut random) = (site_with(|_| ""), Rng::with_seed(1212));
    let (requests, mut accepted, mut wrong) = (requests_to_generate(), 0, Vec::new());
    for _ in 0..requests {
        let mut lines = |prefix: &str, most: usize| -> String {
            let line = |_| format!("{prefix}{}\n", some(&mut random, OPTIONS, 2).join(" "));
            (0..most).map(line).collect()
        };
        let script = format!("#!/bin/sh\n{}true\n", lines("#$ ", 2));
        let (defaults, more) = (lines("", 1), lines("", 1).replace("-@ more", ""));
        site.write("job.sh", &script);
        site.write(".sge_request", &defaults);
        site.write("more", &more);
        let ending = random.choice(["job.sh", ""]).unwrap();
        let words = format!("qsub {} -terse -h {ending}", some(&mut random, OPTIONS, 3).join(" "));

        let real = format!("SGE_ROOT={} {}", lab("SGE_ROOT"), lab("LAB_SGE_BIN"));
        let direct = site.feed(&format!("{real}/{words}"), &script);
        if !direct.status.success() {
            continue;
        }
        accepted += 1;
        let id = direct.stdout.lines().last().unwrap();
        let theirs = facts_on_record(&site, id);
        let mut ours =
            site.feed(&format!("hpcshim explain --json {words}"), &script).ok().json()["job"]
                .take();
        if let Some(queues) = ours["queue"].as_array_mut() {
            queues.sort_by_key(Value::to_string);
            queues.dedup();
        }
        for (fact, value) in theirs.as_object().unwrap() {
            if ours[fact] != *value {
                wrong.push(format!(
                    "{fact} is {}, but {value} on record: {words} {script:?} {defaults:?} {more:?}",
                    ours[fact]
                ));
            }
        }
        site.bash(&format!("qdel {}", id.split('.').next().unwrap())).ok();
    }
    eprintln!("{accepted} of {requests} requests were accepted");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(accepted * 2 > requests);
}
