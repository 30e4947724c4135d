//! `scontrol update` under the hook: a change is judged as the job that it would make.

use super::server::Server;
use crate::in_slurm::{administer, by_hand, cancel_all, records, release, site};
use crate::support::Site;
use crate::with_accounting::open_cluster;

const POLICY: &str = "
submit.constraint = 'v100'
submit.licenses.clcgridworker = 1
submit.defaults.comment = 'by default'

[[rule]]
when = { cpus = '> 8' }
refuse = 'too many CPUs'
[[rule]]
when = { queue = 'gpu', gpus = false }
unless = { exclusive = true }
refuse = 'no GPU'
[[rule]]
when = { gpus = '> 2' }
refuse = 'too many GPUs'
[[rule]]
when = { queue = 'debug', mem = '> 1G' }
refuse = 'too much memory'
[[rule]]
when = { queue = 'debug', array = true }
refuse = 'no arrays'
[[rule]]
when = { queue = 'long', script.line = 'mine*' }
refuse = 'no mining'
[[rule]]
when = { queue = 'long', interactive = true }
refuse = 'no sessions'
[[rule]]
when = { name = 'slow' }
submit.set.qos = 'long'
[[rule]]
when = { nodes = '> 3' }
refuse = 'too many nodes'
[[rule]]
when = { name = 'small', mem = '> 1G' }
refuse = 'too much memory'
[[rule]]
when = { name = 'routed', time = '> 24h', queue = 'main' }
submit.set.queue = 'long'
[[rule]]
when = { name = 'capped', queue = 'debug', time = '> 20m' }
submit.set.time = '20m'
";

/// The options of a job, a change, and the field of the record that it must give, if any.
type Case = (&'static str, &'static str, Option<(&'static str, &'static str)>);

const CASES: &[Case] = &[
    ("", "Features=", Some(("Features", "v100"))),
    ("", "Features=nvf", Some(("Features", "nvf&v100"))),
    ("", "Prefer=nvf", Some(("Prefer", "nvf&v100"))),
    ("", "Licenses=", Some(("Licenses", "clcgridworker:1"))),
    ("", "Licenses=other", Some(("Licenses", "other,clcgridworker:1"))),
    ("", "Name=slow", Some(("QOS", "long"))),
    ("--comment=mine", "Comment=other", Some(("Comment", "other"))),
    ("", "NumCPUs=8", Some(("NumCPUs", "8"))),
    ("", "NumCPUs=9", None),
    ("", "MinCPUsNode=9", None),
    ("", "NumTasks=2 CPUsPerTask=4", Some(("CPUs/Task", "4"))),
    ("", "NumTasks=3 CPUsPerTask=3", None),
    ("-c4", "NumTasks=3", None),
    ("-n4", "CPUsPerTask=3", None),
    ("-c4", "TasksPerNode=3", None),
    ("-n8", "NumCPUs=1", None),
    ("-N1 --ntasks-per-node=5", "NumNodes=2-2", None),
    ("-N1 -c5", "NumNodes=2-2", None),
    ("-n8", "NumNodes=2-2", Some(("NumTasks", "8"))),
    ("", "Partition=gpu", None),
    ("", "Partition=main,gpu", None),
    ("", "Partition=gpu Gres=gpu:1", Some(("Partition", "gpu"))),
    ("-p gpu --gres=gpu:1", "Gres=gpu:0", None),
    ("--gres=gpu:1", "Gres=gpu:3", None),
    ("-N1 --gres=gpu:2", "NumNodes=2-2", None),
    ("-t5 --mem=1G", "Partition=debug", Some(("Partition", "debug"))),
    ("-t5 --mem=2G", "Partition=debug", None),
    ("-t5 --mem=0", "Partition=debug", None),
    ("-t5 -p debug --mem=1G -c2", "MinMemoryCPU=600", None),
    ("-t5 -p debug -G1 --mem-per-gpu=5", "MinMemoryNode=2000", None),
    ("-t5 --mem=1G -a 1-3", "Partition=debug", None),
    ("--wrap true", "Partition=long", Some(("Partition", "long"))),
    ("", "Partition=long", None),
    ("", "ReqNodeList=i18v,nvf1", Some(("ReqNodeList", "i18v,nvf1"))),
    ("-J small --mem-per-cpu=400", "NumCPUs=2", Some(("NumCPUs", "2"))),
    ("-J small --mem-per-cpu=400", "NumCPUs=3", None),
    ("-J routed -t5 --wrap true", "TimeLimit=2-0", Some(("Partition", "long"))),
    ("-J routed -t5 -a 1-3 --wrap true", "TimeLimit=2-0", None),
    (
        "-J routed -t5 -a 1-3 --wrap true",
        "TimeLimit=2-0 Partition=long",
        Some(("Partition", "long")),
    ),
];

