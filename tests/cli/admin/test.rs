//! `hpcshim test`.

use serde_json::json;

use crate::support::{Outcome, Site};

const PROFILE: &str = "preset = 'slurm'
bin = '/nowhere'
libraries.preload = '/nowhere/lib.so'

[[rule]]
name = 'long'
when = { time = '> 1d' }
submit.defaults.queue = 'long'
warn = { text = 'Routed.', terminal = true }

[[rule]]
name = 'gpu'
when = { queue = 'gpu', gpus = false }
refuse = 'No GPU.'
";
const TEST: &str = "hpcshim test -p profile.toml cases.toml";

/// Each of `cases` is the keys of one `[[test]]` but its name, with `; ` between them.
fn site(profile: &str, cases: &[&str]) -> Site {
    let site = Site::new();
    site.write("profile.toml", profile);
    let case = |keys: &&str| format!("[[test]]\nname = 'case'\n{}\n", keys.replace("; ", "\n"));
    site.write("cases.toml", &cases.iter().map(case).collect::<String>());
    site
}

fn run(profile: &str, cases: &[&str]) -> Outcome {
    site(profile, cases).run(TEST)
}

#[test]
fn cases_that_hold_pass_without_a_program_or_a_library() {
    let cases = [
        "run = 'sbatch -t 2-0 job.sh'; gets = { queue = 'long' }; warns = false",
        "run = ['salloc', '-t', 2000]; terminal = true; warns = true",
        "run = 'sbatch -t 60'; script = \"#!/bin/sh\\n#SBATCH -n4\"; gets.'cpus * time' = '4h'",
        "run = 'sbatch job.sh a'; script = 'true'; gets.script = { line = 'true', args = 1 }",
        "run = 'sbatch job.sh'; env.SBATCH_PARTITION = 'gpu'; refused = 'gpu'",
        "run = 'srun -p gpu true'; refused = true",
        "run = 'srun -p gpu true'; env.SLURM_JOB_ID = 7; gets.submits = false",
        "run = 'sbatch -n1 : -n2 job.sh'; gets.tasks = 2",
        "run = 'squeue'",
    ];
    let call = run(PROFILE, &cases);
    call.ok().prints("running 9 tests\ntest case ... ok\n");
    assert!(call.stdout.ends_with("\ntest result: ok. 9 passed; 0 failed\n"));
}

#[test]
fn a_failure_shows_what_was_expected_what_happened_and_which_rules_acted() {
    let site = site(PROFILE, &["run = 'sbatch -t 2-0 job.sh'; gets = { queue = 'a', tasks = 1 }"]);
    let expected = "running 1 test
test case ... FAILED

---- @/cases.toml:1 (case) ----
run      sbatch -t 2-0 job.sh
expected queue = 'a'
happened queue is long, from the site's default at @/profile.toml:8
rules    @/profile.toml:5 (long): matches: time is 48:00:00, from the command line

test result: FAILED. 0 passed; 1 failed

no case reached 1 rule:
    @/profile.toml:11 (gpu)
";
    assert_eq!(site.run(TEST).exits(1).stdout, expected);

    let report = site.run(&format!("{TEST} --json")).exits(1).json();
    assert_eq!(json!([report["ok"], report["passed"], report["failed"]]), json!([false, 0, 1]));
    assert_eq!(
        report["unreached"],
        json!([{ "file": "@/profile.toml", "line": 11, "name": "gpu" }])
    );
    let case = &report["tests"][0];
    assert_eq!(case["failures"][0]["expected"], "queue = 'a'");
    assert_eq!(
        json!([case["rules"][0]["name"], case["result"]["queue"]]),
        json!(["long", ["long"]])
    );
}

#[test]
fn no_case_passes_for_the_wrong_reason() {
    for (case, complaint) in [
        ("run = 'sbatch -p gpu job.sh'", "happened a refusal: @/profile.toml:11 (gpu)"),
        ("run = 'sbatch job.sh'; refused = true", "happened the call goes on"),
        ("run = 'sbatch -p gpu job.sh'; refused = 'long'", "expected a refusal by the rule long"),
        ("run = 'sbatch -p gpu job.sh'; refused = 'gup'", "gup, which is the name of no rule"),
        ("run = 'sbatch --tiem 5 job.sh'; refused = 'long'", "happened a conflict"),
        ("run = 'sbatch job.sh'; warns = true", "expected a warning"),
        ("run = 'salloc -t 2-0'; terminal = true; warns = false", "it warns: Routed."),
        ("run = 'sbatch --help'; gets.queue = false", "the call creates no job"),
        ("run = 'squeue'; gets.user = true", "the call creates no job"),
        ("run = 'srun true'; env.SLURM_JOB_ID = 7; gets.queue = false", "the call creates no job"),
        ("run = 'sbatch --time'; gets.queue = false", "sbatch itself would reject this call"),
        ("run = 'sbtach job.sh'", "sbtach is none of the profile's commands"),
        (
            "run = 'sbatch --wrap true'; script = '#SBATCH -p gpu'",
            "does not read the case's script",
        ),
    ] {
        run(PROFILE, &[case]).exits(1).prints(complaint);
    }
}

