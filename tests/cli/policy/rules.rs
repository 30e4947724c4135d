//! `[[rule]]`: which rules match, in what order, and what they do.

use serde_json::json;

use crate::shared::{assert_requests, rules};
use crate::support::Site;

pub fn slurm(text: &str) -> Site {
    Site::linked("sbatch srun salloc squeue", &format!("preset = 'slurm'\n{}", rules(text)))
}

#[test]
fn a_refusal_names_the_rule_and_where_each_fact_came_from() {
    let site = slurm("when = { queue = 'gpu*', gpus = false }; refuse = 'Add --gpus=1.'");
    let refused = site.feed("links/sbatch", "#!/bin/sh\n#SBATCH -p gpu2\n");
    let message = "hpcshim: @/profile.toml:3: sbatch is refused: Add --gpus=1. (queue is \
        gpu2, from #SBATCH on line 2; gpus is 0)\n";
    assert_eq!((refused.exits(125).stdout.as_str(), refused.stderr.as_str()), ("", message));
    site.run("SALLOC_PARTITION=gpu links/salloc")
        .exits(125)
        .complains("queue is gpu, from SALLOC_PARTITION");
    for call in [
        "sbatch -p gpu -G1 --wrap x",
        "sbatch -p gpu --help",
        "squeue -p gpu",
        "srun -p gpu --jobid 1 app",
    ] {
        site.run(&format!("links/{call}")).ok();
    }
}

/// A link leaves the rules about jobs unparsed for a command such as squeue.
#[test]
fn a_command_that_creates_no_job_still_meets_each_rule_that_can_apply() {
    let about_job = "[[rule]]\nwhen.time = '> 1h'\nrefuse = 'Too long.'\n";
    for when in ["when = [{ time = '> 1h' }, { command = 'x' }]", "when.gpus = false"] {
        let profile = format!("preset = 'slurm'\n[[rule]]\n{when}\nrefuse = 'No.'");
        Site::linked("squeue", &profile).run("links/squeue").ok();
    }
    for when in ["", "when = {}", "when.submits = false", "unless.command = 'sinfo'"] {
        let profile = format!("preset = 'slurm'\n{about_job}[[rule]]\n{when}\nrefuse = 'No.'");
        Site::linked("squeue", &profile).run("links/squeue").exits(125).complains("No.");
    }
    // Under another name, the command is a client after all.
    for header in ["[command.submit]", "[[command.submit.rule]]"] {
        let rule = about_job.replace("[[rule]]", "[[command.submit.rule]]");
        let profile = format!("preset = 'slurm'\n{header}\ntarget = 'sbatch'\n{rule}");
        let site = Site::linked("sbatch submit", &profile);
        site.run("links/submit -t 90 --wrap x").exits(125).complains("Too long.");
    }
}

#[test]
fn a_piped_script_reaches_the_client_whether_or_not_a_rule_matches() {
    let site = slurm("when = { time = '> 1h' }; submit.defaults.qos = 'long'");
    for (minutes, args) in [(5, ""), (90, "--qos=long")] {
        let script = format!("#!/bin/sh\n#SBATCH -t {minutes}\n{}", "true\n".repeat(40_000));
        let seen = site.feed("links/sbatch", &script).seen();
        assert_eq!((seen.args(), seen.one("stdin")), (args.into(), script));
    }
    let seen = site.bash("links/sbatch <(echo '#SBATCH -t 90')").seen();
    assert_eq!(seen.one("file"), "#SBATCH -t 90\n");
}

#[test]
fn each_rule_sees_what_the_earlier_layers_have_made_of_the_job() {
    let site = slurm(
        "when = { name = 'args' }; args = ['-p', 'a'] | when = { name = 'default' }; \
            submit.defaults.queue = 'a' \
         | when = { name = 'set' }; submit.set.queue = 'a' | when = { name = 'stop' }; stop = true \
         | when = { queue = 'a' }; refuse = 'no' | submit.defaults.queue = 'a'",
    );
    for (options, from) in [
        ("-J args", "the site's `args`"),
        ("-J default", "the site's default at @/profile.toml:8"),
        ("-J set -p b", "the site's `set` at @/profile.toml:11"),
    ] {
        site.run(&format!("links/salloc {options}"))
            .exits(125)
            .complains(&format!("(queue is a, from {from})"));
    }
    for (options, added) in
        [("-J default -p b", ""), ("-J stop -p a", ""), ("-J other", " --partition=a")]
    {
        assert_eq!(
            site.run(&format!("links/salloc {options}")).seen().args(),
            format!("{options}{added}")
        );
    }
    assert_eq!(site.run("links/salloc -J args -p b").seen().args(), "-p a -J args -p b");
}

