//! What `judge` makes of the fields that Slurm's job_submit.lua sends. The lab tests the real Lua.

use crate::support::{Outcome, Site};

/// What every request of sbatch has, with a value for "not given" in each width of number.
const BATCH: &str = "job.script=#!/bin/sh job.argv=/a/job.sh job.name=job.sh job.work_dir=/a \
    job.min_cpus=1 job.time_limit=4294967294 job.num_tasks=4294967294 job.cpus_per_task=65534";
const RECORD: &str = "record.script=#!/bin/sh record.min_cpus=1 record.min_nodes=1 \
    record.max_nodes=0 record.pn_min_cpus=1 record.partition=main record.user_id=7";

fn send(policy: &str, input: &str) -> Outcome {
    let site = Site::new();
    site.write("profile.toml", &format!("preset = 'slurm'\n{policy}"));
    site.feed("hpcshim judge slurm @/profile.toml", input)
}

/// Returns the verdict, the message and the changes, separated by `|`.
fn answer(policy: &str, fields: &str) -> String {
    let input = format!("hpcshim slurm 1\0uid=7\0{}\0end\0", fields.replace(' ', "\0"));
    let output = send(policy, &input).ok().stdout.replace('\0', "|");
    output.strip_prefix("hpcshim slurm 1|").unwrap().strip_suffix("|end|").unwrap().to_owned()
}

fn is_refused(test: &str, fields: &str) -> bool {
    answer(&format!("[[rule]]\nwhen = {{ {test} }}\nrefuse = 'no'"), fields).starts_with("refuse|")
}

#[test]
fn only_the_changed_fields_are_written() {
    for (policy, fields, expected) in [
        ("", "job.features=a", "accept|"),
        ("submit.defaults.time = '2h'", "", "accept||time_limit|120"),
        ("submit.defaults.time = '2h'", "job.time_limit=65534", "accept|"),
        ("submit.defaults.name = 'x'", "", "accept||name|x"),
        ("submit.defaults.name = 'x'", "job.name=mine", "accept|"),
        ("submit.set.mem = '1G'", "job.min_mem_per_cpu=5", "accept||min_mem_per_node|1024"),
        ("submit.constraint = 's'", "job.features=a|b", "accept||features|a&s|b&s"),
        ("submit.licenses.clc = 1", "job.het_job_offset=0", "accept||licenses|clc:1"),
        ("submit.licenses.clc = 1", "job.het_job_offset=1", "accept|"),
        ("submit.set.resource.tmp = 2", "job.tres_per_node=gres:gpu:1", "accept||gres|gpu:1,tmp:2"),
    ] {
        assert_eq!(answer(policy, format!("{BATCH} {fields}").trim()), expected, "{policy}");
    }
}

#[test]
fn a_default_for_a_tasks_cpus_updates_what_the_client_has_derived() {
    let policy = "submit.defaults.option.cpus-per-task = 4\nsubmit.set.option.mincpus = 8";
    assert_eq!(
        answer(policy, &format!("{BATCH} job.num_tasks=3 job.min_cpus=3 job.bitflags=16384")),
        "accept||bitflags|49152|cpus_per_task|4|min_cpus|12|pn_min_cpus|8|tres_per_task|cpu=4"
    );
}

#[test]
fn a_value_for_each_gpu_has_the_releases_prefix() {
    let policy = "submit.defaults.option.mem-per-gpu = '1G'";
    for (fields, expected) in [
        ("job.power_flags=0 job.tres_per_job=gres:gpu:1", "gres:gpu:1024"),
        ("job.power_flags=0 job.tres_per_job=gres/gpu:1", "gres/gpu:1024"),
        ("job.tres_per_job=gres/gpu:1", "gres/gpu:1024"),
    ] {
        let found = answer(policy, &format!("{BATCH} {fields}"));
        assert_eq!(found, format!("accept||mem_per_tres|{expected}"));
    }
}

