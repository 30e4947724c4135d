//! The spellings of LSF and volclava.

use serde_json::json;

use super::checks::{assert_recorded_values, assert_server_facts, assert_tests};
use crate::shared::{assert_facts, assert_requests};
use crate::support::Site;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const PRESET: &str = "preset = 'lsf'";
const PER_TASK: &str = "resource_names.per_task = ['mem', 'ngpus_physical']";
/// The lines by which each product's lsf.conf is recognised.
const IBM: &str = "LSF_VERSION=10.1\n";
const VOLCLAVA: &str = "# The cluster runs volclava.\n";

/// A site with this lsf.conf, or with none if `conf` is empty.
fn cluster(conf: &str, profile: &str) -> Site {
    let mut site = Site::linked("bsub", &format!("{PRESET}\n{profile}"));
    site.set("LSF_ENVDIR", "@/conf");
    if !conf.is_empty() {
        site.write("conf/lsf.conf", conf);
    }
    site
}

#[test]
fn the_facts_are_those_that_volclava_recorded() {
    assert_server_facts(&cluster(VOLCLAVA, ""), "lsf", "bsub", "normal");
}

#[test]
fn the_sites_values_are_written_as_volclava_judged_them() {
    let site = cluster(VOLCLAVA, "");
    site.write("gb/lsf.conf", &format!("{VOLCLAVA}LSF_UNIT_FOR_LIMITS=GB  # a comment"));
    assert_recorded_values(&site, PRESET, "lsf-values.jsonl", "bsub", "normal");
}

#[test]
fn tasks_and_hosts_are_counted_in_every_form() {
    let counts = |nodes, tasks, cpus| json!({ "nodes": nodes, "tasks": tasks, "cpus": cpus });
    let launch_node = "#BSUB -R '1*{select[LN]} + 84*{select[CN && a+1>2]span[ptile=42]}'";
    assert_facts(
        &cluster(IBM, ""),
        &[
            ("bsub -nnodes 10", "", counts(10, 10, 10)),
            ("bsub -ptl 1:00 -n 4", "", counts(1, 4, 4)),
            ("bsub -sp50 -ume@home -n4,8", "", counts(1, 4, 4)),
            ("bsub", launch_node, counts(3, 85, 85)),
            ("bsub -n 9 -R '1*{big} + {span[ptile=2]}'", "", counts(5, 9, 9)),
            ("bsub -R '{4*{a} + 4*{b}} || {6*{c}}@10'", "", counts(1, 6, 6)),
            ("bsub -n 8 -R 'span [ptile = 2]'", "", counts(4, 8, 8)),
            ("bsub -n 8 -R \"span[ptile='!']\"", "", counts(1, 8, 8)),
            ("bsub -n 8 -R span[stripe=3]", "", counts(3, 8, 8)),
            ("bsub -n 8 -R select[vhosts=3]", "", counts(1, 8, 8)),
            ("bsub -n 2 -R 'affinity[thread(4)]'", "", counts(1, 2, 8)),
            (
                "bsub -R 'affinity[core(2,exclusive=(numa,injob))*3:cpubind=core]'",
                "",
                counts(1, 1, 6),
            ),
            ("bsub -hostfile hosts", "", json!({ "tasks": "unreadable" })),
            ("bsub -n many", "", json!({ "tasks": "unreadable" })),
            ("bsub -R '2*{a} 3'", "", json!({ "tasks": "unreadable", "mem": "unreadable" })),
            ("bsub -J 'a[5-]' -W 1h", "", json!({ "array": "unreadable", "time": "unreadable" })),
        ],
    );
}

