//! The profiles in `config/policies/`, each on every scheduler. Those with a hook run in the lab.

use crate::support::{Site, checkout};

/// A preset, its batch command with a script of `true`, and its interactive one.
const SCHEDULERS: [(&str, &str, &str); 5] = [
    ("slurm", "sbatch", "salloc"),
    ("gridengine", "qsub", "qrsh"),
    ("pbs", "qsub", "qsub -I"),
    ("torque", "qsub", "qsub -I"),
    ("lsf", "bsub", "bsub -Is"),
];

/// One text for each of `SCHEDULERS`.
type Each = [&'static str; 5];

const GPU_QUEUE: Each = ["-p gpu2", "-q gpu2", "-q gpu2", "-q gpu2", "-q gpu2"];
const ONE_GPU: Each =
    ["--gpus-per-node=1", "-l gpu=1", "-l ngpus=1", "-l nodes=1:gpus=1", "-gpu num=1"];
const NINE_CPUS_FOR_A_GPU: Each = [
    "-c9 -G1",
    "-pe smp 9 -l gpu=1",
    "-l select=1:ncpus=9:ngpus=1",
    "-l nodes=1:ppn=9:gpus=1",
    "-n 9 -gpu num=1",
];
const NINE_DAYS: Each =
    ["-t 9-0", "-l h_rt=216::", "-l walltime=216:00:00", "-l walltime=9:00:00:00", "-W 216:00"];
const MUCH_MEMORY: Each =
    ["--mem=1T", "-l h_vmem=1T", "-l mem=1tb", "-l mem=1tb", "-R rusage[mem=1T]"];
const ACCOUNT: Each = ["-A a", "-A a", "-A a", "-A a", "-P a"];
const NOTHING: Each = [""; 5];

fn site(preset: &str, policy: &str) -> Site {
    let file = checkout().join(format!("config/policies/{policy}.toml"));
    let names = if preset == "gridengine" {
        "resource_names = { gpus = 'gpu', mem = 'h_vmem' }"
    } else {
        ""
    };
    Site::linked(
        "sbatch salloc squeue qsub qrsh bsub",
        &format!("preset = '{preset}'\ninclude = {file:?}\n{names}"),
    )
}

/// Each case is the options of a batch job, and a part of its arguments or of its refusal.
#[track_caller]
fn assert_policy(policy: &str, cases: &[(&[Each], &str)]) {
    for (index, (preset, command, _)) in SCHEDULERS.into_iter().enumerate() {
        let site = site(preset, policy);
        for (options, expected) in cases {
            let options: Vec<&str> = options.iter().map(|each| each[index]).collect();
            let call =
                site.feed(&format!("links/{command} {}", options.join(" ")), "#!/bin/sh\ntrue\n");
            match expected.strip_prefix("refused: ") {
                Some(message) => _ = call.exits(125).complains(message),
                None => assert!(call.seen().args().ends_with(expected), "{preset} {options:?}"),
            }
        }
    }
}

#[test]
fn a_gpu_queue_needs_a_gpu() {
    assert_policy(
        "gpu-queue-needs-a-gpu",
        &[(&[GPU_QUEUE], "refused: with a GPU"), (&[GPU_QUEUE, ONE_GPU], ""), (&[NOTHING], "")],
    );
}

#[test]
fn cpus_for_each_gpu_are_capped() {
    assert_policy(
        "cpus-per-gpu",
        &[(&[NINE_CPUS_FOR_A_GPU], "refused: cpus-per-gpu is 9"), (&[ONE_GPU], "")],
    );
}

#[test]
fn jobs_are_routed() {
    assert_policy(
        "routing",
        &[
            (&[NINE_DAYS], "long"),
            (&[MUCH_MEMORY], "bigmem"),
            (&[NINE_DAYS, ONE_GPU], "gpu"),
            (&[NINE_DAYS, GPU_QUEUE], "gpu2"),
        ],
    );
}

#[test]
fn an_account_is_required_except_of_one_group() {
    assert_policy(
        "account-required",
        &[(&[NOTHING], "refused: account is not given"), (&[ACCOUNT], "a")],
    );
    let group = crate::support::must(std::process::Command::new("id").arg("-gn"));
    let policy =
        crate::support::example("policies/account-required").replace("staff", group.trim());
    Site::linked("salloc", &format!("preset = 'slurm'\n{policy}")).run("links/salloc").ok();
}

#[test]
fn an_option_is_forbidden() {
    for (preset, call) in [
        ("slurm", "salloc --exclus"),
        ("slurm", "salloc --exclusive=user"),
        ("gridengine", "qrsh -l exclusive"),
    ] {
        site(preset, "forbidden-option")
            .run(&format!("links/{call}"))
            .exits(125)
            .complains("Nodes are shared");
    }
    assert_policy("forbidden-option", &[(&[ACCOUNT], "a")]);
}

#[test]
fn a_time_is_clamped_with_a_warning() {
    for ((preset, command, _), time) in SCHEDULERS.into_iter().zip(NINE_DAYS) {
        let call =
            site(preset, "clamped-time").feed(&format!("links/{command} {time}"), "#!/bin/sh\n");
        call.exits(0).complains("cut to 7 days").prints("168:00");
    }
}

#[test]
fn interactive_jobs_get_a_short_default() {
    for (preset, batch, interactive) in SCHEDULERS {
        let site = site(preset, "short-interactive");
        let args = |call: &str| site.feed(&format!("links/{call}"), "#!/bin/sh\n").seen().args();
        assert!(args(batch).contains("12:00") && args(interactive).contains("0:30"), "{preset}");
    }
}

#[test]
fn no_job_starts_in_the_archive_and_squeue_works_there() {
    let site = site("slurm", "no-jobs-from-archive");
    site.run("links/sbatch -D /tmp/../archive/a --wrap x")
        .exits(125)
        .complains("workdir is /archive/a");
    site.run("links/sbatch -D /archives --wrap x").ok();
    let policy = crate::support::example("policies/no-jobs-from-archive")
        .replace("\"/archive", "\"@/archive");
    site.install(&format!("bin = '@/real'\npreset = 'slurm'\n{policy}"));
    site.write("archive/data", "");
    site.bash("cd archive && ../links/squeue && ../links/salloc -D /tmp").ok();
    site.bash("cd archive && ../links/salloc").exits(125);
}
