//! `scontrol update` under the hook: a change is judged as the job that it would make.

use super::server::Server;
use crate::in_slurm::{by_hand, cancel_all, records, site};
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
";

/// The options of a job, a change, and the field of the record that it must give, if any.
const CASES: &[(&str, &str, Option<(&str, &str)>)] = &[
    ("", "Features=", Some(("Features", "v100"))),
    ("", "Features=nvf", Some(("Features", "nvf&v100"))),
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
];

#[test]
fn a_change_cannot_get_round_a_rule() {
    open_cluster();
    let (site, server) = (site(), Server::install());
    server.set_policy(POLICY);
    site.script("job.sh", "mine coins");
    let mut wrong = Vec::new();
    for &(options, change, expected) in CASES {
        let script = if options.contains("--wrap") { "" } else { "job.sh" };
        let (id, update) = server.with_hook(|| {
            let submission =
                site.run(&by_hand(&format!("sbatch --parsable -H {options} {script}")));
            let id = submission.exits(0).stdout.trim().to_owned();
            let update = site.run(&by_hand(&format!("scontrol update JobId={id} {change}")));
            (id, update)
        });
        let record = records(&site, &id).remove(0);
        let is_right = match expected {
            Some((key, value)) => update.status.success() && record[key] == value,
            None => update.stderr.contains("Access/permission denied"),
        };
        if !is_right {
            wrong.push(format!("{options}, then {change}: {} {record:?}", update.stderr));
        }
    }
    cancel_all(&site);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
