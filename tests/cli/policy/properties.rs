//! What must hold of the evaluator for any profile and request, on every scheduler.
//!
//! `POLICY_CASES` sets how many cases each property gets for each scheduler.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use super::generated::{DIALECTS, Dialect, Policy, Request, with_distinct_keys};
use crate::support::{Outcome, Site};

/// One generated request and profile, at a site of their scheduler.
struct Case<'c> {
    site: &'c Site,
    dialect: &'c Dialect,
    request: Request,
    policy: Policy,
    random: Rng,
}

/// Checks a property on each scheduler. The property returns a label for its case, and each of
/// `expected_labels` must come up, so that the generator cannot make the property trivially true.
fn for_each_case(expected_labels: &[&str], property: impl Fn(&mut Case) -> &'static str) {
    let count = std::env::var("POLICY_CASES").map_or(150, |count| count.parse().unwrap());
    for dialect in &DIALECTS {
        let site = Site::linked(dialect.command, &format!("preset = '{}'", dialect.preset));
        site.script("hook", "exec cat >question");
        let mut labels = BTreeMap::new();
        for seed in 0..count {
            let mut random = Rng::with_seed(seed);
            let (request, policy) = (dialect.request(&mut random), dialect.policy(&mut random));
            site.write("job.sh", &request.script);
            let label = property(&mut Case { site: &site, dialect, request, policy, random });
            *labels.entry(label).or_insert(0) += 1;
        }
        eprintln!("{}: {labels:?}", dialect.preset);
        assert!(expected_labels.iter().all(|label| labels.contains_key(label)), "{labels:?}");
    }
}

impl Case<'_> {
    fn profile(&self) -> String {
        self.policy.text(self.dialect, None)
    }

    /// Makes the call through the link, under this profile.
    fn call(&self, profile: &str) -> Outcome {
        self.site.write("profile.toml", profile);
        let mut command = self.site.command(&format!("links/{}", self.dialect.command));
        command.args(&self.request.args).envs(self.request.variables.iter().cloned());
        self.site.finish(&mut command, Some(self.request.script.as_bytes()))
    }

    /// Returns the facts of each component of the call that reached the client, as they are read
    /// under a profile that changes nothing.
    fn facts_of_final_call(&self, call: &Outcome) -> Value {
        let seen = call.seen();
        self.site.write("plain.toml", &self.dialect.plain_profile());
        let mut explain = self.site.command("hpcshim explain --json -p plain.toml");
        explain.arg(self.dialect.command).args(&seen.all("arg")[1..]);
        explain.envs(seen.all("env").iter().filter_map(|entry| entry.split_once('=')));
        explain.env("HOME", self.site.path("home"));
        explain.stdin(std::fs::File::open(self.site.path("job.sh")).unwrap());
        components_of(self.site.finish(&mut explain, None).ok().json())
    }

    fn describe(&self, profiles: &[&str]) -> String {
        let Request { variables, args, script } = &self.request;
        format!("\n{variables:?} {args:?}\n{script}\n{}", profiles.join("\n"))
    }
}

/// Returns the facts in a report or in a hook's input. Grid Engine's `-hard` is left out, because
/// it asks for nothing.
fn components_of(mut json: Value) -> Value {
    json["components"][0]["option"].as_object_mut().unwrap().remove("hard");
    json["components"].take()
}

/// Returns everything that the user and the client can observe of a call.
fn observed(call: &Outcome) -> (Option<i32>, &str, [Vec<String>; 3]) {
    let seen = crate::support::Seen::new(&call.bytes, "@/");
    (call.status.code(), &call.stderr, ["arg", "env", "stdin"].map(|key| seen.all(key)))
}

#[test]
fn a_rule_that_does_not_match_changes_nothing() {
    let tests = ["when.time = '> 99d'", "when.queue = 'none'", "when.cpus = 99", "when.user = '-'"];
    for_each_case(&["accepted", "refused"], |case| {
        let mut rule = case.dialect.rule(&mut case.random);
        rule.retain(|entry| !entry.starts_with("when."));
        rule.push(case.random.choice(tests).unwrap().into());
        let index = case.random.usize(..=case.policy.rules.len());
        let profile = case.policy.text(case.dialect, Some((index, &rule)));

        let (without, with) = (case.call(&case.profile()), case.call(&profile));
        assert_eq!(observed(&with), observed(&without), "{}", case.describe(&[&profile]));
        if with.status.success() { "accepted" } else { "refused" }
    });
}

