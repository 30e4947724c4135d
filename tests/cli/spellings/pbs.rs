//! The spellings of PBS.

use serde_json::json;

use super::checks::{assert_recorded_values, assert_server_facts, assert_tests};
use crate::shared::{assert_facts, assert_requests};
use crate::support::Site;

pub const GIB: u64 = 1 << 30;
const PROFILE: &str = "preset = 'pbs'\nresource_names.chunk = 'scratch_local'";
const REFUSED: &str = "refused: ";

/// Each case is an entry of `[submit]`, the arguments of qsub, the directives of its script, and
/// either the arguments that arrive or `refused: ` with a part of the message.
#[track_caller]
pub fn assert_values(profile: &str, cases: &[(&str, &str, &str, &str)]) {
    let site = Site::linked("qsub", profile);
    for &(entry, args, directives, expected) in cases {
        site.write("profile.toml", &format!("bin = '@/real'\n{profile}\nsubmit.{entry}"));
        match expected.strip_prefix(REFUSED) {
            Some(cause) => {
                site.write("job.sh", &format!("#!/bin/sh\n{directives}\ntrue\n"));
                site.run(&format!("links/qsub {args}")).refuses(cause);
            }
            None => assert_requests(&site, &[(&format!("qsub {args}"), directives, expected)]),
        }
    }
}

/// Checks that `doctor` has just one finding for each entry of a profile, or none if the expected
/// start is empty. `clients` has each client's name and script.
#[track_caller]
pub fn assert_findings(preset: &str, clients: &[(&str, &str)], cases: &[(&str, &str)]) {
    let site = Site::linked("qsub", &format!("preset = '{preset}'"));
    for (client, script) in clients {
        site.script(&format!("real/{client}"), script);
    }
    for (entries, expected) in cases {
        site.write("profile.toml", &format!("bin = 'real'\npreset = '{preset}'\n{entries}"));
        let report = site.run("hpcshim doctor --json -p profile.toml").json();
        let shown = |finding: &serde_json::Value| {
            ["severity", "check", "message"].map(|key| finding[key].as_str().unwrap()).join(" ")
        };
        let found: Vec<String> = report["findings"].as_array().unwrap().iter().map(shown).collect();
        assert_eq!(found.len(), usize::from(!expected.is_empty()), "{entries}: {found:#?}");
        assert!(found.iter().all(|it| it.starts_with(expected)), "{entries}: {found:#?}");
    }
}

#[test]
fn the_facts_are_those_that_the_server_recorded() {
    assert_server_facts(&Site::linked("qsub", PROFILE), "pbs", "qsub", "workq");
}

#[test]
fn the_values_are_those_that_the_server_judged() {
    let site = Site::linked("qsub", PROFILE);
    assert_recorded_values(&site, PROFILE, "pbs-values.jsonl", "qsub", "workq");
}

#[test]
fn an_attribute_stands_for_its_option() {
    assert_facts(
        &Site::linked("qsub", PROFILE),
        &[
            ("qsub -W account_name=a job.sh", "", json!({ "account": "a" })),
            ("qsub -W Account_Name=a -A b job.sh", "", json!({ "account": "b" })),
            ("qsub -A b job.sh", "#PBS -W Account_Name=a", json!({ "account": "a" })),
            ("qsub -W Job_Name=a job.sh", "", json!({ "name": null })),
            ("qsub job.sh", "#PBS -W job_name=a\n#PBS -N b", json!({ "name": "a" })),
            ("qsub -W array_indices_submitted=1-5 job.sh", "", json!({ "array": 5 })),
            (
                "qsub -W umask=22,sandbox=HOME job.sh",
                "#PBS -W umask=77,sandbox=PRIVATE",
                json!({ "option": { "W": "sandbox=HOME,umask=77" } }),
            ),
        ],
    );
}

#[test]
fn sizes_and_times_in_each_spelling() {
    let unreadable = "unreadable";
    assert_facts(
        &Site::linked("qsub", PROFILE),
        &[
            ("qsub -l walltime=1: job.sh", "", json!({ "time": 60 })),
            ("qsub -l walltime= job.sh", "#PBS -l walltime=5", json!({ "time": null })),
            ("qsub -l walltime=5,min_walltime=9 job.sh", "", json!({ "time": 9 })),
            ("qsub -l min_walltime=9,max_walltime=20 job.sh", "", json!({ "time": 20 })),
            ("qsub -l mem=+1gb job.sh", "", json!({ "mem": GIB })),
            ("qsub -l select=2:mpiprocs=2,pmem=1gb job.sh", "", json!({ "mem": 2 * GIB })),
            ("qsub -l nodes=2:ppn=2,ncpus=8 job.sh", "", json!({ "tasks": 4, "cpus": 8 })),
            (
                "qsub job.sh",
                r#"#PBS -l select=\'2:arch=\"a+b:ncpus=9\"\'"#,
                json!({ "nodes": 2, "cpus": 2 }),
            ),
            ("qsub -l walltime=2h job.sh", "", json!({ "time": unreadable })),
            ("qsub -l select=1:mem=1.5gb job.sh", "", json!({ "mem": unreadable, "cpus": 1 })),
            ("qsub -l select=1:ngpus=x job.sh", "", json!({ "gpus": unreadable })),
            ("qsub -l select=0:ncpus=4+1 job.sh", "", json!({ "cpus": unreadable })),
            ("qsub -l nodes=4+n7 job.sh", "", json!({ "nodes": unreadable })),
            ("qsub -l nodes=n7+4 job.sh", "", json!({ "nodes": 5 })),
        ],
    );
}

