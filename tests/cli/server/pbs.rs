//! The hook for PBS. The printed Python runs against the stand-in in `pbs/pbs.py`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::shared::rules;
use crate::support::{Site, checkout, is_root};

const GPU: &str = "when = { queue = 'gpu', gpus = false }; refuse = 'Ask for a GPU.'";

/// Returns a site whose `hook.py` is the printed hook. `enforce` takes only root's files for PBS,
/// so any other user fills in the hook's source here.
fn site_with(on_error: &str, profile: &str) -> Site {
    let site = Site::new();
    write_profile(&site, profile);
    if is_root() {
        let printed = site.run(&format!("hpcshim enforce --on-error {on_error} -p profile.toml"));
        site.write_bytes("hook.py", &printed.exits(0).bytes);
    } else {
        let source = include_str!("../../../src/schedulers/pbs/server/hook.py");
        let command = "[b'@/tools/hpcshim', b'judge', b'pbs', b'@/profile.toml']";
        let source = source.replace(r#"[b"hpcshim", b"judge"]"#, command);
        let accepts = if on_error == "accept" { "ERROR = True" } else { "ERROR = False" };
        site.write("hook.py", &source.replace("ERROR = False", accepts));
    }
    site
}

fn write_profile(site: &Site, profile: &str) {
    site.write("profile.toml", &format!("preset = 'pbs'\nbin = '/opt/pbs/bin'\n{profile}"));
}

/// Runs the hook, and returns the stand-in's `refusal`, `assigned` and `log`.
pub fn run_hook(site: &Site, event: &Value) -> Value {
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-BS", "hook.py"]).current_dir(site.path("")).env_clear().envs(site.env.clone());
    python.env("PYTHONPATH", checkout().join("tests/cli/server/pbs"));
    site.finish(&mut python, Some(event.to_string().as_bytes())).ok().json()
}

fn event(kind: &str, mut job: Value) -> Value {
    job.as_object_mut().unwrap().entry("Resource_List").or_insert(json!({}));
    json!({ "version": 1, "event": kind, "requestor": "nobody", "requestor_host": "login",
        "job": job, "job_o": null, "src_queue": null })
}

/// Returns a job as the server keeps it, with totals beside its `select`.
fn stored(queue: &str) -> Value {
    json!({ "Job_Owner": "nobody@login", "queue": queue, "Hold_Types": "s", "Resource_List": {
        "select": "2:mem=1gb:ncpus=4", "ncpus": "8", "mem": "2gb", "nodect": "2",
        "walltime": "01:00:00" } })
}

fn qalter(change: Value) -> Value {
    let mut event = event("modifyjob", change);
    event["job_o"] = stored("workq");
    event
}

fn qmove(queue: &str) -> Value {
    let mut event = event("movejob", stored(queue));
    event["src_queue"] = json!("workq");
    event
}

#[track_caller]
fn assert_refused(outcome: &Value, part: &str) {
    let message = outcome["refusal"].as_str().unwrap_or_default();
    assert!(message.starts_with("hpcshim: ") && message.contains(part), "{part}: {outcome}");
}

#[track_caller]
fn assert_accepted(outcome: &Value, assigned: Value) {
    assert_eq!(*outcome, json!({ "refusal": null, "assigned": assigned, "log": [] }));
}

#[test]
fn the_recorded_dialogues_get_the_same_answers() {
    let site = site_with("refuse", "");
    let lines = std::fs::read_to_string(checkout().join("tests/recorded/pbs-hook.jsonl")).unwrap();
    assert!(lines.lines().count() >= 150);
    // The wording of a refusal may change, but not the rule that it quotes.
    let rule_in = |answer: &Value| {
        let message = answer["refusal"].as_str()?;
        Some(message.find("Rule ").map(|start| message[start..][..6].to_owned()))
    };
    for line in lines.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (sent, recorded) = (&case["sent"], &case["answer"]);
        write_profile(&site, case["profile"].as_str().unwrap());
        let judge = site.feed("hpcshim judge pbs @/profile.toml", sent.to_string());
        let answer = judge.ok().json();
        for field in ["version", "attributes", "resources"] {
            assert_eq!(answer[field], recorded[field], "{line}");
        }
        assert_eq!(rule_in(&answer), rule_in(recorded), "{line}");

        let outcome = run_hook(&site, sent);
        let values = ["attributes", "resources"].map(|it| recorded[it].as_object().unwrap());
        let values: BTreeMap<_, _> =
            values.into_iter().flatten().map(|(name, it)| (name.to_lowercase(), it)).collect();
        assert_eq!(outcome["assigned"], json!(values), "{line}");
        assert_eq!(outcome["refusal"], answer["refusal"], "{line}");
        let count = |list: &Value| list.as_array().unwrap().len();
        assert_eq!(count(&outcome["log"]), count(&recorded["warnings"]), "{line}");
    }
}

