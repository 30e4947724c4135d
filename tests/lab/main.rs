//! Tests against real systems. `tests/lab/run` starts a lab around each module.

#[path = "../support/mod.rs"]
mod support;

mod enforced;
mod faults;
mod gridengine;
mod in_slurm;
mod machine;
mod manual;
mod mpi;
mod mpi_by_srun;
mod packages;
mod policy;
mod ruby;
mod with_accounting;

use std::time::{Duration, Instant};

use support::{Site, example};

/// A variable that the lab sets.
fn lab(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: use tests/lab/run"))
}

/// Where `tests/lab/setup` put something.
fn installed(name: &str) -> String {
    let cache = std::env::var("XDG_CACHE_HOME").unwrap_or_else(|_| lab("HOME") + "/.cache");
    format!("{cache}/hpcshim-lab/{name}")
}

/// A site of the lab's unprivileged user.
fn users_site(parent: &str) -> Site {
    let mut site = Site::below(parent.as_ref());
    site.set("PATH", "@/links:@/tools:/usr/bin:/bin");
    site.hand_to(61000);
    site
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// How many requests a generated comparison makes.
fn requests_to_generate() -> usize {
    std::env::var("GENERATED_REQUESTS").map_or(300, |count| count.parse().unwrap())
}

/// Up to `most` items of the pool.
fn some(random: &mut fastrand::Rng, pool: &[&'static str], most: usize) -> Vec<&'static str> {
    (0..random.usize(..=most)).map(|_| pool[random.usize(..pool.len())]).collect()
}

/// A library that notes the name of each program which loads it.
const PROFILER: &str = "#define _GNU_SOURCE\n#include <errno.h>\n#include <stdio.h>
    __attribute__((constructor)) void note(void) {
        FILE *file = fopen(\"@/entered\", \"a\");
        fprintf(file, \"%s\\n\", program_invocation_short_name);
        fclose(file);
    }";

/// Records its start and its end. It waits until a second job has started, and a while longer.
const COUNTED_JOB: &str = "echo + >>@/events; until [ $(grep -c + @/events) -ge 2 ]; \
    do sleep 0.1; done; sleep 4; echo - >>@/events";

/// The most jobs that ran at once, when four `COUNTED_JOB`s have ended.
fn most_at_once(site: &Site) -> i32 {
    eventually("four jobs", || {
        site.path("events").exists() && site.read("events").lines().count() == 8
    });
    let mut running = 0;
    let counts = site
        .read("events")
        .lines()
        .map(|event| {
            running += if event == "+" { 1 } else { -1 };
            running
        })
        .max();
    std::fs::remove_file(site.path("events")).unwrap();
    counts.unwrap()
}
