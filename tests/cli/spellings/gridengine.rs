//! The spellings of Grid Engine and Open Cluster Scheduler.
//!
//! `tests/lab/gridengine` has Grid Engine 8.1.9 judge its own. Those of Open Cluster Scheduler
//! follow its source.

use serde_json::json;

use super::checks::assert_tests;
use crate::shared::{assert_facts, assert_requests};
use crate::support::Site;

const GIB: u64 = 1 << 30;
const PRESET: &str = "preset = 'gridengine'";
const NAMES: &str = "resource_names = { gpus = ['gpu', 'ng'], mem = 'h_vmem' }";
const PER_SLOT: &str =
    "resource_names = { gpus = 'gpu', mem = 'h_vmem', per_task = ['gpu', 'h_vmem'] }";
const PER_JOB: &str = "resource_names = { mem = 'h_vmem', per_task = 'slots' }";

fn site(names: &str, settings: &str) -> Site {
    Site::linked("qsub qrsh qsh", &format!("{PRESET}\n{names}\n{settings}"))
}

#[track_caller]
fn assert_refused(site: &Site, call: &str, directives: &str, cause: &str) {
    site.write("job.sh", &format!("#!/bin/sh\n{directives}\n"));
    site.run(&format!("links/{call} job.sh")).refuses(cause);
}

#[test]
fn ranges_and_amounts() {
    assert_facts(
        &site(NAMES, ""),
        &[
            ("qsub -t 1:29", "", json!({ "array": 29 })),
            ("qsub -t 9-3:2.0", "", json!({ "array": 4 })),
            ("qsub -t 1-5,3-9", "", json!({ "array": 9 })),
            ("qsub -t 1-", "", json!({ "array": "unreadable" })),
            ("qsub -pe smp 8-2", "", json!({ "cpus": 2 })),
            ("qsub -pe smp 6,3:5", "", json!({ "cpus": 3 })),
            ("qsub -pe smp many", "", json!({ "cpus": "unreadable" })),
            ("qsub -l h_rt=010", "", json!({ "time": 8 })),
            ("qsub -l h_rt=1.6/x", "", json!({ "time": 2 })),
            ("qsub -l h_rt=1:30", "", json!({ "time": "unreadable" })),
            ("qsub -l h_vmem=4gb,gpu=x", "", json!({ "mem": "unreadable", "gpus": "unreadable" })),
            ("qsub -l ng=1,gpu=2,ng=3", "", json!({ "gpus": 2 })),
            ("qsub -soft -clear -l h_rt=5", "", json!({ "time": null })),
        ],
    );
}

#[test]
fn the_first_b_and_the_first_c_decide_how_the_script_is_read() {
    let site = site(NAMES, "");
    site.write(".sge_request", "-C X");
    let directives = "#$ -A usual\n#Y -A other\nX -A third";
    assert_facts(
        &site,
        &[
            ("qsub -b n -b y job.sh", directives, json!({ "account": "usual" })),
            ("qsub -C '#Y' -C '#$' job.sh", directives, json!({ "account": "other" })),
        ],
    );
}

#[test]
fn per_task_says_what_counts_for_each_slot() {
    let call = "qsub -pe smp 4 -l gpu=1,h_vmem=200G";
    let per_slot = |gpus| json!({ "gpus": gpus, "mem": 200 * GIB, "mem-per-cpu": 200 * GIB });
    assert_facts(&site(NAMES, ""), &[(call, "", per_slot(1))]);
    assert_facts(&site(PER_SLOT, ""), &[(call, "", per_slot(4))]);
    let per_job = json!({ "mem": 200 * GIB, "mem-per-cpu": 50 * GIB });
    assert_facts(&site(PER_JOB, ""), &[(call, "", per_job)]);
}