#[test]
fn a_fault_gives_the_chosen_outcome() {
    let whole = r#"{"version":1,"refusal":null,"attributes":{},"resources":{},"warnings":[]}"#;
    let echo = |text: &str| format!("echo '{text}'");
    let faults = [
        ("exec /missing".into(), "not found"),
        (echo(whole) + "; kill -9 $$", "status -9"),
        ("echo 'hpcshim: the profile is broken' >&2; exit 1".into(), "the profile is broken"),
        ("true".into(), "malformed"),
        ("printf '\\377\\0%%s'".into(), "malformed"),
        (echo(&whole[..whole.len() - 1]), "malformed"),
        (echo(&whole.replace(":1", ":2")), "malformed"),
        (echo(&whole.replace("\"refusal\":null,", "")), "malformed"),
        (echo(&whole.replace("{},\"w", "{\"lic\":[]},\"w")), "malformed"),
        ("exec sleep 170".into(), "no answer within"),
    ];
    let job = event("queuejob", json!({ "queue": "" }));
    for on_error in ["refuse", "accept"] {
        let site = site_with(on_error, "");
        site.write("hook.py", &site.read("hook.py").replace("@/tools/hpcshim", "@/fake"));
        site.script("fake", &echo(whole));
        assert_accepted(&run_hook(&site, &job), json!({}));
        for (script, why) in &faults {
            site.script("fake", script);
            let outcome = run_hook(&site, &job);
            assert!(outcome["log"][0].as_str().unwrap().contains(why), "{script}: {outcome}");
            assert_eq!(outcome["assigned"], json!({}));
            match on_error {
                "refuse" => assert_refused(&outcome, why),
                _ => assert_eq!(outcome["refusal"], Value::Null, "{script}"),
            }
        }
        site.script("fake", "exit 3");
        let probe = event("queuejob", json!({ "queue": "hpcshim-doctor" }));
        assert_refused(&run_hook(&site, &probe), "status 3");
    }
}

#[test]
fn the_log_says_why_even_if_logmsg_fails() {
    let mut site = site_with("accept", "");
    site.set("LOGMSG_FAILS", "1");
    write_profile(&site, "broken = [");
    let job = event("queuejob", json!({ "queue": "" }));
    assert_accepted(&run_hook(&site, &job), json!({}));
    std::fs::create_dir(site.path("server_logs")).unwrap();
    assert_accepted(&run_hook(&site, &job), json!({}));
    let log = site.read(&format!("server_logs/{}", site.list("server_logs")[0]));
    assert!(log.contains("not valid TOML") && log.ends_with("(accepted for nobody)\n"), "{log}");
}

