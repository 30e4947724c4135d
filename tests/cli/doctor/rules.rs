//! What `doctor` finds in rules.

use crate::shared::rules;
use crate::support::Site;

const SCONTROL: &str = "case $* in *partitions) echo 'PartitionName=main Default=YES \
    MaxTime=1-00:00:00 MaxMemPerNode=UNLIMITED
    PartitionName=debug Default=NO MaxTime=00:30:00 MaxMemPerNode=1000';; \
    *nodes) echo 'NodeName=a RealMemory=8192 Partitions=main,debug
    NodeName=b RealMemory=4096 Partitions=main';; \
    *config) echo accounting_storage/slurmdbd;; esac";

/// Each finding about the profile's own lines, as `CHECK:LINE`. The text begins on line 3.
fn findings(site: &Site, text: &str) -> String {
    site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\n{text}"));
    let json = site.run("hpcshim doctor --json -p profile.toml").json();
    let placed = json["findings"].as_array().unwrap().iter().filter_map(|finding| {
        Some(format!(
            "{}:{}",
            finding["check"].as_str()?,
            finding["place"].as_str()?.rsplit(':').next()?
        ))
    });
    placed.collect::<Vec<_>>().join(" ")
}

fn site() -> Site {
    let site = Site::new();
    site.probes("sbatch salloc squeue");
    site.script("real/scontrol", SCONTROL);
    site.script("real/sacctmgr", "echo chem");
    site
}

