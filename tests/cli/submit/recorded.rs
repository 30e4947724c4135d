//! The requests in `tests/recorded/`, which real servers of PBS, TORQUE and LSF have judged.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Site, checkout};

const LICENCE: &str = "submit.licenses.lic = 2";
const FORWARD: &str = "forward = 'F'\nenv.F.prepend = '/site'\nenv.W = 'site'";

#[derive(Deserialize)]
struct Case {
    args: Vec<String>,
    env: BTreeMap<String, String>,
    script: String,
    passed: Option<Vec<String>>,
    direct: Value,
    wrapped: Value,
}

/// Checks that the client gets the words which the server judged. `compare` gets each case, with
/// what `explain` says of the rule.
fn replay(preset: &str, command: &str, rules: &str, compare: impl Fn(&Case, &Value)) {
    let site = Site::linked(command, &format!("preset = '{preset}'\n{rules}"));
    let file = checkout().join(format!("tests/recorded/{preset}.jsonl"));
    let lines = std::fs::read_to_string(file).unwrap();
    assert!(lines.lines().count() >= 100);
    for line in lines.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        site.write("job.sh", &case.script);
        let call = |start: String| {
            let input = Some(case.script.as_bytes());
            site.finish(site.command(&start).envs(&case.env).args(&case.args), input)
        };
        let wrapped = call(format!("links/{command}"));
        let Some(passed) = &case.passed else {
            wrapped.refuses(&format!("your queue '{}", case.direct["queue"].as_str().unwrap()));
            continue;
        };
        assert_eq!(wrapped.seen().all("arg")[1..], *passed, "{line}");
        let plan = call(format!("hpcshim explain --json -p links {command}")).json();
        let mut reasons = plan["reasons"].as_array().unwrap().iter();
        compare(&case, &reasons.find(|reason| reason["request"].is_object()).unwrap()["request"]);
    }
}

/// What hpcshim read, and what it says the job gets, are what the server had.
fn compare_licences(case: &Case, request: &Value) {
    let number = |text: Option<&str>| text.and_then(|text| text.trim().parse().ok()).unwrap_or(0.0);
    let of_job = |job: &Value| number(job["resources"]["lic"].as_str());
    let result = request["result"].as_str().and_then(|text| text.strip_prefix("lic="));
    assert_eq!(
        [number(request["user"].as_str()), number(result)],
        [of_job(&case.direct), of_job(&case.wrapped)],
        "{:?}\n{}",
        case.args,
        case.script
    );
}

#[test]
fn openpbs() {
    replay("pbs", "qsub", &format!("{LICENCE}\n{FORWARD}"), compare_licences);
}

#[test]
fn torque() {
    let rules = format!("{LICENCE}\nsubmit.license_queue = 'lic'\n{FORWARD}");
    replay("torque", "qsub", &rules, |case, request| {
        // Without a name, the job goes to the server's default queue.
        let queue = |text: &Value| {
            let name = text.as_str().and_then(|text| text.split('@').next());
            name.filter(|name| !name.is_empty()).unwrap_or("batch").to_owned()
        };
        assert_eq!(queue(&request["user"]), case.direct["queue"], "{:?}", case.args);
        assert_eq!(queue(&request["result"]), case.wrapped["queue"], "{:?}", case.args);
    });
}

#[test]
fn volclava() {
    replay("lsf", "bsub", LICENCE, compare_licences);
}
