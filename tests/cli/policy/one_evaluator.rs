//! Cases in which the real call, the rules and `replay` could each come to a different result.

use crate::shared::rules;
use crate::support::Site;

fn site(preset: &str, command: &str, profile: &str) -> Site {
    Site::linked(command, &format!("preset = '{preset}'\nlog.file = '@/calls'\n{profile}"))
}

#[test]
fn a_rule_sees_an_earlier_rules_variable_even_if_the_job_was_parsed_before_it() {
    let routing = "env.SBATCH_PARTITION = 'gpu' | when = { queue = 'gpu' }; refuse = 'No.'";
    for first in ["", "when = { time = '> 99d' }; warn = 'w' | "] {
        let site = site("slurm", "sbatch", &rules(&format!("{first}{routing}")));
        let call = site.feed("links/sbatch", "#!/bin/sh\n#SBATCH -p cpu\n");
        call.exits(125).complains("No. (queue is gpu, from SBATCH_PARTITION)");
        site.run("links/sbatch -p cpu --wrap x").ok();
    }
}

#[test]
fn grid_engine_adds_the_users_queue_to_the_queue_in_args() {
    let (args, refusal) = ("args = ['-q', 'gpu']", "when = { queue = 'gpu' }; refuse = 'No.'");
    for profile in [
        format!("command.qsub.{args}\n{}", rules(refusal)),
        rules(&format!("{args} | {refusal}")),
        rules(&format!("when = {{ queue = 'short' }}; {args} | {refusal}")),
    ] {
        let site = site("gridengine", "qsub", &profile);
        site.run("links/qsub -q short -b y app").exits(125).complains("No. (queue is gpu");
    }
}

#[test]
fn replay_finds_the_conflicts_of_the_real_call() {
    for (option, setting) in
        [("-L 'clc:3|other'", "submit.licenses.clc = 2"), ("--export=NIL", "forward = 'SITE'")]
    {
        let site = site("slurm", "sbatch", "");
        site.write("job.sh", "#!/bin/sh\n");
        let call = format!("SITE=1 links/sbatch {option} job.sh");
        site.run(&call).ok();
        site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\n{setting}"));
        site.run(&call).exits(125);
        site.run("hpcshim replay -p profile.toml calls").exits(1).prints("1 newly refused");
    }
}

#[test]
fn a_value_for_one_component_never_reaches_another_unseen() {
    let script = "#!/bin/sh\n#SBATCH -p debug\n#SBATCH hetjob\n#SBATCH -p long\n";
    for (key, value, test) in
        [("time", "7d", "> 1h"), ("account", "big", "big"), ("mem", "9G", "> 1G")]
    {
        let profile = |table: &str| {
            rules(&format!(
                "when = {{ queue = 'long' }}; submit.{table}.{key} = '{value}' \
                 | when = {{ queue = 'debug', {key} = '{test}' }}; refuse = 'No.'"
            ))
        };
        // sbatch would give the first component this option too, so a default is left out.
        let by_default = site("slurm", "sbatch", &profile("defaults"));
        assert_eq!(by_default.feed("links/sbatch", script).seen().args(), "", "{key}");
        let by_force = site("slurm", "sbatch", &profile("set"));
        by_force.feed("links/sbatch", script).refuses("Fix: give the first component its own --");
    }
    let site =
        site("slurm", "sbatch", &rules("when = { queue = 'long' }; submit.defaults.time = '7d'"));
    let own_time =
        script.replace("-p debug", "-p debug -t 5").replace("hetjob", "hetjob\n#SBATCH -n1");
    let args = site.feed("links/sbatch", own_time).seen().args();
    assert_eq!(args, "", "the second component inherits the first one's time");
}

#[test]
fn a_value_for_all_components_takes_the_options_that_go_with_it() {
    let site = site("slurm", "sbatch", "submit.set.time = '1h'");
    let seen =
        site.feed("links/sbatch", "#!/bin/sh\n#SBATCH hetjob\n#SBATCH --time-min=120\n").seen();
    assert_eq!(seen.args(), "--time=1:00:00 : --time-min=1:00:00");
}

#[test]
fn the_working_directory_of_a_remote_job_is_the_remote_one() {
    let remote = "remote = { host = 'h', ssh = '@/real/ssh', cwd = '/home/x' }\n";
    let refusal = rules("when = { workdir = '/home/x*' }; refuse = 'No.'");
    let site = site("slurm", "sbatch ssh", &format!("{remote}{refusal}"));
    site.run("links/sbatch --wrap x").exits(125).complains("No. (workdir is /home/x)");
    site.run("links/sbatch -D run --wrap x").exits(125).complains("workdir is /home/x/run");
    site.run("links/sbatch -D /work --wrap x").exits(0);
}

#[test]
fn a_licence_that_the_job_has_enough_of_is_no_change() {
    for (preset, call) in [
        ("gridengine", "qsub -l lic=2 -b y app"),
        ("pbs", "qsub -l lic=2 -- app"),
        ("lsf", "bsub -R rusage[lic=2] app"),
        ("slurm", "sbatch -L lic:2 --wrap app"),
    ] {
        let site = site(preset, call.split(' ').next().unwrap(), "");
        site.run(&format!("links/{call}")).ok();
        for (count, outcome) in [(1, "same"), (2, "same"), (3, "changed")] {
            site.write("new.toml", &format!("preset = '{preset}'\nsubmit.licenses.lic = {count}"));
            let report = site.run("hpcshim replay --json -p new.toml calls").json();
            assert_eq!(report[outcome], 1, "{call} under {count}: {report}");
        }
    }
}

#[test]
fn args_that_cannot_be_given_to_one_component_are_a_conflict() {
    let rule = rules("when = { queue = 'long' }; args = ['--no-such-option', 'x']");
    let site = site("slurm", "sbatch", &rule);
    site.run("links/sbatch -p debug : -p long --wrap x").refuses("component 2 alone");
}
