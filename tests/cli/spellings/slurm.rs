//! The spellings of Slurm. `tests/lab/with_accounting` has the real controller judge more of them.

use serde_json::json;

use super::checks::assert_tests;
use crate::shared::{assert_facts, assert_requests};
use crate::support::Site;

const CLIENTS: &str = "sbatch srun salloc";
const GIB: u64 = 1 << 30;

fn site(settings: &str) -> Site {
    Site::linked(CLIENTS, &format!("preset = 'slurm'\n{settings}"))
}

#[test]
fn times_arrays_and_counts() {
    assert_facts(
        &site(""),
        &[
            ("sbatch --array=[1-50]%5 -t 7-", "", json!({ "array": 50, "time": 7 * 86_400 })),
            ("sbatch", "#SBATCH -a 1-3%2,7, --mem=' +2gb'", json!({ "array": 4, "mem": 2 * GIB })),
            ("sbatch -N -4 -n +06", "", json!({ "nodes": 1, "tasks": 6 })),
            ("sbatch -t -5 -a x", "", json!({ "time": "unreadable", "array": "unreadable" })),
            ("sbatch -n 1.5 --mem=1", "", json!({ "cpus": "unreadable", "mem": 1 << 20 })),
            ("sbatch --mem=1.5G", "", json!({ "mem": "unreadable", "cpus": 1 })),
        ],
    );
}

#[test]
fn nodes_that_are_named_or_counted_by_feature() {
    let site = site("");
    site.write("hosts", "a1 # The first.\n\nb[1-2],a1\nc*2\n");
    site.write("secret", "password: x\n");
    assert_facts(
        &site,
        &[
            ("sbatch -F hosts", "", json!({ "nodes": 3, "tasks": 3 })),
            ("sbatch -w x", "#SBATCH --nodefile=hosts", json!({ "nodes": 3 })),
            ("salloc -w ./hosts", "", json!({ "nodes": 4, "tasks": 4 })),
            ("SLURM_HOSTFILE=hosts; srun app", "", json!({ "nodes": 4, "tasks": 6 })),
            ("SLURM_HOSTFILE=hosts; srun -n2 app", "", json!({ "nodes": 2, "tasks": 2 })),
            ("SLURM_HOSTFILE=hosts; srun -w x app", "", json!({ "nodes": 1 })),
            ("srun -w a,b,a -m arbitrary app", "", json!({ "nodes": 2, "tasks": 3 })),
            ("sbatch -C [a*2&b*1]", "", json!({ "nodes": 3 })),
            ("sbatch -w a -n6 --ntasks-per-node=2", "", json!({ "nodes": 3 })),
            ("sbatch -N4 -C a*2", "", json!({ "nodes": 4 })),
            ("sbatch -F missing", "", json!({ "nodes": "unreadable", "gpus": 0 })),
            ("sbatch -F secret", "", json!({ "nodes": "unreadable" })),
        ],
    );
}

#[test]
fn a_rule_needs_the_file_of_hosts_but_replay_does_not() {
    let rule = "log.file = '@/calls'\n[[rule]]\nwhen = { nodes = '> 3' }\nrefuse = 'Too many.'";
    let site = site(rule);
    site.write("hosts", "a\nb\nc\n");
    site.run("links/srun -F hosts app").ok();
    std::fs::remove_file(site.path("hosts")).unwrap();
    site.write("new.toml", &site.read("profile.toml").replace("> 3", "= 3"));
    assert_eq!(site.run("hpcshim replay --json -p new.toml calls").json()["refused"], 1);
    site.run("links/srun -F hosts app").refuses("names a file whose hosts hpcshim cannot read");
}

#[test]
fn generic_resources_in_each_option() {
    let counts = |gpus: u32, resource| json!({ "gpus": gpus, "resource": resource });
    assert_facts(
        &site(""),
        &[
            ("sbatch -N2 --gres=shard:2", "", counts(2, json!({ "shard": "2" }))),
            ("sbatch --gres=mps:50", "", counts(1, json!({ "mps": "50" }))),
            ("sbatch --gpus-per-node=1", "", counts(1, json!({ "gpu": "1" }))),
            ("sbatch -N2 -G5", "", counts(5, json!({ "gpu": "3" }))),
            (
                "sbatch --gres=gpu:1g.5gb,nic:2kb",
                "",
                counts(1, json!({ "gpu": "1", "nic": "2000" })),
            ),
            (
                "sbatch -N1 -n3 --tres-per-task=cpu=2,gres/nic=2",
                "",
                counts(0, json!({ "nic": "6" })),
            ),
            ("sbatch --gres=NONE", "", counts(0, json!({}))),
        ],
    );
}

