//! What the tests of several topics share.

use serde_json::Value;

use crate::support::Site;

/// Returns `[[rule]]` tables. `text` has `|` between rules, and `;` between the lines of one.
pub fn rules(text: &str) -> String {
    text.split(" | ").map(|rule| format!("[[rule]]\n{}\n", rule.replace("; ", "\n"))).collect()
}

/// Each case is a call, what `job.sh` holds behind its `#!` line, and the arguments that arrive.
/// Those arguments are then passed through again, and must stay as they are.
#[track_caller]
pub fn assert_requests(site: &Site, cases: &[(&str, &str, &str)]) {
    for (call, directives, expected) in cases {
        let script = format!("#!/bin/sh\n{directives}\ntrue\n");
        site.write("job.sh", &script);
        let words = shlex::split(call).unwrap();
        let variables = words.iter().take_while(|word| word.contains('=')).count();
        let start = shlex::try_join(words[..variables].iter().map(String::as_str)).unwrap();
        let start = format!("{start} links/{}", words[variables]);
        let pass = |args: &[String]| {
            let args = args.iter().map(|arg| site.fill(arg));
            site.finish(site.command(&start).args(args), Some(script.as_bytes())).seen()
        };
        let first = pass(&words[variables + 1..]);
        assert_eq!(first.args(), *expected, "{call} with {directives:?}");
        assert_eq!(first.one("stdin"), script, "{call}");
        assert_eq!(
            pass(&first.all("arg")[1..]).all("arg"),
            first.all("arg"),
            "a second pass of {call}"
        );
    }
}

/// Returns the facts of a call as `explain` prints them. Variables stand before a `; `.
pub fn job_facts(site: &Site, call: &str, directives: &str) -> Value {
    let script = format!("#!/bin/sh\n{directives}\ntrue\n");
    site.write("job.sh", &script);
    let (variables, call) = call.split_once("; ").unwrap_or(("", call));
    site.feed(
        &format!(
            "{variables} hpcshim explain --json -p links {call}"
        ),
        script,
    )
    .ok()
    .json()["job"]
        .take()
}

/// Each case is a call, its directives, and some of its facts.
#[track_caller]
pub fn assert_facts(site: &Site, cases: &[(&str, &str, Value)]) {
    for (call, directives, expected) in cases {
        let found = job_facts(site, call, directives);
        for (fact, value) in expected.as_object().unwrap() {
            assert_eq!(found[fact], *value, "{fact} of {call} with {directives:?}");
        }
    }
}
