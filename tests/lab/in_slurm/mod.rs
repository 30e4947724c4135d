//! Inside `slurm-lab`.

mod inside_a_job;
mod judged_by_controller;
mod judged_by_sbatch;
mod layers;
mod modules;
pub mod portal;
mod rules;
mod set_ups;
pub mod ssh;
mod ssh_as_local;
mod ssh_far_side;
mod wrapper;

use std::collections::BTreeMap;

use crate::support::Site;
use crate::{eventually, example, lab, users_site};

pub fn site() -> Site {
    users_site(&(lab("LAB_DIR") + "/tmp"))
}

/// An example profile, for the lab's Slurm.
pub fn profile(name: &str) -> String {
    example(name).replace("/opt/slurm", &lab("LAB_PREFIX"))
}

/// The lab's release, as in 2205.
pub fn release() -> u32 {
    let answer = Site::new().run(&by_hand("sbatch --version")).ok().stdout.clone();
    let digits: String = answer.chars().filter(char::is_ascii_digit).take(4).collect();
    digits.parse().unwrap()
}

pub fn linked(name: &str, more: &str) -> Site {
    let site = site();
    site.install(&(profile(name) + more));
    site
}

/// A call of the real client, in an environment that was set by hand.
pub fn by_hand(words: &str) -> String {
    format!(
        "SLURM_CONF={0}/etc/slurm.conf LD_LIBRARY_PATH={0}/lib {0}/bin/{words}",
        lab("LAB_PREFIX")
    )
}

/// Calls the real client as root.
#[track_caller]
pub fn administer(words: &str) {
    Site::new().run(&by_hand(words)).ok();
}

/// Runs a submission that prints its job's id, and returns what the job printed.
#[track_caller]
pub fn job_output(site: &Site, submission: &str) -> String {
    let id = site.bash(submission).ok().stdout.trim().to_owned();
    let state = || site.run(&by_hand(&format!("squeue -h -t all -o %T -j {id}"))).stdout;
    eventually("the job's end", || ["COMPLETED\n", "FAILED\n"].contains(&state().as_str()));
    site.read(&format!("slurm-{id}.out"))
}

/// How many clcgridworker a job with these options holds while it runs.
pub fn licences_in_use(site: &Site, options: &str) -> String {
    let job = format!("sbatch --parsable {options} --wrap 'scontrol show licenses clcgridworker'");
    let output = job_output(site, &job);
    output.split_whitespace().find_map(|word| word.strip_prefix("Used=")).unwrap().to_owned()
}

pub type Record = BTreeMap<String, String>;

/// What the controller holds of each of a job's components, less what differs between any two jobs.
pub fn records(site: &Site, id: &str) -> Vec<Record> {
    let varies = |key: &str| {
        key.contains("JobId")
            || [
                "SubmitTime",
                "EligibleTime",
                "AccrueTime",
                "LastSchedEval",
                "AllocNode:Sid",
                "Priority",
                "Reason",
                "Scheduler",
                "SLUID",
            ]
            .contains(&key)
    };
    let record = |line: &str| {
        // A newer release's record has the command line, with spaces in it.
        let line = match (line.split_once(" SubmitLine="), line.split_once(" WorkDir=")) {
            (Some((before, _)), Some((_, behind))) => &format!("{before} WorkDir={behind}"),
            _ => line,
        };
        let own_id = line.split(['=', ' ']).nth(1).unwrap();
        let pairs = line.split(' ').map(|word| word.split_once('=').unwrap_or((word, "")));
        let pairs = pairs.filter(|(key, _)| !varies(key));
        pairs
            .map(|(key, value)| {
                (key.to_owned(), value.replace(&format!("slurm-{own_id}"), "slurm-ID"))
            })
            .collect()
    };
    site.run(&by_hand(&format!("scontrol -o show job {}", id.trim())))
        .ok()
        .stdout
        .lines()
        .map(record)
        .collect()
}

pub fn cancel_all(site: &Site) {
    site.run(&by_hand("scancel --me")).exits(0);
}
