//! Licences and `forward` under Grid Engine, PBS, TORQUE and LSF.

use crate::shared::assert_requests;
use crate::support::Site;

const LICENCE: &str = "submit.licenses.clcworker = 2";
const FORWARD: &str = "forward = 'L'\nenv.L.prepend = '/site'";

fn site(preset: &str, rules: &str) -> Site {
    Site::linked("qsub qrsh qstat bsub", &format!("preset = '{preset}'\n{rules}"))
}

#[test]
fn grid_engine() {
    let ours = "-hard -l clcworker=2";
    assert_requests(
        &site("gridengine", LICENCE),
        &[
            ("qsub job.sh -l own", "", &format!("{ours} job.sh -l own")),
            ("qsub -pe smp 4 -soft -l a=1", "", &format!("-pe smp 4 -soft -l a=1 {ours}")),
            (
                "qsub -l clcworker=0 -clear job.sh",
                "",
                &format!("-l clcworker=0 -clear {ours} job.sh"),
            ),
            ("qsub job.sh", "true\n#$ -l h_rt=5,clcworker=3", "-hard -l clcworker=3 job.sh"),
            ("qsub -l clcw=3 job.sh", "", "-l clcw=3 -hard -l clcworker=2,clcw=3 job.sh"),
            (
                "qsub -C '#X' job.sh",
                "#$ -l clcworker=5\n#X -l clcworker=4",
                "-C #X -hard -l clcworker=4 job.sh",
            ),
            ("qsub -b y job.sh", "#$ -l clcworker=5", &format!("-b y {ours} job.sh")),
            ("qrsh hostname", "", &format!("{ours} hostname")),
            ("qrsh -inherit node app", "", "-inherit node app"),
            ("qsub -help", "", "-help"),
            ("qstat -l x", "", "-l x"),
        ],
    );
    assert_requests(
        &site("gridengine", FORWARD),
        &[
            ("qsub job.sh", "", "-v L job.sh"),
            ("qsub job.sh", "#$ -v A,L=/own", "-v L=/site:/own job.sh"),
        ],
    );
}

#[test]
fn pbs() {
    assert_requests(
        &site("pbs", LICENCE),
        &[
            ("qsub -l select=2:ncpus=4 job.sh", "", "-l select=2:ncpus=4 -l clcworker=2 job.sh"),
            ("qsub -lwalltime=5,clcworker=1", "", "-lwalltime=5,clcworker=2"),
            ("qsub", "#PBS -l clcworker=3", "-l clcworker=3"),
            ("qsub", "true\n#PBS -l clcworker=3", "-l clcworker=2"),
            ("qsub", "#PBS -N a \\\n -h\n#PBS -l clcworker=3", "-l clcworker=3"),
            ("qsub", "#PBS -l clcworker=3\n#PBS -l clcworker=1", "-l clcworker=3"),
            ("qsub -l clcworker=", "", "-l clcworker=2"),
            ("qsub", "#PBS -l CLCWORKER=0", "-l CLCWORKER=2"),
            ("qsub -- app -l x", "", "-l clcworker=2 -- app -l x"),
            ("qsub --version", "", "--version"),
        ],
    );
    assert_requests(
        &site("pbs", FORWARD),
        &[
            ("qsub job.sh", "#PBS -v A=1", "-v L,A=1 job.sh"),
            ("qsub", "#PBS -v A=x\\ y", "-v L,A=x y"),
            ("qsub -v L=/own", "#PBS -v A", "-v L=/site:/own"),
        ],
    );
}

#[test]
fn a_session_keeps_its_terminal() {
    let site = site("pbs", LICENCE);
    // This input never ends, as a terminal's does not.
    let session = "mkfifo keys; links/qsub -W interactive=true 0<>keys";
    site.script("real/qsub", "echo \"$@\"");
    assert_eq!(site.bash(session).ok().stdout, "-W interactive=true -l clcworker=2\n");
}

#[test]
fn explain_reports_the_count_that_is_passed_on() {
    let site = site("pbs", LICENCE);
    for (typed, result) in [("1.0", "2"), ("3.0", "3.0"), ("many", "many")] {
        let words = format!("qsub -l clcworker={typed} -- app");
        let request = format!("clcworker={result}");
        site.run(&format!("hpcshim explain -p links {words}"))
            .ok()
            .prints(&format!("is {request} ("));
        assert_eq!(
            site.run(&format!("links/{words}")).seen().args(),
            format!("-l {request} -- app")
        );
    }
}