#[test]
fn totals_and_the_fullest_node() {
    let scoped = "#$ -scope master -l h_vmem=8G -scope slave -l h_vmem=1G,gpu=2";
    assert_facts(
        &site(PER_SLOT, ""),
        &[
            ("qsub", "", json!({ "max-nodes": 1, "mem-total": null, "gpus-per-node": 0 })),
            ("qsub -pe p 2-8 -l h_vmem=1G", "", json!({ "max-nodes": 8, "mem-total": 2 * GIB })),
            ("qsub -pe p 2-", "", json!({ "max-nodes": "unlimited" })),
            ("qsub -pe p 4-16 -par 4 -l gpu=1", "", json!({ "max-nodes": 4, "gpus-per-node": 4 })),
            ("qsub -pe p 2-8 -par $pe_slots", "", json!({ "max-nodes": 1 })),
            ("qsub -pe p 4", scoped, json!({ "mem-total": 11 * GIB, "gpus-per-node": 2 })),
            ("qsub -l excl", "", json!({ "exclusive": true, "gpu-type": null })),
            ("qsub -l exclusive=false", "#$ -l excl", json!({ "exclusive": false })),
        ],
    );
    let call = "qsub -pe p 8 -par 4 -l gpu=2,h_vmem=1G";
    assert_facts(&site(NAMES, ""), &[(call, "", json!({ "gpus-per-node": 2 }))]);
    assert_facts(&site(PER_JOB, ""), &[(call, "", json!({ "mem-total": GIB }))]);
}

#[test]
fn the_script_and_its_arguments() {
    assert_tests(
        "qsub qrsh",
        PRESET,
        &[
            ("script.args = 2", "qsub job.sh -- a", "", true),
            ("script.args = 2", "qsub -- a b", "", true),
            ("script.line = 'solve *'", "qsub -- a", "solve it", true),
            ("script.line = 'solve *'", "qsub -b y solve it", "", true),
            ("script.line = 'solve *'", "qsub -b y job.sh", "solve it", false),
            ("script.line = 'solve *'", "qrsh solve it", "", true),
            ("script.line = true", "qrsh", "", false),
        ],
    );
}

#[test]
fn a_request_matches_each_name_that_it_could_get() {
    assert_tests(
        "qsub",
        PRESET,
        &[
            ("queue = 'gpu.q'", "qsub -q gpu*", "", true),
            ("queue = 'gpu.q'", "qsub -q cpu*", "", false),
            ("queue = 'gpu.q'", "qsub -q *@node1", "", true),
            ("queue = 'gpu.q'", "qsub -q *.q&!(gpu*|big*)", "", false),
            ("queue = 'gpu.q'", "qsub", "#$ -l q=!short.q", true),
            ("queue = 'gpu.q'", "qsub -l q=gpu.q -l qname=all.q", "", false),
            ("queue = 'gpu.q'", "qsub -pe mpi 4 -masterq gpu.q", "", true),
            ("queue = 'gpu*'", "qsub -q *.q", "", true),
            ("queue = 'gpu*'", "qsub -q !g*", "", false),
            ("queue = 'gpu-[ab]'", "qsub -q gpu-[c-z]", "", false),
            ("option.q = 'gpu.q'", "qsub -q all.q,g*", "", true),
            ("option.pe = 'mpi'", "qsub -pe m* 4", "", true),
            ("option.pe = 'mpi *'", "qsub -pe m* 4", "", true),
            ("option.pe = 'mpi 8'", "qsub -pe m* 4", "", false),
            ("option.pe = 'smp*'", "qsub -pe m* 4", "", false),
            ("option.hold_jid = 'a'", "qsub -hold_jid b", "#$ -hold_jid a", true),
            ("resource.hostname = 'node1'", "qsub -l h=NODE?|big", "", true),
            ("resource.arch = 'lx-amd64'", "qsub -l a=sol*", "", false),
        ],
    );
}

#[test]
fn a_soft_queue_is_named_if_the_job_can_land_there() {
    let tests = "queue = 'gpu.q', gpus = false";
    assert_tests(
        "qsub",
        &format!("{PRESET}\n{NAMES}"),
        &[
            (tests, "qsub -soft -q gpu.q job.sh", "", true),
            (tests, "qsub job.sh", "#$ -soft -q g*", true),
            (tests, "qsub -soft -l a=x,q=gpu.q job.sh", "", true),
            (tests, "qsub -soft -l qname=all.q job.sh", "#$ -soft -l q=gpu.q", false),
            (tests, "qsub -q all.q -soft -q gpu.q job.sh", "", false),
            (tests, "qsub -l q=all.q -soft -q gpu.q job.sh", "", false),
            (tests, "qsub -q *.q -soft -q all.q job.sh", "", true),
            (tests, "qsub -pe p 2 -masterq all.q -soft -q gpu.q job.sh", "", true),
            (tests, "qsub -soft -q gpu.q job.sh", "#$ -q all.q", true),
        ],
    );
}

