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
        by_force.feed("links/sbatch", script).refuses("Fix: give component 1 its own --");
    }

    let by_args = site("slurm", "sbatch", &rules("when = { queue = 'long' }; args = '--time=7-0'"));
    by_args.feed("links/sbatch", script).refuses("give component 1 its own --time");
    let seen = by_args.feed("links/sbatch", script.replace("debug", "debug -t 5")).seen();
    assert_eq!(seen.args(), ": --time=7-0");
}

#[test]
fn a_value_for_the_first_component_is_not_inherited_by_the_next() {
    let for_debug = |setting: &str| rules(&format!("when = {{ queue = 'debug' }}; {setting}"));
    let (default, set) =
        (for_debug("submit.defaults.time = 20"), for_debug("submit.set.time = 20"));
    for (profile, first, second, expected) in [
        (default.clone(), "", "", Ok("")),
        (default, "", "-t 9", Ok("--time=20 :")),
        (set.clone(), "", "", Err("give component 2 its own --time")),
        (set.clone(), "-t 600", "", Ok("--time=20 : --time=600")),
        (format!("submit.defaults.time = 60\n{set}"), "", "", Ok("--time=20 : --time=60")),
        (for_debug("args = '-t20'"), "", "", Err("give component 2 its own --time")),
        (for_debug("args = '-t20'"), "", "-t 9", Ok("-t20 :")),
        (
            for_debug("submit.set.mem = '2G'"),
            "",
            "--mem-per-cpu=1G",
            Err("component 2 has no --mem"),
        ),
    ] {
        let script = format!(
            "#!/bin/sh\n#SBATCH -p debug {first}\n#SBATCH hetjob\n#SBATCH -p long {second}\n"
        );
        let call = site("slurm", "sbatch", &profile).feed("links/sbatch", &script);
        match expected {
            Ok(args) => assert_eq!(call.seen().args(), args, "{profile}{script}"),
            Err(cause) => _ = call.refuses(cause),
        }
    }
}

#[test]
fn replay_does_not_guess_directives_under_another_prefix() {
    let text = rules(
        "when = { time = '> 1h' }; refuse = 'No.' | when = { time = false }; args = ['-C', '#X']",
    );
    let site = site("gridengine", "qsub", &text);
    site.feed("links/qsub", "#X -l h_rt=9000\n").ok();
    site.run("hpcshim replay -p profile.toml calls").ok().prints("1 unknown");
}

#[test]
fn a_rules_args_beat_those_of_the_file_in_a_component_too() {
    let rule = rules("when = { tasks = 1 }; args = ['-p', 'b']");
    let site = site("slurm", "sbatch", &format!("command.sbatch.args = ['-p', 'a']\n{rule}"));
    assert_eq!(site.run("links/sbatch --wrap x").seen().args(), "-p a -p b --wrap x");
    assert_eq!(site.run("links/sbatch : -n2 --wrap x").seen().args(), "-p a -p b : -n2 --wrap x");
}

#[test]
fn a_rival_in_a_directive_is_a_conflict_even_if_the_command_line_hides_it() {
    let site = site("slurm", "sbatch", "submit.set.mem = '4G'");
    let script = "#!/bin/sh\n#SBATCH --mem-per-cpu=1G\n";
    site.feed("links/sbatch --mem-per-cpu=2G", script).refuses("take --mem-per-cpu back");
    assert_eq!(site.feed("links/sbatch --mem-per-cpu=2G", "#!/bin/sh\n").seen().args(), "--mem=4G");
}

#[test]
fn a_rules_job_name_holds_for_a_named_pipe_that_was_read_before_it() {
    let text = rules("when = { time = '> 99d' }; warn = 'w' | env.SBATCH_JOB_NAME = 'site'");
    let site = site("slurm", "sbatch", &text);
    let seen = site.bash("mkfifo pipe; echo true >pipe & exec links/sbatch pipe").seen();
    assert_eq!((seen.args(), seen.one("file")), ("/dev/fd/3".into(), "true\n".into()));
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
