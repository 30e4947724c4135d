//! `replay`: logged calls under another profile.

use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::Site;

const BASE: &str = "bin = '@/real'\npreset = 'slurm'\n";

fn logging(more: &str) -> Site {
    Site::linked(
        "sbatch srun salloc squeue",
        &format!("preset = 'slurm'\nlog.file = '@/calls'\n{more}"),
    )
}

/// The numbers of refused, allowed, changed, same and unknown calls.
#[track_caller]
fn counts(site: &Site, profile: &str) -> [u64; 5] {
    site.write("new.toml", &format!("{BASE}{profile}"));
    let replay = site.run("hpcshim replay --json -p new.toml calls");
    let json = replay.json();
    let counts = ["refused", "allowed", "changed", "same", "unknown"]
        .map(|field| json[field].as_u64().unwrap());
    replay.exits((counts[0] > 0).into());
    assert_eq!(json["calls"], counts.iter().sum::<u64>());
    counts
}

#[test]
fn a_new_rule_meets_calls_whose_scripts_are_gone() {
    let old = format!(
        "submit.defaults.time = 5\nsubmit.constraint = 'c'\n{}",
        rules("when = { qos = 'bad' }; refuse = 'no'")
    );
    let site = logging(&old);
    site.write("job.sh", "#!/bin/sh\n#SBATCH -p gpu -t 2-0\nsecret command\n");
    site.run("links/sbatch job.sh").ok();
    std::fs::remove_file(site.path("job.sh")).unwrap();
    site.feed("links/sbatch", "#!/bin/sh\n#SBATCH -p gpu --gres=gpu:1 --export=A=secret\n").ok();
    site.run("SALLOC_PARTITION=gpu links/salloc").ok();
    site.run("links/salloc -q bad").exits(125);
    site.run("SLURM_JOB_ID=1 links/srun -p gpu app").ok();
    site.run("links/squeue -p gpu").ok();
    assert!(!site.read("calls").contains("secret"));

    let with = |rule: &str| format!("{old}{}", rules(rule));
    let cases = [
        (old.clone(), [0, 0, 0, 6, 0]),
        (with("when = { queue = 'gpu', gpus = false }; refuse = 'no'"), [2, 0, 0, 4, 0]),
        (with("when = { time = '> 1d' }; submit.set.time = '1d'"), [0, 0, 1, 5, 0]),
        (with("when = { gpus = true }; env.A = 1"), [0, 0, 1, 5, 0]),
        (with("when = { command = 'squeue' }; args = '--me'"), [0, 0, 1, 5, 0]),
        (with("when = { gpus = true }; warn = 'w'"), [0, 0, 0, 6, 0]),
        (with("when = { option.export = '*A=*' }; refuse = 'no'"), [0, 0, 0, 5, 1]),
        (with("when = { interactive = true, env.DISPLAY = true }; refuse = 'no'"), [0, 0, 0, 5, 1]),
        (with("when = { gpus = true }; submit.defaults.account = '${PROJECT:-}'"), [0, 0, 0, 5, 1]),
        (old.replace("bad", "worse"), [0, 1, 0, 5, 0]),
        (old.replace("time = 5", "time = 6"), [0, 0, 2, 4, 0]),
        (old.replace("'c'", "'d'"), [0, 0, 3, 3, 0]),
        (format!("command.squeue.refuse = 'no'\n{old}"), [1, 0, 0, 5, 0]),
    ];
    for (profile, expected) in cases {
        assert_eq!(counts(&site, &profile), expected, "{profile}");
    }
}

