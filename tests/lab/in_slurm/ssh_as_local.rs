//! A call through sshd behaves as the local one does. `local/` has the same links without
//! `[remote]`.

use std::collections::BTreeSet;
use std::process::Stdio;

use super::ssh::{self, SHELLS, Server};
use super::{by_hand, cancel_all, job_output, profile};
use crate::support::Site;
use crate::{eventually, lab};

fn start() -> (Site, Server) {
    let (site, server) = ssh::start();
    site.write("local.toml", &profile("slurm"));
    site.run("hpcshim install -p local.toml --dir local").ok();
    (site, server)
}

/// Lays a further layer over the profile.
fn add(site: &Site, lines: &str) {
    std::fs::rename(site.path("profile.toml"), site.path("base.toml")).unwrap();
    site.write("profile.toml", &format!("include = 'base.toml'\n{lines}"));
}

fn queue(site: &Site) -> String {
    site.run(&by_hand("squeue -h -o %T")).ok().stdout.clone()
}

#[test]
fn a_loop_over_a_file_reaches_every_job() {
    let (site, _server) = start();
    site.bash("while read n; do sbatch --parsable -H --wrap true; done >ids <<<$'1\\n2\\n3'").ok();
    assert_eq!(queue(&site), "PENDING\n".repeat(3));
    let shown = site.bash("cat ids | while read id; do scontrol -o show job $id; done");
    assert_eq!(shown.ok().stdout.lines().count(), 3);
    site.bash("while read id; do scancel $id; done <ids").ok();
    assert_eq!(queue(&site), "");
    site.bash("echo show partition | scontrol").prints("PartitionName=main");
}

#[test]
fn the_job_has_the_same_state_and_variables() {
    let (site, _server) = start();
    let state = "umask; ulimit -aS; nice; grep -E 'Sig(Ign|Blk)' /proc/self/status; pwd; env";
    site.executable("job.sh", &format!("#!/bin/bash\n{state}\n"));
    let caller = "umask 077; ulimit -S -n 321 -s 4000 -f 9000 -c 7 -t 500 -u 700 -v 9000000; \
        f() { :; }; export -f f; export TZ=Asia/Tokyo ODD=$'a\\nb'";
    // What names the job or the connection, or is the remote host's by design.
    let differs_anyway = "SLURM_JOB SLURM_TASK_PID SLURM_S SLURM_LAUNCH SLURM_PROC \
        SLURM_PTY SLURM_GTIDS \
        SLURM_MPI SSH_ HOME= USER= LOGNAME= SHELL= MAIL= MOTD_ SHLVL= OLDPWD= _=";
    let facts = |text: String| -> BTreeSet<String> {
        let is_telling =
            |line: &&str| !differs_anyway.split_whitespace().any(|it| line.starts_with(it));
        text.lines().filter(is_telling).map(String::from).collect()
    };
    let batch = ["local", "links"].map(|place| {
        job_output(&site, &format!("{caller}; {place}/sbatch --parsable -w i18v job.sh"))
    });
    let interactive = ["local", "links"].map(|place| {
        site.bash(&format!("{caller}; echo | {place}/srun -Q -w i18v job.sh")).ok().stdout.clone()
    });
    for [local, remote] in [batch, interactive].map(|pair| pair.map(facts)) {
        assert!(local.contains("0077") && local.iter().any(|line| line.ends_with(" 321")));
        assert_eq!(Vec::from_iter(local.symmetric_difference(&remote)), [""; 0]);
    }
    let modes = site.bash("stat -c %a slurm-*.out");
    assert_eq!(modes.ok().stdout, "600\n600\n");
}

#[test]
fn a_query_reads_and_prints_as_it_does_here() {
    let (site, _server) = start();
    let id = site.bash("local/sbatch --parsable -H --wrap true").ok().stdout.clone();
    let query = format!("squeue -h -o %V -j {id}");
    let [local, remote] = ["local", "links"]
        .map(|place| site.bash(&format!("TZ=JST-9 {place}/{query}")).ok().stdout.clone());
    assert_eq!(remote, local);
    assert_ne!(site.bash(&query).stdout, local);
    cancel_all(&site);

    add(&site, "env.'[^A-R]*_GONE' = false");
    let seen = site.run("SREPORT_A=1 SBCAST_A=2 SLURM_GONE=3 links/probe").seen();
    assert_eq!(
        ["SREPORT_A", "SBCAST_A", "SLURM_GONE"].map(|name| seen.var(name)),
        ["1", "2", "(unset)"]
    );
}

#[test]
fn doctor_asks_the_far_controller() {
    let (site, _server) = start();
    add(&site, "submit.constraint = 'intel99'");
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("@/profile.toml:2: no node has the feature intel99");
}