#[test]
fn a_fault_of_the_profile_is_no_refusal() {
    for (keys, kind) in [
        ("refuse = 'No.'", "rule"),
        ("hook = ['sh', '-c', 'exit 1']", "hook"),
        ("hook = ['sh', '-c', 'echo refuse = \\\"No.\\\"']", "hook"),
        ("submit.set.mem = '1G'", "conflict"),
        ("args = '$UNSET'", "fault"),
        ("hook = './missing'", "fault"),
        ("hook = ['env', 'missing']", "fault"),
        ("hook = ['echo', 'no TOML']", "fault"),
        ("hook = ['sh', '-c', 'kill -9 $$$$']", "fault"),
    ] {
        let case =
            "run = 'sbatch'; script = \"#!/bin/sh\\n#SBATCH --mem-per-cpu=5\"; refused = true";
        let call = site(&format!("[[rule]]\n{keys}"), &[case]).run(&format!("{TEST} --json"));
        let report = call.exits(i32::from(kind == "fault")).json();
        assert_eq!(report["tests"][0]["refusal_kind"], kind, "{keys}");
    }
}

#[test]
fn nothing_comes_from_whoever_runs_it_and_nothing_is_logged() {
    let profile = "preset = 'gridengine'\nlog.file = '@/log'\nsubmit.defaults.name = '$USER'
        [[rule]]\nwhen = [{ env.MINE = true }, { group = '*' }, { cwd = '@*' }]\nrefuse = 'No.'";
    let site = site(
        profile,
        &[
            "run = 'qsub -cwd job.sh'; \
                gets = { queue = false, name = 'someone', workdir = '/home/someone' }",
            "run = 'qsub'; user = 'ana'; host = 'a'; \
                gets = { queue = false, name = 'ana', host = 'a' }",
            "run = 'qsub'; cwd = '/tmp/x'; gets = { cwd = '/tmp/x', host = 'somewhere' }",
            "run = 'qsub'; groups = 'chem'; refused = true",
        ],
    );
    site.write("job.sh", "#$ -q mine\n");
    for file in [".sge_request", "home/.sge_request", "default/common/sge_request"] {
        site.write(file, "-q mine\n");
    }
    site.feed(&format!("MINE=1 SGE_ROOT=@ HPCSHIM_BYPASS=1 {TEST}"), "#$ -q mine\n").ok();
    assert!(!site.path("log").exists());
}

#[test]
fn a_hook_gets_the_case_and_a_dry_run() {
    let case =
        "run = 'sbatch job.sh'; script = 'solve'; user = 'ana'; env.A = 'b'; gets.qos = 'b-/'";
    let site = site("[[rule]]\nhook = './hook'", &[case]);
    site.executable("hook", "#!/bin/sh\ncat >@/input\necho \"submit.set.qos = '$A-$MINE$(pwd)'\"");
    site.run(&format!("MINE=1 {TEST}")).ok();
    let input: serde_json::Value = serde_json::from_str(&site.read("input")).unwrap();
    let found = ["dry_run", "script", "user", "cwd"].map(|key| &input[key]);
    assert_eq!(json!(found), json!([true, "solve", "ana", "/home/ana"]));
}

#[test]
fn a_hook_starts_in_the_cases_directory_on_the_server_too() {
    let cases = ["cwd = '/usr'", "via = 'server'; cwd = '/etc'", "via = 'server'; cwd = '/gone'"];
    let cases = cases.map(|keys| format!("run = 'sbatch job.sh'; {keys}"));
    let rule = "preset = 'slurm'\n[[rule]]\nwhen.via = ['link', 'server']\nhook = './hook'";
    let site = site(rule, &cases.each_ref().map(String::as_str));
    site.script("hook", "pwd -P >>@/directories");
    site.run(TEST).ok();
    assert_eq!(site.read("directories"), "/usr\n/etc\n/\n");
}

#[test]
fn a_mistake_in_the_file_is_an_error_at_its_line() {
    for (case, error) in [
        ("script = ''", "1: the case has no call"),
        ("run = []", "3: the case has no call"),
        ("run = 'sbatch \"a'", "3: `run` has a quote that is not closed"),
        ("run = 'A=1 sbatch'", "3: A=1 is no command"),
        ("run = 'bsub < job.sh'", "3: `run` has <, but no shell runs it"),
        ("run = 'sbatch", "3: this is not valid TOML"),
        (
            "run = 'sbatch'; refuse = true",
            "4: unknown key `test.refuse`. Fix: did you mean `refused`",
        ),
        ("run = 'sbatch'; warns = 'x'", "4: `test.warns` cannot be a string"),
        ("run = 'sbatch'; cwd = 'a'", "4: `cwd` is not an absolute path"),
        ("run = 'sbatch'; gets.time = '> 60'", "4: "),
        ("run = 'sbatch'; gets.option.tiem = false", "4: "),
        (
            "run = 'sbatch'; refused = true; gets.tasks = 1",
            "5: a call that is refused creates no job",
        ),
    ] {
        run(PROFILE, &[case]).fails(1, &format!("@/cases.toml:{error}"));
    }
    run(PROFILE, &[]).fails(1, "there is no case");
    run("bn = 'x'", &["run = 'sbatch'"]).fails(1, "profile.toml:1: unknown key");
    site(PROFILE, &[]).run(&format!("{TEST} gone.toml")).fails(1, "gone.toml does not exist");
}