#[test]
fn the_callers_facts_come_from_the_line() {
    let site = logging(&rules("when = { env.GIVEN = true }"));
    site.run("GIVEN=secret links/salloc").ok();
    let mut line: Value = serde_json::from_str(&site.read("calls")).unwrap();
    for (field, value) in [
        ("user", json!("ana")),
        ("groups", json!(["chem"])),
        ("host", json!("far")),
        ("cwd", json!("/w")),
        ("terminal", json!(true)),
    ] {
        line[field] = value;
    }
    site.write("calls", &line.to_string());
    let tests = "user = 'ana', group = 'chem', host = 'far', cwd = '/w', workdir = '/w', \
        terminal = true, env.GIVEN = true";
    assert_eq!(
        counts(&site, &rules(&format!("when = {{ {tests} }}; refuse = 'no'"))),
        [1, 0, 0, 0, 0]
    );
    assert_eq!(
        counts(
            &site,
            &rules("submit.defaults.account = '$USER' | when = { account = 'ana' }; refuse = 'no'")
        ),
        [1, 0, 0, 0, 0]
    );

    site.script("hook", "cat >question; exit 1");
    assert_eq!(counts(&site, &rules("hook = './hook'")), [1, 0, 0, 0, 0]);
    let question: Value = serde_json::from_str(&site.read("question")).unwrap();
    assert_eq!(
        json!(["user", "cwd", "script", "dry_run"].map(|field| &question[field])),
        json!(["ana", "/w", null, true])
    );
}

#[test]
fn a_conflict_is_a_refusal() {
    let site = logging("");
    site.feed("links/sbatch", "#!/bin/sh\n#SBATCH -C a*2\n").ok();
    site.feed("links/sbatch", "#!/bin/sh\n#SBATCH --mem-per-cpu=1\n").ok();
    assert_eq!(counts(&site, "submit.constraint = 'c'"), [1, 0, 1, 0, 0]);
    assert_eq!(counts(&site, "submit.set.mem = 1"), [1, 0, 1, 0, 0]);
}

#[test]
fn a_line_of_the_first_release_says_what_it_can() {
    let site = logging("");
    let line = |command: &str, args: &str, added: &str| {
        let words = |text: &str| json!(text.split_whitespace().collect::<Vec<_>>());
        let line = json!({
            "time": "2026-01-01T00:00:00.000Z", "uid": 0, "pid": 1, "host": "h", "cwd": "/",
            "command": command,
            "args": words(args), "args_after": words(&format!("{args} {added}")), "refusal": null,
        });
        format!("{line}\n")
    };
    let gpu = rules("when = { queue = 'gpu' }; refuse = 'no'");
    let cases = [
        (line("sbatch", "-p gpu job.sh", ""), &gpu[..], [1, 0, 0, 0, 0]),
        (line("sbatch", "-p cpu job.sh", ""), &gpu, [0, 0, 0, 1, 0]),
        (line("sbatch", "job.sh", ""), &gpu, [0, 0, 0, 0, 1]),
        (line("sbatch", "--wrap x", ""), &gpu, [0, 0, 0, 1, 0]),
        (line("srun", "-p gpu app", ""), &gpu, [0, 0, 0, 0, 1]),
        (line("squeue", "-p gpu", ""), &gpu, [0, 0, 0, 1, 0]),
        (line("salloc", "", "--time=5"), "submit.defaults.time = 5", [0, 0, 0, 1, 0]),
        (line("salloc", "", "--time=5"), "submit.defaults.time = 6", [0, 0, 1, 0, 0]),
        (line("sbatch", "job.sh", ""), "submit.defaults.time = 6", [0, 0, 0, 0, 1]),
        (
            line("squeue", "", ""),
            &rules("when = { user = 'root' }; refuse = 'no'"),
            [1, 0, 0, 0, 0],
        ),
        (
            line("squeue", "", ""),
            &rules("when = { group = 'root' }; refuse = 'no'"),
            [0, 0, 0, 0, 1],
        ),
    ];
    for (line, profile, expected) in cases {
        site.write("calls", &line);
        assert_eq!(counts(&site, profile), expected, "{line}{profile}");
    }
}