/// REST, DRMAA and scontrol can send what no client would.
#[test]
fn no_combination_of_fields_hides_a_jobs_size() {
    for (test, fields) in [
        ("cpus = '> 8'", "job.min_cpus=9"),
        ("cpus = '> 8'", "job.num_tasks=9"),
        ("cpus = '> 8'", "job.tres_per_task=cpu=9 job.cpus_per_task=1"),
        ("cpus = '> 8'", "job.cpus_per_task=1 job.tres_per_job=gres/gpu:1 job.cpus_per_tres=gpu:9"),
        ("nodes = '> 2'", "job.min_nodes=3 job.num_tasks=1"),
        ("gpus = '> 2'", "job.tres_per_task=gres/gpu=1 job.num_tasks=3"),
        ("mem = '> 1G'", "job.min_mem_per_node=2000 job.tres_per_job=gpu:1 job.mem_per_tres=gpu:1"),
        ("mem = '> 1G'", "job.min_mem_per_node=18446744073709551616"),
        ("time = '> 1d'", "job.time_limit=4000000000"),
        ("resource.tmp = '> 2'", "job.tres_per_job=gres/tmp:3"),
    ] {
        assert!(!is_refused(test, BATCH), "{test}");
        assert!(is_refused(test, &format!("{BATCH} {fields}")), "{test} with {fields}");
    }
}

#[test]
fn a_path_in_place_of_nodes_is_refused_and_not_opened() {
    let found = answer("", &format!("{BATCH} job.req_nodes=/etc/hostname"));
    assert!(found.starts_with("refuse|hpcshim: /etc/hostname is not a list of nodes"), "{found}");
}

#[test]
fn a_later_component_of_a_batch_job_is_not_interactive() {
    assert!(is_refused("interactive = true", "job.het_job_offset=1 job.argv=a"));
    assert!(!is_refused("interactive = true", "job.het_job_offset=1 job.std_in=/dev/null"));
}

#[test]
fn one_count_alone_stops_a_change_only_if_a_rule_needs_the_size() {
    let change = format!("{RECORD} job.num_tasks=2");
    let found = answer("[[rule]]\nwhen.cpus = '> 8'\nrefuse = 'no'", &change);
    assert!(found.contains("give NumTasks and CPUsPerTask together"), "{found}");
    assert!(!found.contains("--cpus-per-task") && !found.contains("spelling"), "{found}");
    assert!(!is_refused("cpus = '> 8'", &format!("{change} job.cpus_per_task=4")));
    assert!(!is_refused("time = '> 1d'", &change));
}

#[test]
fn a_running_job_does_not_get_a_new_constraint() {
    let policy = "[[rule]]\nwhen.name = 'x'\nsubmit.constraint = 's'";
    let change = |state| answer(policy, &format!("{RECORD} record.job_state={state} job.name=x"));
    assert_eq!([change(0), change(1)], ["accept||features|s", "accept|"]);
}

#[test]
fn a_value_that_would_reach_other_records_is_named_in_a_refusal() {
    let policy = "[[rule]]\nwhen.name = 'x'\nsubmit.set.queue = 'long'";
    let change = |fields| answer(policy, &format!("{RECORD} job.name=x {fields}"));
    assert_eq!(change("record.het_job_id=0"), "accept||partition|long");
    for (fields, id) in [
        ("record.het_job_id=5", "JobId=ID+N"),
        ("record.array_task_cnt=3", "JobId=ID_N"),
        ("record.array_task_id=0", "JobId=ID_N"),
    ] {
        let found = change(fields);
        assert!(found.starts_with("refuse|"), "{found}");
        assert!(found.contains("needs --partition=long") && found.contains(id), "{found}");
    }
}

#[test]
fn a_cut_or_foreign_question_is_a_fault() {
    for input in ["", "hpcshim slurm 1\0uid=7\0job.name=a\0", "hpcshim slurm 2\0uid=7\0end\0"] {
        send("", input).fails(1, "not a job from Slurm's job_submit.lua");
    }
}

#[test]
fn the_printed_hook_quotes_its_command_for_the_shell_and_for_lua() {
    let site = Site::new();
    site.write("a \"b\\\n$c.toml", "preset = 'slurm'");
    let printed = site.run_with("hpcshim enforce --on-error accept -p", &["a \"b\\\n$c.toml"]);
    printed.exits(0).prints(r#" judge slurm \034@/a \092\034b\092\092\010\034'$c.toml'""#);
    printed.prints("\nlocal ACCEPTS_ON_ERROR = true\n").lacks("set by enforce");
}