#[test]
fn memory_is_the_least_that_the_job_can_get() {
    let memory = |mem: u64, per_cpu: u64| json!({ "mem": mem * GIB, "mem-per-cpu": per_cpu * GIB });
    assert_facts(
        &site(""),
        &[
            ("sbatch -n4 --mem-per-cpu=16G", "", memory(16, 16)),
            ("sbatch -N2 -n3 -c4 --mem-per-cpu=1G", "", memory(8, 1)),
            ("sbatch -G8 -c4 --mem-per-cpu=1G", "", memory(4, 1)),
            ("sbatch -G2 --mem-per-gpu=4G", "", memory(4, 4)),
            ("sbatch -n1 -G2 --mem-per-gpu=4G", "", memory(8, 8)),
            ("sbatch -n4 --gres=gpu:2 --mem-per-gpu=4G", "", memory(8, 2)),
        ],
    );
}

#[test]
fn the_most_nodes_and_the_totals() {
    assert_facts(
        &site(""),
        &[
            ("sbatch -N2-8", "", json!({ "max-nodes": 8, "mem-total": null, "gpu-type": null })),
            ("sbatch -N2-8 -n4 --mem=1G", "", json!({ "max-nodes": 4, "mem-total": 2 * GIB })),
            (
                "sbatch -N1-0 -n9 --mem-per-cpu=1G",
                "",
                json!({ "max-nodes": 9, "mem-total": 9 * GIB }),
            ),
            ("sbatch -w a -n9", "", json!({ "max-nodes": 9 })),
            ("sbatch -n8 --ntasks-per-node=4", "", json!({ "max-nodes": 2 })),
            ("sbatch -G3 --mem-per-gpu=1G", "", json!({ "max-nodes": 3, "mem-total": 3 * GIB })),
            ("sbatch -N2 -n3 --gpus-per-task=2", "", json!({ "gpus": 6, "gpus-per-node": 4 })),
            ("sbatch -G b:1,a:1,c:0", "", json!({ "gpu-type": ["a", "b"] })),
            ("sbatch --gres=shard:a:2,nic:b", "", json!({ "gpu-type": ["a"], "gpus-per-node": 1 })),
        ],
    );
}

#[test]
fn whole_nodes_and_the_script() {
    assert_tests(
        CLIENTS,
        "preset = 'slurm'",
        &[
            ("exclusive = true", "sbatch", "#BSUB -x", true),
            ("exclusive = true", "SALLOC_EXCLUSIVE= salloc", "", true),
            ("exclusive = true", "SALLOC_EXCLUSIVE= salloc -s", "", false),
            ("exclusive = true", "srun --exclusive=USER app", "", false),
            ("exclusive = true", "srun -S2 app", "", true),
            ("script.args = 2", "sbatch -n1 : -n2 -- job.sh a : -b", "", true),
            ("script.line = 'rm *'", "sbatch --wrap 'true\nrm x'", "", true),
        ],
    );
}

#[test]
fn memory_per_cpu_in_the_first_component_cancels_a_later_one() {
    let call = "hpcshim explain --json -p links sbatch --mem-per-cpu=100 : -n1 : --mem=3G";
    let components = site("").feed(call, "#!/bin/sh\n").ok().json()["components"].take();
    let memory = [0, 1, 2].map(|at| components[at]["mem"].as_u64());
    assert_eq!(memory, [Some(100 << 20), None, Some(3 * GIB)]);
}

