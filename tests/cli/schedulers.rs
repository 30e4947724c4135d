//! Licences and `forward` under Grid Engine, PBS, TORQUE and LSF.

use crate::requests::assert_requests;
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
            ("qsub -- app -l x", "", "-l clcworker=2 -- app -l x"),
            ("qsub --version", "", "--version"),
        ],
    );
    assert_requests(
        &site("pbs", FORWARD),
        &[
            ("qsub job.sh", "#PBS -v A=1", "-v A=1,L job.sh"),
            ("qsub -v L=/own", "#PBS -v A", "-v L=/site:/own"),
        ],
    );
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
        ],
    );
    queued
        .feed("links/qsub", "#PBS -q long\n")
        .refuses("your queue 'long' is not the site's 'clc'");
    queued.write("profile.toml", &format!("preset = 'torque'\nbin = 'real'\n{LICENCE}"));
    queued.run("links/qsub").refuses("TORQUE counts no licences");
    assert_requests(&site("torque", FORWARD), &[("qsub -v B", "#PBS -v A", "-v A,B,L")]);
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
            ("bsub", "#BSUB -R 'rusage[mem=1]'", "-R rusage[mem=1, clcworker=2]"),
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