#[test]
fn a_test_that_what_comes_before_has_made_dead() {
    let site = site();
    let default = "submit.defaults.qos = 'a'\n";
    let cases = [
        (format!("{default}{}", rules("when = { qos = false }; refuse = 'no'")), "dead-test:5"),
        (format!("{default}{}", rules("unless = { qos = true }; refuse = 'no'")), "dead-test:5"),
        (format!("{default}{}", rules("when = { qos = 'b' }; refuse = 'no'")), ""),
        (
            format!(
                "{default}command.salloc.submit = false\n\
            {}",
                rules("when = { qos = false }; refuse = 'no'")
            ),
            "",
        ),
        (
            rules(
                "when = { time = '> 2h' }; submit.set.time = '2h' | when = { time = '> 3h' \
            }; refuse = 'no'",
            ),
            "dead-test:7",
        ),
        (
            rules(
                "when = { time = '> 3h' }; submit.set.time = '3h' | when = { time = '> 2h' \
            }; warn = 'w'",
            )
            .replace("time = '> 3h'", "time = '> 3h', queue = 'main'"),
            "",
        ),
        (
            rules(
                "when = { qos = 'a*' }; refuse = 'no' | when = { qos = 'ab', gpus = true }; \
            warn = 'w'",
            ),
            "dead-test:7",
        ),
        (rules("when = { qos = 'ab' }; refuse = 'no' | when = { qos = 'a*' }; warn = 'w'"), ""),
        (
            rules(
                "when = { qos = 'a' }; unless = { user = 'root' }; \
            refuse = 'no' | when = { qos = 'a' }; warn = 'w'",
            ),
            "",
        ),
        (
            rules(
                "when = { gpus = true }; stop = true | when = { gpus = '> 2' }; \
            refuse = 'no'",
            ),
            "dead-test:7",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(findings(&site, &text), expected, "{text}");
    }
}

#[test]
fn a_route_below_the_refusal_that_should_see_it() {
    let site = site();
    let (refusal, route) = (
        "when = { queue = 'deb*', gpus = false }; refuse = 'no'",
        "when = { qos = 'a' }; submit.defaults.queue = 'debug'",
    );
    assert_eq!(findings(&site, &rules(&format!("{refusal} | {route}"))), "rule-order:6");
    assert_eq!(findings(&site, &rules(&format!("{route} | {refusal}"))), "");
    assert_eq!(
        findings(&site, &rules(&format!("{refusal} | {}", route.replace("debug", "main")))),
        ""
    );
    assert_eq!(
        findings(
            &site,
            &rules(
                "when = { qos = false }; refuse = 'no' | when = { gpus = 1 }; \
                    submit.defaults.qos = 'a'"
            )
        ),
        "rule-order:6"
    );
}

#[test]
fn a_refusal_of_what_a_later_rule_sets_is_in_the_right_order() {
    // The site keeps users from choosing a value, and then chooses it. If the second rule were
    // moved above the first, every job would be refused.
    for text in [
        "when = { option.cpus-per-task = true }; refuse = 'no' \
            | submit.set.option.cpus-per-task = 4",
        "when = { queue = 'debug' }; unless = { user = 'root' }; refuse = 'no' \
            | when = { time = '< 9m' }; submit.defaults.queue = 'debug'",
        "when = { qos = true }; refuse = 'no' | submit.set.qos = 'a'",
        "when = { queue = 'debug' }; refuse = 'no' \
            | when = { gpus = 1 }; submit.set.queue = 'debug'",
    ] {
        assert_eq!(findings(&site(), &rules(text)), "", "{text}");
    }
}

#[test]
fn overlapping_rules_get_only_the_finding_that_is_certain() {
    let warning = |hours| format!("when = {{ time = '> {hours}h', cpus = '> 1' }}; warn = 'w'");
    let warnings = (1..=200).map(warning).collect::<Vec<_>>().join(" | ");
    assert_eq!(findings(&site(), &rules(&warnings)), "");
    let refusal = "when = { time = '>= 200h' }; refuse = 'no'";
    assert_eq!(findings(&site(), &rules(&format!("{refusal} | {warnings}"))), "dead-test:604");
}

#[test]
fn a_name_that_does_not_exist() {
    let site = site();
    for (rule, expected) in [
        (
            "when = { queue = ['ma*', 'debug'], account = 'chem', group = 'root', \
                user = ['root', 'x*'] }",
            "",
        ),
        ("when = { queue = 'gpu*' }", "queue:4"),
        ("when = { gpus = 1 }; submit.set.queue = 'gpu'", "queue:5"),
        ("when = { gpus = 1 }; submit.defaults.account = 'bio'", "account:5"),
        ("unless = { group = 'no-such-group' }", "group:4"),
        ("when = { command = 'sbtach' }", "no-effect:3"),
        ("when = { option.pe = true }; submit.defaults.option.R = 'y'", "no-effect:4 no-effect:5"),
        ("when = { gpus = 1 }; libraries.preload = '/no/lib.so'", "plan:5"),
        ("when = { env.PROJECT = true }; submit.defaults.comment = '$PROJECT'", ""),
    ] {
        assert_eq!(findings(&site, &rules(rule)), expected, "{rule}");
    }
}

#[test]
fn a_licence_can_be_tested_as_a_resource_but_not_set_as_one() {
    let site = site();
    let answers = "case $* in *config) echo 'GresTypes = gpu,shard';; \
        *licenses) echo 'LicenseName=clc Total=4 Used=0';; esac";
    site.script("real/scontrol", answers);
    for (rule, expected) in [
        ("when.resource.shard = '> 1'; warn = 'w'", ""),
        ("when.resource.clc = '> 1'; warn = 'w'", ""),
        ("when.resource.clx = '> 1'; warn = 'w'", "resource:4"),
        ("submit.defaults.resource.clc = 1", "resource:4"),
    ] {
        assert_eq!(findings(&site, &rules(rule)), expected, "{rule}");
    }
}

#[test]
fn a_hook_that_cannot_be_run() {
    let site = site();
    let hook = rules("hook = './hook'");
    assert_eq!(findings(&site, &hook), "hook:4");
    for (text, expected) in [
        ("#!/usr/bin/env sh\n", ""),
        ("#!/bin/sh\r\n", "hook:4"),
        ("true\n", "hook:4"),
        ("#!\n", "hook:4"),
        ("#!/no/sh\n", "hook:4"),
        ("#!/usr/bin/env nothing\n", "hook:4"),
    ] {
        site.executable("hook", text);
        assert_eq!(findings(&site, &hook), expected, "{text}");
    }
}

#[test]
fn the_administrators_own_variables_hide_no_limit() {
    let mut site = site();
    site.set("SBATCH_TIMELIMIT", "5");
    site.set("SALLOC_TIMELIMIT", "5");
    assert!(findings(&site, "submit.defaults.time = '2d'").starts_with("queue-limit:3"));
}

#[test]
fn the_printed_rule_cures_a_default_above_a_queues_limit() {
    let site = site();
    for (default, is_error) in [
        ("time = '1:00:00'", false),
        ("time = '2d'", true),
        ("mem = '5G'", false),
        ("mem = '9G'", true),
    ] {
        let mut text = format!("submit.defaults.{default}\n");
        assert!(findings(&site, &text).starts_with("queue-limit:3"));
        let json = site.run("hpcshim doctor --json -p profile.toml").exits(is_error.into()).json();
        for finding in json["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["check"] == "queue-limit")
        {
            text += &format!("{}\n", finding["fix"].as_str().unwrap().split_once('\n').unwrap().1);
        }
        assert_eq!(findings(&site, &text), "", "{text}");
    }
}

#[test]
fn a_refusal_that_a_job_gets_round_by_naming_no_queue() {
    let site = site();
    let refusal = "when = { queue = 'ma*', gpus = true }; refuse = 'no'";
    assert_eq!(findings(&site, &rules(refusal)), "default-queue:4");
    let excused = "unless = { queue = [false, { all = 'debug' }] }; refuse = 'no'";
    assert_eq!(findings(&site, &rules(excused)), "default-queue:4");
    let only_some = format!("when = {{ cpus = 2 }}; submit.defaults.queue = 'debug' | {refusal}");
    assert_eq!(findings(&site, &rules(&only_some)), "default-queue:7");

    for sound in [
        format!("submit.defaults.queue = 'main'\n{}", rules(refusal)),
        rules(&refusal.replace("'ma*'", "['ma*', false]")),
        rules(&refusal.replace("'ma*'", "'debug'")),
        rules(&format!("when = {{ gpus = true }}; submit.defaults.queue = 'debug' | {refusal}")),
        rules(&format!("unless = {{ queue = true }}; refuse = 'no' | {refusal}")),
    ] {
        assert_eq!(findings(&site, &sound), "", "{sound}");
    }
}

#[test]
fn a_false_that_has_nothing_to_clear() {
    let site = site();
    site.write("base.toml", "submit.defaults.partition = 'main'\ncommand.squeue.args = '-l'");
    for (text, expected) in [
        ("submit.set.option.exclusive = false".into(), "no-effect:3"),
        ("command.salloc = false".into(), "no-effect:3"),
        ("submit.defaults.qos = 'a'\ncommand.salloc.submit.set = false".into(), "no-effect:4"),
        (rules("submit.defaults.qos = false | submit.defaults.qos = 'a'"), "no-effect:4"),
        (rules("warn = 'w' | warn = false"), "no-effect:6"),
        (rules("submit.defaults.qos = 'a' | submit.defaults.qos = false"), ""),
        (rules("when = { gpus = false }; stop = false; env.A = false"), ""),
        ("submit.set.requeue = false".into(), ""),
        ("include = 'base.toml'\nsubmit.defaults.queue = false\ncommand.squeue = false".into(), ""),
    ] {
        assert_eq!(findings(&site, &text), expected, "{text}");
    }
}

#[test]
fn a_hook_that_never_runs() {
    let site = site();
    site.script("hook", "true");
    for (rest, expected) in [
        ("when = { command = 'squeue' }", "no-effect:4"),
        ("when = { submits = false }", "no-effect:4"),
        ("refuse = 'no'", "no-effect:4"),
        ("when = { command = ['squeue', 'sbatch'] }", ""),
    ] {
        assert_eq!(
            findings(&site, &rules(&format!("hook = './hook'; {rest}"))),
            expected,
            "{rest}"
        );
    }
}

#[test]
fn a_test_with_a_unit_that_a_bare_number_would_fail() {
    let site = site();
    for (test, expected) in [
        ("option.comment = '> 1G'", "unit:4"),
        ("option.comment = ['> 1G', '> 1000']", ""),
        ("option.nice = '> 5'", ""),
        ("mem = '> 1G'", ""),
    ] {
        assert_eq!(
            findings(&site, &rules(&format!("when.{test}; warn = 'w'"))),
            expected,
            "{test}"
        );
    }
}

#[test]
fn a_commands_rules_that_replace_those_of_its_file() {
    let site = site();
    let top = "[[rule]]\nwhen.gpus = '> 8'\nrefuse = 'no'\n";
    let own = "[[command.sbatch.rule]]\nwhen.array = '> 9'\nrefuse = 'no'\n";
    assert_eq!(findings(&site, &format!("{top}{own}")), "no-effect:6");
    assert_eq!(findings(&site, own), "");
    assert_eq!(findings(&site, &format!("command.sbatch.rule = false\n{top}")), "");
}