#[test]
fn the_facts_of_the_caller() {
    let id = |option| {
        crate::support::must(std::process::Command::new("id").arg(option)).trim().to_owned()
    };
    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    let cases = [
        (format!("user = '{}', group = '{}', host = '{host}'", id("-un"), id("-gn")), true),
        ("user = 'no such'".into(), false),
        ("command = 'sq*', submits = false, terminal = false".into(), true),
        ("submits = true".into(), false),
        ("env.N = '> 4', env.UNSET = false, cwd = '$D'".into(), true),
        ("gpus = false".into(), false),
    ];
    for (tests, matches) in cases {
        let site = slurm(&format!(
            "when = {{ {tests} }}; env.MATCHED = 1 | unless = {{ {tests} }}; env.EXCEPTED = 1"
        ));
        let seen = site
            .run(&format!("N=5 D={} links/squeue", site.fill("@/").trim_end_matches('/')))
            .seen();
        assert_eq!(seen.var("MATCHED") == "1", matches, "{tests}");
        assert_eq!(seen.var("EXCEPTED") == "1", !matches && !tests.contains("gpus"), "{tests}");
    }
}

#[test]
fn a_warning_is_one_line_and_only_for_a_call_that_goes_on() {
    let site = slurm("warn = '''Mind\n  this.''' | when = { qos = 'x' }; refuse = 'no'");
    assert_eq!(site.run("links/salloc").exits(0).stderr, "hpcshim: warning: Mind this.\n");
    assert!(!site.run("links/salloc -q x").exits(125).stderr.contains("Mind"));
}

#[test]
fn each_component_is_judged_with_what_it_takes_over() {
    let site = slurm(
        "when = { gpus = true }; submit.defaults.queue = 'gpu'; submit.constraint = 'v'; \
            submit.licenses.clc = 1; args = ['--exclusive'] \
         | when = { queue = 'gpu', time = '> 1h' }; refuse = 'too long'",
    );
    let cpu_then_gpu = "#SBATCH -n4\n#SBATCH hetjob\n#SBATCH -G1";
    site.write("job.sh", &format!("#!/bin/sh\n{cpu_then_gpu}\n"));
    assert_eq!(
        site.run("links/sbatch job.sh").seen().args(),
        "--licenses=clc:1 : --exclusive --constraint=v --partition=gpu job.sh"
    );
    assert_eq!(
        site.run("links/salloc -G1 : -n2").seen().args(),
        "--exclusive -G1 --constraint=v --licenses=clc:1 --partition=gpu : -n2"
    );
    site.run("links/salloc -t 90 : -G1").exits(125).complains("(in component 2, queue is gpu");
    site.run("links/salloc -G1 : -t 90").ok();
}

#[test]
fn rules_of_included_files_come_first_and_can_be_dropped() {
    let site = slurm("when = { account = false }; refuse = 'site'");
    site.write("site.toml", &site.read("profile.toml"));
    let own = rules("submit.defaults.account = 'a'");
    site.write("profile.toml", &format!("include = 'site.toml'\ncommand.srun.rule = false\n{own}"));
    site.run("links/salloc").exits(125).complains("@/site.toml:3: salloc is refused: site");
    assert_eq!(site.run("links/srun app").seen().args(), "app");
    site.write("profile.toml", "include = 'site.toml'\nrule = false");
    site.run("links/salloc").ok();
}

#[test]
fn a_rule_can_lift_a_commands_refusal() {
    let profile = format!(
        "preset = 'slurm'\ncommand.squeue.refuse = 'no'\n{}",
        rules("when = { env.ADMIN = true }; refuse = false")
    );
    let site = Site::linked("squeue", &profile);
    site.run("links/squeue").exits(125);
    site.run("ADMIN=1 links/squeue").ok();
}

#[test]
fn the_bypass_takes_only_where_the_program_is() {
    let site = slurm(
        "when = { time = true }; refuse = 'no' | when = { env.OTHER = true }; \
            target = '@/real/squeue'; warn = 'w'; env.A = 1 | refuse = 'no'",
    );
    let seen = site.run("OTHER=1 HPCSHIM_BYPASS=1 links/salloc -t5").seen();
    assert!(seen.one("arg").ends_with("squeue") && seen.var("A") == "(unset)");
}

#[test]
fn a_job_is_read_as_its_target_would_wherever_that_is_given() {
    let profile = "preset = 'slurm'\nlinks = ['submit']\ncommand.submit.target = 'true'\n\
        command.sbatch = { target = 'docker', args = ['exec', 'c', 'sbatch'] }";
    let text = rules(
        "when = { qos = 'x' }; refuse = 'no' | when = { command = 'submit' }; \
            target = 'salloc' | when = { qos = false }; submit.defaults.qos = 'y'",
    );
    let site = Site::linked("salloc docker", &format!("{profile}\n{text}"));
    site.run("links/submit -q x").exits(125);
    site.run("links/sbatch -q x --wrap x").exits(125);
    assert_eq!(site.run("links/sbatch --wrap x").seen().args(), "exec c sbatch --wrap x --qos=y");
    site.run("links/sbatch only-there.sh").refuses("cannot read the script only-there.sh");
}

