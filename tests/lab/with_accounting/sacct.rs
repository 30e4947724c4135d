//! `replay --sacct` on slurmdbd's records, compared with the verdicts on the calls themselves.

use std::collections::BTreeMap;

use serde_json::Value;

use super::open_cluster;
use crate::eventually;
use crate::in_slurm::{by_hand, cancel_all, linked, profile};
use crate::support::Site;

/// The columns that docs/policy/rollout.md recommends.
const FORMAT: &str = "JobID,Cluster,Submit,User,Group,Account,QOS,Partition,Timelimit,ReqNodes,\
    ReqCPUS,ReqMem,ReqTRES,AllocTRES,JobName,WorkDir,Constraints,SubmitLine";

/// Each job is submitted with these options on its command line, and again with them as directives.
const SIZES: [&str; 24] = [
    "-n1",
    "-n4",
    "-N2",
    "-N1-3",
    "-N2 -n3 -c2",
    "-N2 --ntasks-per-node=3",
    "-n4 -O",
    "-n4 --mincpus=8",
    "-c8",
    "-n200",
    "-n2 --exclusive",
    "-p gpu -G3",
    "-p gpu -N1 -G4 -n2",
    "-p gpu -N2 --gres=gpu:v100:2",
    "-p gpu -G2 --cpus-per-gpu=3",
    "-p gpu -n2 --gpus-per-task=1",
    "-p gpu -n4 --gres=gpu:1",
    "-p gpu",
    "-a 1-3",
    "-a 1-9:2%2 -n2",
    "-L clcgridworker:2",
    "-C 'amr|acm' -n2",
    "--nice=5 --no-requeue",
    "-D /tmp -o /dev/null",
];
/// Every job names these values, because one that Slurm fills in counts as asked for.
const VALUES: [&[&str]; 5] = [
    &["-t 5", "-t 90", "-t 2-0", "-t 0"],
    &["--mem=1G", "--mem=3000", "--mem-per-cpu=100", "--mem-per-cpu=300"],
    &["-A physics", "-A common"],
    &["-q normal", "-q long"],
    &["-p main", "-p long"],
];
const NAMES: [&str; 5] = ["plain", "a|b", "two words", "x -p gpu", "line\nbreak"];

const TESTS: &str = "queue = 'gpu'; queue = { all = ['main', 'long'] }; account = 'common'; \
    account = false; qos = 'long'; name = '*plain'; name = '*|*'; user = 'lab*'; group = 'lab*'; \
    group = 'other'; workdir = '/tmp'; time = '> 1h'; time = '<= 1d'; time = 'unlimited'; \
    time = false; nodes = '> 1'; nodes = 1; max-nodes = '> 1'; max-nodes = '> 2'; tasks = '> 1'; \
    tasks = 4; tasks = '> 3'; cpus = '> 1'; cpus = '> 4'; cpus = 6; cpus-per-node = '> 1'; \
    cpus-per-node = '> 4'; gpus = true; gpus = '> 2'; queue = 'gpu', gpus = false; \
    gpus-per-node = '> 1'; gpus-per-node = '> 3'; gpu-type = 'v100'; cpus-per-gpu = '> 2'; \
    cpus-per-gpu = '< 1'; mem = '> 200M'; mem = '> 2G'; mem = '1G'; mem-per-cpu = '> 200M'; \
    mem-per-cpu = '>= 1G'; mem-total = '> 1G'; mem-total = '> 4G'; array = true; array = '> 3'; \
    exclusive = true; interactive = true; command = 'srun'; script.args = '> 0'; \
    script.line = 'true'; option.nice = '> 0'; option.no-requeue = true; option.ntasks = true; \
    option.constraint = '*amr*'; option.time = '5'; resource.clcgridworker = 2; \
    resource.gpu = '> 1'; terminal = true; 'cpus * time' = '> 5h'; 'mem-total / cpus' = '> 250M'; \
    'tasks - gpus' = '> 0'; 'max(nodes, gpus)' = '> 2'; mem = 'all'";

