//! The `job_submit.lua` that each release has printed, in front of the binary under test.

use std::fs;

use super::cluster::{Cluster, ON_ERROR, install_hook};
use crate::faults::{BINARY, Fault, PROFILE};
use crate::support::checkout;

#[test]
fn the_hook_of_each_release_still_works() {
    let releases = checkout().join("tests/released").read_dir().unwrap();
    let hooks = releases.map(|release| release.unwrap().path().join("hooks"));
    let hooks: Vec<_> = hooks.filter(|hooks| hooks.exists()).collect();
    assert!(!hooks.is_empty());
    for directory in hooks {
        let read = |name: &str| fs::read_to_string(directory.join(name)).unwrap();
        let cluster = Cluster::plain(&format!("preset = 'slurm'\n{}", read("policy.toml")));
        // These jobs are older than the hook. A user can only lower a limit, so it starts high.
        let older_jobs = ON_ERROR.map(|_| cluster.accepted("-t 500"));
        for (on_error, older) in ON_ERROR.into_iter().zip(older_jobs) {
            let hook = read(&format!("slurm/{on_error}.lua"))
                .replace("/opt/hpcshim/bin/hpcshim", &format!("@/{BINARY}"))
                .replace("/opt/hpcshim/site.toml", &format!("@/{PROFILE}"));
            install_hook(cluster.server.site.fill(&hook).as_bytes());

            cluster.submit("-A closed").exits(1).complains("That account is closed.");
            let submitted = cluster.submit("-t 300");
            let id = submitted.exits(0).complains("The time limit was cut.").stdout.trim();
            assert_eq!(cluster.show(id, "%l %W"), "2:00:00 clcgridworker:1");
            cluster.update(&older, "TimeLimit=400").exits(0);
            assert_eq!(cluster.show(&older, "%l"), "2:00:00");

            let unjudged = cluster.server.with_fault(Fault::MissingBinary, || cluster.submit(""));
            match on_error {
                "refuse" => _ = unjudged.exits(1).complains("not found"),
                _ => assert_eq!(cluster.show(unjudged.ok().stdout.trim(), "%W"), "(null)"),
            }
        }
    }
}