#[test]
fn gpus_and_memory_are_found_in_every_form() {
    assert_facts(
        &cluster(IBM, ""),
        &[
            ("bsub -R rusage[ngpus_excl_p=1]", "", json!({ "gpus": 1 })),
            ("bsub -R 'rusage[mem=9,ngpus_shared=2]'", "", json!({ "gpus": 2, "mem": 9 * MIB })),
            ("bsub -R 'rusage[ngpus_shared=3 || ngpus_excl_t=2]'", "", json!({ "gpus": 2 })),
            ("bsub -R 'rusage[ngpus_physical=1||a=1]'", "", json!({ "gpus": 0 })),
            (
                "bsub -R '1*{a}+4*{span[ptile=2] rusage[ngpus_physical=3]}'",
                "",
                json!({ "gpus": 6 }),
            ),
            ("bsub -nnodes 3 -gpu mode=shared", "", json!({ "gpus": 3 })),
            ("bsub -n 4 -gpu num=2/task", "", json!({ "gpus": 8 })),
            ("bsub -gpu num=x", "", json!({ "gpus": "unreadable" })),
            ("bsub -R 'rusage [mem=9]'", "", json!({ "mem": 9 * MIB })),
            ("bsub -R 'rusage[a=1] rusage[mem = 2GB ]'", "", json!({ "mem": 2 * GIB })),
            ("bsub -R '{rusage[mem=4]}||{rusage[mem=8]}'", "", json!({ "mem": 4 * MIB })),
            ("bsub -n 4 -R rusage[mem=8/task]", "", json!({ "mem": 8 * MIB })),
            ("bsub -n 4 -R rusage[mem=8/job]", "", json!({ "mem-per-cpu": 2 * MIB })),
            ("bsub -R 'rusage[mem=(9 5):duration=(3)]'", "", json!({ "mem": "unreadable" })),
            ("bsub -M 4G!", "", json!({ "mem": 4 * GIB })),
        ],
    );
    let on_two_hosts = "#BSUB -n 5 -R span[ptile=4]";
    assert_facts(
        &cluster(IBM, PER_TASK),
        &[
            ("bsub -n 5 -R 'span[ptile=4] rusage[mem=8]'", "", json!({ "mem": 32 * MIB })),
            ("bsub -n 5 -R rusage[mem=8/host]", "", json!({ "mem": 8 * MIB })),
            ("bsub -gpu num=1", on_two_hosts, json!({ "gpus": 5 })),
            ("bsub -gpu num=1/host", on_two_hosts, json!({ "gpus": 2 })),
        ],
    );
}

#[test]
fn what_a_job_has_on_its_hosts_is_found() {
    let two_parts = "#BSUB -R '1*{rusage[mem=9]} + 5*{span[ptile=4] rusage[mem=2/task]}'";
    let selected = "#BSUB -R \"select[(gpu_model0=='A100' || gpu_model1==T4) && gpu_model2!=K80]\"";
    assert_facts(
        &cluster(IBM, ""),
        &[
            ("bsub -n 2,8", "", json!({ "max-nodes": 8, "exclusive": false, "gpu-type": null })),
            ("bsub -n 2,9 -R span[ptile=4]", "", json!({ "nodes": 1, "max-nodes": 3 })),
            ("bsub -n 2,8 -R span[hosts=1] -x", "", json!({ "max-nodes": 1, "exclusive": true })),
            (
                "bsub -n 8 -R 'span[block=4] cu[excl]'",
                "",
                json!({ "max-nodes": 2, "exclusive": true }),
            ),
            ("bsub -nnodes 3", "", json!({ "max-nodes": 3, "exclusive": true })),
            ("bsub -R '{2*{a}} || {6*{b}}'", "", json!({ "nodes": 1, "max-nodes": 6 })),
            ("bsub", two_parts, json!({ "max-nodes": 3, "mem": 9 * MIB, "mem-total": 19 * MIB })),
            ("bsub -n 4 -R rusage[mem=8/job]", "", json!({ "mem-total": 8 * MIB })),
            ("bsub -n 4 -R span[ptile=2] -M 1G", "", json!({ "mem-total": 2 * GIB })),
            ("bsub -n 5 -R span[ptile=4] -gpu num=1/task", "", json!({ "gpus-per-node": 4 })),
            (
                "bsub -n 5 -gpu num=2:gmodel=K80-12G",
                "",
                json!({ "gpus-per-node": 2, "gpu-type": ["K80"] }),
            ),
            (
                "bsub -R 'rusage[ngpus_physical=1:gmodel=K80#12G]'",
                "",
                json!({ "gpu-type": ["K80"] }),
            ),
            ("bsub", selected, json!({ "gpu-type": ["A100", "T4"] })),
            ("bsub", "", json!({ "script": { "args": 0 } })),
            ("bsub app a", "", json!({ "script": { "args": null } })),
        ],
    );
}

#[test]
fn a_command_stands_for_the_script() {
    let test = "script.line = 'app *'";
    assert_tests(
        "bsub",
        PRESET,
        &[
            (test, "bsub", "app a", true),
            (test, "bsub -n 2 app a b", "", true),
            (test, "bsub -- app a", "", true),
            (test, "bsub other", "app a", false),
        ],
    );
}

