//! A rule's `name` and `dry_run`, and a warning that needs a terminal.

use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::{Seen, Site};

fn site(text: &str) -> Site {
    let profile = format!("preset = 'slurm'\nlog.file = '@/calls'\n{}", rules(text));
    Site::linked("salloc squeue", &profile)
}

fn logged_rules(site: &Site) -> Value {
    let log = site.read("calls");
    serde_json::from_str::<Value>(log.lines().last().unwrap()).unwrap()["rules"].take()
}

#[test]
fn a_name_is_in_messages_and_in_the_log() {
    let site = site("name = 'hint'; warn = 'Mind.' | name = 'cap'; when.nodes = 2; refuse = 'No.'");
    assert_eq!(site.run("links/salloc").stderr, "hpcshim: warning: Mind. (rule hint)\n");
    site.run("links/salloc -N2").complains("profile.toml:7 (cap): salloc is refused: No.");
    assert_eq!(
        logged_rules(&site)[1],
        json!({ "file": "@/profile.toml", "line": 7, "name": "cap" })
    );
    let plan = site.run("hpcshim explain --json -p links salloc").json();
    assert_eq!(plan["rules"][1]["name"], "cap");
}

#[test]
fn a_name_is_one_line_and_unique_in_its_file() {
    let site = site("name = 'a'");
    site.write("base.toml", "[[rule]]\nname = 'a'");
    let call = |text: &str| {
        site.write("profile.toml", &format!("bin = '@/real'\ninclude = 'base.toml'\n{text}"));
        site.run("links/squeue")
    };
    call("[[rule]]\nname = 'a'").seen();
    call("[[rule]]\nname = 'b'\n[[command.salloc.rule]]\nname = 'b'")
        .refuses("profile.toml:6: the rule on line 4 has the name b too");
    call("[[rule]]\nname = \"a\\nb\"").refuses("must be one line");
}

#[test]
fn a_dry_run_warns_of_a_refusal_and_is_logged_as_matched() {
    let site = site("name = 'cap'; dry_run = true; when.nodes = 2; refuse = 'Not ${{ nodes }}.'");
    let call = site.run("links/salloc -N2");
    let expected = "hpcshim: warning: @/profile.toml:4 (cap): in this dry run, the rule would end \
        the call with: salloc is refused: Not 2. (nodes is 2, from the command line)\n";
    assert_eq!(call.exits(0).stderr, expected);
    let logged = &logged_rules(&site)[0];
    assert_eq!(json!([logged["name"], logged["dry_run"]]), json!(["cap", true]));
    assert_eq!(site.run("links/salloc -N1").exits(0).stderr, "");
}

#[test]
fn a_dry_run_changes_nothing_and_runs_no_hook() {
    let site = site(
        "dry_run = true; submit.set.time = '${{ cpus * 1h }}'; env.A = 1; hook = './hook'; \
         stop = true | when.time = false; args = '-H'",
    );
    site.script("hook", ": >ran");
    let call = site.run("links/salloc -n2");
    call.exits(0).complains(
        "would set time = 2:00:00, and apply its `env`, and run the hook ./hook, and skip",
    );
    let seen = Seen::new(&call.bytes, "@/");
    assert_eq!((seen.args(), seen.var("A")), ("-H -n2".into(), "(unset)".into()));
    assert!(!site.path("ran").exists());
    // Under the bypass, the other rules still say where the program is.
    let site = self::site("dry_run = true; target = '/bin/false'");
    site.run("HPCSHIM_BYPASS=1 links/squeue").seen();
}

#[test]
fn a_dry_run_is_no_cause_of_a_conflict() {
    let site = site("dry_run = true; when.time = '> 1h'; submit.set.queue = '${{ name }}'");
    for (options, cause) in [
        ("-t soon", "the site's rules test time"),
        ("--no-such-option 1", "is unknown"),
        ("-t 2-0 -J a,b", "for one value"),
    ] {
        site.run(&format!("links/salloc {options}")).exits(0).complains("dry run").complains(cause);
    }
}

#[test]
fn a_warning_for_a_terminal_is_said_only_there() {
    let site = site("warn = { text = 'Mind.', terminal = true }; submit.set.qos = 'a'");
    assert_eq!(site.run("links/salloc").seen().args(), "--qos=a");
    let terminal = nix::pty::openpty(None, None).unwrap();
    assert!(site.command("links/salloc").stderr(terminal.slave).output().unwrap().status.success());
    let mut said = [0; 100];
    let length = nix::unistd::read(&terminal.master, &mut said).unwrap();
    assert_eq!(&said[..length], b"hpcshim: warning: Mind.\r\n");
}

#[test]
fn a_case_does_not_pass_a_dry_run_whose_list_is_missing() {
    let site = site("stop = true");
    let rule = rules("dry_run = true; unless.user.file = 'gone.txt'; refuse = 'No.'");
    site.write("profile.toml", &format!("preset = 'slurm'\n{rule}"));
    site.write("cases.toml", "[[test]]\nname = 'any'\nrun = 'salloc'");
    site.run("hpcshim test -p profile.toml cases.toml").exits(1).complains("gone.txt does not");
}

#[test]
fn a_dry_run_warns_of_the_conflict_that_its_settings_would_cause() {
    for (setting, call, cause) in [
        ("submit.set.mem = '1G'", "sbatch job.sh", "cannot replace your --mem-per-cpu"),
        ("submit.constraint = '[a|b]'", "sbatch -C [c|d] job.sh", "cannot both be met"),
    ] {
        let rule = rules(&format!("dry_run = true; {setting}"));
        let site =
            Site::linked("sbatch", &format!("preset = 'slurm'\nlog.file = '@/calls'\n{rule}"));
        site.write("job.sh", "#!/bin/sh\n#SBATCH --mem-per-cpu=1G\n");
        let outcome = site.run(&format!("links/{call}"));
        outcome.exits(0).complains("would end the call").complains(cause);
        assert_eq!(format!("sbatch {}", Seen::new(&outcome.bytes, "@/").args()), call);
        let report = site.run("hpcshim replay --json -p links calls").ok().json();
        assert_eq!(report["rules"][0]["would_refuse"], 1);
    }
}
