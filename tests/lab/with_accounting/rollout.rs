//! Runs the commands of docs/policy/policy.md as they are written, at a site that has only its accounting.

use std::fs;

use super::open_cluster;
use crate::eventually;
use crate::in_slurm::{cancel_all, profile, site};
use crate::readme::{MARK, agrees, read};
use crate::support::checkout;

#[test]
fn the_four_steps_of_the_manual_work() {
    open_cluster();
    let site = site();
    site.write("site.toml", &profile("slurm"));
    site.run("hpcshim install -p site.toml --dir links").ok();
    let id = site.bash("sbatch --parsable -n 40 -t 2-0 --wrap true").ok().stdout.trim().to_owned();
    // A period ends before the current second, so a job of that second is not yet in it.
    eventually("the job in the database", || {
        let listed = site.run("links/sacct -naXP -S now-365days -o jobid,state").stdout;
        listed.lines().any(|line| line == format!("{id}|COMPLETED"))
    });

    // The lab's Slurm needs more settings than `bin`. They take its line, so that no rule moves.
    site.write("lab.toml", &profile("slurm"));
    let page = fs::read_to_string(checkout().join("docs/policy/policy.md")).unwrap();
    let page = page.replace("bin = \"/opt/slurm/bin\"", "include = \"lab.toml\"");
    let (script, examples) = read(&page.replace("/opt/hpcshim/", "@/"));
    let output = site.bash(&format!("exec 2>&1\n{script}")).stdout;
    cancel_all(&site);

    let printed: Vec<&str> = output.split(MARK).skip(1).collect();
    assert!(examples.len() >= 8 && printed.len() == examples.len(), "{output}");
    for ((command, shown), printed) in examples.iter().zip(printed) {
        assert!(agrees(shown, printed), "$ {command}\n{printed}\nThe manual has:\n{shown}");
    }
    let report = site.run("hpcshim replay --json --sacct -p links jobs.txt").exits(1).json();
    assert!(report["rules"][0]["refused"].as_u64().unwrap() >= 1, "{report:#}");
}