#[test]
fn the_installation_says_how_a_request_is_read() {
    let by_variable = "LSB_DEFAULTPROJECT=v; bsub";
    // Each case is a call, its directives, a fact, and that fact on IBM's LSF, on volclava, and
    // without an lsf.conf.
    let cases = [
        ("bsub -W 10 -W 20", "", "time", json!([1200, 600, "unreadable"])),
        ("bsub", "#BSUB -n 2\n#BSUB -n 8", "tasks", json!([8, 2, "unreadable"])),
        ("bsub -W 10 -W 10", "#BSUB -W 20", "time", json!([600, 600, 600])),
        ("bsub -M 1024", "", "mem", json!([MIB, GIB, "unreadable"])),
        ("bsub -R rusage[mem=1]", "", "mem", json!([MIB, MIB, "unreadable"])),
        ("bsub -R 'rusage [mem=1G]'", "", "mem", json!([GIB, "unreadable", GIB])),
        ("LSF_UNIT_FOR_LIMITS=GB; bsub -M 1", "", "mem", json!([GIB, GIB, GIB])),
        ("LSF_UNIT_FOR_LIMITS=GB; bsub -R rusage[mem=1]", "", "mem", json!([MIB, MIB, GIB])),
        ("LSF_VERSION=10.1; bsub -W 10 -W 20", "", "time", json!([1200, 600, 1200])),
        (by_variable, "#BSUB -P d", "account", json!(["d", "v", "d"])),
        ("bsub -Zs job.sh", "#BSUB -n 2", "tasks", json!([2, 1, 2])),
        ("bsub", "#BSUB -oo out\n#BSUB -n 2", "tasks", json!([2, 1, 2])),
    ];
    for (index, conf) in [IBM, VOLCLAVA, ""].into_iter().enumerate() {
        let site = cluster(conf, "");
        for (call, directives, fact, values) in &cases {
            assert_facts(&site, &[(call, directives, json!({ *fact: values[index] }))]);
        }
    }
    let without_heading = cluster("LSF_LIM_PORT=6322", "");
    assert_facts(&without_heading, &[("bsub -M 1", "", json!({ "mem": "unreadable" }))]);
    without_heading.write("conf/volclava.sh", "");
    assert_facts(&without_heading, &[("bsub -M 1", "", json!({ "mem": MIB }))]);
}

#[test]
fn a_bare_number_has_the_unit_of_its_option() {
    assert_tests(
        "bsub",
        &format!("{PRESET}\nenv.LSF_ENVDIR = '@/none'\nenv.LSF_UNIT_FOR_LIMITS = 'GB'"),
        &[
            ("option.M = '> 1000M'", "bsub -M 2", "", true),
            ("option.M = '> 3G'", "bsub -M 2", "", false),
            ("option.D = '< 1M'", "bsub -D 1000", "", true),
            ("resource.mem = '> 1000M'", "bsub -R rusage[mem=2/task]", "", true),
            ("resource.swp = '> 1G'", "bsub -R rusage[swap=2]", "", true),
            ("resource.lic = '> 5'", "bsub -R rusage[lic=1e1]", "", true),
            ("option.c = '> 1h'", "bsub -c 1:30", "", true),
            ("option.ptl = '> 1h'", "bsub -ptl 30", "", false),
            ("option.m = 'big*'", "bsub", "#BSUB -m 'a big1'", true),
            ("queue = 'gpu'", "LSB_DEFAULTQUEUE=gpu bsub", "", true),
        ],
    );
}

#[test]
fn a_default_never_beats_a_variable_or_another_spelling() {
    let defaults = "[submit.defaults]\nqueue = 'q'\naccount = 'a'";
    assert_requests(
        &cluster(IBM, defaults),
        &[
            ("LSB_DEFAULTQUEUE=mine bsub", "", "-P a"),
            ("LSB_DEFAULTPROJECT=mine bsub", "", "-q q"),
            ("LSB_DEFAULTQUEUE= bsub -P p", "", "-P p -q q"),
        ],
    );
    assert_requests(
        &cluster(IBM, "[submit.defaults]\nresource.swp = 1\noption.M = 2"),
        &[
            ("bsub -R 'rusage [swap=5:mem=9]'", "", "-R rusage [swap=5:mem=9]"),
            ("bsub -R 'rusage[a=1||b=1]'", "", "-R rusage[a=1||b=1] -M 2"),
        ],
    );
}

