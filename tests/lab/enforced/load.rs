//! Many jobs at once, while the profile is being replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use super::cluster::{BRACKET, Cluster, FORBIDDEN, MESSAGE, policy};
use crate::eventually;
use crate::faults::Mounted;

const CLIENTS: usize = 8;
const JOBS: usize = 2000;
/// A hook that kept each job's script would grow by this much for each job.
const SCRIPT_KIB: usize = 40;
const TEMPORARY_DIRECTORIES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Two versions of the policy. Each marks a job at its start and at its end, so that a job which
/// was judged by parts of both would show.
fn version(mark: &str) -> String {
    policy(&format!("submit.set.option.comment = '{mark}'"))
        + &format!("[[rule]]\nsubmit.set.mem = '{mark}'\n")
}

/// Passes each job to the printed hook, but answers one named `heap` with the KiB that Lua holds.
/// `slurm.jobs` is the plugin's own table of all jobs, which it builds again by itself.
const MEASURING_HOOK: &str = "local hpcshim = dofile('@/hpcshim.lua')
function slurm_job_submit(job, ...)
    if job.name ~= 'heap' then return hpcshim.submit(job, ...) end
    slurm.jobs = {}
    for _ = 1, 10 do collectgarbage() end
    slurm.log_user('%s', 'heap ' .. math.floor(collectgarbage('count')))
    return slurm.ERROR
end
";

fn lua_heap_kib(cluster: &Cluster) -> usize {
    first_number_after("heap ", &cluster.submit("-J heap").stderr)
}

fn first_number_after(label: &str, text: &str) -> usize {
    text.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn controller_file(name: &str) -> String {
    format!("/proc/{}/{name}", fs::read_to_string("/run/slurmctld.pid").unwrap().trim())
}

fn descriptors() -> usize {
    fs::read_dir(controller_file("fd")).unwrap().count()
}

fn resident_kib() -> usize {
    first_number_after("VmRSS:", &fs::read_to_string(controller_file("status")).unwrap())
}

/// Returns the lab's processes, dead or alive, that have the name of one which the hook or a fault
/// starts. An orphan is no child of slurmctld, so the search is by name.
pub fn leftover_processes() -> Vec<String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let states = entries.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
    let names = ["(sh)", "(hpcshim)", "(sleep)"];
    states.filter(|state| names.iter().any(|name| state.contains(name))).collect()
}

/// Submits one client's share. Returns the id of each accepted job, with its name and its queue.
fn submit_share(cluster: &Cluster, client: usize) -> Vec<(String, String)> {
    let submit = |number: usize| {
        let name = format!("job{number}");
        let (options, queue) = match number % 3 {
            0 => ("-t 10", "main"),
            1 => ("-t 2-0", "long"),
            _ => {
                cluster.submit(&format!("-J {name} {FORBIDDEN}")).exits(1).complains(MESSAGE);
                return None;
            }
        };
        Some((cluster.accepted(&format!("-J {name} {options}")), format!("{name} {queue}")))
    };
    (client..JOBS).step_by(CLIENTS).filter_map(submit).collect()
}

#[test]
fn two_thousand_jobs_are_all_judged_and_leave_nothing_behind() {
    let cluster = &Cluster::plain(&version("1G"));
    cluster.load_from(MEASURING_HOOK);
    cluster.user.write("job.sh", &format!("#!/bin/sh\n#{}\n", "x".repeat(SCRIPT_KIB << 10)));
    let versions = ["2G", "1G"].map(version);
    // Other programs on this machine use these directories too, so the lab gets empty ones. They
    // may hide the checkout, so nothing is read from it after this.
    let _private = TEMPORARY_DIRECTORIES.map(|path| Mounted::tmpfs(path, "size=64m"));
    cluster.submit(FORBIDDEN).exits(1).complains(MESSAGE);
    let (descriptors_before, resident_before) = (descriptors(), resident_kib());
    let heap_before = lua_heap_kib(cluster);

    let expected: BTreeMap<_, _> = std::thread::scope(|scope| {
        let start = |client| scope.spawn(move || submit_share(cluster, client));
        let clients: Vec<_> = (0..CLIENTS).map(start).collect();
        for text in versions.iter().cycle() {
            if clients.iter().all(|client| client.is_finished()) {
                break;
            }
            cluster.server.replace_profile(text);
            std::thread::sleep(Duration::from_millis(5));
        }
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let growth = resident_kib().saturating_sub(resident_before);

    let mut marks = BTreeSet::new();
    let queue = cluster.queue("%i %j %P %f;%k %m");
    for line in &queue {
        let (job, mark) = line.split_once(';').unwrap();
        let id = job.split(' ').next().unwrap();
        assert_eq!(job, format!("{id} {} {BRACKET}", expected[id]));
        marks.insert(mark);
    }
    assert_eq!([queue.len(), expected.len()], [JOBS - JOBS / 3; 2]);
    assert_eq!(marks, ["1G 1G", "2G 2G"].into());

    eventually("slurmctld to close its descriptors", || descriptors() <= descriptors_before);
    eventually("the end of the hook's processes", || leftover_processes().is_empty());
    for directory in TEMPORARY_DIRECTORIES {
        assert_eq!(fs::read_dir(directory).unwrap().count(), 0, "files are left in {directory}");
    }
    let heap = lua_heap_kib(cluster);
    assert!(heap < heap_before + 64, "Lua's heap has grown from {heap_before} to {heap} KiB");
    eprintln!("slurmctld has grown by {growth} KiB");
    // slurmctld also keeps a record of each job, and freed memory for each of its threads.
    assert!(growth < JOBS * SCRIPT_KIB * 3 / 4);
}