#[test]
fn a_listed_value_does_not_lose_to_one_that_only_the_profile_sets() {
    for preset in ["pbs", "torque", "gridengine"] {
        let site = site(preset, "libraries.path = '/site'\nenv.A = 'site'");
        let seen = |call: &str| {
            let seen = site.feed(call, "true\n").seen();
            [seen.var("LD_LIBRARY_PATH"), seen.var("A")]
        };
        let call = "links/qsub -V -v LD_LIBRARY_PATH=/mine,A=mine";
        assert_eq!(seen(call), ["/site:/mine", "mine"], "{preset}");
        // The caller's own value would have beaten the list's anyway.
        assert_eq!(seen(&format!("A=own {call}"))[1], "site");
        assert_eq!(seen("links/qsub -v A=mine")[1], "site");
        // No rule is lost with a request that cannot be read.
        assert_eq!(site.run("links/qsub -Y").seen().args(), "-Y");
        assert_eq!(site.bash("mkfifo pipe; links/qsub pipe").seen().args(), "pipe");
    }
}

#[test]
fn doctor_names_the_defaults_of_a_pbs_server_that_a_rule_replaces() {
    let site = site("pbs", &format!("{LICENCE}\n{FORWARD}"));
    let answering = |lines: &str| {
        let text = format!("printf '    resources_available.clcworker = 9\\n{lines}'");
        site.script("real/qstat", &text);
        site.run("hpcshim doctor -p links")
    };
    answering("resources_default.clcworker = 2").ok().lacks("default");
    answering("resources_default.clcworker = 3").prints("a default of 3 for clcworker");
    answering("default_qsub_arguments = -v A -l mem=1gb,clcwo\\n\\trker=4")
        .prints("a default of 4 for clcworker")
        .prints("replaces the one in the server's default_qsub_arguments");
}

#[test]
fn torque() {
    let queued = site("torque", &format!("{LICENCE}\nsubmit.license_queue = 'clc'"));
    assert_requests(
        &queued,
        &[
            ("qsub job.sh", "", "-q clc job.sh"),
            ("qsub job.sh -q @server", "", "job.sh -q clc@server"),
            ("qsub", "#PBS -q clc", ""),
            ("qsub", "#PBS -N a \\\n -h\n#PBS -q clc", ""),
        ],
    );
    queued
        .feed("links/qsub", "#PBS -q long\n")
        .refuses("your queue 'long' is not the site's 'clc'");
    queued.write("profile.toml", &format!("preset = 'torque'\nbin = 'real'\n{LICENCE}"));
    queued.run("links/qsub").refuses("TORQUE counts no licences");
    assert_requests(
        &site("torque", FORWARD),
        &[
            ("qsub -v B=2", "#PBS -v A=1", "-v L,B=2"),
            ("qsub -v UNSET", "", "-v L,UNSET"),
            ("qsub", "#PBS -v A=x\\ y", "-v L,A=x y"),
        ],
    );
}

#[test]
fn lsf() {
    let licensed = site("lsf", LICENCE);
    assert_requests(
        &licensed,
        &[
            ("bsub -n 4 app -R own", "", "-n 4 -R rusage[clcworker=2] app -R own"),
            ("bsub -R span[hosts=1] app", "", "-R span[hosts=1] rusage[clcworker=2] app"),
            (
                "bsub -R rusage[mem=1:clcworker=1/job] app",
                "",
                "-R rusage[mem=1:clcworker=2/job] app",
            ),
            ("bsub", "#BSUB -R 'rusage[mem=1]'", "-R rusage[mem=1:clcworker=2]"),
            ("bsub", "true\n#BSUB -R \"rusage[mem=9]\"", "-R rusage[mem=9:clcworker=2]"),
            ("bsub", "#BSUB -n 1 \\\n -R rusage[clcworker=3]", ""),
            ("bsub", "#BSUB -R rusage[clcworker=3]", ""),
            ("bsub job.sh", "#BSUB -R rusage[clcworker=3]", "-R rusage[clcworker=2] job.sh"),
            ("LSB_BSUB_PARSE_SCRIPT=Y bsub job.sh", "#BSUB -R rusage[clcworker=3]", "job.sh"),
            ("bsub -V", "", "-V"),
        ],
    );
    licensed.run("links/bsub -R rusage[a=1||b=1] app").refuses("has alternatives or parts");
    assert_requests(
        &site("lsf", FORWARD),
        &[
            ("bsub app", "", "app"),
            ("bsub -env none app", "", "-env L app"),
            ("bsub", "#BSUB -env A", "-env A,L"),
        ],
    );
}