#[test]
fn a_line_of_the_second_release_meets_the_same_conflicts_as_a_call() {
    let site = logging("");
    // Such a line has only the winning options, and hides the whole list of `--export`.
    let line = |args: &str, added: &str, option: [&str; 3]| {
        let words = |text: &str| json!(text.split_whitespace().collect::<Vec<_>>());
        json!({
            "time": "2026-12-01T00:00:00.000Z", "uid": 0, "pid": 1, "host": "h", "cwd": "/",
            "command": "sbatch", "args": words(args), "refusal": null,
            "args_after": words(&format!("{added} {args}")),
            "user": "root", "home": "/root", "gids": [0], "groups": ["root"], "terminal": false,
            "env": {}, "submits": true, "rules": [], "changes": [],
            "request": { "scheduler": "Slurm", "interactive": false, "components": [[option]] },
        })
    };
    let alternatives = line("job.sh", "", ["--licenses", "clc:3|other", "file"]);
    let enough = line("-L clc:3 job.sh", "", ["--licenses", "clc:3", "argument"]);
    let nothing = line("--export=NIL job.sh", "", ["--export", "...", "argument"]);
    let forwarded = line("job.sh", "--export=F,A=...", ["--export", "...", "file"]);
    let plain = line("job.sh", "", ["--time", "5", "file"]);
    let (licence, forward) = ("submit.licenses.clc = 2", "forward = 'F'\nenv.F = 1");
    for (line, profile, expected) in [
        (&alternatives, licence, [1, 0, 0, 0, 0]),
        (&enough, licence, [0, 0, 0, 1, 0]),
        (&enough, "submit.licenses.clc = 4", [0, 0, 1, 0, 0]),
        (&nothing, forward, [1, 0, 0, 0, 0]),
        (&nothing, "forward = 'F'", [0, 0, 0, 0, 1]),
        (&plain, "submit.set.name = 'no--export'", [0, 0, 1, 0, 0]),
        (&forwarded, forward, [0, 0, 0, 1, 0]),
        (&forwarded, "command.sbatch.args = '--export=NONE'", [0, 0, 1, 0, 0]),
    ] {
        site.write("calls", &line.to_string());
        assert_eq!(counts(&site, profile), expected, "{line}\n{profile}");
    }
}

#[test]
fn the_report_has_each_rule_and_skips_what_is_damaged() {
    let site = logging("");
    site.run("links/salloc -q 'a b\x1b'").ok();
    let line = site.read("calls");
    let other_user = line.replace("\"uid\":", "\"uid\":7,\"was\":");
    let log = format!(
        "\u{feff}{line}\n{}\nDec  1 h hpcshim[1]: {other_user}\0\0\n[]\n{}",
        &line[..40],
        line.replace('\n', "\r\n")
    );
    site.write("calls", &log);
    site.write(
        "new.toml",
        &format!("{BASE}{}", rules("when = { qos = 'a*' }; refuse = 'no' | warn = 'w'")),
    );
    let report = site.run("hpcshim replay -p new.toml calls");
    report
        .exits(1)
        .prints("@/new.toml:3  3 calls by 2 users: 3 newly refused\n")
        .prints(": salloc -q 'a b\\u{1b}'\n");
    report
        .prints("@/new.toml:6  no call\n")
        .prints("3 calls: 3 newly refused, 0 newly allowed")
        .prints("Skipped 3 damaged lines.");

    let json = site.feed("hpcshim replay --json -p new.toml - calls", &line).json();
    assert_eq!(
        json!([
            json["calls"],
            json["damaged"],
            json["rules"][0]["line"],
            json["rules"][0]["users"]
        ]),
        json!([4, 3, 3, 2])
    );
    site.run("hpcshim replay -p new.toml calls missing").fails(1, "cannot read the log missing");
}

#[test]
fn a_log_may_be_compressed_but_not_cut_short() {
    let site = logging("");
    site.run("links/salloc").ok();
    site.write("new.toml", BASE);
    site.bash("PATH=/usr/bin:/bin; gzip <calls >one; cat one one >two; head -c -9 two >cut").ok();
    site.run("hpcshim replay -p new.toml calls two").ok().prints("3 calls");
    let two = std::fs::read(site.path("two")).unwrap();
    site.feed("hpcshim replay -p new.toml -", two).ok().prints("2 calls");
    site.run("hpcshim replay -p new.toml calls cut").fails(1, "cut is cut short or damaged");
    site.feed("hpcshim replay -p new.toml -", b"\xfd7zXZ\0").fails(1, "xzcat");
}

#[test]
fn a_replay_of_no_call_fails() {
    let site = logging("");
    site.run("links/salloc").ok();
    site.write("new.toml", BASE);
    site.write("other", "JobID|User\n1|ana\n");
    site.write("empty", "\n");
    let replay = |files: &str| site.run(&format!("hpcshim replay -p new.toml {files}"));
    replay("calls other").exits(0).complains("warning: other has lines, but no call");
    replay("calls empty").ok();
    replay("other").exits(1).complains("there is no call to replay").complains("--sacct");
    replay("empty").exits(1).complains("there is no call to replay");
}

