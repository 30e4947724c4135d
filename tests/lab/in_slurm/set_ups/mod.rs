//! `doctor`'s verdict on a set-up must be that of the real sbatch and srun.

mod cases;

use std::collections::BTreeSet;
use std::sync::Mutex;

use fastrand::Rng;

use super::{by_hand, cancel_all, linked, profile, release, site};
use crate::support::Site;
use crate::{lab, some};

/// A healthy set-up with files of its own, after this text has had its way with them.
fn set_up(text: &str) -> Site {
    let mut site = site();
    let prefix = lab("LAB_PREFIX");
    site.set("LAB_PREFIX", &prefix);
    site.set("VERSION", &format!("{}", (release() / 100) << 16 | (release() % 100) << 8));
    site.install(&profile("slurm").replace(&format!("{prefix}/etc/"), "@/"));
    // The profile is root's until it has been copied.
    let copy = "cp profile.toml copy; mv -f copy profile.toml; cp $LAB_PREFIX/etc/*.conf .
        cp -rs $LAB_PREFIX/lib/slurm plugins; replace PluginDir @/plugins";
    site.bash(&format!("{}{copy}\n{text}", cases::HELPERS)).ok();
    site
}

/// In their order. Most of the time goes into waiting.
fn side_by_side<T: Send, R: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (queue, results) = (Mutex::new(items.enumerate()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                let next = || queue.lock().unwrap().next();
                while let Some((place, item)) = next() {
                    let result = work(item);
                    results.lock().unwrap().push((place, result));
                }
            });
        }
    });
    let mut results = results.into_inner().unwrap();
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

fn known_jobs() -> BTreeSet<String> {
    let queue = Site::new().run(&by_hand("squeue -h -t all -o %i"));
    queue.ok().stdout.lines().map(String::from).collect()
}

#[test]
fn doctor_agrees_with_sbatch_and_srun() {
    let texts = [cases::BROKEN, cases::UNUSUAL, cases::EITHER].concat();
    let sites: Vec<Site> = texts.iter().map(|text| set_up(text)).collect();
    let before = known_jobs();
    let reports = side_by_side(sites.iter(), |site| site.run("hpcshim doctor -p links"));
    assert!(known_jobs().is_subset(&before), "doctor has left a job");

    let both = "timeout -s KILL 15 sbatch -Q --wrap true && timeout -s KILL 15 srun -Q true";
    let calls = side_by_side(sites.iter(), |site| site.bash(both));
    cancel_all(&site());
    let mut wrong = Vec::new();
    for ((text, report), call) in texts.iter().zip(&reports).zip(&calls) {
        let is_meant_to_work =
            cases::UNUSUAL.contains(text) || cases::EITHER.contains(text) && call.status.success();
        if [report.status.success(), call.status.success()] != [is_meant_to_work; 2] {
            wrong.push(format!(
                "== {text}\n{}Slurm ({}): {}",
                report.stdout, call.status, call.stderr
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    let report_on = |part: &str| &reports[texts.iter().position(|it| it.contains(part)).unwrap()];
    report_on("missing.conf").prints("hangs").prints("a file that it includes, is missing");
    report_on("SlurmctldPort=6999").prints("the controller is down").prints("1 error,");
    report_on("NoSuchKey").prints("unrecognized key: NoSuchKey").prints("1 error,");
    report_on("data.so").prints("data.so needs gone, which no library defines");
    if release() < 2605 {
        report_on("pmix9").prints("pmix plugin needs ").prints("libpmix.so");
    }
    report_on("intel14&amr").prints("what the profile adds to a job");
}

#[test]
fn doctor_tries_nothing_offline_and_never_submits() {
    let site = set_up("conf NoSuchKey=1");
    site.run("hpcshim doctor --offline -p links").ok();
    // Behind a script's name, --test-only would be the script's own argument.
    let site = linked("slurm", "command.sbatch.args = ['@/job.sh']\ncommand.srun.args = ['true']");
    site.script("job.sh", "true");
    let before = known_jobs();
    site.run("hpcshim doctor -p links");
    assert!(known_jobs().is_subset(&before));
}

/// `{}` stands for one of three directories, each of which has the plugins.
const PLUGIN_DIRECTORY_LINES: &[&str] = &[
    "PluginDir={}",
    "PluginDir=\"{}\"",
    "  pluginDIR \t= {} # \"note\"",
    "PluginDir={}\r",
    "PluginDir=@/empty:{}",
    "PluginDir=@/empty:\\\n{}",
    "PluginDir=@/empty:\\  # note\n{}",
    "Plugin\\\nDir={}",
    "PluginDir=\"@/with space:{}\"",
    "PluginDir=@/with\\#sign:{}",
    "PluginDir={}#PluginDir=@/a",
    "SrunProlog=\"x PluginDir={}\"",
    "#PluginDir={}",
    "# note \\\nPluginDir={}",
    "PluginDir=\\{}",
    "Include @/first.conf",
    "include below/second.conf # note",
    "INCLUDE\t%c.conf",
];

#[test]
fn slurm_conf_is_read_as_slurm_reads_it() {
    let site = set_up(
        "for name in a b c 'with space' 'with#sign'; do cp -a plugins \"$name\"; done; \
            mkdir empty below
        echo PluginDir=@/a >first.conf; echo 'Include third.conf' >below/second.conf
        echo 'PluginDir=\"@/c\"' >lab.conf",
    );
    site.write(
        if release() == 2205 { "below/third.conf" } else { "third.conf" },
        "PluginDir=@/b\n",
    );
    let (base, mut random) = (site.read("slurm.conf"), Rng::with_seed(13));
    for _ in 0..80 {
        let lines = some(&mut random, PLUGIN_DIRECTORY_LINES, 3).into_iter();
        let lines: String = lines
            .map(|line| line.replace("{}", random.choice(["@/a", "@/b", "@/c"]).unwrap()) + "\n")
            .collect();
        site.write("slurm.conf", &format!("{base}{lines}"));
        let real = site.run("LD_DEBUG=files links/sinfo");
        let opened = real
            .exits(0)
            .stderr
            .lines()
            .find_map(|line| line.split_once("file=")?.1.split_once("auth_munge.so"));
        let expected = format!("{}auth_munge.so [Slurm plugin, required]", opened.unwrap().0);
        let ours = site.run("hpcshim libs -p links sinfo");
        assert!(ours.stdout.contains(&expected), "{lines}{expected}\n{}", ours.stdout);
    }
}