/// 22.05 gives a job each node of its `ReqNodeList`, and later releases only as many as it needs.
const CASES_OF_22_05: &[Case] = &[
    ("", "ReqNodeList=i14,i16,amr1,acm1", None),
    ("-n4", "ReqNodeList=i14,i16,amr1,acm1", None),
    ("--gres=gpu:2", "ReqNodeList=i18v,nvf1", None),
];
const CASES_OF_LATER_RELEASES: &[Case] =
    &[("--gres=gpu:2", "ReqNodeList=i18v,nvf1", Some(("ReqNodeList", "i18v,nvf1")))];

/// The options of a job with several records, changes that each start with the end of their
/// `JobId`, and the queue and time limit that the records must then have, in sorted order.
const CASES_OF_PARTS: &[(&str, &[&str], &[&str])] = &[
    (
        "-J routed -t5 : -J routed -t5 -p gpu --gres=gpu:1",
        &[" TimeLimit=2-0"],
        &["gpu 2-00:00:00", "main 00:05:00"],
    ),
    (
        "-J routed -t5 : -J routed -t5 -p gpu --gres=gpu:1",
        &["+0 TimeLimit=2-0 Partition=long"],
        &["gpu 00:05:00", "long 2-00:00:00"],
    ),
    (
        "-J capped -t5 -p debug : -J capped -t5 -p main",
        &[" TimeLimit=25"],
        &["debug 00:05:00", "main 00:25:00"],
    ),
    (
        "-J routed -t5 -a 1-3 --gres=gpu:1",
        &["_2 Partition=gpu", " TimeLimit=2-0"],
        &["gpu 2-00:00:00", "main 00:05:00"],
    ),
];

fn submit(site: &Site, arguments: &str) -> String {
    let submission = site.run(&by_hand(&format!("sbatch --parsable {arguments}")));
    submission.exits(0).stdout.trim().to_owned()
}

/// Returns each case in which a value for one component or element has reached another.
fn wrong_parts(site: &Site) -> Vec<String> {
    let mut wrong = Vec::new();
    for &(options, changes, expected) in CASES_OF_PARTS {
        let id = submit(site, &format!("-H {options} --wrap true"));
        for change in changes {
            site.run(&by_hand(&format!("scontrol update JobId={id}{change}")));
        }
        let parts = records(site, &id).into_iter();
        let mut found: Vec<_> =
            parts.map(|it| format!("{} {}", it["Partition"], it["TimeLimit"])).collect();
        found.sort();
        if found != expected {
            wrong.push(format!("{options}, then {changes:?}: {found:?}"));
        }
    }
    wrong
}

/// Returns each change of a running job that has not had the right result.
fn wrong_while_running(site: &Site) -> Vec<String> {
    // Unlike a batch job, an allocation starts without waiting for the scheduler's next round.
    site.run(&by_hand("salloc --no-shell -J routed -t 60 --mem=10")).exits(0);
    let id = site.run(&by_hand("squeue -h -t running -n routed -o %i")).stdout.trim().to_owned();
    administer(&format!("scontrol update JobId={id} TimeLimit=3-0"));
    let mut wrong = Vec::new();
    for (change, complaint) in [("TimeLimit=2-0", ""), ("Name=slow", "Access/permission denied")] {
        let update = site.run(&by_hand(&format!("scontrol update JobId={id} {change}")));
        let record = records(site, &id).remove(0);
        let found = ["Partition", "TimeLimit", "JobName"].map(|key| &record[key]);
        if !update.stderr.contains(complaint) || found != ["main", "2-00:00:00", "routed"] {
            wrong.push(format!("running, then {change}: {} {found:?}", update.stderr));
        }
    }
    wrong
}

#[test]
fn a_change_cannot_get_round_a_rule() {
    open_cluster();
    let (site, server) = (site(), Server::install());
    server.set_policy(POLICY);
    site.script("job.sh", "mine coins");
    let mut wrong = Vec::new();
    let of_release = if release() == 2205 { CASES_OF_22_05 } else { CASES_OF_LATER_RELEASES };
    for &(options, change, expected) in CASES.iter().chain(of_release) {
        let script = if options.contains("--wrap") { "" } else { "job.sh" };
        let (id, update) = server.with_hook(|| {
            let id = submit(&site, &format!("-H {options} {script}"));
            let update = site.run(&by_hand(&format!("scontrol update JobId={id} {change}")));
            (id, update)
        });
        let record = records(&site, &id).remove(0);
        let is_right = match expected {
            Some((key, value)) => {
                update.status.success() && record.get(key).is_some_and(|it| it == value)
            }
            None => update.stderr.contains("Access/permission denied"),
        };
        if !is_right {
            wrong.push(format!("{options}, then {change}: {} {record:?}", update.stderr));
        }
    }
    wrong.extend(server.with_hook(|| [wrong_parts(&site), wrong_while_running(&site)].concat()));
    cancel_all(&site);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