#[test]
fn nothing_of_the_users_overrides_a_set_value() {
    for conf in [IBM, VOLCLAVA] {
        let conf = format!("{conf}LSF_UNIT_FOR_LIMITS=MB");
        assert_requests(
            &cluster(&conf, "submit.set.time = '2h'"),
            &[("bsub -W 600 -W10", "#BSUB -W 5", "-W 2:00 -W2:00")],
        );
        assert_requests(
            &cluster(&conf, "submit.set.mem = '4G'"),
            &[
                ("bsub -M 500G", "", "-M 4096 -R rusage[mem=4096]"),
                ("bsub", "#BSUB -M 9 -R rusage[mem=9]", "-M 4096 -R rusage[mem=4096]"),
            ],
        );
        assert_requests(
            &cluster(&conf, "submit.set.name = 'data'"),
            &[("bsub -Jx[1-3]", "", "-J data[1-3]")],
        );
    }
    cluster(IBM, "submit.set.option.gpu = 'num=1'")
        .run("links/bsub -R rusage[ngpus_physical=4] app")
        .refuses("no way to take ngpus_physical back");
    cluster(IBM, "submit.set.name = 'a[1-9]'")
        .run("links/bsub app")
        .refuses("how often the job runs");
}

#[test]
fn a_site_can_set_both_the_reservation_and_the_limit() {
    for reservation in ["resource.mem = 4096", "mem = '4G'"] {
        assert_requests(
            &cluster(VOLCLAVA, &format!("[submit.set]\n{reservation}\noption.M = 5000")),
            &[("bsub -M 1 -R rusage[mem=1]", "", "-M 5000 -R rusage[mem=4096]")],
        );
    }
}

#[test]
fn single_items_of_a_list_are_given() {
    let values = "option.gpu = 'mode=shared'\noption.alloc_flags = 'smt1'";
    let (none, both) = ("bsub -gpu num=2 -alloc_flags nvme", "bsub -gpu mode=x -alloc_flags smt4");
    let added = "-gpu num=2:mode=shared -alloc_flags nvme smt1";
    assert_requests(
        &cluster(IBM, &format!("[submit.set]\n{values}")),
        &[(none, "", added), (both, "", "-gpu mode=shared -alloc_flags smt1")],
    );
    assert_requests(
        &cluster(IBM, &format!("[submit.defaults]\n{values}")),
        &[(none, "", added), (both, "", "-gpu mode=x -alloc_flags smt4")],
    );
    assert_requests(
        &cluster(IBM, "submit.defaults.option.gpu = '-'"),
        &[("bsub -gpu num=2", "", "-gpu num=2"), ("bsub", "", "-gpu -")],
    );
}

#[test]
fn memory_is_written_in_the_unit_of_lsf_conf() {
    let commented = "LSF_UNIT_FOR_LIMITS=GB  # a comment";
    for (conf, size, amount) in [
        (commented.into(), "4G", "4"),
        (format!("{IBM}{commented}"), "512M", "0.5"),
        (format!("{IBM}LSF_UNIT_FOR_LIMITS=\"KB\"\n#LSF_UNIT_FOR_LIMITS=GB"), "1M", "1024"),
        (format!("{VOLCLAVA}{commented}"), "4G", "4.096"),
        (format!("{VOLCLAVA}LSF_UNIT_FOR_LIMITS=KB"), "4G", "4096"),
    ] {
        let site = cluster(&conf, &format!("submit.defaults.mem = '{size}'"));
        assert_requests(&site, &[("bsub", "", &format!("-R rusage[mem={amount}]"))]);
    }
}

#[test]
fn no_unit_is_guessed_for_an_lsf_conf_that_cannot_be_read() {
    assert_requests(&cluster("", "submit.defaults.mem = '4G'"), &[("bsub", "", "")]);
    cluster("", "submit.set.mem = '4G'").run("links/bsub app").refuses("lsf.conf cannot be read");
    assert_requests(
        &cluster("", "submit.set.mem = '4G'\nenv.LSF_UNIT_FOR_LIMITS = 'GB'"),
        &[("bsub", "", "-R rusage[mem=4]")],
    );
}