#[test]
fn names_lists_and_units_are_tested_as_slurm_reads_them() {
    assert_tests(
        CLIENTS,
        "preset = 'slurm'",
        &[
            ("account = 'paid-*'", "sbatch -A Paid-X", "", true),
            ("qos = 'high'", "sbatch --qos=HIGH", "", true),
            ("qos = 'high'", "sbatch --qos=low,high", "", true),
            ("qos = 'low,high'", "sbatch --qos=low,high", "", true),
            ("option.wckey = 'Key'", "sbatch --wckey=kEY", "", true),
            ("queue = 'gpu'", "sbatch -p GPU", "", false),
            ("option.reservation = 'b'", "sbatch --reservation=a,b", "", true),
            ("option.reservation = 'b'", "sbatch --reservation=B", "", false),
            ("option.comment = 'b'", "sbatch --comment=a,b", "", false),
            ("option.nodelist = 'gpu07'", "sbatch -w a,gpu[06-08]", "", true),
            ("option.constraint = 'v100'", "sbatch -C intel18,v100", "", true),
            ("option.constraint = 'v100'", "sbatch -C 'intel18&v100'", "", true),
            ("option.constraint = 'v100'", "sbatch -C '[(a|v100)*2&b*1]'", "", true),
            ("option.constraint = 'v100'", "sbatch -C 'V100&v100s'", "", false),
            ("option.constraint = '2'", "sbatch -C 'a*2'", "", false),
            ("option.prefer = 'v100'", "sbatch --prefer='a|v100'", "", true),
            ("option.export = 'NONE'", "sbatch --export=none", "", true),
            ("option.export = 'PATH'", "sbatch --export=path", "", false),
            ("option.mail-type = 'ALL'", "sbatch --mail-type=end", "#SBATCH --mail-type=all", true),
            ("option.mail-type = 'END'", "sbatch", "#PBS -m be", true),
            ("option.exclude = true", "sbatch --exclude=", "", false),
            ("option.mem = '< 1000M'", "sbatch --mem=500", "", true),
            ("option.mem = '< 1000M'", "sbatch --mem=0", "", false),
            ("option.tmp = '< 1G'", "sbatch --tmp=0", "", true),
            ("option.time-min = '> 1h'", "sbatch --time-min=90", "", true),
            ("option.immediate = '>= 1m'", "srun -I60 app", "", true),
            ("resource.scratch = '> 10G'", "sbatch --gres=scratch:11g", "", true),
        ],
    );
}

/// Each case is an entry of `[submit]`, a call, its directives, and the arguments that arrive.
#[track_caller]
fn assert_values(cases: &[(&str, &str, &str, &str)]) {
    let site = site("");
    for &(entry, call, directives, expected) in cases {
        site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\nsubmit.{entry}"));
        assert_requests(&site, &[(call, directives, expected)]);
    }
}

#[test]
fn no_value_changes_how_often_srun_starts_its_program() {
    let (exclusive, cpus) = ("defaults.option.exclusive = true", "set.option.cpus-per-task = 4");
    assert_values(&[
        (exclusive, "srun -c 1 echo x", "", "-c 1 --exclusive --ntasks=1 echo x"),
        (exclusive, "srun -N2 -c2 app", "", "-N2 -c2 --exclusive --ntasks=2 app"),
        (exclusive, "srun -N2-4 -c2 app", "", "-N2-4 -c2 --exclusive --ntasks-per-node=1 app"),
        (exclusive, "srun -n3 -c2 app", "", "-n3 -c2 --exclusive app"),
        (exclusive, "srun app", "", "--exclusive app"),
        (cpus, "srun app", "", "--cpus-per-task=4 --ntasks=1 app"),
        (cpus, "sbatch", "", "--cpus-per-task=4"),
        ("defaults.option.mincpus = 6", "srun -c1 app", "", "-c1 --mincpus=6 --ntasks=1 app"),
        ("defaults.option.gpus = 2", "srun app", "", "--gpus=2 --ntasks=1 app"),
        ("defaults.option.gpus = 8", "sbatch", "", "--gpus=8"),
        ("defaults.option.nodelist = 'a,b'", "srun app", "", "app"),
        ("defaults.option.extra-node-info = '2:1:1'", "sbatch -G2", "", "-G2"),
        ("set.option.nodes = 1", "srun -N2 app", "", "-N2 --nodes=1 --ntasks=2 app"),
        ("set.option.ntasks = 4", "srun -n2 app", "", "-n2 --ntasks=4 app"),
    ]);
}

