//! Expressions in a rule's tests, messages and values.

use crate::shared::{assert_requests, rules};
use crate::support::Site;

fn slurm(text: &str) -> Site {
    Site::linked("sbatch salloc squeue", &format!("preset = 'slurm'\n{}", rules(text)))
}

#[test]
fn a_budget_is_tested_and_told() {
    let site = slurm(
        "when = { 'cpus * time' = '> 1000h' }; refuse = 'It needs ${{ cpus * time }} {of} $${it}.'",
    );
    site.run("links/salloc -n64 -t 1-0").exits(125).complains(
        "It needs 1536:00:00 {of} $${it}. (cpus * time is 1536:00:00; cpus is 64, from the \
         command line; time is 24:00:00, from the command line)",
    );
    site.run("links/salloc -t 0").exits(125).complains("It needs unlimited");
    site.run("links/salloc -n64 -t soon").refuses("the site's rules test cpus * time, but your");
    for call in ["salloc -n10 -t 100:00:00", "salloc -n64", "squeue"] {
        site.run(&format!("links/{call}")).seen();
    }
}

#[test]
fn a_message_names_what_is_absent_and_escapes_the_users_text() {
    let site = slurm("warn = '${{ name }} has ${{ time }} and ${{ cpus / gpus }}.'");
    let call = site.run("links/salloc -J '\x1b[2J${{ user }}'");
    let expected = "hpcshim: warning: \\u{1b}[2J${{ user }} has not given and not given.\n";
    assert_eq!(call.exits(0).stderr, expected);
    // The rule names a fact of the job, although only in its message.
    assert_eq!(site.run("links/squeue").exits(0).stderr, "");
}