#[test]
fn memory_is_multiplied_once() {
    let (per_cpu, per_node) = ("submit.defaults.mem-per-cpu = '1G'", "submit.defaults.mem = '4G'");
    let (tiled, open) = ("bsub -n 5 -R span[ptile=4]", "bsub -n 4");
    // Each case is a product, a profile, and the amounts for the tiled job and for the open one.
    for (conf, profile, amounts) in [
        (IBM, per_cpu.into(), ["4096", "1024/task"]),
        (VOLCLAVA, per_cpu.into(), ["4096", ""]),
        (IBM, format!("{PER_TASK}\n{per_cpu}"), ["1024", "1024"]),
        (VOLCLAVA, format!("{PER_TASK}\n{per_cpu}"), ["1024", "1024"]),
        (IBM, format!("{PER_TASK}\n{per_node}"), ["1024", "4096/host"]),
        (VOLCLAVA, format!("{PER_TASK}\n{per_node}"), ["1024", ""]),
    ] {
        let for_tiled = format!("-n 5 -R span[ptile=4] rusage[mem={}]", amounts[0]);
        let for_open = match amounts[1] {
            "" => "-n 4".into(),
            amount => format!("-n 4 -R rusage[mem={amount}]"),
        };
        assert_requests(
            &cluster(conf, &profile),
            &[(tiled, "", &for_tiled), (open, "", &for_open)],
        );
    }
}

#[test]
fn volclava_gets_nothing_that_only_ibms_lsf_takes() {
    for (value, call, cause) in [
        ("set.mem-per-cpu = '1G'", "-n 4", "only IBM's LSF is known to take /task"),
        ("set.resource.mem = '1024/task'", "", "volclava has no /task"),
        ("set.option.oo = 'out'", "", "volclava's bsub has no -oo"),
        ("licenses.lic = 1", "-R rusage[mem=9:duration=5]", "has a duration"),
        ("set.queue = 'q'", "-oo out", "would take the value of one for the job's command"),
        ("licenses.lic = 1", "-R 'select[a] rusage [lic=1]'", "has a space before a bracket"),
        ("set.option.r = true", "-I", "an interactive job cannot be rerun"),
        ("set.queue = 'q'", "-O options", "takes options from a file"),
    ] {
        let site = cluster(VOLCLAVA, &format!("submit.{value}"));
        site.run(&format!("links/bsub {call} app")).refuses(cause);
    }
    let values = "[submit.set]\nrequeue = false\noption.v = '2G'\noption.c = '90m'";
    assert_requests(&cluster(VOLCLAVA, values), &[("bsub", "", "-c 1:30 -v 2048")]);
}

#[test]
fn replay_needs_no_lsf_conf() {
    let rule = "[[rule]]\nwhen = { time = '< 1h', mem = '> 1G' }\nrefuse = 'Too much.'";
    let site = cluster(VOLCLAVA, "log.file = '@/log'");
    site.run("links/bsub -W 10 -W 600 -M 2000 app").ok();
    std::fs::remove_file(site.path("conf/lsf.conf")).unwrap();
    site.write("new.toml", &format!("bin = '@/real'\n{PRESET}\n{rule}"));
    site.run("hpcshim replay -p new.toml log").prints("1 call: 1 newly refused");
}

#[test]
fn init_names_the_directory_that_has_eauth() {
    for (files, conf, directory) in [
        ("sbin/eauth", "", "sbin"),
        ("etc/eauth", "", "etc"),
        ("sbin/eauth libexec/eauth", "LSF_SERVERDIR=@/lsf/libexec # moved", "libexec"),
    ] {
        let site = Site::new();
        site.probes("bsub");
        site.copy_program(&site.path("real/bsub"), "lsf/bin/bsub");
        site.write("lsf/etc/lsf.conf", conf);
        files.split(' ').for_each(|file| site.write(&format!("lsf/{file}"), ""));
        let profile = site.run("hpcshim init lsf");
        let line = profile.ok().stdout.lines().find(|line| line.contains("LSF_SERVERDIR"));
        assert!(line.unwrap().ends_with(&format!("/{directory}\"")), "{line:?}");
    }
}

/// The parts of `bqueues -l` that matter. The last queue is laid out as on IBM's LSF.
const QUEUES: &str = "
QUEUE: normal
  -- No description provided.  This is the default queue.

 CPULIMIT                 RUNLIMIT
 10.0 min of lab          60.0 min

QUEUE: small
  -- No description provided.

 STACKLIMIT MEMLIMIT
   1024 K  2097152 K

