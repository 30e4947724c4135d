//! `explain` and `run` agree with the link.

use serde_json::json;

use crate::support::Site;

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