#[test]
fn a_fault_holds_back_no_change_by_root_or_a_daemon() {
    let site = site_with("refuse", "");
    write_profile(&site, "broken = [");
    let by = |requestor: &str, mut event: Value| {
        event["requestor"] = json!(requestor);
        run_hook(&site, &event)
    };
    let handed_over = event("queuejob", json!({ "queue": "", "id": "7.other" }));
    for request in [qalter(json!({ "Job_Name": "a" })), qmove("gpu"), handed_over] {
        assert_accepted(&by("root", request.clone()), json!({}));
        assert_accepted(&by("Scheduler", request.clone()), json!({}));
        assert_refused(&by("nobody", request), "TOML");
    }
    assert_refused(&by("root", event("queuejob", json!({ "queue": "", "id": "" }))), "TOML");
}

#[test]
fn no_request_provokes_a_fault_that_lets_it_in() {
    let profile = rules(&format!(
        "{GPU} | when.account = 'q*'; submit.set.queue = '${{{{ account }}}}' \
         | when.account = 'l*'; submit.set.resource.lic = '${{{{ account }}}}'"
    ));
    let site = site_with("accept", &profile);
    let without_variables = json!({ "queue": "", "Checkpoint": "u", "Hold_Types": "n",
        "Join_Path": "n", "Keep_Files": "n", "Mail_Points": "a", "Priority": "0",
        "Rerunable": "True" });
    let quotes = json!({ "queue": "", "Resource_List": { "software": "'\",ngpus=1" } });
    let cases = [
        (event("queuejob", json!({})), "queue is not UTF-8"),
        (event("queuejob", without_variables), "drop all of its variables"),
        (event("queuejob", quotes), "both kinds of quote"),
        (event("queuejob", json!({ "queue": "", "Account_Name": "q9" })), "sets queue to 'q9'"),
        (event("queuejob", json!({ "queue": "", "Account_Name": "l9" })), "sets lic to 'l9'"),
        (event("modifyjob", json!({ "Job_Name": "a" })), "no such job"),
    ];
    for (request, why) in cases {
        assert_refused(&run_hook(&site, &request), why);
    }
}

#[test]
fn a_users_text_stays_one_value() {
    let site = site_with("accept", &rules(&format!("{GPU} | when.time = true; refuse = 'Read.'")));
    let long = "x".repeat(100_000);
    for text in ["a,ngpus=1", " a ngpus=1", "a',ngpus=1", "-lngpus=1", "--", "$(x) %s\n", &long] {
        let mut job = json!({ "queue": "gpu", "Account_Name": text, "Job_Name": text,
            "stagein": format!("'{text}',Account_Name=b"), "Resource_List": { "software": text } });
        assert_refused(&run_hook(&site, &event("queuejob", job.clone())), "Ask for a GPU.");
        job["queue"] = json!("workq");
        assert_accepted(&run_hook(&site, &event("queuejob", job)), json!({}));
    }
}

#[test]
fn the_path_of_the_profile_may_hold_any_bytes() {
    let site = Site::new();
    let path = site.path("").join(OsStr::from_bytes(b"a\"b'\\n\n\xff {}.toml"));
    std::fs::write(&path, "preset = 'pbs'\nsubmit.licenses.lic = 2").unwrap();
    let printed = site.run_with("hpcshim enforce -p", &[path]);
    if !is_root() {
        printed.complains("give it to root");
        return;
    }
    site.write_bytes("hook.py", &printed.exits(0).bytes);
    let outcome = run_hook(&site, &event("queuejob", json!({ "queue": "" })));
    assert_accepted(&outcome, json!({ "lic": "2" }));
}