QUEUE: long
  -- Two days at most.

DEFAULT LIMITS:
 MEMLIMIT
    100 M

MAXIMUM LIMITS:
 RUNLIMIT
     2880.0 min of big

 CORELIMIT MEMLIMIT
      0 M     250 G
";

/// A site whose clients answer as volclava's do. `per_task` is `RESOURCE_RESERVE_PER_TASK`.
fn answering(conf: &str, profile: &str, per_task: char) -> Site {
    let site = cluster(conf, "");
    site.write("sbin/eauth", "");
    site.script("real/bqueues", &format!("echo '{QUEUES}'"));
    site.script(
        "real/lsinfo",
        "[ $1 = -l ] && echo 'RESOURCE_NAME: ngpus_physical' && exit\n\
         echo 'mem           Numeric'; echo 'ngpus_physica Numeric'",
    );
    let parameter = format!("    RESOURCE_RESERVE_PER_TASK = {per_task}");
    site.script("real/bparams", &format!("[ $1 = -l ] && echo '{parameter}'"));
    site.install(&format!("bin = '@/real'\n{PRESET}\n{profile}"));
    site
}

/// Checks that `doctor` has one finding for each of `expected`, which are parts of messages.
#[track_caller]
fn assert_findings(site: &Site, expected: &[&str]) {
    let report = site.run("hpcshim doctor --json -p profile.toml").json();
    let findings = report["findings"].as_array().unwrap().iter();
    let found: Vec<_> = findings.map(|it| it["message"].as_str().unwrap()).collect();
    let is_found = |part: &&str| found.iter().any(|message| message.contains(part));
    assert!(found.len() == expected.len() && expected.iter().all(is_found), "{found:#?}");
}

const WORKING: &str = "# volclava\nLSF_AUTH=eauth\nLSF_SERVERDIR=@/sbin";

#[test]
fn doctor_knows_the_queues_limits_and_the_resources() {
    for (profile, expected) in [
        ("submit.defaults.time = '1h'\nsubmit.licenses.ngpus_physical = 1", &[][..]),
        ("submit.defaults.time = '3d'", &["queue normal gets time", "queue long gets time"]),
        ("submit.defaults.mem = '4G'", &["queue small gets mem = 4G, and the limit there is 2G"]),
        ("submit.defaults.option.M = 4096", &["queue small gets mem = 4G"]),
        ("submit.defaults.resource.ngpus_physical = 1", &[]),
        ("submit.defaults.resource.scratch = 1", &["scratch"]),
        ("[[rule]]\nwhen = { queue = 'normal' }\nrefuse = 'No.'", &["normal"]),
    ] {
        assert_findings(&answering(WORKING, profile, 'N'), expected);
    }
}

#[test]
fn doctor_compares_per_task_with_the_cluster() {
    let (memory, listed) = ("submit.defaults.mem = '1G'", "resource_names.per_task = ['mem']");
    let gpus = "[[rule]]\nwhen = { gpus = '> 4' }\nrefuse = 'No.'";
    for (profile, per_task, expected) in [
        (memory, 'Y', &["LSF reserves mem for each task"][..]),
        (gpus, 'Y', &["LSF reserves ngpus_physical for each task"]),
        (listed, 'N', &["has mem, which LSF does not reserve for each task"]),
        (listed, 'Y', &[]),
        ("", 'Y', &[]),
    ] {
        assert_findings(&answering(WORKING, profile, per_task), expected);
    }
    let with_table = answering(WORKING, listed, 'N');
    with_table.script("real/bparams", "echo 'RESOURCE_RESERVE_PER_TASK = N'");
    with_table.script("real/bresources", "echo 'mem   PER_TASK   N'");
    assert_findings(&with_table, &[]);
}

#[test]
fn doctor_finds_what_bsub_lacks() {
    for (conf, profile, expected) in [
        (IBM, "", &["neither the profile nor lsf.conf sets LSF_SERVERDIR"][..]),
        (IBM, "env.LSF_SERVERDIR = '@/sbin'", &[]),
        (WORKING, "env.LSF_SERVERDIR = '@/conf'", &["which has no eauth"]),
        (WORKING, "env.LSF_SERVERDIR = '@/gone'", &["which is no directory"]),
        ("", "submit.defaults.mem = '1G'", &["the unit of memory is not known"]),
    ] {
        assert_findings(&answering(conf, profile, 'N'), expected);
    }
}