/// Submits the jobs through the links, and returns each one's id by its line in the log.
fn submit_all(site: &Site) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ids = Vec::new();
    let mut submit = |line: String, name: &str| {
        let output = site.run_with(&line, &["-J", name, "job.sh"]).exits(0).stdout.clone();
        ids.push(output.trim().to_owned());
    };
    for (size, is_typed) in SIZES.iter().flat_map(|size| [(size, true), (size, false)]) {
        let values = VALUES.map(|pool| pool[random.usize(..pool.len())]).join(" ");
        let options = format!("{values} {size}");
        let (typed, directives) = if is_typed { (&options[..], "") } else { ("", &options[..]) };
        site.write("job.sh", &format!("#!/bin/sh\n#SBATCH {directives}\ntrue\n"));
        let hold = if random.u8(..3) == 0 { "-H" } else { "" };
        submit(format!("links/sbatch --parsable {hold} {typed}"), NAMES[random.usize(..5)]);
    }
    let named = "-t5 --mem=1G -A common -q long -J plain";
    site.write("job.sh", "#!/bin/sh\ntrue\n");
    submit(format!("links/sbatch --parsable {named} -p main : {named} -p gpu -G2 -n2"), "plain");
    submit(format!("links/sbatch --parsable {named} -p long,gpu"), "plain");
    submit(format!("links/sbatch --parsable {named} -p main --mem=0"), "plain");
    for size in ["--mincpus=6", "-n3 --ntasks-per-node=2"] {
        for hold in ["", "-H"] {
            submit(format!("links/sbatch --parsable {named} -p main {hold} {size}"), "plain");
        }
    }
    for client in ["srun", "salloc"] {
        let line = format!("links/{client} {named} -p main -n2 /usr/bin/printenv SLURM_JOB_ID");
        ids.push(site.run(&line).exits(0).stdout.lines().next().unwrap().to_owned());
    }
    ids
}

/// Returns for each rule how many calls it would refuse, and for how many that is unknown.
fn rows(site: &Site, options: &str, input: &str, calls: usize) -> Vec<[u64; 2]> {
    let report = site.feed(&format!("hpcshim replay --json -p new.toml {options} -"), input).json();
    assert_eq!([&report["calls"], &report["damaged"]], [calls, 0], "{input}");
    let row = |rule: &Value| ["would_refuse", "may_match"].map(|it| rule[it].as_u64().unwrap());
    report["rules"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_verdict_on_a_record_is_never_the_opposite_of_that_on_the_call() {
    open_cluster();
    let site = linked("slurm", "log.file = '@/calls'\n");
    let ids = submit_all(&site);
    let calls = site.read("calls");
    let sacct = |options: &str| site.run(&by_hand(&format!("sacct {options}"))).ok().stdout.clone();
    let all = format!("-j {}", ids.join(","));
    eventually("the records of all jobs", || {
        let states = sacct(&format!("-nPX {all} -o JobID,State"));
        let base = |line: &str| line.split(['|', '_', '+']).next().unwrap().to_owned();
        let seen: Vec<_> = states.lines().map(base).collect();
        // The components of a heterogeneous job are first recorded as plain jobs.
        let has_components = states.contains("+0|") && states.contains("+1|");
        has_components
            && ids.iter().all(|id| seen.contains(id))
            && states.matches("COMPLETED").count() > 20
    });
    let tests: Vec<&str> = TESTS.split("; ").collect();
    let rule = |test: &&str| format!("[[rule]]\nwhen = {{ {test} }}\nrefuse = 'no'\n");
    site.write("new.toml", &(profile("slurm") + &tests.iter().map(rule).collect::<String>()));

    let forms = [format!("-PX --delimiter=\x1f -o {FORMAT}"), "-p -o ALL".into()];
    let (mut counts, mut opposites) = (BTreeMap::<_, usize>::new(), Vec::new());
    // A job without GPUs is known as such only beside one of its cluster that has some. That one is
    // read first, from a file of its own, and its verdicts are subtracted.
    site.write("gpus", "JobID|Cluster|ReqTRES\n0|lab|cpu=1,gres/gpu=1,node=1\n");
    let of_gpus = rows(&site, "--sacct gpus", "", 1);
    for (index, (id, call)) in ids.iter().zip(calls.lines()).enumerate() {
        let export = sacct(&format!("{} -j {id}", forms[index / 2 % 2]));
        let (logged, recorded) =
            (rows(&site, "", call, 1), rows(&site, "--sacct gpus", &export, 2));
        for (number, test) in tests.iter().enumerate() {
            let (own, [refused, unknown]) = (logged[number], recorded[number]);
            let [refused, unknown] = [refused - of_gpus[number][0], unknown - of_gpus[number][1]];
            let verdict = (unknown == 0).then_some(refused == 1);
            if own[1] == 0 && verdict == Some(own[0] == 0) {
                opposites.push(format!("{test} is {verdict:?} for {export}"));
            }
            *counts.entry(verdict).or_default() += 1;
        }
    }
    let whole = sacct(&format!("-P {all} -o {FORMAT}"));
    let report = site.feed("hpcshim replay --json --sacct -p new.toml -", whole).json();
    cancel_all(&site);

    let [unknown, allowed, refused] = [None, Some(false), Some(true)].map(|it| counts[&it]);
    eprintln!("{} jobs: {refused} refused, {allowed} allowed, {unknown} unknown", ids.len());
    assert!(opposites.is_empty(), "{}", opposites.join("\n"));
    assert_eq!([&report["calls"], &report["damaged"]], [ids.len(), 0]);
    // Many of the rules test what no record has. But "always unknown" must not pass.
    assert!(5 * unknown < 2 * (refused + allowed + unknown));
}
