//! `[remote]`, with a stand-in for ssh. The lab has a real sshd and each login shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::Site;

/// As sshd does, it starts the login shell at home and with an environment of its own.
const SSH: &str = r#"printf '%s\n' "$@" >>@/ssh-args; env >@/ssh-env
while [ "$1" != -- ]; do shift; done
cd @/home
exec env -i HOME=@/far PATH=/usr/bin:/bin LD_LIBRARY_PATH=/far/lib:/far/conda FAR_A=1 \
    /bin/sh -c "$3""#;

fn site(more: &str) -> Site {
    let site = Site::new();
    site.probes("sbatch squeue srun sattach qsub");
    site.script("tools/ssh", SSH);
    std::fs::create_dir(site.path("far")).unwrap();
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
    assert_eq!(values, ["/site/lib:/far/lib", "$(id) \"x\"", "(unset)", "d", "/m:", "@/far"]);
    assert!(!site.read("ssh-env").contains("/site/lib"));
    assert_eq!(site.run("HPCSHIM_BYPASS=1 links/squeue").seen().var("X"), "(unset)");
}

#[test]
fn arguments_input_and_status_pass_byte_for_byte() {
    let site = site("");
    let every_byte: Vec<u8> = (1..=255).collect();
    let args = [&every_byte[..], b"", b"-oProxyCommand=x", b"\\0101\\c", b"{}", b"end\n"];
    let mut command = site.command("links/sattach");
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
    assert_eq!(values(""), ["secret", "two\nlines", "(unset)", "@/far"]);
    assert!(!site.read("ssh-args").contains("secret"));
    assert_eq!(values("--export NONE"), ["(unset)", "(unset)", "(unset)", "@/far"]);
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
    for line in [
        "libraries.preload = { dir = '/a', names = 'b' }",
        "libraries.scope = 'command'",
        "libraries.scope = 'job'",
    ] {
        site.write("profile.toml", &format!("remote.host = 'login1'\n{line}"));
        site.run("links/squeue").refuses("needs a look at the disk").complains("profile.toml:2");
    }
}

#[test]
fn the_variables_that_the_manual_calls_host_bound_stay_here() {
    let manual = include_str!("../../../docs/repair/submit-host.md");
    let list = manual
        .split("keep the remote host's values:")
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

#[test]
fn no_value_is_on_a_command_line_and_nothing_is_left_behind() {
    let site = site("env.SLURM_JWT = 'secret-token'");
    for call in ["srun app", "squeue", "sbatch --wrap x", "sattach 1.0"] {
        let seen = site
            .feed(&format!("SLURM_A=secret-a 'SLURM_f%%=secret f' links/{call}"), "input")
            .seen();
        let values = ["SLURM_JWT", "SLURM_A", "SLURM_f%%"].map(|name| seen.var(name));
        assert_eq!(values, ["secret-token", "secret-a", "secret f"], "{call}");
        assert!(seen.all("env").iter().all(|entry| !entry.starts_with("hpcshim")));
    }
    assert!(!site.read("ssh-args").contains("secret"));
    assert!(site.list("far").is_empty());
}

#[test]
fn a_first_connection_that_fails_ends_the_call() {
    let site = site("");
    site.script("tools/ssh", "echo once >>@/calls; exit 255");
    site.feed("links/srun app", "").fails(255, "could not be left on the remote host");
    assert_eq!(site.read("calls"), "once\n");
}

#[test]
fn a_profiles_ssh_may_be_told_to_take_no_input() {
    let site = site("remote.ssh = ['ssh', '-n']");
    let rest = site.bash("echo mine | { links/srun app >/dev/null; cat; }");
    assert_eq!(rest.ok().stdout, "mine\n");
    assert!(!site.read("ssh-args").contains("-n\n"));
}

#[test]
fn options_of_ssh_that_leave_no_program_mean_ssh_on_the_path() {
    site("remote.ssh = ['-n']").run("links/squeue").exits(0);
}

#[test]
fn ssh_itself_loses_the_libraries_that_the_profile_drops() {
    let site = site("libraries.drop = '*/conda/*'");
    site.run("LD_LIBRARY_PATH=/my/conda/lib:/my/lib links/squeue").ok();
    assert!(site.read("ssh-env").contains("LD_LIBRARY_PATH=/my/lib\n"));
}

#[test]
fn bypass_finds_the_program_on_the_profiles_path_there() {
    let site = site("");
    site.write("profile.toml", "remote.host = 'login1'\nenv.PATH.prepend = '@/real'");
    assert_eq!(site.run("HPCSHIM_BYPASS=1 links/squeue").seen().var("PATH"), "/usr/bin:/bin");
}

#[test]
fn a_script_that_is_sent_keeps_its_name_and_its_bytes() {
    let site = site("remote.script = 'send'\ncommand.qsub.preset = 'pbs'\nsubmit.licenses.clc = 1");
    let script = b"#!/bin/sh\n#SBATCH -L clc:3\n#PBS -l clc=3\n'\\c\0\xff\n\n";
    site.write_bytes("my job", script);
    for (client, rest) in [("sbatch", ""), ("qsub", "-l clc=3 ")] {
        site.script(
            &format!("real/{client}"),
            "for last; do :; done; cat \"$last\" >@/got; echo \"$@\"; exit 7",
        );
        let line = site.run(&format!("links/{client} 'my job'")).exits(7).stdout.clone();
        let path = line.strip_prefix(rest).unwrap().trim_end();
        assert!(
            path.ends_with("/my job") && !std::path::Path::new(path).parent().unwrap().exists()
        );
        assert_eq!(std::fs::read(site.path("got")).unwrap(), script);
    }
    site.run("links/sbatch gone").refuses("cannot read the script gone");
}

#[test]
fn the_layers_add_up_there_too() {
    let site = site("libraries.path = '/site'\nenv.A = 'site'\nremote.ssh = ['ssh', '-x']");
    std::fs::rename(site.path("profile.toml"), site.path("base.toml")).unwrap();
    let group = "include = 'base.toml'\nlibraries.path = '/group'\nenv.'A*' = false
        remote = { host = 'login2', ssh = ['ssh', '-y'] }";
    site.write("profile.toml", group);
    let seen = site.run("links/squeue").seen();
    assert_eq!(seen.var("LD_LIBRARY_PATH"), "/group:/site:/far/lib:/far/conda");
    assert_eq!(seen.var("A"), "(unset)");
    let args = site.read("ssh-args");
    assert!(args.starts_with("-y\n-T\n-oLogLevel=ERROR\n") && args.contains("\n--\nlogin2\n"));
}
