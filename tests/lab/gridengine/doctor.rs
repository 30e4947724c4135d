//! `doctor`'s checks against the master's own definitions, and its trial under a real JSV.

use super::policy::{as_manager, profile, site_with};
use crate::support::{Outcome, Site};
use crate::{eventually, lab};

fn doctor(site: &Site, settings: &str) -> Outcome {
    site.write("profile.toml", &profile(settings));
    site.run("hpcshim doctor -p links")
}

#[test]
fn resource_names_are_compared_with_the_definitions() {
    let site = site_with(|_| "");
    for (names, finding) in [
        ("gpus = ['gpu', 'ng'], mem = 'h_vmem'", ""),
        ("gpus = ['card', 'cd'], mem = 'mem_free', per_task = 'card'", ""),
        ("mem = ['jobmem', 'jm'], per_task = 'slots'", ""),
        ("gpus = ['card', 'cd']", "counts card for each slot, but the profile counts it once"),
        ("gpus = ['gpu', 'ng'], per_task = 'gpu'", "counts gpu for each job, but"),
        ("mem = ['jobmem', 'jm']", "per_task = [\"slots\"]"),
        ("mem = 'h_vmem', per_task = 'card'", "add h_vmem to resource_names.per_task"),
        ("per_task = ['card', 'clcgw']", "remove clcgridworker from"),
        ("gpus = 'gpu'", "add \"ng\" to resource_names.gpus"),
        ("per_task = 'gone'", "defines no resource gone"),
        ("gpus = 'gone'", "defines no resource gone"),
    ] {
        let report = doctor(&site, &format!("resource_names = {{ {names} }}"));
        report.ok().prints(if finding.is_empty() { "0 warnings" } else { "1 warning" });
        report.prints(finding);
    }
}

#[test]
fn values_are_compared_with_resources_and_queues() {
    let site = site_with(|_| "");
    doctor(&site, "submit.defaults.resource.gone = 1").exits(1).prints("defines no resource gone");
    doctor(&site, "submit.defaults.resource = { vf = '1M', cd = 1 }").ok().prints("0 warnings");
    doctor(&site, "submit.defaults.resource.gpu = 1").ok().prints("under the short name ng");

    let names = "resource_names.mem = 'h_vmem'";
    doctor(&site, &format!("{names}\nsubmit.defaults.mem = '4G'")).prints("give mem-per-cpu");
    as_manager("qconf -mattr queue h_vmem 1G long; qconf -mattr queue h_vmem 2G long@gridlab");
    let [above, within] = ["4G", "2G"]
        .map(|size| doctor(&site, &format!("{names}\nsubmit.defaults.mem-per-cpu = '{size}'")));
    as_manager("qconf -purge queue h_vmem long@gridlab; qconf -mattr queue h_vmem INFINITY long");
    above.prints("a job in the queue long gets mem = 4G, and the limit there is 2G");
    within.ok().prints("0 warnings");
}

/// A JSV that turns verification off. It notes each job that it sees.
const JSV: &str = "#!/bin/bash
jsv_on_start() { return; }
jsv_on_verify() { echo seen >>@/seen; jsv_set_param w n; jsv_correct changed; }
. /usr/share/gridengine/util/resources/jsv/jsv_include.sh
jsv_main";

#[test]
fn the_trial_is_no_job_under_a_jsv_that_changes_it() {
    let site = site_with(|_| "");
    site.executable("jsv", JSV);
    site.write("seen", "");
    site.chmod("seen", 0o666);
    let jobs = || as_manager("qstat -u '*'");
    let accounted = || {
        let file = lab("SGE_ROOT") + "/default/common/accounting";
        std::fs::read_to_string(file).unwrap_or_default().matches(":trial:").count()
    };
    eventually("an empty queue", || jobs().is_empty());
    let name = "command.qsub.submit.set.name = 'trial'";

    site.write(".sge_request", "-jsv @/jsv");
    let report = doctor(&site, name);
    assert!(!site.read("seen").is_empty());
    assert_eq!(jobs(), "");
    report.ok().prints("a JSV has changed -w v");

    // The master answers `-w v` before it asks its own JSV.
    site.write(".sge_request", "");
    let set_jsv = |url: &str| {
        let edit = format!("sed 1d | sed 's|^jsv_url.*|jsv_url {url}|'");
        as_manager(&format!("qconf -sconf | {edit} >global; qconf -Mconf global 2>&1"))
    };
    set_jsv(&site.fill("@/jsv"));
    let report = doctor(&site, name);
    set_jsv("none");
    assert_eq!(jobs(), "");
    report.ok().prints("0 warnings");

    // Without the trial's guard, the same JSV makes a job that runs. It is the only one that has.
    site.run("links/qsub -jsv @/jsv -w v -o /dev/null -j y -b y /bin/true").exits(0);
    eventually("the job", || accounted() > 0 && jobs().is_empty());
    assert_eq!(accounted(), 1);
}
