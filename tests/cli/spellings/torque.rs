//! The spellings of TORQUE.

use serde_json::json;

use super::checks::{assert_recorded_values, assert_server_facts, assert_tests};
use super::pbs::{GIB, assert_findings, assert_values};
use crate::shared::assert_facts;
use crate::support::Site;

const PROFILE: &str = "preset = 'torque'";

#[test]
fn the_facts_are_those_that_the_server_recorded() {
    assert_server_facts(&Site::linked("qsub", PROFILE), "torque", "qsub", "batch");
}

#[test]
fn the_values_are_those_that_the_server_judged() {
    let site = Site::linked("qsub", PROFILE);
    assert_recorded_values(&site, PROFILE, "torque-values.jsonl", "qsub", "batch");
}

#[test]
fn sizes_and_times_in_each_spelling() {
    let unreadable = "unreadable";
    assert_facts(
        &Site::linked("qsub", PROFILE),
        &[
            ("qsub -l procs=60,gpus=1:shared job.sh", "", json!({ "tasks": 60, "gpus": 1 })),
            ("qsub -l ncpus=4:gpus=2 job.sh", "", json!({ "cpus": 4, "gpus": 2 })),
            ("qsub -l gres=matlab+gpus:2 job.sh", "", json!({ "gpus": 2 })),
            ("qsub -l gres=matlab job.sh", "#PBS -l gpus=2", json!({ "gpus": 0 })),
            ("qsub -l nodes=1:ppn=1+1:ppn=8,pmem=1gb job.sh", "", json!({ "mem": 8 * GIB })),
            ("qsub -l 'nodes=1+n7#ppn=3' job.sh", "", json!({ "nodes": 2, "cpus": 6 })),
            ("qsub -l procs=8,mem=16gb job.sh", "", json!({ "mem": 2 * GIB })),
            (
                "qsub -L tasks=2:gpus=1 -L tasks=3:lprocs=2:memory=1.5g job.sh",
                "#PBS -L tasks=1",
                json!({ "tasks": 6, "cpus": 9, "gpus": 2, "mem": 3 * GIB / 2 }),
            ),
            (
                "qsub -L tasks=4:maxtpn=2:memory=1024b job.sh",
                "",
                json!({ "nodes": 2, "mem": 1 << 20 }),
            ),
            ("qsub -l mem=0x10gbs job.sh", "", json!({ "mem": 16 * GIB })),
            ("qsub -l walltime=1::: job.sh", "", json!({ "time": 86_400 })),
            ("qsub -l walltime=1.5h job.sh", "", json!({ "time": 1 })),
            ("qsub -t '1 3,+5,' job.sh", "", json!({ "array": 3 })),
            ("qsub -W job_array_request=1-3 job.sh", "", json!({ "array": 3 })),
            ("qsub -W Account_Name=b job.sh", "#PBS -A a", json!({ "account": "a;b" })),
            ("qsub -W PBS_O_INITDIR=/w job.sh", "", json!({ "workdir": "/w" })),
            ("qsub '-C#X' job.sh", "#X -q gpu", json!({ "queue": null })),
            ("qsub -l mem=-1gb job.sh", "", json!({ "mem": unreadable })),
            ("qsub -l mppwidth=64 job.sh", "", json!({ "cpus": unreadable })),
        ],
    );
}

#[test]
fn a_test_reads_a_resource_as_the_server_does() {
    assert_tests(
        "qsub",
        PROFILE,
        &[
            ("resource.gpus = '> 1'", "qsub -l gpus=2:shared job.sh", "", true),
            ("resource.gpus = '> 1'", "qsub -l nodes=1+1:gpus=2 job.sh", "", true),
            ("resource.gpus = '> 1'", "qsub -l gres=gpus:2 job.sh", "", true),
            ("resource.gpus = '> 1'", "qsub -l nodes=4:gpus=1 job.sh", "", false),
            ("resource.pmem = '< 9M'", "qsub -l pmem=010mb job.sh", "", true),
            ("resource.cput = '> 1d'", "qsub -l cput=2:0:0:0 job.sh", "", true),
            ("option.W = 'x=B:2'", "qsub -W 'x=A:1;B:2' job.sh", "", true),
        ],
    );
}

