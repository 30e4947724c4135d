//! A rule's hook: what it is told, what it may answer, and how it may misbehave.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::{ODD_CALLER, Seen, Site, binary};

const LOG: &str = "log.file = '@/calls'";

fn site(hook: &str, more: &str) -> Site {
    let text = rules(&format!("hook = {{ run = ['./hook', 'its arg'], timeout = '2s' }}{more}"));
    let site = Site::linked(
        "sbatch salloc squeue",
        &format!("preset = 'slurm'\n{LOG}\nenv.SITE = 1\n{text}"),
    );
    site.script("hook", hook);
    site
}

#[test]
fn it_gets_the_call_as_json_and_nothing_else_of_the_users() {
    let site = site("cat >question; echo \"$# $1\" >args", "");
    let script = "#!/bin/sh\n#SBATCH -t 5 -J '$(x)\"'\n#SBATCH hetjob\n#SBATCH -G2\nrun \u{e9}\n";
    assert_eq!(site.feed("links/sbatch -A a", script).seen().one("stdin"), script);
    let question: Value = serde_json::from_str(&site.read("question")).unwrap();
    let found = json!(["command", "args", "script", "dry_run"].map(|field| &question[field]));
    assert_eq!(found, json!(["sbatch", ["-A", "a"], script, false]));
    assert_eq!(
        [&question["job"]["name"], &question["components"][1]["time"]],
        [&json!("$(x)\""), &json!(300)]
    );
    assert_eq!(
        (site.read("args").as_str(), question["cwd"].is_string(), question["user"].is_string()),
        ("1 its arg\n", true, true)
    );

    site.run("hpcshim explain -p links salloc").ok();
    assert!(
        site.read("question").contains("\"dry_run\":true,")
            && site.read("question").contains("\"script\":null")
    );
    std::fs::remove_file(site.path("question")).unwrap();
    for call in [
        "links/squeue",
        "links/sbatch --help",
        "HPCSHIM_BYPASS=1 links/salloc",
        "hpcshim doctor -p links",
    ] {
        site.run(call).exits(0);
        assert!(!site.path("question").exists(), "{call}");
    }
}

#[test]
fn it_gets_all_of_a_long_script_however_that_is_given() {
    let site = site("cat >question", "");
    let script = format!("#!/bin/sh\n{}", "run this\n".repeat(20_000));
    site.write("job.sh", &script);
    for call in ["links/sbatch job.sh", "links/sbatch <job.sh", "cat job.sh | links/sbatch"] {
        let seen = site.bash(call).seen();
        let question: Value = serde_json::from_str(&site.read("question")).unwrap();
        assert!(question["script"] == script, "{call}");
        assert!(call.ends_with(" job.sh") || seen.one("stdin") == script, "{call}");
    }
}

#[test]
fn its_output_is_a_layer_in_which_nothing_is_expanded() {
    let output = "submit.set.comment = \"~/$HOME\"\nwarn = \"w\"\nenv.A = \"${B\"";
    let site = site(
        &format!("echo '{output}'; echo note >&2"),
        " | when = { option.comment = '~*' }; args = '-H'",
    );
    let call = site.run("links/salloc");
    assert_eq!(call.exits(0).stderr, "note\nhpcshim: warning: w\n");
    let seen = Seen::new(&call.bytes, "@/");
    assert_eq!((seen.args(), seen.var("A")), ("-H --comment=~/$HOME".into(), "${B".into()));

    site.script("hook", "echo 'stop = true'");
    assert_eq!(site.run("links/salloc --comment=~").seen().args(), "--comment=~");
    for (output, cause) in [
        ("refuse = \"over\"", "salloc is refused: over"),
        ("hello", "not valid TOML"),
        ("target = \"sh\"", "unknown key `target`"),
    ] {
        site.script("hook", &format!("echo '{output}'"));
        site.run("links/salloc")
            .exits(125)
            .complains(cause)
            .complains("profile.toml:6 (the hook's output): ");
    }
}

/// Waits for the process whose ID is in the file `child`. One that nobody has reaped yet has ended
/// too.
fn assert_child_ends(site: &Site) {
    let wait = "while read -r _ _ state _ </proc/$(<child)/stat && [ $state != Z ]; \
        do sleep 0.05; done 2>/dev/null";
    site.bash(&format!("SECONDS=0; {wait}; [ $SECONDS -lt 50 ]")).exits(0);
}

