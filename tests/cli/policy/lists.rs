//! The tests `all` and `file`, and the facts of a job's script.

use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::Site;

fn site(condition: &str) -> Site {
    let site = Site::new();
    site.probes("sbatch salloc squeue");
    site.write("list.txt", "");
    let rule = rules(&format!("{condition}; refuse = 'No.'"));
    site.install(&format!("bin = '@/real'\npreset = 'slurm'\nlog.file = '@/calls'\n{rule}"));
    site
}

fn is_refused(site: &Site, call: &str) -> bool {
    let outcome = site.run(&format!("links/{call}"));
    assert!(outcome.status.success() || outcome.stderr.contains("No."), "{}", outcome.stderr);
    !outcome.status.success()
}

#[test]
fn all_needs_each_queue_to_pass_and_at_least_one() {
    let site = site("unless = { queue = { all = ['a', 'b*'] } }");
    let refused = ["-p a", "-p b2,a", "-p a,secret", "-n1"]
        .map(|options| is_refused(&site, &format!("salloc {options}")));
    assert_eq!(refused, [false, false, true, true]);
}

#[test]
fn a_list_is_read_however_an_editor_saved_it() {
    let site = site("unless = { queue = { all = { file = 'list.txt' } } }");
    for text in [
        "a\n# secret\nb*  # any of those\nc#1",
        "\u{feff}a\r\n\r\n  b*\t\r\nc#1\r\n",
        "a\rb*\rc#1\r",
    ] {
        site.write("list.txt", text);
        let refused = ["a", "b2,a,c#1", "a,secret", "'# secret'"]
            .map(|queues| is_refused(&site, &format!("salloc -p {queues}")));
        assert_eq!(refused, [false, false, true, true], "{text:?}");
    }
}

#[test]
fn a_list_that_cannot_be_trusted_ends_only_the_calls_that_reach_it() {
    let site = site("when = { gpus = true, user = { file = 'list.txt' } }");
    let check = |cause: &str| {
        site.run("links/salloc -G1").refuses(cause).complains("profile.toml:5: the list ");
        site.run("hpcshim doctor --offline -p profile.toml").exits(1).prints(cause);
        site.run("links/salloc").seen();
    };
    site.write_bytes("list.txt", b"\xff\xfea\0\n\0");
    check("is not UTF-8 text");
    site.write_bytes("list.txt", b"a\0\n\0");
    check("is not UTF-8 text");
    site.write("list.txt", &"name\n".repeat(300_000));
    check("is larger than 1 MiB");
    site.chmod("list.txt", 0o666);
    check("is writable by anyone");
    std::fs::remove_file(site.path("list.txt")).unwrap();
    check("does not exist");
}

#[test]
fn the_last_of_ten_thousand_names_is_found() {
    let site = site("unless = { account = { file = 'list.txt' } }");
    site.write("list.txt", &(0..10_000).map(|it| format!("project{it}\n")).collect::<String>());
    assert!(!is_refused(&site, "salloc -A project9999"));
    assert!(is_refused(&site, "salloc -A project10000"));
}

#[test]
fn any_line_of_a_script_is_tested_and_none_is_shown() {
    let site = site("when = { script.line = '*conda init*' }");
    let script = "#!/bin/sh\r\ntrue\nTOKEN=hunter2 conda init bash\n";
    site.write("job.sh", script);
    site.write("fine.sh", "#!/bin/sh\nconda\ninit\n");
    let refusal = site.run("links/sbatch job.sh");
    assert!(!refusal.exits(125).complains("script.line matches").stderr.contains("hunter2"));
    site.feed("links/sbatch", script).exits(125);
    assert!(!is_refused(&site, "sbatch fine.sh") && !is_refused(&site, "salloc"));
    site.run("hpcshim explain --json -p links sbatch job.sh").lacks("hunter2");
    assert!(!site.read("calls").contains("hunter2"));
    let replayed = site.run("hpcshim replay --json -p links calls").json();
    assert_eq!(json!([replayed["unknown"], replayed["same"]]), json!([3, 1]));
}

#[test]
fn a_scripts_arguments_are_counted_and_given_to_a_hook() {
    let site = site("when = { script.args = '> 2' }");
    site.write("job.sh", "#!/bin/sh\n");
    assert!(is_refused(&site, "sbatch -n1 job.sh a -b c"));
    assert!(!is_refused(&site, "sbatch -n1 job.sh a b") && !is_refused(&site, "salloc a b c d"));
    site.script("hook", "cat >question");
    site.install("bin = '@/real'\npreset = 'slurm'\nrule = [{ hook = './hook' }]");
    site.run("links/sbatch -n1 job.sh a -b").seen();
    let asked: Value = serde_json::from_str(&site.read("question")).unwrap();
    let found = json!([asked["script_path"], asked["script_args"], asked["job"]["script"]]);
    assert_eq!(found, json!(["job.sh", ["a", "-b"], { "args": 2 }]));
}

#[test]
fn doctor_suggests_max_nodes_and_all() {
    let doctor = |condition| site(condition).run("hpcshim doctor --offline -p profile.toml");
    doctor("when.nodes = '> 2'").prints("test max-nodes = '> 2'");
    doctor("unless.nodes = '<= 2'").prints("test max-nodes = '<= 2'");
    doctor("unless.queue = ['a', 'b']").prints("test queue = { all = ['a', 'b'] }");
    for sound in ["when.max-nodes = '> 2'", "when.nodes = '< 2'", "unless.queue.all = 'a'"] {
        doctor(sound).lacks("warning:");
    }
}

#[test]
fn all_splits_what_the_scheduler_takes_as_a_list() {
    let site = site("unless = { qos = { all = ['low', 'normal'] } }");
    assert!(!is_refused(&site, "salloc --qos=LOW,normal"));
    assert!(is_refused(&site, "salloc --qos=low,high"));
}
