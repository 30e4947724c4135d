//! `[log]`.

use std::os::unix::net::UnixDatagram;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Site, must};

fn site(log: &str) -> Site {
    let rules = "submit.constraint = 's'\nforward = 'TOKEN'\ncommand.mpirun.preset = 'mpich'";
    Site::linked("sbatch squeue mpirun", &format!("preset = 'slurm'\nlog = {{ {log} }}\n{rules}"))
}

fn lines(site: &Site) -> Vec<Value> {
    site.read("home/state/calls").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_line_has_the_call_before_and_after_and_any_refusal() {
    let site = site("file = '~/state/calls'");
    let call = site.run("links/sbatch --wrap 'a\n\"b'");
    call.ok();
    site.run("links/sbatch -C a*2 --wrap x").exits(125);
    let [mut first, second] = <[Value; 2]>::try_from(lines(&site)).unwrap();
    let age = humantime::parse_rfc3339(first["time"].take().as_str().unwrap()).unwrap().elapsed();
    assert!(age.unwrap().as_secs() < 3600);
    let expected = json!({
        "time": null,
        "uid": nix::unistd::getuid().as_raw(),
        "pid": call.pid,
        "host": nix::unistd::gethostname().unwrap().to_str(),
        "cwd": site.fill("@/").trim_end_matches('/'),
        "command": "sbatch",
        "args": ["--wrap", "a\n\"b"],
        "args_after": ["--wrap", "a\n\"b", "--constraint=s"],
        "refusal": null,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(first[field], *value, "{field}");
    }
    let id = |option| must(Command::new("id").arg(option)).trim().to_owned();
    assert_eq!([&first["user"], &first["groups"][0]], [&id("-un"), &id("-gn")]);
    assert_eq!([&first["profile"], &first["program"]], ["@/profile.toml", "@/real/sbatch"]);
    assert_eq!(first["job"]["option"], json!({ "wrap": "..." }));
    assert!(
        second["args_after"].is_null()
            && second["refusal"].as_str().unwrap().contains("cannot both be met")
    );
}

#[test]
fn forwarded_values_stay_out() {
    let site = site("file = '~/state/calls'");
    for call in ["mpirun app", "mpirun -genv OWN secret app", "sbatch --export=A=secret,B --wrap x"]
    {
        assert!(site.run(&format!("TOKEN=secret links/{call}")).seen().args().contains("secret"));
    }
    assert_eq!(lines(&site)[0]["args_after"], json!(["-genv", "TOKEN", "...", "app"]));
    assert!(!site.read("home/state/calls").contains("secret"));
}

#[test]
fn values_stay_out_in_any_spelling_behind_any_target_and_of_a_refused_call() {
    let profile = "preset = 'mpich'
        log.file = '~/state/calls'
        [command]
        submit = { target = '${SB:-sbatch}' }
        lost = { target = '${GONE:-/bin/true}' }
        closed = { target = '${SB:-sbatch}', refuse = 'no' }
        qsub = { preset = 'gridengine', submit.licenses.clc = 1 }";
    let site = Site::linked("mpiexec sbatch qsub", profile);
    site.write("profile.toml", &site.read("profile.toml").replace("${GONE:-/bin/true}", "$GONE"));
    for (call, status, logged) in [
        ("mpiexec -genv=A secret app", 0, "-genv=A ... app"),
        ("submit --export=A=secret --wrap x", 0, "--export=A=... --wrap x"),
        ("closed --export A=secret", 125, "--export A=..."),
        ("lost -x A=secret -genv B secret", 125, "-x A=... -genv B ..."),
        ("qsub -vA=secret job", 125, "-vA=... job"),
    ] {
        site.run(&format!("links/{call}")).exits(status);
        let line = lines(&site).pop().unwrap();
        assert_eq!(line["args"], json!(logged.split(' ').collect::<Vec<_>>()));
    }
    assert!(!site.read("home/state/calls").contains("secret"));
}

#[test]
fn lines_of_simultaneous_calls_stay_whole() {
    let site = site("file = '~/state/calls'");
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                (0..10).for_each(|_| _ = site.run_with("links/squeue", &["x".repeat(20_000)]).ok())
            });
        }
    });
    assert_eq!(lines(&site).len(), 160);
}

#[test]
fn syslog_gets_the_same_line() {
    let site = site("syslog = '@/socket'");
    let daemon = UnixDatagram::bind(site.path("socket")).unwrap();
    daemon.set_nonblocking(true).unwrap();
    let pid = site.run("links/squeue").ok().pid;
    let mut message = [0; 4096];
    let length = daemon.recv(&mut message).unwrap();
    let line = message[..length].strip_prefix(format!("<14>hpcshim[{pid}]: ").as_bytes()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(line).unwrap()["command"], "squeue");

    // A daemon that has stopped reading must not hold a call up.
    site.bash("for i in {1..600}; do links/squeue >/dev/null || exit; done").ok();
}

#[test]
fn a_log_that_fails_loses_the_line_silently_and_doctor_says_so() {
    for (log, limit, cause) in [
        ("file = '/dev/full'", "", "No space left"),
        ("file = '@/locked/calls'", "", "Permission denied"),
        ("file = '@/long'", "ulimit -f 100;", "ulimit -f"),
        ("file = '@/fifo'", "", "nothing reads from it"),
        ("file = '$NOT_SET/calls'", "", "NOT_SET is not set"),
        ("syslog = '@/no-socket'", "", "cannot log to @/no-socket"),
    ] {
        let mut site = site(log);
        site.write("long", &"x".repeat(102_390));
        site.write("locked/other", "");
        site.run("mkfifo fifo").ok();
        site.drop_root();
        site.chmod("locked", 0o555);
        site.bash(&format!("{limit} links/squeue")).ok().prints("pid");
        assert_eq!(site.read("long").len(), 102_390);
        site.bash(&format!("{limit} hpcshim doctor -p links")).exits(1).prints(cause);
        site.chmod("locked", 0o755);
    }
}