#[test]
fn a_signal_ends_the_call_and_leaves_nothing_of_the_hook() {
    let site = site("", "");
    site.write("profile.toml", &site.read("profile.toml").replace("'2s'", "'90s'"));
    std::fs::create_dir(site.path("tmp")).unwrap();
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        for call in ["links/salloc", "TMPDIR=@/tmp hpcshim run -p profile.toml salloc"] {
            let kill = format!("kill -{} $PPID", signal as i32);
            site.script("hook", &format!("sleep 100 & echo $! >child; {kill}; wait"));
            // A background job of a shell, as this test may be, ignores SIGINT.
            let outcome = site.run(&format!(
                "/usr/bin/env --default-signal {}",
                call.replace("hpcshim ", &format!("{} ", binary().display()))
            ));
            assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(signal as i32), ""));
            assert_child_ends(&site);
            assert_eq!(site.list("tmp"), [""; 0]);
        }
    }
}

#[test]
fn a_signal_that_the_caller_ignores_does_not_disturb_it() {
    let site = site("kill -HUP $PPID; sleep 0.2", "");
    site.run("/usr/bin/env --ignore-signal=HUP links/salloc").seen();
}

#[test]
fn it_starts_with_no_signal_blocked() {
    let site = site("exec /bin/grep SigBlk /proc/self/status >blocked", "");
    site.run("links/salloc").seen();
    assert_eq!(site.read("blocked"), "SigBlk:\t0000000000000000\n");
}

#[test]
fn its_standard_error_cannot_control_the_terminal() {
    let site = site("printf 'a\\033]0;title\\007\\nb\\r\\n' >&2", "");
    assert_eq!(site.run("links/salloc").exits(0).stderr, "a\\u{1b}]0;title\\u{7}\nb\n");
}

#[test]
fn each_kind_of_failure_is_a_refusal_that_says_so() {
    let site = site("", "");
    for (hook, message) in [
        (
            "echo 'Over budget.' >&2; echo secret >&2; exit 3",
            "salloc is refused: Over budget.\nsecret\n",
        ),
        ("exit 1", "ended with status 1"),
        ("kill -9 $$", "was killed by signal 9"),
        ("echo $$ >child; exec sleep 100", "did not end within 2s"),
        ("echo $$ >child; exec cat /dev/zero", "printed more than 64 KiB"),
        ("sleep 100 & echo $! >child", "left a process behind"),
        ("sleep 100 >/dev/null 2>&1 & echo $! >child", "left a process behind"),
    ] {
        site.script("hook", hook);
        assert_eq!(site.run("links/salloc").exits(125).complains(message).stdout, "");
        if hook.contains("child") {
            assert_child_ends(&site);
        }
    }
    assert!(!site.read("calls").contains("secret"));
    site.chmod("hook", 0o777);
    site.run("links/salloc").refuses("writable by anyone");
    site.chmod("hook", 0o644);
    site.run("links/salloc").refuses("the hook cannot be run");
}

#[test]
fn the_real_program_cannot_tell_that_it_ran() {
    let site = site("read -r line && echo \"$line\" >question; true | true", "");
    site.write("profile.toml", &site.read("profile.toml").replace("env.SITE = 1", ""));
    let [direct, wrapped] = ["real", "links"].map(|place| {
        site.run(&format!("{} {place}/salloc salloc", ODD_CALLER.display())).ok();
        Seen::new(&std::fs::read(site.path("report")).unwrap(), &site.fill("@/"))
    });
    assert!(site.path("question").exists());
    assert_eq!(wrapped.without(&["pid", "arg"]), direct.without(&["pid", "arg"]));
    assert_eq!(
        site.feed("links/salloc", "the user's input").seen().one("stdin"),
        "the user's input"
    );
}

#[test]
fn it_reaches_the_profiles_commands_without_rules_or_a_log() {
    let site = site(
        "PROBE_OUT=inner squeue && PROBE_OUT=submitted salloc",
        " | when = { command = 'squeue' }; refuse = 'no'",
    );
    std::fs::create_dir(site.path("tmp")).unwrap();
    for call in ["links/salloc", "TMPDIR=@/tmp hpcshim run -p profile.toml salloc"] {
        site.run(call).ok();
        let inner = Seen::new(&std::fs::read(site.path("inner")).unwrap(), "@/");
        assert_eq!([inner.var("SITE"), inner.var("HPCSHIM_IN_HOOK")], ["1", "(unset)"]);
        std::fs::remove_file(site.path("inner")).unwrap();
    }
    assert_eq!((site.read("calls").lines().count(), site.list("tmp").len()), (2, 0));
}