#[test]
fn a_job_ends_with_its_caller() {
    let (site, _server) = start();
    add(&site, "");
    let shared =
        "'-F/dev/null', '-oControlMaster=auto', '-oControlPath=@/master', '-oControlPersist=5'";
    for options in ["'-F/dev/null'", shared] {
        site.write("base.toml", &site.read("base.toml").replace("'-F/dev/null'", options));
        for call in ["srun -Q sleep 600", "salloc -Q sleep 600"] {
            let mut caller = site.command(&format!("links/{call}"));
            let mut caller = caller.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            eventually("the job's start", || queue(&site) == "RUNNING\n");
            site.bash(&format!("kill {}", caller.id())).ok();
            caller.wait().unwrap();
            eventually(&format!("the end of {call} under {options}"), || queue(&site).is_empty());
        }
    }
}

#[test]
fn no_value_is_on_any_command_line() {
    let (site, _server) = start();
    add(&site, "env.OF_PROFILE = 'hidden-2'");
    // The lab's processes are those of both hosts.
    site.script("job.sh", "cat /proc/[0-9]*/cmdline >@/lines; echo $OWN $OF_PROFILE; cat");
    let call = site.feed("OWN=hidden-1 links/srun -Q job.sh", "input\n");
    assert_eq!(call.ok().stdout, "hidden-1 hidden-2\ninput\n");
    let lines = String::from_utf8_lossy(&std::fs::read(site.path("lines")).unwrap()).into_owned();
    assert!(lines.contains("BatchMode") && !lines.contains("hidden-"));
    assert!(site.list(&(lab("LAB_DIR") + "/home")).iter().all(|name| !name.contains("hpcshim")));
}

#[test]
fn many_arguments_and_large_variables_arrive() {
    let (site, _server) = start();
    site.script("job.sh", "echo $# ${#A} ${#B}");
    let large = "export A=$(printf %070000d 0) B=$(printf %070000d 0)";
    let files = "/a/directory/with/input-{1..6000}.dat";
    let expected = "6000 70000 70000\n";
    assert_eq!(job_output(&site, &format!("{large}; sbatch --parsable job.sh {files}")), expected);
    assert_eq!(site.bash(&format!("{large}; echo | srun -Q job.sh {files}")).ok().stdout, expected);
}

#[test]
fn a_script_is_sent_to_a_host_that_shares_no_disk() {
    let (site, _server) = start();
    let home = lab("LAB_DIR") + "/home";
    add(&site, "remote = { script = 'send', cwd = '$~/my runs' }");
    site.script(
        "job.sh",
        "#SBATCH -C intel18 -o out\necho $SLURM_JOB_NAME $SLURMD_NODENAME $PWD $1",
    );
    site.run("links/sbatch job.sh").refuses("the job cannot start in ~/my runs");
    site.bash(&format!("mkdir '{home}/my runs'; sbatch -Q -W job.sh arg")).ok();
    assert_eq!(
        site.read(&format!("{home}/my runs/out")),
        format!("job.sh i18v {home}/my runs arg\n")
    );
    site.bash(&format!("sbatch -Q -W <(cat job.sh) piped; grep -q piped '{home}/my runs/out'"))
        .ok();
    std::fs::remove_dir_all(home + "/my runs").unwrap();
}

#[test]
fn each_shells_login_environment_applies_and_prints_nothing() {
    let (site, _server) = start();
    let home = lab("LAB_DIR") + "/home";
    let files = [".profile", ".zprofile", ".login"].map(|name| format!("{home}/{name}"));
    for file in &files[..2] {
        site.write(file, "echo Welcome; echo warned >&2; export FAR='log in' PATH=@/real:$PATH\n");
    }
    site.write(&files[2], "echo Welcome\nsetenv FAR 'log in'\nsetenv PATH @/real:$PATH\n");
    add(&site, "command.probe.target = 'probe'\nremote.login = true");
    for shell in SHELLS {
        let seen = site.feed(&format!("LOGIN={shell} links/probe"), "input").seen();
        assert_eq!([seen.var("FAR"), seen.one("stdin")], ["log in", "input"], "{shell}");
    }
    let path = site.bash("PATH=$PATH:/own srun -Q printenv PATH").ok().stdout.clone();
    assert!(path.starts_with("@/links:") && path.contains(":/own:@/real"), "{path}");
    files.iter().for_each(|file| std::fs::remove_file(file).unwrap());
    site.write("profile.toml", "include = 'base.toml'\ncommand.probe.target = 'probe'");
    site.run("links/probe").fails(127, "probe was not found");
}
