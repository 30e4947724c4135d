//! `doctor` on the lab's Slurm, beside `ldd` on each of the same files.

use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::Value;

use crate::measure::{median, time, traced};
use crate::support::{Site, example};

fn add_paths(value: &Value, paths: &mut BTreeSet<String>) {
    paths.extend(value["path"].as_str().map(String::from));
    let below = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|object| object.values()));
    below.for_each(|value| add_paths(value, paths));
}

pub fn compare(site: &Site, prefix: &str) {
    site.write("lab.toml", &example("slurm").replace("/opt/slurm", prefix));
    site.run("musl/hpcshim install -p lab.toml --dir lab").ok();
    let mut files = BTreeSet::new();
    for command in site.list("lab").iter().filter(|name| !name.contains("hpcshim")) {
        add_paths(
            &site.run(&format!("musl/hpcshim libs --json -p lab {command}")).json(),
            &mut files,
        );
    }

    let doctor = "musl/hpcshim doctor -p lab.toml";
    let quietly = |line: &str| {
        time(site.command(line).stdout(Stdio::null()).stderr(Stdio::null()), None) / 1e3
    };
    let ldd = || {
        files
            .iter()
            .map(|file| quietly(&format!("LD_LIBRARY_PATH={prefix}/lib /usr/bin/ldd {file}")))
            .sum::<f64>()
    };
    let (ours, theirs) = (0..5).map(|_| (quietly(doctor), ldd())).unzip();
    let (ours, theirs, memory) =
        (median(ours), median(theirs), traced(site, doctor, None).peak_memory >> 10);
    println!(
        "\n`doctor` takes {ours:.0} ms with its trials of the real clients, and {memory} MiB. \
            `ldd` on each of the same {} files takes {theirs:.0} ms, {:.1} times as long.",
        files.len(),
        theirs / ours
    );
}
