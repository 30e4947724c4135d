//! The script for `jsv_url`, inside the real qmaster. No call here goes through a link.

mod agreement;
mod faults;
mod hook;
mod load;
mod texts;

use super::policy::as_manager;
use super::record::Record;
use super::request::real;
use crate::{COUNTED_JOB, lab, most_at_once};
use hook::{Hook, configure, submit, user};

const POLICY: &str = "submit.licenses.clcgridworker = 1
[[rule]]
when = { time = '> 1h' }
refuse = 'No job may run for more than an hour.'";

const FIVE_JOBS: &str = "import drmaa, sys
with drmaa.Session() as session:
    job = session.createJobTemplate()
    job.remoteCommand = sys.argv[1]
    for _ in range(4): print(session.runJob(job))
    job.nativeSpecification = '-l h_rt=7200'
    try: session.runJob(job)
    except drmaa.errors.DeniedByDrmException as error: print(error)";

#[test]
fn four_drmaa_jobs_share_two_licences_and_a_fifth_raises_the_sites_message() {
    let (_hook, mut site) = (Hook::install(POLICY, "refuse"), user());
    ["SGE_ROOT", "DRMAA_LIBRARY_PATH"].iter().for_each(|name| site.set(name, &lab(name)));
    site.script("job.sh", COUNTED_JOB);
    site.write("submit.py", FIVE_JOBS);
    let call = site.run(&format!("{} submit.py @/job.sh", lab("LAB_DRMAA_PYTHON")));
    call.ok().prints("No job may run for more than an hour.");
    assert_eq!(call.stdout.lines().count(), 5);
    assert_eq!(most_at_once(&site), 2);
}

#[test]
fn each_client_is_recognised() {
    let rule = |client| format!("[[rule]]\nwhen.command = '{client}'\nrefuse = 'by {client}.'\n");
    let first = "[[rule]]\nwhen = { interactive = true, script.args = 2 }\nrefuse = 'two.'\n";
    let rules = ["qsub", "qrsh", "qlogin", "qsh"].map(rule).concat();
    let (_hook, site) = (Hook::install(&format!("{first}{rules}"), "refuse"), user());
    site.script("job.sh", "true");
    for (inherited, client, args, message) in [
        ("", "qsub", "-b y true", "by qsub."),
        ("", "qrsh", "true", "by qrsh."),
        ("", "qrsh", "-N a -v QRSH_COMMAND=other,QRSH_PORT= 'tr\tue' a", "by qrsh."),
        ("", "qrsh", "-b n job.sh a b", "two."),
        ("", "qrsh", "", "by qrsh."),
        ("", "qlogin", "", "by qlogin."),
        ("", "qsh", "-display gridlab:0", "by qsh."),
        ("QRSH_PORT=gridlab:1 QRSH_COMMAND=bash", "qsub", "-V -b y true", "by qsub."),
    ] {
        site.run(&format!("{inherited} {} {args}", real(client))).exits(1).complains(message);
    }
}

#[test]
fn qresub_is_judged_and_qalter_cannot_drop_the_licence() {
    let site = user();
    let earlier = submit(&site, &["-l", "h_rt=7200"]).ok().stdout.trim().to_owned();
    let _hook = Hook::install(POLICY, "refuse");
    site.run(&format!("{} {earlier}", real("qresub"))).exits(20).prints("more than an hour");

    let id = submit(&site, &["-l", "h_rt=9"]).ok().stdout.trim().to_owned();
    site.run(&format!("{} -l h_rt=5 {id}", real("qalter"))).exits(1);
    assert_eq!(Record::take(&site, &id).get("l clcgridworker"), Some("1"));
}

#[test]
fn a_warning_goes_to_the_masters_log() {
    let (hook, site) = (Hook::install("[[rule]]\nwarn = 'Mind the gap.'", "refuse"), user());
    submit(&site, &[""; 0]).ok();
    assert!(hook.new_messages().contains("|W|hpcshim: warning: Mind the gap."));
}

#[test]
fn the_script_runs_as_the_user_in_its_url() {
    let rule = "[[rule]]\nwhen.via = 'server'\nhook = ['@/ids']";
    let (hook, site) = (Hook::install(rule, "refuse"), user());
    hook.files.site.script("ids", "echo $(/usr/bin/id -run) $(/usr/bin/id -un) >&2; exit 1");
    submit(&site, &[""; 0]).exits(1).complains("root root");
    // The quotes keep the test's helpers from taking `@/` for their own directory.
    configure("jsv_url", &hook.files.site.fill("script:daemon@''@/jsv"));
    submit(&site, &[""; 0]).exits(1).complains("daemon daemon");
}

#[test]
fn doctor_sees_whether_the_hook_works_and_what_undermines_it() {
    let hook = Hook::install(&format!("submit.set.option.p = -9\n{POLICY}"), "accept");
    let doctor = || hook.files.site.run("hpcshim doctor -p etc/policy.toml");
    let allowed = "jsv_allowed_mod has";
    doctor().exits(0).prints(&format!("{allowed} p,")).lacks(&format!("{allowed} N,"));
    doctor().prints("is installed, and works").lacks("l_hard").lacks("jsv_timeout");

    configure("jsv_allowed_mod", "ac,h,i,e,o,j,M,N,w,js,m,R,r,S,hold_jid,hold_jid_ad,l_hard");
    configure("qmaster_params", "jsv_timeout=1");
    doctor().prints(&format!("{allowed} l_hard,")).prints("jsv_timeout=1");

    let broken = hook.files.with_fault(crate::faults::Fault::MissingBinary, doctor);
    broken.exits(1).prints("could not be applied");
    assert_eq!(as_manager("qstat -u '*'"), "");
}