#[test]
fn no_step_inherits_a_number_of_tasks_that_the_user_did_not_give() {
    let exclusive = "defaults.option.exclusive = true";
    let cpus = "defaults.option.cpus-per-task = 1";
    assert_values(&[
        (cpus, "sbatch -N2 --exclusive", "", "-N2 --exclusive"),
        (cpus, "salloc -N2 --exclusive", "", "-N2 --exclusive"),
        (cpus, "sbatch -n8 --exclusive", "", "-n8 --exclusive --cpus-per-task=1"),
        (cpus, "sbatch", "", "--cpus-per-task=1"),
        (exclusive, "sbatch", "", "--exclusive"),
        (exclusive, "sbatch", "#SBATCH -c8", ""),
        (exclusive, "sbatch -N2-4 -c8", "", "-N2-4 -c8"),
        (exclusive, "sbatch -n1", "#SBATCH -c8", "-n1 --exclusive"),
    ]);
}

#[test]
fn memory_that_may_bring_more_cpus_starts_no_more_tasks() {
    let mem = "defaults.mem = '8G'";
    assert_values(&[
        (mem, "srun -p pc -c1 app", "", "-p pc -c1 --mem=8G --ntasks=1 app"),
        ("set.mem-per-cpu = '4G'", "srun -c1 app", "", "-c1 --mem-per-cpu=4G --ntasks=1 app"),
        (mem, "srun app", "", "--mem=8G app"),
        (mem, "srun -n2 -c1 app", "", "-n2 -c1 --mem=8G app"),
        (mem, "srun --exclusive -c4 app", "", "--exclusive -c4 --mem=8G app"),
        (mem, "sbatch -c1", "", "-c1 --mem=8G"),
    ]);
}

#[test]
fn a_default_is_left_out_if_only_the_controller_knows_the_number_of_tasks() {
    let (cpus, gpu) = ("defaults.option.cpus-per-task = 2", "defaults.resource.gpu = 1");
    let per_gpu = "defaults.option.cpus-per-gpu = 30";
    assert_values(&[
        (cpus, "srun -G2 --gpus-per-task=1 app", "", "-G2 --gpus-per-task=1 app"),
        (cpus, "sbatch -G2 --gpus-per-task=1", "", "-G2 --gpus-per-task=1"),
        (cpus, "sbatch -n2 --gpus-per-task=1", "", "-n2 --gpus-per-task=1 --cpus-per-task=2"),
        (gpu, "srun --exclusive -c4 app", "", "--exclusive -c4 app"),
        (gpu, "srun --exclusive app", "", "--exclusive --gres=gpu:1 app"),
        (per_gpu, "srun -G2 app", "", "-G2 app"),
        (per_gpu, "srun -N1 -G2 app", "", "-N1 -G2 --cpus-per-gpu=30 app"),
        (per_gpu, "sbatch -G2", "", "-G2 --cpus-per-gpu=30"),
        ("defaults.option.mem-per-gpu = '40G'", "srun -G2 app", "", "-G2 app"),
    ]);
}

#[test]
fn a_value_touches_only_its_own_items_of_a_list() {
    let (cpus, gpus) = ("set.option.cpus-per-task = 4", "set.option.gpus = 2");
    let (gres, exclude) =
        ("defaults.option.gres = 'nic:1,gpu:1'", "defaults.option.exclude = 'b[1,3]'");
    assert_values(&[
        (cpus, "sbatch -n1", "#SBATCH --tres-per-task=gres/gpu=1", "-n1 --cpus-per-task=4"),
        (
            cpus,
            "sbatch -n1 --tres-per-task=gres/gpu=1",
            "",
            "-n1 --tres-per-task=gres/gpu=1 --cpus-per-task=4",
        ),
        (
            cpus,
            "sbatch -n1",
            "#SBATCH --tres-per-task=cpu=2,gres/gpu=1",
            "-n1 --cpus-per-task=4 --tres-per-task=gres/gpu=1",
        ),
        (cpus, "sbatch", "#SBATCH --tres-per-task=cpu:2", "--cpus-per-task=4 --tres-per-task="),
        (gpus, "sbatch", "#SBATCH --gres=gpu:1,nic:1", "--gpus=2 --gres=nic:1"),
        (gpus, "sbatch", "#SBATCH --gres=shard:1", "--gpus=2 --gres=none"),
        ("set.resource.gpu = 2", "sbatch -G v100:4", "", "--gres=gpu:v100:2"),
        ("defaults.option.gpus = 1", "sbatch", "#SBATCH --gres=nic", "--gpus=1"),
        ("defaults.resource.gpu = 1", "sbatch", "#SBATCH --gres=shard:1", ""),
        (gres, "sbatch", "#SBATCH --gres=tmp:2,nic:4", "--gres=tmp:2,nic:4,gpu:1"),
        (gres, "sbatch -G2", "", "-G2 --gres=nic:1"),
        (gres, "sbatch --gres=none", "", "--gres=none"),
        (exclude, "sbatch", "#SBATCH -x a[1,2]", "--exclude=a[1,2],b[1,3]"),
        (exclude, "sbatch --exclude=", "", "--exclude="),
        (
            "set.option.dependency = 'singleton'",
            "sbatch",
            "#SBATCH -d afterok:7",
            "--dependency=afterok:7,singleton",
        ),
        ("set.requeue = false", "sbatch", "#SBATCH --no-requeue --requeue", "--no-requeue"),
        ("set.mail-type = 'FAIL'", "sbatch --mail-type=ALL", "", "--mail-type=FAIL"),
        ("set.mail-type = 'ALL'", "sbatch", "#SBATCH --mail-type=END", "--mail-type=ALL"),
    ]);
}