#[test]
fn memory_is_converted_once_and_nothing_overrides_it() {
    let (default, set) = ("defaults.mem = '4G'", "set.mem = '4G'");
    assert_values(
        PROFILE,
        &[
            (default, "job.sh", "", "-l mem=4gb job.sh"),
            (default, "job.sh", "#PBS -l ncpus=4", "-l mem=4gb job.sh"),
            (default, "job.sh", "#PBS -l nodes=2:ppn=4", "-l mem=8gb job.sh"),
            (default, "job.sh", "#PBS -l procs=8", "job.sh"),
            (default, "job.sh", "#PBS -L tasks=2", "job.sh"),
            ("set.resource.mem = '8gb'", "job.sh", "#PBS -l nodes=2:ppn=4", "-l mem=8gb job.sh"),
            (set, "job.sh", "#PBS -l nodes=2:ppn=4,pmem=60gb", "-l mem=8gb,pmem= job.sh"),
            (set, "-l pmem=60gb job.sh", "", "-l pmem= -l mem=4gb job.sh"),
            (set, "-l procs=8 job.sh", "", "refused: leaves the number of nodes open"),
            (set, "-l vmem=1gb job.sh", "", "refused: vmem must not be less than mem"),
            (set, "-L tasks=2 job.sh", "", "refused: beside -L"),
            (
                "set.mem-per-cpu = '1G'",
                "job.sh",
                "#PBS -l procs=8,mem=1tb",
                "-l pmem=1gb,mem= job.sh",
            ),
        ],
    );
}

#[test]
fn a_value_leaves_the_rest_of_the_request_alone() {
    let moab = "defaults.option.W = 'x=A:1;B:2'";
    assert_values(
        PROFILE,
        &[
            ("set.resource.ncpus = 2", "-l ncpus=4:gpus=2 job.sh", "", "-l ncpus=2:gpus=2 job.sh"),
            ("defaults.resource.gpus = 1", "job.sh", "#PBS -l gres=matlab", "job.sh"),
            ("defaults.resource.gpus = 1", "job.sh", "#PBS -l nodes=1:gpus=2", "job.sh"),
            ("set.resource.gres = 'a'", "-l gpus=1 job.sh", "", "refused: meaning of gpus"),
            ("defaults.resource.opsys = 'linux'", "job.sh", "#PBS -L tasks=2", "job.sh"),
            ("set.option.L = 'tasks=1'", "job.sh", "#PBS -L tasks=2", "refused: every -L together"),
            (
                "set.resource.other = 'b'",
                "-l 'other=a[1,2],file=1' job.sh",
                "",
                "-l other=b,file=1 job.sh",
            ),
            ("set.account = 's'", "job.sh -W Account_Name=a", "", "job.sh -W Account_Name=a -A s"),
            (
                "set.option.W = 'umask=22'",
                "job.sh -W umask=77",
                "",
                "job.sh -W umask=77 -W umask=22",
            ),
            (moab, "job.sh", "#PBS -W x=A:9", "-W x=B:2 job.sh"),
            ("set.option.W = 'x=A:1'", "job.sh", "#PBS -W x=A:9", "refused: would keep -W x=A:9"),
            ("defaults.option.i = 3", "job.sh", "#PBS -l mem=2gb,vmem=1gb", "job.sh"),
            ("set.option.t = '1-3'", "job.sh", "", "refused: how often"),
        ],
    );
}

