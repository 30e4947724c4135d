//! Inside `gridengine-lab`, which has two licences.

mod doctor;
mod facts;
mod generated;
mod grammar;
mod policy;
mod record;
mod request;
mod server;
mod values;

use crate::support::Site;
use crate::{COUNTED_JOB, eventually, example, lab, most_at_once, users_site};

const SUBMITTER: &str = "import drmaa, sys
with drmaa.Session() as session:
    job = session.createJobTemplate()
    job.remoteCommand = sys.argv[1]
    for _ in range(int(sys.argv[2])): print(session.runJob(job))";

fn site(more: &str) -> Site {
    let site = users_site(&lab("LAB_TMP"));
    let profile = example("clc-gridengine")
        .replace("/opt/sge/bin/lx-amd64", &lab("LAB_SGE_BIN"))
        .replace("/opt/sge/lib/lx-amd64/libdrmaa.so.1.0", &lab("DRMAA_LIBRARY_PATH"))
        .replace("/opt/sge", &lab("SGE_ROOT"))
        .replace("/opt/CLCGenomicsServer/CLCGenomicsServer", &lab("LAB_DRMAA_PYTHON"));
    site.install(&format!("{more}\n{profile}"));
    site.script("job.sh", COUNTED_JOB);
    site.write("submit.py", SUBMITTER);
    site
}

fn hard_requests(site: &Site, id: &str) -> Vec<String> {
    let job = site.bash(&format!("qstat -j {id}"));
    let list = job.ok().stdout.lines().find_map(|line| line.strip_prefix("hard resource_list:"));
    let mut requests: Vec<String> = list.unwrap().trim().split(',').map(String::from).collect();
    requests.sort();
    requests
}

#[test]
fn four_jobs_by_qsub_run_two_at_a_time() {
    let site = site("");
    site.bash(&format!(
        "for i in 1 2 3 4; do SGE_ROOT={} {}/qsub job.sh; done",
        lab("SGE_ROOT"),
        lab("LAB_SGE_BIN")
    ))
    .ok();
    assert_eq!(most_at_once(&site), 4);
    site.bash("for i in 1 2; do qsub job.sh; qsub <job.sh; done").ok();
    assert_eq!(most_at_once(&site), 2);
}

#[test]
fn four_jobs_by_drmaa_run_two_at_a_time_with_the_sites_defaults() {
    let site = site("");
    let defaults = lab("SGE_ROOT") + "/default/common/sge_request";
    std::fs::write(&defaults, "-l h_rt=600").unwrap();
    let ids = site.bash("clcserver submit.py @/job.sh 4").ok().stdout.clone();
    assert_eq!(hard_requests(&site, ids.lines().last().unwrap()), ["clcgridworker=1", "h_rt=600"]);
    assert_eq!(most_at_once(&site), 2);
    std::fs::remove_file(defaults).unwrap();
}

#[test]
fn qsub_agrees_on_what_was_asked_for() {
    let site = site("forward = 'A'");
    for (options, directives, expected) in [
        ("-l clcgridworker=0,h_rt=5", "", &["clcgridworker=1", "h_rt=5"][..]),
        ("-l clcgw=0", "", &["clcgridworker=1"]),
        ("-l clcgw=2", "", &["clcgridworker=2"]),
        ("-soft -l arch=x", "#$ -l clcgridworker=2", &["clcgridworker=2"]),
        ("-l clcgridworker=1", "#$ -l clcgw=2", &["clcgridworker=1"]),
        ("-l clcgw=1", "#$ -l clcgridworker=2", &["clcgridworker=1"]),
        ("", "#$ -soft\n#$ -l clcgridworker=2", &["clcgridworker=2"]),
        ("", "#$ -l clcgridworker=2# two", &["clcgridworker=2"]),
        ("-l clcgridworker=2.0", "", &["clcgridworker=2.0"]),
        ("-l h_rt=5 -clear", "", &["clcgridworker=1"]),
        // qsub warns of some repeated options on stdout, where the id is expected.
        ("-hard -l h_rt=5 -v B=1", "#$ -hard -v C=1", &["clcgridworker=1", "h_rt=5"]),
        ("", "true\n#$ -l clcgw=2 -l h_rt=9", &["clcgridworker=2", "h_rt=9"]),
    ] {
        site.write("held.sh", &format!("#!/bin/sh\n{directives}\ntrue\n"));
        let id =
            site.bash(&format!("A=1 qsub {options} -terse -h held.sh -l own")).ok().stdout.clone();
        assert_eq!(hard_requests(&site, &id), expected, "{options} with {directives}");
        site.bash(&format!("qdel {id}")).ok();
    }
}

