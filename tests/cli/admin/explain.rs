//! `explain` and `run` agree with the link.

use std::process::Command;

use serde_json::json;

use crate::support::{Site, must};

const PROFILE: &str =
    "preset = 'slurm'\nlibraries.path = '/lib'\nenv.GONE = false\nsubmit.constraint = 's'";
const SCRIPT: &str = "#!/bin/sh\n#SBATCH -C a|b\n";

#[test]
fn json_is_what_the_link_executes() {
    let site = Site::linked("sbatch", PROFILE);
    let plan = site.feed("GONE=1 hpcshim explain --json -p links sbatch -p x", SCRIPT).ok().json();
    assert_eq!(plan["program"], "@/real/sbatch");
    assert_eq!(plan["env"], json!({ "GONE": null, "LD_LIBRARY_PATH": "/lib" }));
    for call in ["links/sbatch", "hpcshim run -p profile.toml sbatch"] {
        let seen = site.feed(&format!("GONE=1 {call} -p x"), SCRIPT).seen();
        assert_eq!(plan["argv"], json!(seen.all("arg")));
        assert_eq!([seen.var("GONE"), seen.var("LD_LIBRARY_PATH")], ["(unset)", "/lib"]);
    }
    let reason = plan["reasons"].as_array().unwrap().last().unwrap();
    assert_eq!((&reason["file"], &reason["line"]), (&json!("@/profile.toml"), &json!(5)));
    let request =
        json!({ "user": "a|b", "from": "#SBATCH on line 2", "site": "s", "result": "a&s|b&s" });
    assert_eq!(reason["request"], request);
}

#[test]
fn text_has_the_line_behind_each_change() {
    let site = Site::linked("sbatch", PROFILE);
    site.feed("GONE=1 hpcshim explain -p links sbatch", SCRIPT)
        .ok()
        .prints("sbatch '--constraint=a&s|b&s'")
        .prints("unset GONE")
        .prints("@/profile.toml:3: LD_LIBRARY_PATH begins with /lib")
        .prints(
            "@/profile.toml:5: constraint is a&s|b&s (user: a|b, from #SBATCH on line 2; site: s)",
        )
        .lacks("\x1b");
}

#[test]
fn every_word_behind_the_command_is_its_own() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    for words in ["--help", "-- x", "--json -p q --", "-V"] {
        assert_eq!(site.run(&format!("hpcshim run -p links squeue {words}")).seen().args(), words);
    }
    assert_eq!(site.run("hpcshim run -p links ./real/squeue x").seen().args(), "x");
}

#[test]
fn a_script_that_is_missing_is_an_error_that_says_where_it_was_looked_for() {
    let site = Site::linked("sbatch", PROFILE);
    site.run("hpcshim explain -p links sbatch gone.sh").fails(1, "cannot read the script gone.sh");
    assert_eq!(site.run("links/sbatch gone.sh").seen().args(), "gone.sh");
    site.write("profile.toml", "remote = { host = 'far', cwd = '/scratch/none' }");
    site.run("links/sbatch gone.sh").refuses("cannot read the script /scratch/none/gone.sh");
}

#[test]
fn text_leads_with_what_matched_and_folds_many_other_rules() {
    let idle = "[[rule]]\nwhen = { gpus = true }\nrefuse = 'No.'\n";
    let routing = "[[rule]]\nsubmit.defaults.queue = 'long'\nwarn = 'Routed.'\n";
    let site = Site::linked("salloc", &format!("preset = 'slurm'\n{}{routing}", idle.repeat(4)));
    let call = site.run("hpcshim explain -p links salloc");
    let start = "rules    @/profile.toml:15: matches\nsays     Routed.\nprogram ";
    assert!(call.ok().stdout.starts_with(start), "{}", call.stdout);
    call.prints("others   4 rules do not apply").lacks("does not match");

    let listed = |line| site.run(line).ok().stdout.matches("does not match").count();
    assert_eq!(listed("hpcshim explain --all -p links salloc"), 4);
    site.write("profile.toml", &format!("bin = '@/real'\n{}", idle.repeat(3)));
    assert_eq!(listed("hpcshim explain -p links salloc"), 3);
}

#[test]
fn result_has_the_facts_after_the_rules() {
    let profile = "submit.set.time = '1h'\n[[rule]]\nwhen = { gpus = true }\nrefuse = 'No.'";
    let site = Site::linked("salloc squeue", &format!("preset = 'slurm'\n{profile}"));
    let explain = |call| site.run(&format!("hpcshim explain --json -p links {call}")).json();
    let plan = explain("salloc -t 5");
    assert_eq!([&plan["job"]["time"], &plan["result"]["time"]], [300, 3600]);
    assert!(explain("salloc -G1")["result"].is_null() && explain("squeue")["result"].is_null());
}

#[test]
fn another_user_and_other_groups_can_stand_in() {
    let ask = |program, args: [&str; 2]| must(Command::new(program).args(args)).trim().to_owned();
    let (group, account) = (ask("id", ["-gn", "nobody"]), ask("getent", ["passwd", "nobody"]));
    let rules = format!(
        "[[rule]]\nwhen = {{ user = 'nobody' }}\nargs = ['-J', '${{USER:-me}}:$HOME']\n\
            [[rule]]\nwhen = {{ group = '{group}' }}\n[[rule]]\nwhen = {{ group = 'chem' }}"
    );
    let site = Site::linked("salloc", &format!("preset = 'slurm'\n{rules}"));
    let explain = |flags| site.run(&format!("hpcshim explain --json {flags} -p links salloc"));
    for (flags, expected) in [
        ("--user nobody", [true, true, false]),
        ("--user nobody --group a --group chem", [true, false, true]),
        ("--group chem", [false, false, true]),
        ("--user not-yet-hired --group chem", [false, false, true]),
    ] {
        let plan = explain(flags).ok().json();
        assert_eq!([0, 1, 2].map(|index| &plan["rules"][index]["matched"]), expected, "{flags}");
    }
    let plan = explain("--user nobody").json();
    assert_eq!(plan["result"]["name"], format!("nobody:{}", account.split(':').nth(5).unwrap()));
    assert_eq!(plan["env"], json!({}));
    explain("--user not-yet-hired").fails(1, "there is no user not-yet-hired");
}
