//! Many jobs at once, while the profile is replaced.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use super::super::policy::as_manager;
use super::hook::{Hook, policy, submit, user};
use crate::eventually;
use crate::support::must;

const CLIENTS: usize = 8;
const JOBS_OF_EACH: usize = 250;

/// Both versions of the profile refuse the same jobs, and give the others a time of their own.
fn version(minutes: usize) -> String {
    format!(
        "[[rule]]\nwhen.account = 'bad'\nrefuse = 'Not ${{{{ name }}}}.'
         [[rule]]\nsubmit.set = {{ time = '{minutes}m', resource.arch = '${{{{ name }}}}' }}"
    )
}

/// What qmaster and the processes below it hold.
#[derive(Debug)]
struct Usage {
    processes: usize,
    pipes: usize,
    /// The resident memory of the scripts, in KiB. That of qmaster grows with its jobs.
    memory: usize,
}

fn usage() -> Usage {
    let table = must(Command::new("ps").args(["-eo", "pid=,ppid=,rss=,comm="]));
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    let mut family: Vec<_> = rows.iter().filter(|row| row[3] == "sge_qmaster").collect();
    let mut index = 0;
    while let Some(parent) = family.get(index).map(|row| row[0]) {
        family.extend(rows.iter().filter(|row| row[1] == parent));
        index += 1;
    }
    // A process whose parent has ended is no longer below qmaster.
    family.extend(rows.iter().filter(|row| row[1] == "1" && ["hpcshim", "jsv"].contains(&row[3])));
    let files = family.iter().flat_map(|row| fs::read_dir(format!("/proc/{}/fd", row[0])));
    let targets = files.flatten().flatten().flat_map(|entry| fs::read_link(entry.path()));
    Usage {
        processes: family.len(),
        pipes: targets.filter(|target| target.to_string_lossy().starts_with("pipe:")).count(),
        memory: family[1..].iter().map(|row| row[2].parse::<usize>().unwrap()).sum(),
    }
}

#[test]
fn two_thousand_jobs_from_eight_clients_are_each_judged_as_themselves() {
    let (hook, site) = (Hook::install(&version(1), "refuse"), user());
    let client = |number: usize, jobs: usize| {
        let mut ids = BTreeMap::new();
        for index in 0..jobs {
            let (name, is_bad) = (format!("c{number}j{index}"), (number + index) % 3 == 0);
            let call = submit(&site, &["-N", &name, "-A", if is_bad { "bad" } else { "good" }]);
            if is_bad {
                call.exits(1).complains(&format!("Not {name}."));
            } else {
                ids.insert(call.ok().stdout.trim().to_owned(), name);
            }
        }
        ids
    };
    let all_clients = |jobs: usize| {
        std::thread::scope(|scope| {
            let clients: Vec<_> =
                (0..CLIENTS).map(|it| scope.spawn(move || client(it, jobs))).collect();
            for minutes in [2, 1].into_iter().cycle() {
                if clients.iter().all(|client| client.is_finished()) {
                    break;
                }
                hook.files.replace_profile(&policy(&version(minutes)));
                std::thread::sleep(Duration::from_millis(20));
            }
            clients.into_iter().flat_map(|it| it.join().unwrap()).collect::<BTreeMap<_, _>>()
        })
    };
    // These jobs make every worker thread start its script.
    all_clients(3);
    as_manager("qdel -u '*'");
    let (before, start) = (usage(), Instant::now());
    let accepted = all_clients(JOBS_OF_EACH);
    eprintln!("{} jobs took {:.1?}", CLIENTS * JOBS_OF_EACH, start.elapsed());

    let listing = as_manager("qstat -u '*' -r -s h | grep -v '^job-ID\\|^---'");
    let mut jobs: BTreeMap<&str, String> = BTreeMap::new();
    let mut id = "";
    for line in listing.lines() {
        id = line.split_whitespace().next().filter(|it| it.parse::<u32>().is_ok()).unwrap_or(id);
        *jobs.entry(id).or_default() += line;
    }
    assert!(jobs.keys().eq(accepted.keys()));
    assert!(accepted.iter().all(|(id, name)| jobs[&id[..]].contains(&format!("arch={name} "))));
    let counts = ["h_rt=60 ", "h_rt=120 "].map(|time| listing.matches(time).count());
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == jobs.len(), "{counts:?}");

    eventually("the last children", || usage().processes <= before.processes);
    let after = usage();
    eprintln!("{before:?} before, {after:?} after");
    assert!(after.pipes <= before.pipes && after.memory < before.memory + 512);
    assert!(!hook.new_messages().contains("|E|"), "{}", hook.new_messages());
}