#[test]
fn a_rule_changes_only_the_components_that_it_matches() {
    for_each_case(&["compared"], |case| {
        let is_for_component = |entry: &String| {
            ["submit.set", "submit.defaults", "args"].iter().any(|key| entry.starts_with(key))
        };
        let mut rule: Vec<_> = (0..3).flat_map(|_| case.dialect.rule(&mut case.random)).collect();
        rule.retain(is_for_component);
        let rule = format!("[[rule]]\nwhen.queue = 'b'\n{}", with_distinct_keys(rule).join("\n"));
        let plain = case.dialect.plain_profile();
        let (before, after) = (case.call(&plain), case.call(&format!("{plain}{rule}")));
        if !after.status.success() {
            return "refused";
        }
        let [before, after] = [before, after].map(|call| case.facts_of_final_call(&call));
        for (before, after) in before.as_array().unwrap().iter().zip(after.as_array().unwrap()) {
            let is_matched = before["queue"].as_array().is_some_and(|it| it.contains(&"b".into()));
            assert!(is_matched || before == after, "{before}\n{after}{}", case.describe(&[&rule]));
        }
        "compared"
    });
}

/// Removes what the profile merges only after the last rule: its licences, its constraint, and the
/// list of forwarded variables. Nothing is removed for a setting that the profile lacks.
fn without_late_settings(mut components: Value, profile: &str) -> Value {
    let late = [
        ("submit.constraint", &["/option/constraint", "/option/prefer"][..]),
        ("submit.licenses", &["/resource/lic", "/option/licenses", "/option/R"]),
        ("submit.license_queue", &["/queue", "/option/q"]),
        ("forward", &["/option/export", "/option/v", "/option/env"]),
    ];
    let pointers = late.iter().filter(|(key, _)| profile.contains(key)).flat_map(|it| it.1);
    for (table, key) in pointers.map(|pointer| pointer.rsplit_once('/').unwrap()) {
        for facts in components.as_array_mut().unwrap() {
            facts.pointer_mut(table).unwrap().as_object_mut().unwrap().remove(key);
        }
    }
    components
}

#[test]
fn a_last_rule_sees_the_job_that_the_client_gets() {
    for_each_case(&["compared"], |case| {
        // A hook is given the very facts that its rule would test.
        case.policy.rules.push(vec!["hook = './hook'".into()]);
        case.site.write("question", "");
        let profile = case.profile();
        let call = case.call(&profile);
        let question = serde_json::from_str::<Value>(&case.site.read("question"));
        let (true, Ok(question)) = (call.status.success(), question) else {
            return "refused or stopped";
        };
        assert_eq!(
            without_late_settings(components_of(question), &profile),
            without_late_settings(case.facts_of_final_call(&call), &profile),
            "{}{:?}",
            case.describe(&[&profile]),
            call.seen().args()
        );
        "compared"
    });
}

/// Replays the one logged call under a profile, and returns the outcome.
fn replay(site: &Site, profile: &str) -> &'static str {
    site.write("new.toml", profile);
    let report = site.run("hpcshim replay --json -p new.toml calls").json();
    assert_eq!(report["calls"], 1, "{report}");
    let outcomes = ["refused", "allowed", "changed", "same", "unknown"];
    outcomes.into_iter().find(|outcome| report[outcome] == 1).unwrap()
}

#[test]
fn replay_agrees_with_making_the_call() {
    for_each_case(&["refused", "allowed", "changed", "same"], |case| {
        // Half of the other profiles differ in one rule only, as they do at a site.
        let mut other = case.policy.clone();
        if case.random.bool() {
            other = case.dialect.policy(&mut case.random);
        } else {
            let index = case.random.usize(..=other.rules.len());
            other.rules.insert(index, case.dialect.rule(&mut case.random));
        }
        let (old, new) = (case.profile(), other.text(case.dialect, None));
        case.site.write("calls", "");
        let before = case.call(&format!("log.file = '@/calls'\n{old}"));
        let after = case.call(&new);
        let context = format!("{}{}", case.describe(&[&old, &new]), case.site.read("calls"));
        assert_eq!(replay(case.site, &old), "same", "under the same profile: {context}");

        let outcome = replay(case.site, &new);
        let unit_of = |call: &Outcome| call.seen().var("LSF_UNIT_FOR_LIMITS");
        let expected: &[&str] = match (before.status.success(), after.status.success()) {
            (true, false) => &["refused"],
            (false, true) => &["allowed"],
            (false, false) => &["same"],
            _ if case.facts_of_final_call(&before) != case.facts_of_final_call(&after) => {
                &["changed"]
            }
            // Another unit of LSF's is a change even for a job without a size.
            _ if unit_of(&before) != unit_of(&after) => &["changed"],
            // A rule's `env` or `forward` is a change even if it leaves this job as it is.
            _ if [&case.policy, &other].iter().any(|it| it.has_rule_for_command()) => {
                &["same", "changed"]
            }
            _ => &["same"],
        };
        // A line does not say whether the caller had a variable that only the new profile forwards,
        // nor what was wrong with the old profile if that is why the call failed.
        let line: Value = serde_json::from_str(&case.site.read("calls")).unwrap();
        let may_be_unknown = line["refusal_kind"] == "fault"
            || new.contains("forward") && line["request"]["unmerged"]["forward"]["F"].is_null();
        assert!(
            expected.contains(&outcome) || outcome == "unknown" && may_be_unknown,
            "{outcome}, not {expected:?}: {context}{:?}\n{:?}",
            observed(&before).2[0],
            observed(&after).2[0],
        );
        outcome
    });
}
