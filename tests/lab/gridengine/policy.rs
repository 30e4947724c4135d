//! Rules, with real jobs.

use std::sync::Once;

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

/// Adds a resource `gpu`, a parallel environment `smp`, and the queues `gpu` and `long`.
const EXTEND_CLUSTER: &str = "set -e; PATH=$LAB_SGE_BIN:/usr/bin
    { qconf -sc; echo 'gpu ng INT <= YES JOB 0 0'; } >complexes; qconf -Mc complexes
    qconf -mattr exechost complex_values gpu=2 global
    printf '%s\\n' 'pe_name smp' 'slots 99' \
    {user_lists,xuser_lists,{start,stop}_proc_args,qsort_args}' NONE' \
        'allocation_rule $pe_slots' {control_slaves,job_is_first_task,accounting_summary}' FALSE' \
        'urgency_slots min' >pe; qconf -Ap pe
    for name in gpu long; do
        qconf -sq all.q | sed \"s/^qname.*/qname $name/; s/^pe_list.*/pe_list smp/\" >queue
        qconf -Aq queue
    done";

/// `more` goes in front of a profile that knows the lab's resources.
pub fn site_with(more: impl Fn(&Site) -> &'static str) -> Site {
    static EXTENDED: Once = Once::new();
    EXTENDED.call_once(|| {
        let mut site = Site::new();
        ["SGE_ROOT", "LAB_SGE_BIN"].iter().for_each(|name| site.set(name, &lab(name)));
        site.bash(EXTEND_CLUSTER).exits(0);
    });
    let site = users_site(&lab("LAB_TMP"));
    site.install(&format!(
        "{}preset = 'gridengine'\nbin = '{}'\nenv.SGE_ROOT = '{}'\n\
            resource_names = {{ gpus = ['gpu', 'ng'], mem = ['mem_free', 'mf'] }}",
        more(&site),
        lab("LAB_SGE_BIN"),
        lab("SGE_ROOT")
    ));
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
