//! The calls of Open OnDemand's Slurm adapter (ood_core 0.31.1), as recorded against this lab.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{administer, by_hand, cancel_all, linked, profile, records, site};
use crate::support::{Outcome, Site};
use crate::{eventually, lab};

#[derive(Deserialize)]
struct Call {
    argv: Vec<String>,
    env: BTreeMap<String, String>,
    stdin: String,
    exit: i32,
}

impl Call {
    fn needs_accounting(&self) -> bool {
        self.argv[0].starts_with("sacct") || self.argv.iter().any(|arg| arg == "-M")
    }
}

/// The recording was made without.
#[derive(Clone, Copy, PartialEq)]
pub enum Accounting {
    With,
    Without,
}

/// One way to call the clients, and the jobs that it has submitted.
struct Portal<'s> {
    site: &'s Site,
    program: &'s dyn Fn(&str) -> String,
    jobs: Vec<String>,
}

impl Portal<'_> {
    /// In the recording, the jobs are numbered from 1.
    fn call(&self, call: &Call, jobs: &[String]) -> Outcome {
        let job = |number: &str| jobs.get(number.parse::<usize>().ok()? - 1).cloned();
        let args = call.argv[1..].iter().map(|arg| match arg.as_str() {
            "user" => lab("LAB_USER"),
            "user=user" => format!("user={}", lab("LAB_USER")),
            "afterok:1" => format!("afterok:{}", jobs[0]),
            _ if call.argv[0] == "sbatch" => {
                arg.replace("/home/user/job", &self.site.fill("@/home"))
            }
            _ => job(arg).unwrap_or(arg.clone()),
        });
        let mut command = self.site.command(&(self.program)(&call.argv[0]));
        command.env_remove("PATH").env_remove("HOME").envs(&call.env).args(args);
        self.site.finish(&mut command, Some(call.stdin.as_bytes()))
    }
}

#[test]
fn the_whole_round_gives_the_same_results_through_the_generated_paths() {
    replay(Accounting::Without);
}

pub fn replay(accounting: Accounting) {
    let site = linked("ondemand", "");
    // With no job starting, the two sides can be asked about the same state.
    administer("scontrol update partition=main state=down");
    for flag in ["", "--bin-overrides"] {
        let yaml = site.run(&format!("hpcshim ood -p links {flag}")).ok().stdout.clone();
        let job = serde_saphyr::from_str::<Value>(&yaml).unwrap()["v2"]["job"].take();
        let from_yaml = |name: &str| match job["bin"].as_str() {
            Some(directory) => format!("{directory}/{name}"),
            None => job["bin_overrides"][name].as_str().unwrap().to_owned(),
        };
        let programs: [&dyn Fn(&str) -> String; 2] = [&by_hand, &from_yaml];
        let mut sides = programs.map(|program| Portal { site: &site, program, jobs: Vec::new() });
        for line in include_str!("ondemand-calls.jsonl").lines() {
            let mut call: Call = serde_json::from_str(line).unwrap();
            if accounting == Accounting::With && call.needs_accounting() {
                call.exit = 0;
            }
            compare(&mut sides, &call);
        }
        cancel_all(&site);
    }
    administer("scontrol update partition=main state=up");
}

fn compare(sides: &mut [Portal; 2], call: &Call) {
    let result = |outcome: Outcome| (outcome.exits(call.exit).stdout.clone(), outcome.stderr);
    let site = sides[0].site;
    let state = |id: &str| {
        let mut records = records(site, id);
        records.iter_mut().for_each(|record| {
            record.retain(|key, _| {
                !["Dependency", "EndTime", "StartTime", "StdOut", "StdErr"].contains(&key.as_str())
            })
        });
        records
    };
    match (call.argv[0].as_str(), call.argv[1].as_str()) {
        ("sbatch", _) if call.exit == 0 => {
            let [direct, wrapped] = sides.each_mut().map(|side| {
                let output = side.call(call, &side.jobs).ok().stdout.clone();
                let ending = if call.needs_accounting() { ";lab\n" } else { "\n" };
                let id = output.strip_suffix(ending).unwrap().parse::<u32>().unwrap().to_string();
                side.jobs.push(id.clone());
                state(&id)
            });
            assert_eq!(wrapped, direct, "{:?}", call.argv);
        }
        ("scancel", _) | ("scontrol", "hold" | "release") => {
            let [direct, wrapped] = sides.each_ref().map(|side| {
                let result = result(side.call(call, &side.jobs));
                let priority =
                    site.run(&by_hand(&format!("squeue -h -t all -o %Q -j {}", side.jobs[4])));
                (result, state(&side.jobs[4]), priority.stdout == "0\n")
            });
            assert_eq!(wrapped, direct, "{:?}", call.argv);
        }
        _ => eventually(&format!("the same answer to {:?}", call.argv), || {
            let [direct, wrapped] =
                sides.each_ref().map(|side| result(side.call(call, &sides[1].jobs)));
            let awaits_database = call.needs_accounting() && call.exit == 0 && direct.0.is_empty();
            wrapped == direct && !awaits_database
        }),
    }
}

#[test]
fn a_step_in_the_portals_job_needs_the_libraries_forwarded() {
    let srun = format!("{}/bin/srun /bin/echo ran 2>&1", crate::lab("LAB_PREFIX"));
    let site = site();
    for (key, works) in [("# forward = ", false), ("forward = ", true)] {
        site.install(&profile("ondemand").replace("forward = ", key));
        let job = format!("sbatch --parsable --export=NONE --wrap '{srun}'");
        assert_eq!(super::job_output(&site, &job) == "ran\n", works);
        assert_eq!(site.run("hpcshim ood -p links").ok().stdout.contains("forward ="), !works);
    }
}

#[test]
fn a_task_in_the_portals_job_gets_the_scripts_variables_only_on_request() {
    let site = linked("ondemand", "");
    let task = format!("{}/bin/srun /bin/sh -c 'echo task:$OWN'", crate::lab("LAB_PREFIX"));
    site.script("job.sh", &format!("export OWN=1\n{task}\nexport SLURM_EXPORT_ENV=ALL\n{task}"));
    let output = super::job_output(&site, "sbatch --parsable --export=NONE job.sh");
    assert_eq!(output, "task:\ntask:1\n");
}
