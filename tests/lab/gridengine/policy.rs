//! Rules, with real jobs.

use std::sync::Once;

use super::record::Record;
use crate::policy::{self, Dialect};
use crate::support::Site;
use crate::{lab, users_site};

const GRID_ENGINE: Dialect = Dialect {
    submit: "qsub",
    directive: "#$",
    gpu_queue: "-q gpu",
    one_gpu: "-l gpu=1",
    time: "-l h_rt=",
    report: "echo $QUEUE $(($(qstat -j $JOB_ID | grep -oP 'h_rt=\\K\\d+') / 3600)):00:00",
};

/// Adds a parallel environment `smp`, the queues `gpu` and `long`, and some resources: `gpu` and
/// `jobmem` count for each job, and `card` for each slot.
const EXTEND_CLUSTER: &str = "
    { qconf -sc; printf '%s 0 0\\n' 'gpu ng INT <= YES JOB' 'card cd INT <= YES YES' \
        'jobmem jm MEMORY <= YES JOB' 'exclusive excl BOOL EXCL YES YES'; } >complexes
    qconf -Mc complexes
    for amount in gpu=2 card=8 {mem,virtual}_free=1T; do
        qconf -mattr exechost complex_values $amount global
    done
    printf '%s\\n' 'pe_name smp' 'slots 99' \
    {user_lists,xuser_lists,{start,stop}_proc_args,qsort_args}' NONE' \
        'allocation_rule $pe_slots' {control_slaves,job_is_first_task,accounting_summary}' FALSE' \
        'urgency_slots min' >pe; qconf -Ap pe
    for name in gpu long; do
        qconf -sq all.q | sed \"s/^qname.*/qname $name/; s/^pe_list.*/pe_list smp/\" >queue
        qconf -Aq queue
    done";

pub const RESOURCE_NAMES: &str =
    "resource_names = { gpus = ['gpu', 'ng'], mem = ['mem_free', 'mf'] }";

/// Runs commands as the cluster's manager, and returns their output.
pub fn as_manager(commands: &str) -> String {
    let mut site = Site::new();
    ["SGE_ROOT", "LAB_SGE_BIN"].iter().for_each(|name| site.set(name, &lab(name)));
    site.bash(&format!("set -e; PATH=$LAB_SGE_BIN:/usr/bin\n{commands}")).exits(0).stdout.clone()
}

/// Returns a profile for the lab that begins with `settings`.
pub fn profile(settings: &str) -> String {
    let (bin, root) = (lab("LAB_SGE_BIN"), lab("SGE_ROOT"));
    format!("preset = 'gridengine'\nbin = '{bin}'\nenv.SGE_ROOT = '{root}'\n{settings}")
}

/// `more` goes into a profile that knows the lab's resources.
pub fn site_with(more: impl Fn(&Site) -> &'static str) -> Site {
    static EXTENDED: Once = Once::new();
    EXTENDED.call_once(|| _ = as_manager(EXTEND_CLUSTER));
    let site = users_site(&lab("LAB_TMP"));
    site.install(&profile(&format!("{RESOURCE_NAMES}\n{}", more(&site))));
    site
}

#[test]
fn the_shared_policy_refuses_routes_and_clamps() {
    GRID_ENGINE.refuses_routes_and_clamps(&site_with(policy::include));
}

#[test]
fn replay_needs_no_script() {
    let site = site_with(policy::include);
    GRID_ENGINE.replay_needs_no_script(&site, "qsub -h");
    site.bash("qdel '*'").ok();
}

#[test]
fn doctor_knows_which_queues_exist() {
    let site = site_with(policy::include);
    site.run("hpcshim doctor -p links").exits(1).prints("no queue bigmem").prints("1 error,");
}

/// `cd` is short for card, but for all that a link knows it could be short for clcgridworker.
#[test]
fn a_short_name_that_resembles_a_licence_lowers_no_other_request() {
    let site = site_with(|_| "");
    let [clc, card] = ["clcgridworker = 1", "card = 2"];
    for (first, second, requests, cards) in [
        (clc, "gpu = 1", "-l cd=42 -l card=53", "53"),
        (clc, card, "-l cd=62", "62"),
        (card, clc, "-l cd=62", "62"),
        (card, clc, "-l cd=1", "2"),
        (card, clc, "-l cd=42 -l card=53", "53"),
    ] {
        let settings = format!("submit.licenses.{first}\n[[rule]]\nsubmit.licenses.{second}");
        site.write("profile.toml", &profile(&settings));
        let id = site.bash(&format!("qsub -terse -h {requests} -b y true")).ok().stdout.clone();
        let job = Record::take(&site, id.trim());
        let counts = [job.get("l card"), job.get("l clcgridworker")];
        assert_eq!(counts, [Some(cards), Some("1")], "{first}, {second}: {requests}");
    }
}