#[test]
fn a_default_that_slurm_would_reject_or_let_win_is_left_out() {
    let per_gpu = "defaults = { option.cpus-per-gpu = 4, resource.gpu = 1 }";
    assert_values(&[
        ("defaults.option.output = 'log'", "srun --pty sh", "", "--pty sh"),
        ("defaults.option.time-min = 30", "sbatch -t 10", "", "-t 10"),
        ("defaults.option.exclude = 'a[1-3]'", "sbatch -w a2", "", "-w a2"),
        (
            "defaults.option.cores-per-socket = 2",
            "sbatch --hint=compute_bound",
            "",
            "--hint=compute_bound",
        ),
        ("defaults.option.sockets-per-node = 1", "sbatch -B 2", "", "-B 2"),
        ("defaults.option.gpus = 1", "sbatch -N2", "", "-N2"),
        ("defaults.option.mem-per-gpu = '4G'", "sbatch", "", ""),
        ("set.option.mem-per-gpu = '4G'", "sbatch --mem=1G", "", "--mem=1G"),
        (per_gpu, "sbatch", "", "--gres=gpu:1 --cpus-per-gpu=4"),
    ]);
}

#[test]
fn a_value_of_set_that_cannot_hold_is_a_conflict() {
    let site = site("");
    for (entry, call, directive, cause) in [
        ("mem-per-cpu = '2G'", "sbatch --mem=3G", "--mem=16G", "your --mem=16G (from #SBATCH"),
        ("mail-type = 'NONE'", "sbatch", "--mail-type=ALL", "would send the mail of both"),
        ("option.cpus-per-task = 4", "srun --exclusive -c2 app", "", "another number of tasks"),
        ("resource.gpu = 2", "srun -G1 --ntasks-per-gpu=2 app", "", "another number of tasks"),
        ("option.cpus-per-task = 4", "sbatch --exclusive", "", "another number of tasks"),
        ("resource.gpu = 1", "srun --gpus=8 app", "", "another number of tasks"),
        ("resource.gpu = 0", "sbatch -G1 --mem-per-gpu=1G", "", "would have no GPU"),
        ("option.nodes = 4", "sbatch -n2", "", "more nodes than tasks"),
        ("option.dependency = 'singleton'", "sbatch -d after:1?after:2", "", "dependencies with ?"),
        ("option.exclude = 'a'", "sbatch -x ./list", "", "a file of hosts"),
    ] {
        site.write("profile.toml", &format!("bin = '@/real'\nsubmit.set.{entry}"));
        let script = format!("#!/bin/sh\n#SBATCH {directive}\n");
        site.feed(&format!("links/{call}"), script).refuses(cause);
    }
}

#[test]
fn doctor_knows_the_generic_resources_of_the_cluster() {
    let site = site("submit.defaults.resource.shard = 1");
    let is_found = |types: &str| {
        site.script("real/scontrol", &format!("echo 'GresTypes               = {types}'"));
        let report = site.run("hpcshim doctor --json -p profile.toml").json();
        report["findings"].as_array().unwrap().iter().any(|it| it["check"] == "resource")
    };
    assert_eq!(["gpu,shard,scratch", "gpu", "(null)"].map(is_found), [false, true, true]);
}
