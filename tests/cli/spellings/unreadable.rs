//! A value that is given but cannot be parsed is a conflict for the rules that need it.

use serde_json::json;

use super::checks::assert_tests;
use crate::shared::rules;
use crate::support::Site;

fn site(settings: &str, rule: &str) -> Site {
    Site::linked("sbatch", &format!("preset = 'slurm'\n{settings}\n{}", rules(rule)))
}

#[test]
fn a_test_of_it_is_a_conflict() {
    for condition in ["when = { time = '> 1h' }", "unless = { time = '< 1h' }", "when.time = false"]
    {
        let site = site("", &format!("{condition}; refuse = 'Too long.'"));
        site.run("links/sbatch -t soon --wrap true").refuses(
            "the site's rules test time, but your --time=soon (from the command line) is not in",
        );
    }
}

#[test]
fn set_of_it_is_a_conflict_and_a_default_loses_to_it() {
    let call = "links/sbatch -t soon --wrap true";
    site("submit.set.time = '1h'", "stop = true").run(call).refuses("the site sets time, but your");
    let seen = site("submit.defaults.time = '1h'", "stop = true").run(call).seen();
    assert_eq!(seen.args(), "-t soon --wrap true");
}

#[test]
fn under_keep_user_the_job_goes_on_without_the_rule() {
    let site = site("submit.on_conflict = 'keep-user'", "unless.time = '< 1h'; refuse = 'No.'");
    assert_eq!(site.run("links/sbatch -t soon --wrap true").seen().args(), "-t soon --wrap true");
    let plan = site.run("hpcshim explain --json -p links sbatch -t soon --wrap true").json();
    assert_eq!(plan["job"]["time"], json!("unreadable"));
    site.run("hpcshim explain -p links sbatch -t soon --wrap true")
        .prints("time=unreadable")
        .prints("time is unreadable");
}

#[test]
fn a_rule_that_other_tests_decide_does_not_need_it() {
    let call = "sbatch -t soon -pa --wrap true";
    assert_tests(
        "sbatch",
        "preset = 'slurm'",
        &[
            ("time = '> 1h', nodes = 2", call, "", false),
            ("time = '> 1h', user = 'nobody-at-all'", call, "", false),
            ("queue = 'a'", call, "", true),
        ],
    );
    site("", "when = [{ time = '> 1h' }, { queue = 'a' }]; refuse = 'Not there.'")
        .run(&format!("links/{call}"))
        .exits(125)
        .complains("Not there.");
}

#[test]
fn a_refusal_says_when_a_ratio_assumes_the_fewest_nodes() {
    let site = site("", "when.cpus-per-gpu = '> 8'; refuse = 'Too many.'");
    let note = "if the job gets the fewest nodes: ask for more with --nodes";
    site.run("links/sbatch -n16 --gres=gpu:1 --wrap true").exits(125).complains(note);
    site.run("links/sbatch -n16 -N2 --gres=gpu:1 --wrap true").seen();
    for fixed in ["-n16 -G1", "-n16 -N1 --gres=gpu:1"] {
        let refusal = site.run(&format!("links/sbatch {fixed} --wrap true"));
        assert!(!refusal.complains("Too many.").stderr.contains(note), "{fixed}");
    }
}