#[test]
fn a_test_reads_a_resource_as_the_server_does() {
    assert_tests(
        "qsub",
        PROFILE,
        &[
            ("resource.cput = '> 6h'", "qsub -l cput=30000 job.sh", "", true),
            ("resource.cput = '> 6h'", "qsub -l cput=300:00 job.sh", "", false),
            ("resource.vmem = '< 1K'", "qsub -l vmem=500 job.sh", "", true),
            ("resource.vmem = '> 1G'", "qsub -l select=1:vmem=1kb+1:vmem=200mw job.sh", "", true),
            ("resource.ngpus = '> 2'", "qsub -l select=1:ngpus=1+1:ngpus=4 job.sh", "", true),
            ("resource.host = 'n2'", "qsub -l select=host=n1+host=N2 job.sh", "", true),
            ("resource.place = 'excl'", "qsub -l select=1,place=pack:EXCL job.sh", "", true),
            ("resource.place = 'excl'", "qsub -l select=1,place=pack job.sh", "", false),
            ("option.W = 'umask=22'", "qsub -W block=true job.sh", "#PBS -W umask=22", true),
            ("account = 'chem'", "qsub -A Chem job.sh", "", false),
        ],
    );
}

#[test]
fn a_job_that_shrinks_to_fit_stays_within_the_sites_time() {
    assert_values(
        PROFILE,
        &[
            (
                "set.time = '2h'",
                "-l min_walltime=5:00:00,max_walltime=10:00:00 job.sh",
                "",
                "-l min_walltime=2:00:00,max_walltime=2:00:00 -l walltime=2:00:00 job.sh",
            ),
            (
                "set.time = '2h'",
                "job.sh",
                "#PBS -l min_walltime=60",
                "-l walltime=2:00:00,max_walltime=2:00:00 job.sh",
            ),
            ("defaults.time = '2h'", "job.sh", "#PBS -l min_walltime=60", "job.sh"),
            ("defaults.resource.min_walltime = 60", "-J 1-3 job.sh", "", "-J 1-3 job.sh"),
            ("set.resource.max_walltime = 60", "job.sh", "", "refused: needs min_walltime"),
        ],
    );
}

#[test]
fn a_resource_goes_where_the_server_takes_it() {
    let (scratch, place) =
        ("defaults.resource.scratch_local = '5gb'", "defaults.resource.place = 'pack'");
    assert_values(
        PROFILE,
        &[
            (scratch, "job.sh", "", "-l scratch_local=5gb job.sh"),
            (scratch, "job.sh", "#PBS -l select=2", "-l select=2:scratch_local=5gb job.sh"),
            (scratch, "job.sh", "#PBS -l select=2:scratch_local=1gb", "job.sh"),
            (scratch, "job.sh", "#PBS -l nodes=2", "job.sh"),
            (
                "set.resource.vnode = 'n'",
                "-l select=1+2 job.sh",
                "",
                "-l select=1:vnode=n+2:vnode=n job.sh",
            ),
            ("set.resource.own = 2", "-l select=1:own=1 job.sh", "", "-l select=1:own=2 job.sh"),
            (
                "set.resource.arch = 'a:b'",
                "-l select=1 job.sh",
                "",
                "-l select='1:arch=\"a:b\"' job.sh",
            ),
            ("set.resource.software = 'a b'", "job.sh", "", "-l software='a b' job.sh"),
            ("set.resource.software = '\"a b\"'", "job.sh", "", "-l software='a b' job.sh"),
            (
                "set.resource.pmem = '1gb'",
                "-l select=2 job.sh",
                "",
                "-l select=2 -l pmem=1gb job.sh",
            ),
            ("set.resource.mem = '8gb'", "-l nodes=2 job.sh", "", "-l nodes=2 -l mem=8gb job.sh"),
            ("set.resource.ngpus = 1", "-l nodes=2 job.sh", "", "refused: allocates no ngpus"),
            ("set.mem-per-cpu = '1G'", "-l nodes=1+1:ppn=8 job.sh", "", "refused: the same memory"),
            (place, "job.sh", "", "job.sh"),
            (place, "-l ncpus=2 job.sh", "", "-l ncpus=2 job.sh"),
            (place, "job.sh", "#PBS -l select=2", "-l place=pack job.sh"),
            ("set.resource.place = 'pack'", "job.sh", "", "refused: place without select"),
            (
                "defaults.resource = { select = 1, place = 'pack' }",
                "job.sh",
                "",
                "-l select=1,place=pack job.sh",
            ),
        ],
    );
}

