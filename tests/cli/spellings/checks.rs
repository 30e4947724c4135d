//! The assertions that the tests of every scheduler's spellings share.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Outcome, Site, checkout};

/// Each case is a rule's tests, a call, the directives of its `job.sh`, and whether the tests hold.
/// `profile` has the preset and any other settings. Variables may stand in front of the call.
#[track_caller]
pub fn assert_tests(commands: &str, profile: &str, cases: &[(&str, &str, &str, bool)]) {
    let site = Site::linked(commands, profile);
    for &(tests, call, directives, holds) in cases {
        let rule = format!("[[rule]]\nwhen = {{ {tests} }}\nrefuse = 'The tests hold.'");
        site.write("profile.toml", &format!("bin = '@/real'\n{profile}\n{rule}"));
        let script = format!("#!/bin/sh\n{directives}\ntrue\n");
        site.write("job.sh", &script);
        let variables = call.split(' ').take_while(|word| word.contains('='));
        let (variables, call) = call.split_at(variables.map(|word| word.len() + 1).sum());
        let outcome = site.feed(&format!("{variables}links/{call}"), script);
        let held = outcome.stderr.contains("The tests hold.");
        assert!(held || outcome.status.success(), "{call}: {}", outcome.stderr);
        assert_eq!(held, holds, "{tests} on {call} with {directives:?}");
    }
}

/// A line of `server-facts.jsonl` or of a `*-values.jsonl`. `tests/recorded/README.md` describes
/// the fields.
#[derive(Deserialize)]
struct Recorded {
    #[serde(default)]
    scheduler: String,
    #[serde(default)]
    profile: String,
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    script: String,
    server: BTreeMap<String, Value>,
    passed: Option<Vec<String>>,
}

fn read(file: &str) -> Vec<(String, Recorded)> {
    let lines = std::fs::read_to_string(checkout().join("tests/recorded").join(file)).unwrap();
    lines.lines().map(|line| (line.into(), serde_json::from_str(line).unwrap())).collect()
}

impl Recorded {
    fn call(&self, site: &Site, start: &str) -> Outcome {
        site.write("job.sh", &self.script);
        let mut command = site.command(start);
        site.finish(command.envs(&self.env).args(&self.args), Some(self.script.as_bytes()))
    }

    /// Checks that the facts of the user's request are those that the server recorded. A fact that
    /// the server left open is not compared, except for the time and the array, which are absent.
    fn compare_facts(&self, site: &Site, command: &str, default_queue: &str, line: &str) {
        let explain = format!("hpcshim explain --json -p links {command}");
        let job = self.call(site, &explain).ok().json()["job"].take();
        for (fact, expected) in &self.server {
            let found = match (fact.as_str(), &job[fact]) {
                ("queue", Value::Null) => &default_queue.into(),
                ("queue", Value::Array(queues)) if queues.contains(expected) => expected,
                (_, found) => found,
            };
            if !expected.is_null() || fact == "time" || fact == "array" {
                assert_eq!(found, expected, "{fact} of {line}");
            }
        }
    }
}

/// Checks the facts of each line of `server-facts.jsonl` for one scheduler. `site` must have that
/// scheduler's `command`.
pub fn assert_server_facts(site: &Site, scheduler: &str, command: &str, default_queue: &str) {
    let mut cases = read("server-facts.jsonl");
    cases.retain(|(_, case)| case.scheduler == scheduler);
    assert!(!cases.is_empty());
    for (line, case) in cases {
        case.compare_facts(site, command, default_queue, &line);
    }
}

/// Checks each line of a `*-values.jsonl`: the facts under `profile` alone, and then that the
/// line's own settings give the client the words which the server judged.
pub fn assert_recorded_values(
    site: &Site,
    profile: &str,
    file: &str,
    command: &str,
    default_queue: &str,
) {
    let cases = read(file);
    assert!(cases.len() >= 100);
    for (line, case) in cases {
        site.write("profile.toml", &format!("bin = '@/real'\n{profile}"));
        case.compare_facts(site, command, default_queue, &line);
        site.write("profile.toml", &format!("bin = '@/real'\n{profile}\n{}", case.profile));
        let wrapped = case.call(site, &format!("links/{command}"));
        match &case.passed {
            Some(passed) => assert_eq!(wrapped.seen().all("arg")[1..], *passed, "{line}"),
            None => _ = wrapped.refuses("the site"),
        }
    }
}