#[test]
fn a_soft_queue_earns_no_exemption() {
    let site = site(NAMES, "[[rule]]\nunless.queue = 'long'\nrefuse = 'Use long.'");
    let soft = site.run("links/qsub -soft -q long -b y true");
    assert!(soft.exits(125).stderr.contains("Use long."));
    assert_requests(&site, &[("qsub -q long job.sh", "#$ -soft -l q=a", "-q long job.sh")]);
}

#[test]
fn a_soft_queue_beats_a_default() {
    for entry in ["queue", "resource.qname", "option.masterq"] {
        assert_requests(
            &site(NAMES, &format!("submit.defaults.{entry} = 'all.q'")),
            &[
                ("qsub -soft -q gpu.q job.sh", "", "-soft -q gpu.q job.sh"),
                ("qsub job.sh", "#$ -pe p 2 -soft -q gpu.q", "job.sh"),
                ("qsub job.sh", "#$ -pe p 2 -soft -l q=gpu.q", "job.sh"),
            ],
        );
    }
}

#[test]
fn built_in_resources_have_short_names_and_units() {
    assert_tests(
        "qsub",
        &format!("{PRESET}\n{NAMES}"),
        &[
            ("resource.d_rt = '> 6h'", "qsub -l d_rt=30000", "", true),
            ("resource.d_rt = '> 6h'", "qsub -l d_rt=5::", "", false),
            ("resource.h_cpu = '> 1d'", "qsub -l h_cpu=INFINITY", "", true),
            ("resource.mem_free = '< 1000M'", "qsub -l mf=500", "", true),
            ("resource.mem_free = '< 1G'", "qsub -l mf=1g", "", true),
            ("resource.vf = '> 1G'", "qsub -l virtual_free=2G", "#$ -l vf=1", true),
            ("resource.gpu = 2", "qsub -l gpu=1 -l ng=2", "", true),
        ],
    );
    let site = site("resource_names.mem = ['h_vmem', 'mem_free']", "");
    let facts = json!({ "mem": GIB, "resource": { "mf": "1G", "mem_free": "1G" } });
    assert_facts(&site, &[("qsub -l mf=1G", "", facts)]);
}

#[test]
fn memory_is_converted_only_where_the_slots_of_a_node_are_known() {
    assert_requests(
        &site(NAMES, "submit.defaults.mem = '4G'"),
        &[
            ("qsub job.sh", "", "-l h_vmem=4G job.sh"),
            ("qsub -pe mpi 256 job.sh", "", "-pe mpi 256 job.sh"),
            ("qsub job.sh", "#$ -pe smp 1-4", "job.sh"),
            ("qsub job.sh", "#$ -pe mpi 256 -par 8", "-l h_vmem=512M job.sh"),
            ("qsub job.sh", "#$ -pe mpi 4 -par $pe_slots", "-l h_vmem=1G job.sh"),
        ],
    );
    let set = site(NAMES, "submit.set.mem = '4G'");
    assert_refused(&set, "qsub -pe mpi 256", "", "only the server knows how many slots");
    let parallel = ("qsub job.sh", "#$ -pe mpi 256", "-l h_vmem=4G job.sh");
    assert_requests(&site(NAMES, "submit.defaults.mem-per-cpu = '4G'"), &[parallel]);
    assert_requests(&site(PER_JOB, "submit.defaults.mem = '4G'"), &[parallel]);
    assert_requests(
        &site(PER_JOB, "submit.defaults.mem-per-cpu = '1G'"),
        &[
            ("qsub job.sh", "#$ -pe mpi 4", "job.sh"),
            ("qsub job.sh", "#$ -pe mpi 4 -par $pe_slots", "-l h_vmem=4G job.sh"),
        ],
    );
}