#[test]
fn the_users_defaults_count_whatever_home_says() {
    let site = site("");
    let defaults = lab("LAB_TMP") + "/.sge_request";
    std::fs::write(&defaults, "-l clcgridworker=2").unwrap();
    let id = site.bash("env -u HOME qsub -terse -h job.sh").ok().stdout.clone();
    std::fs::remove_file(defaults).unwrap();
    assert_eq!(hard_requests(&site, &id), ["clcgridworker=2"]);
    site.bash(&format!("qdel {id}")).ok();
}

#[test]
fn forwarded_variables_reach_the_job_and_the_clients_libraries_do_not() {
    let site =
        site("forward = 'A'\ncommand.qsub.libraries = { path = '@/home', scope = 'command' }");
    site.script("show.sh", "echo \"$A/$B/$LD_LIBRARY_PATH\" >@/draft; mv @/draft @/seen");
    for (options, expected) in [("", "a,b c//\n"), ("-V", "a,b c/b/\n")] {
        site.bash(&format!("rm -f seen; A='a,b c' B=b qsub {options} show.sh")).ok();
        eventually("the job", || site.path("seen").exists());
        assert_eq!(site.read("seen"), expected);
    }
}

#[test]
fn the_job_alone_gets_its_libraries() {
    let site = site("command.qsub.libraries = { path = '/job', scope = 'job' }");
    site.script("show.sh", "echo $LD_LIBRARY_PATH >@/draft; mv @/draft @/seen");
    for options in ["", "-V"] {
        site.bash(&format!("rm -f seen; LD_LIBRARY_PATH=/own qsub {options} show.sh")).ok();
        eventually("the job", || site.path("seen").exists());
        assert_eq!(site.read("seen"), "/job:/own\n", "{options}");
    }
}

#[test]
fn doctor_asks_the_master() {
    let site = site("");
    site.run("hpcshim doctor -p links").ok().prints("0 errors").lacks("not checked");
    site.write(
        "profile.toml",
        &site.read("profile.toml").replace("clcgridworker = 1", "none = 1, h_rt = 1"),
    );
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("has no licence none")
        .prints("h_rt is not consumable");
}

#[test]
fn doctor_agrees_with_qsub() {
    let healthy = site("").read("profile.toml");
    for (more, works) in [
        ("", true),
        ("command.qsub.submit.defaults.time = '1h'", true),
        ("env.SGE_CELL = 'gone'", false),
        ("env.SGE_QMASTER_PORT = '6999'", false),
        ("command.qsub.submit.defaults.resource.gone = 1", false),
        ("command.qsub.args = ['-P', 'gone']", false),
    ] {
        let site = site("");
        site.write("profile.toml", &format!("{more}\n{healthy}"));
        let jobs = || {
            Site::new()
                .run(&format!("SGE_ROOT={} {}/qstat -u *", lab("SGE_ROOT"), lab("LAB_SGE_BIN")))
                .stdout
        };
        eventually("an empty queue", || jobs().is_empty());
        let report = site.run("hpcshim doctor -p links");
        assert_eq!(jobs(), "");
        let call = site.bash("qsub -b y -o /dev/null -j y true");
        assert_eq!(
            [report.status.success(), call.status.success()],
            [works; 2],
            "{}{}",
            report.stdout,
            call.stderr
        );
        assert_eq!(report.stdout.contains("  | "), !works, "{}", report.stdout);
    }
}