#[test]
fn options_and_attributes_are_judged_one_by_one() {
    let both = "defaults.option.W = 'umask=22,sandbox=PRIVATE'";
    assert_values(
        PROFILE,
        &[
            ("defaults.account = 's'", "-W Account_Name=a job.sh", "", "-W Account_Name=a job.sh"),
            (
                "set.account = 's'",
                "-A b -W Account_Name=a job.sh",
                "",
                "-A b -W Account_Name=a -A s job.sh",
            ),
            ("set.account = 's'", "job.sh", "#PBS -W Account_Name=a", "refused: would keep -W"),
            ("defaults.option.W = 'project=s'", "job.sh", "#PBS -P a", "job.sh"),
            ("set.option.W = 'project=s'", "job.sh", "#PBS -P a", "-P s job.sh"),
            (both, "job.sh", "#PBS -W umask=77", "-W sandbox=PRIVATE job.sh"),
            (both, "job.sh", "#PBS -W block=true", "-W umask=22,sandbox=PRIVATE job.sh"),
            (
                "set.option.W = 'sandbox=HOME'",
                "job.sh",
                "#PBS -W sandbox=PRIVATE",
                "-W sandbox=HOME job.sh",
            ),
            ("set.option.W = 'umask=22'", "job.sh", "#PBS -W umask=77", "refused: would keep -W"),
            ("set.queue = 'b'", "-q a@two job.sh", "", "-q b@two job.sh"),
            ("defaults.requeue = false", "job.sh", "#PBS -J 1-3", "job.sh"),
            ("set.requeue = false", "-J 1-3 job.sh", "", "refused: must be rerunnable"),
            ("defaults.option.m = 'aj'", "job.sh", "#PBS -J 1-3", "job.sh"),
            ("defaults.option.J = '1-3'", "job.sh", "", "refused: how often"),
            ("defaults.mail-type = 'END,NONE'", "job.sh", "", "refused: NONE alone"),
        ],
    );
}

#[test]
fn doctor_compares_the_profile_with_the_servers_resources_and_limits() {
    let qmgr = "printf '#\\n# Create resources and set their properties.\\n#\\n'\n\
        printf 'Resource %s\\n    type = long\\n    flag = %s\\n\\n' scratch_local hn lic q";
    let qstat = "[ $1 = -Qf ] && printf 'Queue: small\\n    resources_max.mem = 8gb\\n'\n\
        [ $1 = -Bf ] && printf 'Server: pbshost\\n    default_queue = small\\n'\ntrue";
    let scratch = "submit.defaults.resource.scratch_local = '1gb'";
    assert_findings(
        "pbs",
        &[("qmgr", qmgr), ("qstat", qstat)],
        &[
            (scratch, "error resource-names scratch_local is a host's resource"),
            (&format!("{scratch}\nresource_names.chunk = 'scratch_local'"), ""),
            ("resource_names.chunk = 'lic'", "error resource-names lic is no host's resource"),
            ("resource_names.chunk = 'gone'", "warning resource-names the scheduler defines no"),
            ("submit.defaults.resource = { LIC = 1, ncpus = 2, file = '1gb' }", ""),
            ("submit.defaults.resource.ngpus = 1", "error resource the scheduler defines no"),
            ("submit.defaults.mem = '8G'", ""),
            ("submit.defaults.mem = '9G'", "error "),
        ],
    );
}

#[test]
fn totals_whole_nodes_and_the_script() {
    assert_facts(
        &Site::linked("qsub", PROFILE),
        &[
            (
                "qsub -l select=2:mem=1gb+1:mem=4gb:ngpus=3:accelerator_model=a100 job.sh",
                "",
                json!({
                    "max-nodes": 3, "mem-total": 6 * GIB, "gpus-per-node": 3, "gpu-type": ["a100"],
                }),
            ),
            ("qsub -l select=1,place=pack:EXCLHOST job.sh", "", json!({ "exclusive": true })),
            ("qsub -l 'nodes=2#excl' job.sh", "", json!({ "exclusive": true })),
            ("qsub -l select=1,place=shared job.sh", "", json!({ "exclusive": false })),
            ("qsub job.sh", "", json!({ "script": { "args": 0 } })),
        ],
    );
    let cases = [
        ("script.line = 'app -n 4'", "qsub -- app -n 4", "", true),
        ("script.line = 'job.sh'", "qsub job.sh", "", false),
    ];
    assert_tests("qsub", PROFILE, &cases);
}