#[test]
fn set_beats_every_spelling_of_the_users() {
    for (entry, call, directives, expected) in [
        ("mail-type = 'END'", "-m e", "#$ -m b", "-m n -m e"),
        ("mail-user = 'a@x'", "-M b@y", "#$ -N n", "-M a@x"),
        ("option.cwd = true", "-cwd -wd /w", "", "-wd /w -cwd"),
        ("option.ac = 'a=1'", "-ac a=2,b=3", "", "-ac a=2,b=3 -ac a=1"),
        ("option.ac = 'a=1'", "-ac a=1 -dc a", "", "-ac a=1 -dc a -ac a=1"),
        ("option.hold_jid = 'a,b'", "-hold_jid c", "#$ -hold_jid a", "-hold_jid c -hold_jid b"),
        ("option.tc = 2", "-N n", "", "-N n"),
        ("queue = 'a'", "-pe p 2 -masterq b", "", "-pe p 2 -q a"),
        ("queue = 'a'", "-N n", "#$ -soft -q b", "-N n -soft -q b -hard -q a"),
        (
            "resource.mem_free = '1G'",
            "-l mem_free=1G,mf=9G",
            "",
            "-l mem_free=1G,mf=9G -l mem_free=1G",
        ),
        ("resource.scratch = 1", "-l scratch=1,scr=9", "", "-l scratch=1,scr=9 -l scratch=1"),
    ] {
        let (call, expected) = (format!("qsub {call} job.sh"), format!("{expected} job.sh"));
        let site = site(NAMES, &format!("submit.set.{entry}"));
        assert_requests(&site, &[(&call, directives, &expected)]);
    }
    for (entry, call, directives, cause) in [
        ("mail-user = 'a@x'", "qsub", "#$ -M b@y", "would keep -M b@y of a directive"),
        ("mail-user = 'a@x'", "qsub -M c@y", "#$ -M b@y", "would keep -M"),
        ("queue = 'a'", "qsub", "#$ -pe p 2 -masterq b", "would keep -masterq b"),
        ("account = 'a'", "qsub -@ options", "", "warns of an option that is given twice"),
    ] {
        let site = site(NAMES, &format!("submit.set.{entry}"));
        site.write("options", "-A b");
        assert_refused(&site, call, directives, cause);
    }
}

#[test]
fn a_profile_cannot_make_an_array_of_a_job() {
    let site = site(NAMES, "");
    site.write("profile.toml", &format!("bin = 'real'\n{PRESET}\nsubmit.defaults.option.t = 4"));
    assert_refused(&site, "qsub", "", "how often a job's program runs");
}

#[test]
fn a_default_gives_way_and_suits_the_client() {
    for (entry, call, directives, expected) in [
        ("resource.virtual_free = '1G'", "qsub job.sh", "#$ -l vf=9G", "job.sh"),
        ("resource.scratch = 1", "qsub job.sh", "#$ -l scr=9", "-l scratch=1 -l scr=9 job.sh"),
        ("resource.s_rt = 60", "qsub job.sh", "#$ -l h_rt=600", "job.sh"),
        ("option.ac = 'a=1,b=1'", "qsub job.sh", "#$ -ac a=2", "-ac b=1 job.sh"),
        ("option.tc = 2", "qsub job.sh", "#$ -t 1-9", "-tc 2 job.sh"),
        ("option.masterq = 'a'", "qsub job.sh", "", "job.sh"),
        ("option.r = 'y'", "qrsh app", "", "app"),
        ("option.cwd = true", "qrsh app", "", "-cwd app"),
        ("option.cwd = true", "qrsh", "", ""),
        ("option.cwd = true", "qsh", "", "-cwd"),
    ] {
        let site = site(NAMES, &format!("submit.defaults.{entry}"));
        assert_requests(&site, &[(call, directives, expected)]);
    }
}

#[test]
fn the_options_of_open_cluster_scheduler_are_known() {
    let site = site(NAMES, "submit.defaults.account = 'a'");
    for options in [
        "-dept physics -scope global -par 2",
        "-bamount 2 -bunit C -btype slot -binstance env -bstrategy packed",
        "-bfilter SCcc -bsort S -bstart s -bstop s",
    ] {
        let (call, expected) = (format!("qsub {options} job.sh"), format!("{options} -A a job.sh"));
        assert_requests(&site, &[(&call, "", &expected)]);
    }
    assert_requests(
        &site,
        &[("qrsh -X app", "", "-X -A a app"), ("qrsh -reconnect 7", "", "-reconnect 7")],
    );
}