#[test]
fn gpus_go_into_each_part_of_nodes() {
    let (default, set) = ("defaults.resource.gpus = 1", "set.resource.gpus = 1");
    for (entry, own, expected) in [
        (default, "nodes=1:ppn=2", "nodes=1:ppn=2:gpus=1"),
        (default, "nodes=2+n1:ib#excl", "nodes=2:gpus=1+n1:ib:gpus=1#excl"),
        (default, "nodes=1+1:gpus=2", "nodes=1+1:gpus=2"),
        (set, "nodes=1:ppn=2:gpus=1", "nodes=1:ppn=2:gpus=1"),
        (set, "nodes=1:ppn=2:gpus=4", "nodes=1:ppn=2:gpus=1"),
        (set, "nodes=1:gpus=4:shared+1", "nodes=1:gpus=1:shared+1:gpus=1"),
        (set, "nodes=1+1#gpus=2", "nodes=1+1#gpus=1"),
        (set, "nodes=1,gpus=4", "nodes=1:gpus=1,gpus=1"),
        (set, "nodes=1,gres=matlab", "nodes=1:gpus=1,gres=matlab"),
        (set, "ncpus=4:gpus=2", "ncpus=4:gpus=1"),
        ("set.resource.gpus = 0", "nodes=1:gpus=2:shared:ib+1", "nodes=1:ib+1"),
        ("set.resource.gpus = '1:shared'", "nodes=1:gpus=2:exclusive", "nodes=1:gpus=1:shared"),
    ] {
        let [own, expected] = [own, expected].map(|list| format!("-l {list} job.sh"));
        assert_values(PROFILE, &[(entry, &own, "", &expected)]);
    }
    let both = "defaults.resource = { gpus = 1, nodes = 2 }";
    assert_values(
        PROFILE,
        &[
            (default, "job.sh", "#PBS -l nodes=1:ppn=2", "-l nodes=1:ppn=2:gpus=1 job.sh"),
            (both, "job.sh", "", "-l nodes=2:gpus=1 job.sh"),
            (set, "-l nodes=1,gres=matlab+gpus:2 job.sh", "", "refused: meaning of gres"),
            (default, "job.sh", "#PBS -L tasks=2", "job.sh"),
            (set, "job.sh", "#PBS -L tasks=2:gpus=1", "job.sh"),
            (set, "job.sh", "#PBS -L tasks=2", "refused: each -L counts its own GPUs"),
        ],
    );
}

#[test]
fn doctor_compares_the_profile_with_the_servers_resources_and_limits() {
    let qstat = "[ $1 = -Qf ] && printf 'Queue: batch\\n    queue_type = Execution\\n'\n\
        [ $1 = -Bf ] && printf '    %s\\n' 'default_queue = batch' 'extra_resc = own,more' \
        'resources_max.mem = 8gb'\ntrue";
    assert_findings(
        "torque",
        &[("qstat", qstat)],
        &[
            ("submit.defaults.resource = { more = 1, naccesspolicy = 'shared' }", ""),
            ("submit.defaults.resource.Walltime = 1", "error resource the scheduler defines no"),
            ("submit.defaults.mem = '8G'", ""),
            ("submit.defaults.mem = '9G'", "error "),
        ],
    );
}

#[test]
fn totals_whole_nodes_and_the_script() {
    let exclusive = json!({ "exclusive": true });
    assert_facts(
        &Site::linked("qsub", PROFILE),
        &[
            (
                "qsub -l nodes=2+1:gpus=4,pmem=1gb job.sh",
                "#PBS -l procs=4",
                json!({ "max-nodes": 7, "mem-total": 7 * GIB, "gpus-per-node": 4 }),
            ),
            (
                "qsub -L tasks=4:memory=1gb job.sh",
                "",
                json!({ "max-nodes": 4, "mem-total": 4 * GIB }),
            ),
            ("qsub -n job.sh", "", exclusive.clone()),
            ("qsub -W x=NACCESSPOLICY:SINGLEJOB job.sh", "", exclusive.clone()),
            ("qsub -L tasks=2:place=node job.sh", "", exclusive),
            ("qsub -l naccesspolicy=shared job.sh", "", json!({ "exclusive": false })),
            ("qsub job.sh", "#PBS -F \"a 'b c'\"", json!({ "script": { "args": 2 } })),
        ],
    );
    assert_tests("qsub", PROFILE, &[("script.line = 'hostname'", "qsub -I -x hostname", "", true)]);
}
