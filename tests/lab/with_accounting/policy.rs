//! Rules, hooks and `doctor`'s advice, with real jobs.

use super::open_cluster;
use crate::in_slurm::{by_hand, cancel_all, job_output, linked, profile, records, site};
use crate::policy::{self, Dialect};
use crate::support::{Site, checkout};
use crate::{eventually, example};

const SLURM: Dialect = Dialect {
    submit: "sbatch",
    directive: "#SBATCH",
    gpu_queue: "-p gpu",
    one_gpu: "--gres=gpu:v100",
    time: "--time=",
    report: "squeue -h -j $SLURM_JOB_ID -o '%P %l' | \
        awk -F'[ :-]' '{ print $1, (NF == 5 ? 24 * $2 + $3 : $2) \":00:00\" }'",
};

fn under_policy() -> Site {
    open_cluster();
    let site = site();
    site.install(&(policy::include(&site).to_owned() + &profile("slurm")));
    site
}

fn held(site: &Site, options: &str, key: &str) -> String {
    let call = site.bash(&format!("sbatch --parsable -H {options}"));
    records(site, &call.exits(0).stdout)[0][key].clone()
}

#[test]
fn the_shared_policy_refuses_routes_and_clamps() {
    let site = under_policy();
    SLURM.refuses_routes_and_clamps(&site);
    site.bash("srun -p gpu true").exits(125).complains("jobs with a GPU");
    assert_eq!(site.bash("srun -G1 printenv SLURM_JOB_PARTITION").ok().stdout, "gpu\n");
    assert_eq!(site.bash("salloc -Q -t 2-0 printenv SLURM_JOB_PARTITION").ok().stdout, "long\n");
    let default_queue = "srun -p main -t 2-0 printenv SLURM_JOB_PARTITION";
    assert_eq!(site.bash(default_queue).ok().stdout, "long\n");
    let whole_node = "sbatch --parsable -p gpu --exclusive --wrap 'echo $SLURM_GPUS_ON_NODE'";
    assert_eq!(job_output(&site, whole_node), "4\n");
    // A step has its job's queue and asks for no GPU of its own. It is no job, so no rule sees it.
    assert_eq!(job_output(&site, "sbatch --parsable -G1 --wrap 'srun -p gpu echo ran'"), "ran\n");
}

#[test]
fn replay_needs_no_script() {
    let site = under_policy();
    SLURM.replay_needs_no_script(&site, "sbatch -H");
    cancel_all(&site);
}

#[test]
fn set_beats_each_source_and_each_rival() {
    open_cluster();
    let site = linked("slurm", "submit.set = { time = '20m', mem = '1G', queue = 'long' }");
    for (variables, options, directives) in [
        ("", "-t 90 --time-min=60 --mem-per-cpu=5 -p gpu,main", ""),
        ("SBATCH_TIMELIMIT=9 SBATCH_MEM_PER_CPU=5 SBATCH_PARTITION=gpu", "", ""),
        ("", "", "#SBATCH -t 90 --time-min=60 --mem=5 -p gpu"),
        ("", "", "#PBS -l walltime=9:00:00,mem=5mb -q gpu"),
    ] {
        site.script("job.sh", directives);
        let call = site.bash(&format!("{variables} sbatch --parsable -H {options} job.sh"));
        let record = records(&site, &call.ok().stdout).remove(0);
        let found = ["TimeLimit", "MinMemoryNode", "Partition"].map(|key| &record[key]);
        assert_eq!(found, ["00:20:00", "1G", "long"], "{variables} {options} {directives}");
    }
    site.script("job.sh", "#SBATCH --mem-per-cpu=5");
    site.run(&by_hand("sbatch -H --mem=1G job.sh")).exits(1).complains("mutually exclusive");
    site.bash("sbatch -H job.sh").refuses("--mem-per-cpu");
    cancel_all(&site);
}

#[test]
fn a_step_repeats_a_constraint_that_a_rule_added_to() {
    let site = linked("slurm", "[[rule]]\nwhen = { tasks = 2 }\nsubmit.constraint = 'v100'");
    site.script("job.sh", "#SBATCH -n2 -C intel18|nvf\nsrun -I5 -n1 -C 'intel18|nvf' echo ran");
    assert_eq!(job_output(&site, "sbatch --parsable job.sh"), "ran\n");
}

#[test]
fn doctor_finds_a_default_that_stops_a_job_and_its_rule_cures_that() {
    open_cluster();
    let site = linked("slurm", "submit.defaults.time = '1:00:00'\n");
    let id = site.bash("sbatch --parsable -p debug --wrap true").ok().stdout.clone();
    let reason = || site.bash(&format!("squeue -h -o %r -j {id}")).stdout;
    eventually("the scheduler", || reason() == "PartitionTimeLimit\n");
    cancel_all(&site);

    let report = site.run("hpcshim doctor --json -p links").json();
    let findings = report["findings"].as_array().unwrap();
    let found: Vec<_> = findings.iter().filter(|it| it["check"] == "queue-limit").collect();
    assert_eq!(found.len(), 1, "{report:#}");
    let rule = found[0]["fix"].as_str().unwrap().split_once('\n').unwrap().1;
    site.write("profile.toml", &(site.read("profile.toml") + rule));
    assert_eq!(job_output(&site, "sbatch --parsable -p debug --wrap 'echo ran'"), "ran\n");
    site.run("hpcshim doctor -p links").ok().prints("0 errors, 0 warnings");
}

#[test]
fn doctor_knows_which_queues_and_accounts_exist() {
    open_cluster();
    let rule = "[[rule]]\nwhen = { queue = ['gp*', 'gone'], account = ['common', 'closed'] }\n";
    let site =
        linked("slurm", &format!("{rule}submit.set = {{ queue = 'lnog', account = 'Physics' }}"));
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("no partition gone")
        .prints("no partition lnog")
        .prints("no account closed")
        .prints("1 error, 2 warnings");
}

fn with_hook(policy: &str, hook: &str, edit: impl Fn(String) -> String) -> Site {
    open_cluster();
    let site = site();
    site.copy_program(
        &checkout().join("config/policies/hooks").join(hook),
        &format!("hooks/{hook}"),
    );
    site.install(&(profile("slurm") + &edit(example(&format!("policies/{policy}")))));
    site
}

#[test]
fn a_hook_checks_a_budget() {
    let site = with_hook("budget", "check-budget", |text| text.replace("paid-*", "common"));
    site.write("cpu-hours-left.txt", "physics 5\ncommon 100\n");
    assert_eq!(held(&site, "-A common -n10 -t 10:00:00 --wrap true", "Account"), "common");
    site.bash("sbatch -A common -n10 -t 4:00:00 -a 1-3 --wrap true")
        .exits(125)
        .complains("may use 120 CPU hours, and common has 100 left");
    cancel_all(&site);
}

#[test]
fn a_hook_asks_the_queue() {
    let site = with_hook("waiting-jobs", "count-waiting", |text| text.replace("\"500\"", "\"2\""));
    cancel_all(&site);
    assert_eq!([(); 3].map(|()| held(&site, "--wrap true", "Nice")), ["0", "0", "1000"]);
    cancel_all(&site);
}