#[test]
fn a_change_gets_the_sites_values_or_is_refused() {
    let site = site_with(
        "accept",
        &rules(
            "when.time = '> 1d'; submit.set.queue = 'long' \
             | when.queue = 'small'; submit.set = { time = '1:00:00', mem = '1024M' } \
             | when.queue = 'gpu'; submit.set.time = '2h' \
             | when.account = 'new'; submit.set.option.h = true \
             | when.cpus = 2; submit.set.time = '20h' \
             | when = { queue = 'workq', cpus = '> 8' }; refuse = 'Too large.'",
        ),
    );
    let resources = |list: Value| qalter(json!({ "Resource_List": list }));
    let accepted = [
        (qmove("small"), json!({})),
        (qalter(json!({ "Account_Name": "new" })), json!({ "hold_types": "su" })),
        (resources(json!({ "select": "1:ncpus=2" })), json!({ "walltime": "20:00:00" })),
        (resources(json!({ "nodes": "2:ppn=2" })), json!({})),
    ];
    for (request, assigned) in accepted {
        assert_accepted(&run_hook(&site, &request), assigned);
    }
    let refused = [
        (qmove("gpu"), "walltime=2:00:00, which qmove cannot change"),
        (resources(json!({ "walltime": "30:00:00" })), "-q long, which qalter cannot change"),
        (resources(json!({ "nodes": "3:ppn=3" })), "Too large."),
        (qalter(json!({ "queue": "long", "Resource_List": { "select": "9" } })), "Too large."),
        (resources(json!({ "nodes": "1:ppn=2" })), "give the size as -l select"),
        (resources(json!({ "mem": "", "walltime": "9" })), "change the size by itself"),
    ];
    for (request, why) in refused {
        assert_refused(&run_hook(&site, &request), why);
    }
    write_profile(&site, &rules(GPU));
    let mut to_nodes = resources(json!({ "nodes": "2", "mem": "4gb" }));
    to_nodes["job_o"] = json!({ "queue": "gpu",
        "Resource_List": { "select": "1:ncpus=1:ngpus=1", "ncpus": "1", "ngpus": "1" } });
    assert_refused(&run_hook(&site, &to_nodes), "Ask for a GPU.");

    write_profile(&site, &rules("when.time = '> 1d'; submit.set.queue = 'long'"));
    let mut long_job = qmove("gpu@server");
    long_job["job"]["Resource_List"]["walltime"] = json!("30:00:00");
    assert_accepted(&run_hook(&site, &long_job), json!({ "queue": "long" }));
}

#[test]
fn enforce_names_what_the_hook_is_not_told() {
    let site = Site::new();
    let profile = "when.name = 'a'; refuse = 'No.' | when.option.P = 'a'; refuse = 'No.' \
        | when.cpus = 2; submit.defaults.mail-type = 'END'; submit.set.requeue = false";
    write_profile(&site, &rules(profile));
    let printed = site.run("hpcshim enforce -p profile.toml");
    if !is_root() {
        printed.complains("give it to root");
        return;
    }
    printed.exits(0).complains("import hook hpcshim").complains("`name`").complains("mail-type");
    assert!(!printed.stderr.contains("option.P") && !printed.stderr.contains("requeue"));
}

#[test]
fn doctor_asks_qmgr_for_the_hook() {
    let site = Site::linked("qsub qstat qmgr", "preset = 'pbs'\nsubmit.set.account = 'a'");
    site.script(
        "real/qsub",
        "echo 'qsub: hpcshim: the hook works, with the profile @/profile.toml' >&2",
    );
    let listing = |enabled: &str, events: &str| {
        format!("printf 'Hook hpcshim\\n    enabled = {enabled}\\n    event = {events}\\n'")
    };
    let cases = [
        (listing("true", "queuejob,modifyjob,\\n\\tmovejob"), "works", false),
        (listing("true", "queuejob,modifyjob"), "works", true),
        (listing("false", "queuejob,modifyjob,movejob"), "not-installed", false),
        ("echo 'qmgr obj=hpcshim: hook not found' >&2; exit 1".into(), "not-installed", false),
        ("echo 'a@b is unauthorized to access hooks data' >&2".into(), "unknown", false),
    ];
    for (qmgr, state, lacks_event) in cases {
        site.script("real/qmgr", &qmgr);
        let report = site.run("hpcshim doctor --json -p links");
        assert_eq!(report.json()["server_hook"], state, "{qmgr}");
        assert_eq!(report.stdout.contains("event += movejob"), lacks_event, "{qmgr}");
    }
}