#[test]
fn an_expression_may_be_spelled_with_the_escapes_of_toml() {
    let site = slurm(r#"submit.set.comment = "\u0024{{ cpus }}""#);
    assert_eq!(site.run("links/salloc -n3").seen().args(), "-n3 --comment=3");
}

#[test]
fn a_value_is_computed_from_the_job_that_the_rule_saw() {
    let site = slurm(
        "when.gpus = true; submit.set.option.ntasks = '${{ gpus }}' \
         | submit.defaults.mem = '${{ tasks * 1.5G }}' \
         | submit.set.time = '${{ min(time, 100m / tasks) }}'",
    );
    site.write("job.sh", "#!/bin/sh\n");
    for (options, expected) in [
        ("-G3 -t 2-0", "--ntasks=3 --time=0:33:20 --mem=4608M"),
        ("-t 5", "--time=0:05:00 --mem=1536M"),
        ("--mem=1G", ""),
    ] {
        let args = site.run(&format!("links/sbatch {options} job.sh")).seen().all("arg");
        let mut added: Vec<_> = args[1 + options.split(' ').count()..args.len() - 1].to_vec();
        let mut expected: Vec<_> = expected.split_whitespace().collect();
        added.sort();
        expected.sort();
        assert_eq!(added, expected, "{options}");
    }
}

#[test]
fn each_component_gets_its_own_value() {
    let site = slurm("when.gpus = true; submit.set.option.ntasks = '${{ gpus * 2 }}'");
    let call = "sbatch -G1 : -n5 : -G3 job.sh";
    assert_requests(&site, &[(call, "", "-G1 --ntasks=2 : -n5 : -G3 --ntasks=6 job.sh")]);
}

#[test]
fn a_value_without_its_fact_is_left_out() {
    let site = slurm(
        "submit.defaults.qos = 'plain' \
         | submit.defaults.qos = 'for-${{ account }}'; \
         args = ['--comment=${{ array }}', '-H', '--priority', '${{ cpus / gpus }}']",
    );
    assert_eq!(site.run("links/salloc").seen().args(), "-H --qos=plain");
    let args = site.run("links/salloc -Aa -G2 -c3").seen().args();
    assert_eq!(args, "-H --priority 2 -Aa -G2 -c3 --qos=for-a");
}

#[test]
fn a_time_or_a_size_of_zero_is_never_written() {
    slurm("submit.set.mem = '${{ gpus * 32G }}'").run("links/salloc").refuses("more than zero");
    let site = slurm("submit.defaults.mem = '${{ gpus * 32G }}'");
    assert_eq!(site.run("links/salloc").seen().args(), "");
}

#[test]
fn the_users_text_stays_one_value() {
    let site = slurm("submit.set.queue = '${{ name }}'");
    assert_eq!(site.run("links/salloc -J a.1").seen().args(), "-J a.1 --partition=a.1");
    for name in ["a,secret", "'a b'", "'$HOME'", "'a\nb'"] {
        site.run(&format!("links/salloc -J {name}")).refuses("might not take that for one value");
    }
    slurm("args = '${{ cpus - 8 }}'").run("links/salloc").refuses("taken for an option");
    slurm("args = ['--nice', '${{ name }}']").run("links/salloc -J-5").refuses("for one value");
    let site = slurm("submit.on_conflict = 'keep-user'; submit.set.queue = '${{ name }}'");
    assert_eq!(site.run("links/salloc -J a,b").seen().args(), "-J a,b");
}

#[test]
fn variables_are_expanded_around_an_expression_but_not_in_its_result() {
    let site = slurm("args = '${A:-${{ env.B }}}/$${{ x }}'");
    assert_eq!(site.run("B='$A~' links/squeue").seen().args(), "$A~/${{ x }}");
    assert_eq!(site.run("A=a links/squeue").seen().args(), "a/${{ x }}");
}

#[test]
fn a_hooks_output_has_no_expressions() {
    let site = slurm("hook = './hook'");
    site.script("hook", "echo 'submit.set.comment = \"${{ a\"'; echo 'warn = \"${{ cpus }}\"'");
    let call = site.run("links/salloc");
    call.exits(0).complains("warning: ${{ cpus }}").prints("--comment=${{ a");
}

#[test]
fn a_mistake_is_an_error_of_the_profile_at_its_line() {
    let site = slurm("stop = true");
    for (rule, line, cause) in [
        ("when = { 'time + mem' = '> 1h' }", 4, "at `mem`: this is a size"),
        ("when = { 'cpus * time' = '> 4' }", 4, "cpus * time is a time, which needs its unit"),
        ("refuse = '''\none\n${{ cpus * }}'''", 6, "a value is missing"),
        ("warn = { text = '${{ cpus' }", 4, "is not closed"),
        ("warn = '${{ script.line }}'", 4, "script.line can only be tested"),
        ("submit.set.time = '${{ mem }}'", 4, "`time` takes a time, but this expression is a size"),
        ("submit.set.option.nice = '${{ gpu }}'", 4, "did you mean `gpus`"),
        ("args_after = '${{ cpus }}'", 4, "an expression cannot stand here"),
        ("env.A = '${{ cpus }}'", 4, "an expression cannot stand here"),
    ] {
        site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\n[[rule]]\n{rule}"));
        site.run("links/squeue").refuses(cause).complains(&format!("profile.toml:{line}: "));
    }
}

#[test]
fn doctor_finds_a_misspelled_option_without_a_job() {
    let site = slurm("stop = true");
    for rule in ["submit.set.option.ntask = '${{ gpus }}'", "warn = '${{ option.ntask }}'"] {
        site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\n[[rule]]\n{rule}"));
        site.run("hpcshim doctor --offline -p profile.toml").exits(1).prints("option `ntask`");
    }
}

#[test]
fn a_value_has_each_schedulers_spelling() {
    let time = "submit.set.time = '${{ cpus * 45m }}'";
    for (preset, call, rule, expected) in [
        ("gridengine", "qrsh -pe mpi 2", time, "h_rt=1:30:00"),
        ("pbs", "qsub -I -l ncpus=2", time, "walltime=1:30:00"),
        ("torque", "qsub -I -l nodes=2", time, "walltime=1:30:00"),
        ("lsf", "bsub -n 2 app", time, "-W 1:30 app"),
        ("slurm", "salloc -c3", "submit.set.option.tmp = '${{ cpus * 0.5G }}'", "--tmp=1536M"),
        ("pbs", "qsub -I", "submit.set.resource.file = '${{ cpus * 2G }}'", "file=2gb"),
        ("lsf", "bsub -R rusage[mem=2G] app", "submit.set.option.M = '${{ mem }}'", "-M 2048 app"),
    ] {
        let command = call.split(' ').next().unwrap();
        let profile =
            format!("preset = '{preset}'\nenv.LSF_UNIT_FOR_LIMITS = 'MB'\n{}", rules(rule));
        let args = Site::linked(command, &profile).run(&format!("links/{call}")).seen().args();
        assert!(args.ends_with(expected), "{preset}: {args}");
    }
}

#[test]
fn a_comment_takes_any_text_of_the_users() {
    let site = slurm("submit.set.comment = '${{ name }}'");
    let call = site.bash("links/salloc -J $'a, \"$b\" \\xff'").seen();
    assert_eq!(call.bytes("arg").last().unwrap(), b"--comment=a, \"$b\" \xff");
}

#[test]
fn a_cap_leaves_the_memory_of_a_smaller_job_in_its_own_form() {
    let site = slurm("submit.set.mem = '${{ min(mem, 100G) }}'");
    assert_eq!(site.run("links/salloc -n4 --mem-per-cpu=8G").seen().args(), "-n4 --mem-per-cpu=8G");
    assert_eq!(site.run("links/salloc --mem-per-cpu=1T").seen().args(), "--mem=100G");
}

#[test]
fn an_option_is_left_out_with_all_of_its_values() {
    let rule = rules("args = ['-pe', 'smp', '${{ cpus / gpus }}', '-V']");
    let site =
        Site::linked("qrsh", &format!("preset = 'gridengine'\nresource_names.gpus = 'g'\n{rule}"));
    assert_eq!(site.run("links/qrsh").seen().args(), "-V");
    assert_eq!(site.run("links/qrsh -l g=1").seen().args(), "-pe smp 1 -V -l g=1");
}

#[test]
fn doctor_finds_a_time_for_an_option_that_takes_a_size() {
    let site = slurm("stop = true");
    let rule = rules("submit.set.option.tmp = '${{ time }}'");
    site.write("profile.toml", &format!("bin = '@/real'\npreset = 'slurm'\n{rule}"));
    site.run("hpcshim doctor --offline -p profile.toml").exits(1).prints("takes a size");
}