#[test]
fn a_request_that_cannot_be_read_is_refused_only_if_a_rule_needs_it() {
    let site = slurm("when = { command = 'salloc', qos = 'x' }; refuse = 'no'");
    site.run("links/salloc --plugin a").refuses("profile.toml:3: the option --plugin is unknown");
    site.run("links/sbatch --plugin a").ok();
    site.write(
        "profile.toml",
        &format!("submit.on_conflict = 'keep-user'\n{}", site.read("profile.toml")),
    );
    site.run("links/salloc --plugin a -q x").ok();
}

#[test]
fn a_fault_in_a_rule_shows_at_install() {
    let site = Site::new();
    site.probes("sbatch qsub");
    for (preset, rule, cause) in [
        ("slurm", "when = { time = '> 60' }", "can never be true"),
        ("slurm", "when = { gpu = 1 }", "did you mean `gpus`"),
        ("slurm", "when = { option.exclusiv = true }", "no scheduler has the option"),
        ("slurm", "when = { gpus = 1 }; target = 'x'", "tests the caller alone"),
        ("slurm", "when = { gpus = 1 }; submit.set.time = 'soon'", "cannot read \"soon\""),
        ("slurm", "preset = 'pbs'", "preset"),
        ("gridengine", "when = { mem = '> 1G' }", "resource_names"),
    ] {
        site.write(
            "profile.toml",
            &format!("bin = '@/real'\npreset = '{preset}'\n{}", rules(rule)),
        );
        site.run("hpcshim install -p profile.toml --dir links").fails(1, cause);
    }
    site.run("hpcshim run -p profile.toml qsub -b y app")
        .refuses("profile.toml:4: Grid Engine has no usual name");
    site.write("profile.toml", &format!("bin = '@/real'\n{}", rules("when = { gpus = 1 }")));
    site.run("hpcshim run -p profile.toml qsub -b y app").refuses("the preset does not say");
}

#[test]
fn a_second_pass_adds_nothing() {
    let site =
        slurm("when = { time = '> 1d' }; submit.set.time = '1d'; submit.defaults.queue = 'long'");
    assert_requests(
        &site,
        &[("sbatch job.sh", "#SBATCH -t 2-0", "--time=24:00:00 --partition=long job.sh")],
    );
}

#[test]
fn explain_shows_the_job_and_each_rule_also_for_a_refused_call() {
    let site = slurm(
        "when = { time = '> 1h' }; submit.set.time = '1h'; \
            warn = 'cut' | when = { gpus = true }; refuse = 'no' | when = { qos = 'x' }",
    );
    let text = site.run("hpcshim explain -p links salloc -t 90");
    text.ok()
        .prints("time=1:30:00 nodes=1")
        .prints("profile.toml:3: matches: time is 1:30:00, from the command line");
    text.prints("profile.toml:7: does not match: gpus is 0").prints("says     cut");

    let refused = site.run("hpcshim explain --json -p links salloc -t 90 : -G1");
    let json = refused.exits(1).complains("salloc is refused: no").json();
    let rules: Vec<_> = json["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| json!([rule["file"], rule["line"], rule["matched"]]))
        .collect();
    let file = "@/profile.toml";
    assert_eq!(rules, [json!([file, 3, true]), json!([file, 7, true]), json!([file, 10, false])]);
    assert_eq!(
        [&json["job"]["time"], &json["components"][1]["gpus"], &json["warnings"]],
        [&json!(5400), &json!(1), &json!(["cut"])]
    );
    assert!(
        json["argv"].is_null()
            && json["refusal"].as_str().unwrap().starts_with("@/profile.toml:7: ")
    );
}

#[test]
fn explain_needs_only_the_link() {
    let mut site = slurm("submit.defaults.qos = 'site'");
    site.run("hpcshim explain salloc").fails(1, "found no profile");
    site.run("hpcshim explain links/salloc").ok().prints("--qos=site");
    site.set("PATH", "@/links:@/tools");
    site.run("hpcshim explain salloc").ok().prints("--qos=site");
    site.run("HPCSHIM_PROFILE=@/profile.toml hpcshim explain salloc").ok();
    site.write("home/.config/hpcshim/hpcshim.toml", "bin = '@/real'");
    site.run("hpcshim explain salloc")
        .exits(0)
        .lacks("--qos")
        .complains("the link @/links/salloc uses @/profile.toml")
        .complains("-p @/links");
}