#[test]
fn each_rule_says_what_it_would_refuse_by_itself() {
    let site = logging("");
    for options in ["-N4 -t 2-0", "-N4", "-t 2-0", "-q x"] {
        site.run(&format!("links/salloc {options}")).ok();
    }
    let policy = rules(
        "when.nodes = '> 2'; refuse = 'no' | name = 'short'; when.time = '> 1d'; refuse = 'no' | \
        name = 'trial'; dry_run = true; refuse = 'no' | \
        when.cwd = '$UNLOGGED/*'; refuse = 'no'",
    );
    // The last rule is unknown only for the call that no other rule refuses.
    assert_eq!(counts(&site, &policy), [3, 0, 0, 0, 1]);
    let policy = &policy[..policy.rfind("[[rule]]").unwrap()];
    assert_eq!(counts(&site, policy), [3, 0, 0, 1, 0]);
    site.run("hpcshim replay -p new.toml calls")
        .prints("(short)   1 call by 1 user: 1 newly refused; by itself it would refuse 2\n")
        .prints("(trial)  1 call by 1 user; without dry_run it would refuse 4\n");
    let json = site.run("hpcshim replay --json -p new.toml calls").json();
    let row = |it: &Value| json!([it["name"], it["calls"], it["refused"], it["would_refuse"]]);
    assert_eq!(
        json["rules"].as_array().unwrap().iter().map(row).collect::<Value>(),
        json!([[null, 2, 2, 2], ["short", 1, 1, 2], ["trial", 1, 0, 4]])
    );
}

#[test]
fn the_report_is_the_same_on_one_core_and_on_all() {
    let site = logging("");
    site.run("links/salloc -N 1").ok();
    let mut line: Value = serde_json::from_str(&site.read("calls")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let vary = |number: usize| {
        line["time"] = json!(number.to_string());
        line["uid"] = json!(random.u32(..500));
        line["args"][1] = json!(random.u32(1..200).to_string());
        // These give more rows than the report has room for.
        line["refusal"] = json!(random.bool().then(|| format!("old:{}: no", random.u32(..300))));
        line["refusal_kind"] = json!("rule");
        format!("{line}\n")
    };
    site.write("calls", &(0..2000).map(vary).collect::<String>());
    let policy = "when.nodes = 77; refuse = 'no' | when.nodes = '> 190'; submit.set.qos = 'big'";
    site.write("new.toml", &format!("{BASE}{}", rules(policy)));
    let replay = "hpcshim replay --json -p new.toml calls";
    let core = nix::sched::sched_getcpu().unwrap();
    let alone = site.run(&format!("/usr/bin/taskset -c {core} tools/{replay}")).json();
    assert_eq!(alone["calls"], 2000);
    assert_eq!(alone["others"][100]["place"], "elsewhere");
    for _ in 0..3 {
        assert_eq!(site.run(replay).json(), alone);
    }
}

#[test]
fn a_repeated_call_is_counted_each_time_and_for_its_own_user() {
    let site = Site::linked("salloc", "preset = 'slurm'\nlog.file = '@/calls'");
    site.run("links/salloc -N2").ok();
    let line: Value = serde_json::from_str(&site.read("calls")).unwrap();
    let (text, uid) = (site.read("calls"), format!("\"uid\":{},", line["uid"]));
    let pid = format!("\"pid\":{},", line["pid"]);
    let others =
        [(&uid[..], "\"uid\":77777,"), (&pid, "\"pid\":1,"), (&pid, "\"pid\":x,"), ("-N2", "-N1")];
    site.write("many", &(text.clone() + &others.map(|(old, new)| text.replace(old, new)).concat()));
    site.write("new.toml", "preset = 'slurm'\nrule = [{ when.nodes = 2, refuse = 'No.' }]");
    let report = site.run("hpcshim replay --json -p new.toml many").json();
    let counts =
        [&report["refused"], &report["same"], &report["damaged"], &report["rules"][0]["users"]];
    assert_eq!(counts, [3, 1, 1, 2]);
}
