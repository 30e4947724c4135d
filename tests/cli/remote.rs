//! `[remote]`, with a stand-in for ssh. The lab has a real sshd and each login shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::Site;

/// As sshd does, it starts the login shell at home and with an environment of its own.
const SSH: &str = r#"printf '%s\n' "$@" >@/ssh-args; env >@/ssh-env
while [ "$1" != -- ]; do shift; done
cd @/home
exec env -i HOME=/far PATH=/usr/bin:/bin LD_LIBRARY_PATH=/far/lib:/far/conda FAR_A=1 \
    /bin/sh -c "$3""#;

fn site(more: &str) -> Site {
    let site = Site::new();
    site.probes("sbatch squeue srun qsub");
    site.script("tools/ssh", SSH);
    site.install(&format!("preset = 'slurm'\nbin = '@/real'\nremote.host = 'login1'\n{more}"));
    site
}

#[test]
fn the_profile_applies_there_and_not_to_ssh() {
    let site = site(
        "libraries = { path = '/site/lib', drop = '*/conda' }\n\
            env = { X = '$$(id) \"x\"', 'FAR_*' = false, D.default = 'd', MANPATH.prepend = '/m' }",
    );
    assert!(site.list("links").contains(&"sacctmgr".into()));
    let seen = site.run("links/squeue").seen();
    let values =
        ["LD_LIBRARY_PATH", "X", "FAR_A", "D", "MANPATH", "HOME"].map(|name| seen.var(name));
    assert_eq!(values, ["/site/lib:/far/lib", "$(id) \"x\"", "(unset)", "d", "/m:", "/far"]);
    assert!(!site.read("ssh-env").contains("/site/lib"));
    assert_eq!(site.run("HPCSHIM_BYPASS=1 links/squeue").seen().var("X"), "(unset)");
}

#[test]
fn arguments_input_and_status_pass_byte_for_byte() {
    let site = site("");
    let every_byte: Vec<u8> = (1..=255).collect();
    let args = [&every_byte[..], b"", b"-oProxyCommand=x", b"\\0101\\c", b"{}", b"end\n"];
    let mut command = site.command("links/squeue");
    let seen = site.finish(command.args(args.map(OsStr::from_bytes)), Some(&every_byte)).seen();
    assert_eq!(seen.bytes("arg")[1..], args);
    assert_eq!(seen.bytes("stdin"), [&every_byte]);
    site.script("real/squeue", "exit 42");
    site.run("links/squeue").exits(42);
    site.run("links/sinfo").fails(127, "sinfo was not found on login1");
}

#[test]
fn a_job_gets_its_variables_by_stdin_and_its_rules() {
    let site = site("submit.constraint = 's'");
    let script = "#!/bin/sh\n#SBATCH -C a\n";
    let submit = |options: &str| {
        site.feed(&format!("A=secret 'B=two\nlines' SSH_TTY=x links/sbatch {options}"), script)
            .seen()
    };
    let values =
        |options: &str| ["A", "B", "SSH_TTY", "HOME"].map(|name| submit(options).var(name));
    assert_eq!(values(""), ["secret", "two\nlines", "(unset)", "/far"]);
    assert!(!site.read("ssh-args").contains("secret"));
    assert_eq!(values("--export NONE"), ["(unset)", "(unset)", "(unset)", "/far"]);
    assert_eq!(values("--export A,HOME"), ["secret", "(unset)", "(unset)", "@/home"]);
    let seen = submit("");
    assert_eq!([seen.args(), seen.one("stdin")], ["--constraint=a&s", script]);
    assert_eq!(seen.one("cwd") + "/", site.fill("@/"));
}

#[test]
fn qsub_sends_what_its_options_name() {
    let site = site("command.qsub.preset = 'pbs'");
    let values = |options: &str| {
        let seen = site.feed(&format!("A=a B=b links/qsub {options}"), "true\n").seen();
        seen.var("A") + &seen.var("B")
    };
    assert_eq!([values(""), values("-v A"), values("-V")], ["(unset)(unset)", "a(unset)", "ab"]);
}

#[test]
fn only_a_job_needs_its_directory() {
    let site = site("remote.cwd = '/scratch/none/${USER:-me}'");
    site.run("links/sbatch --wrap x").refuses("the job cannot start in /scratch/none/me");
    site.run("links/srun app").refuses("the job cannot start in");
    assert_eq!(site.run("links/squeue").seen().one("cwd"), "@/home");
}

#[test]
fn what_needs_the_far_disk_is_refused() {
    let site = site("libraries.preload = '/far/gone.so'");
    site.run("links/squeue").refuses("cannot preload /far/gone.so on login1");
    for line in ["libraries.preload = { dir = '/a', names = 'b' }", "libraries.scope = 'command'"] {
        site.write("profile.toml", &format!("remote.host = 'login1'\n{line}"));
        site.run("links/squeue").refuses("needs a look at the disk").complains("profile.toml:2");
    }
}

#[test]
fn the_variables_that_the_manual_calls_host_bound_stay_here() {
    let manual = include_str!("../../docs/submit-host.md");
    let list = manual
        .split("keep the far host's values:")
        .nth(1)
        .unwrap()
        .split("The shell's own")
        .next()
        .unwrap();
    let variables: Vec<String> =
        list.split('`').skip(1).step_by(2).map(|name| name.replace('*', "X") + "=near").collect();
    assert!(variables.len() > 15);
    let seen =
        site("").run(&format!("{} OTHER=near links/sbatch --wrap x", variables.join(" "))).seen();
    let arrived: Vec<String> =
        seen.all("env").into_iter().filter(|entry| entry.ends_with("=near")).collect();
    assert_eq!(arrived, ["OTHER=near"]);
}

#[test]
fn a_forwarded_variable_goes_along_under_any_launcher() {
    let site = site("forward = ['A', 'DISPLAY']\ncommand.mpirun_rsh.target = 'srun'");
    for call in ["sbatch --wrap x", "srun app", "mpirun_rsh -np 1 host app"] {
        let seen = site.run(&format!("A=1 DISPLAY=:1 links/{call}")).seen();
        assert_eq!(["A", "DISPLAY"].map(|name| seen.var(name)), ["1", ":1"], "{call}");
    }
}