#[test]
fn facts_take_in_every_scope() {
    let both =
        "#$ -pe mpi 4 -scope master -q io -l h_vmem=8G -scope SLAVE -q big -l h_vmem=1G,gpu=2";
    assert_facts(
        &site(PER_SLOT, ""),
        &[
            ("qsub", both, json!({ "queue": ["io", "big"], "gpus": 6, "mem": 8 * GIB })),
            ("qsub", both, json!({ "resource": { "h_vmem": "8G", "gpu": "2" } })),
            ("qsub -par $pe_slots", both, json!({ "mem": 11 * GIB, "cpus-per-node": 4 })),
            (
                "qsub -scope master -q own -l h_vmem=2G",
                both,
                json!({ "queue": ["own"], "mem": 2 * GIB }),
            ),
            (
                "qsub -pe mpi 4 -l gpu=1",
                "#$ -scope master\n#$ -l h_rt=5",
                json!({ "gpus": 4, "time": 5 }),
            ),
            ("qsub -pe mpi 4 -scope master -l gpu=1,h_rt=9", "", json!({ "gpus": 1, "time": 9 })),
            ("qsub -pe mpi 12 -par 4", "", json!({ "nodes": 3, "cpus-per-node": 4 })),
        ],
    );
}

#[test]
fn values_are_written_in_a_scope_that_the_master_accepts() {
    let (master, slave) = ("-scope master -l", "-scope slave -l");
    for (setting, call, directives, expected) in [
        ("defaults.time = 60", "-scope slave", "", "-scope slave -scope global -l h_rt=0:01:00"),
        ("defaults.mem-per-cpu = '1G'", "-N n", "#$ -scope slave -l h_vmem=2G", "-N n"),
        ("defaults.queue = 'a'", "-N n", "#$ -scope master -q b", "-N n"),
        ("set.queue = 'a'", "-scope slave -q b", "", "-scope slave -scope global -q a"),
        ("set.queue = 'a'", "-N n", "#$ -scope master -q b", "-N n -q a"),
        (
            "set.mem-per-cpu = '1G'",
            "-N n",
            "#$ -scope slave -l h_vmem=2G",
            &format!("-N n {master} h_vmem=1G {slave} h_vmem=1G"),
        ),
        ("set.resource.x = 1", "-N n", "#$ -scope master -l x=2", &format!("-N n {master} x=1")),
        ("licenses.x = 2", "-scope slave", "", "-scope slave -scope global -hard -l x=2"),
        ("licenses.x = 2", "-N n", "#$ -scope master -l x=1", &format!("-N n {master} x=2")),
        ("licenses.x = 2", "-N n", "#$ -scope master -l x=3", "-N n"),
    ] {
        let (call, expected) = (format!("qsub {call} job.sh"), format!("{expected} job.sh"));
        let site = site(NAMES, &format!("submit.{setting}"));
        assert_requests(&site, &[(&call, directives, &expected)]);
    }
    let site = site(NAMES, "submit.set.option.par = 2");
    assert_refused(&site, "qsub -pe mpi 4", "#$ -scope master -par 1", "would keep -par");
}

/// The lines are in the form of 8.1.9's qconf. `HOST` is Open Cluster Scheduler's.
#[test]
fn doctor_reads_the_masters_definitions() {
    let names = "resource_names = { gpus = 'gpu', mem = 'h_vmem', per_task = ['gpu', 'h_vmem'] }";
    let site = site(names, "submit.defaults.mem-per-cpu = '4G'");
    site.script(
        "real/qconf",
        "case $1 in
        -sc) printf '%s\\n' '#name shortcut type relop requestable consumable default urgency' \\
            '#---' 'gpu gpu INT <= YES HOST 0 0' 'h_vmem h_vmem MEMORY <= YES NO 0 0';;
        -sql) echo all.q;;
        -sq) printf '%s\\n' 'h_rt      INFINITY' 'h_vmem    1G,[a=2G], \\' '          [b=3G]';;
        esac",
    );
    site.run("hpcshim doctor -p profile.toml")
        .prints("Grid Engine counts gpu for each host, but the profile counts it for each slot")
        .prints("a job in the queue all.q gets mem = 4G, and the limit there is 3G");
}

#[test]
fn a_pattern_in_a_request_is_no_exception_unless_all_that_it_matches_is() {
    let rule = "[[rule]]\nunless = { queue = ['short.q', 'test*'] }\nrefuse = 'Not there.'";
    let site = Site::linked("qrsh", &format!("preset = 'gridengine'\n{rule}"));
    for (queue, is_allowed) in
        [("short.q", true), ("test-a*", true), ("*", false), ("s*", false), ("!gpu.q", false)]
    {
        assert_eq!(site.run(&format!("links/qrsh -q '{queue}'")).status.success(), is_allowed);
    }
}
