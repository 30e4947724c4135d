//! The printed esub, run as LSF's library runs it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::{Outcome, Site, binary, checkout, is_root};

pub const ABORT: i32 = 97;
/// The copy of hpcshim that the esub runs. Its path must be quoted.
const BINARY: &str = "it's $(here)/hpcshim";
const VOLCLAVA: &str = "# volclava\n";
const IBM: &str = "LSF_VERSION=10.1\n";
const POLICY: &str = "submit.licenses.lic = 2\n\
    [[rule]]\nwhen = { queue = 'gpu', gpus = false }\nrefuse = 'No GPU.'";
const LICENCE: &str = "LSB_SUB_RES_REQ=\"rusage[lic=2]\"\n";

/// A line of `tests/recorded/lsf-hook.jsonl`.
#[derive(Deserialize)]
struct Dialogue {
    profile: String,
    conf: Vec<String>,
    env: BTreeMap<String, String>,
    parameters: String,
    status: i32,
    said: String,
    changes: String,
}

/// A site with the printed esub in `server/`. Its `logger` keeps the esub's reports out of this
/// machine's syslog.
fn site(conf: &str, policy: &str, on_error: &str) -> Site {
    let mut site = Site::new();
    site.write("conf/lsf.conf", conf);
    site.set("LSF_ENVDIR", "@/conf");
    site.script("tools/logger", "/bin/cat >>@/syslog");
    site.copy_program(&binary(), BINARY);
    set_policy(&site, policy);
    let enforce = format!("\"{BINARY}\" enforce --on-error {on_error} -p profile.toml");
    site.executable("server/esub", &site.run(&enforce).exits(0).stdout);
    site
}

fn set_policy(site: &Site, policy: &str) {
    site.write("profile.toml", &format!("preset = 'lsf'\nbin = '@/real'\n{policy}"));
}

/// Returns how the esub ended, and what it wrote to `$LSB_SUB_MODIFY_FILE`. `call` is a line for
/// `Site::command`.
pub fn ask(site: &Site, call: &str, parameters: impl AsRef<[u8]>) -> (Outcome, String) {
    site.write_bytes("parameters", parameters.as_ref());
    site.write("changes", "");
    site.chmod("changes", 0o666);
    let variables = "LSB_SUB_PARM_FILE=@/parameters LSB_SUB_MODIFY_FILE=@/changes";
    let outcome = site.run(&format!("{variables} LSB_SUB_ABORT_VALUE={ABORT} {call}"));
    assert_eq!(outcome.stdout, "", "LSF would hand this to eexec");
    (outcome, site.read("changes"))
}

#[test]
fn volclavas_dialogues_get_the_answers_that_it_has_judged() {
    let mut site = site(VOLCLAVA, "", "accept");
    // Root's changes are not judged.
    site.drop_root();
    let lines = std::fs::read_to_string(checkout().join("tests/recorded/lsf-hook.jsonl")).unwrap();
    assert!(lines.lines().count() >= 150);
    for line in lines.lines() {
        let case: Dialogue = serde_json::from_str(line).unwrap();
        site.write("conf/lsf.conf", &format!("{VOLCLAVA}{}\n", case.conf.join("\n")));
        set_policy(&site, &case.profile);
        let env: String = case.env.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        let (outcome, changes) = ask(&site, &format!("{env}server/esub"), &case.parameters);
        // A message begins with the place of its rule, or with `warning`. The rest may be reworded.
        let openings = |said: &str| -> Vec<String> {
            said.lines().map(|line| line.split_inclusive(' ').take(2).collect()).collect()
        };
        let said = openings(&outcome.stderr.replace(&site.fill("@/"), "@/"));
        let answer = (outcome.status.code(), changes, said);
        assert_eq!(answer, (Some(case.status), case.changes, openings(&case.said)), "{line}");
    }
}

#[test]
fn every_fault_has_the_chosen_outcome_and_is_reported() {
    let accepting = "echo 'hpcshim-esub 1 accept'; echo 'LSB_SUB_QUEUE=\"x\"'";
    let stand_ins = [
        ("kill -9 $$".to_owned(), "status 137"),
        ("exit 125".into(), "status 125"),
        ("exec /bin/sleep 60".into(), "status 137"),
        (String::new(), "no complete answer"),
        ("echo rubbish".into(), "no complete answer"),
        (accepting.into(), "no complete answer"),
        (format!("{accepting}; echo end; exit 1"), "status 1"),
        (format!("{accepting}; echo rubbish; echo end"), "no complete answer"),
        (format!("{accepting}; echo end; echo end"), "no complete answer"),
        ("echo 'hpcshim-esub 2 accept'; echo end".into(), "no complete answer"),
    ];
    for (on_error, status) in [("refuse", ABORT), ("accept", 0)] {
        let site = site(VOLCLAVA, POLICY, on_error);
        let check = |call: &str, why: &str| {
            site.write("syslog", "");
            let (outcome, changes) = ask(&site, call, "");
            assert!(outcome.exits(status).complains(why).stderr.starts_with("hpcshim: "));
            assert!(site.read("syslog").contains(why), "{why}");
            assert_eq!(changes, "", "{why}");
        };
        assert_eq!(ask(&site, "server/esub", "").1, LICENCE);
        check("LSB_SUB_MODIFY_FILE=@/no/file server/esub", "no/file");
        check("LSB_SUB_PARM_FILE=@/no/file server/esub", "no complete job");
        site.write("profile.toml", "preset = [");
        check("server/esub", "profile.toml:1");
        std::fs::remove_file(site.path("profile.toml")).unwrap();
        check("server/esub", "profile.toml");
        for (script, why) in &stand_ins {
            site.script(BINARY, script);
            check("server/esub", why);
        }
        std::fs::remove_file(site.path(BINARY)).unwrap();
        check("server/esub", "status 127");
        ask(&site, "server/esub", "LSB_SUB_QUEUE=\"hpcshim-doctor\"\n").0.exits(ABORT);
    }
}

#[test]
fn the_esub_leaves_alone_what_is_not_its_own() {
    let site = site(VOLCLAVA, POLICY, "refuse");
    site.write("job.sh", "the job's input\n");
    site.script(
        "bsub",
        "echo LSB_SUB_HOLD=Y >$LSB_SUB_MODIFY_FILE\nexec <job.sh\nserver/esub && /bin/cat >&2",
    );
    let (outcome, changes) = ask(&site, "./bsub", "");
    assert_eq!(outcome.exits(0).stderr, "the job's input\n");
    assert_eq!(changes, format!("LSB_SUB_HOLD=Y\n{LICENCE}"));

    // lsrun starts the esub without a job.
    assert_eq!(site.run("server/esub").ok().stderr, "");
}

#[test]
fn a_users_variables_and_texts_do_not_get_a_job_past_a_rule() {
    let site = site(VOLCLAVA, POLICY, "accept");
    let long = "x".repeat(100_000);
    let name =
        [b"LSB_SUB_JOB_NAME=\"$(>ran) `>ran` %s \xff \\\"", long.as_bytes(), b"\"\n"].concat();
    let calls = [
        "PATH=/none HPCSHIM_BYPASS=1 server/esub",
        "SHELLOPTS=errexit:nounset:allexport:noclobber LC_ALL=C.UTF-8 bash --posix server/esub",
    ];
    for call in calls {
        assert_eq!(ask(&site, call, &name).1, LICENCE, "{call}");
        let for_gpu = [&name[..], b"LSB_SUB_QUEUE=\"gpu\"\n"].concat();
        ask(&site, call, for_gpu).0.exits(ABORT).complains("No GPU.");
    }
    assert!(!site.path("ran").exists());
}

#[test]
fn root_can_change_a_job_while_hpcshim_is_missing() {
    let mut site = site(VOLCLAVA, POLICY, "refuse");
    std::fs::remove_file(site.path(BINARY)).unwrap();
    ask(&site, "server/esub", "LSB_SUB_MODIFY=Y\n").0.exits(if is_root() { 0 } else { ABORT });
    ask(&site, "server/esub", "").0.exits(ABORT);
    site.drop_root();
    ask(&site, "server/esub", "LSB_SUB_MODIFY=Y\n").0.exits(ABORT);
}

#[test]
fn a_text_that_bsub_would_misread_is_not_written() {
    let cases = [
        (r#"select[a==\"b\"]"#, "a double quote"),
        (r"select[a] \ x", "a backslash before a space"),
        (&format!("select[{}]", "a".repeat(4080)), "more than 4095 bytes"),
    ];
    let site = site(VOLCLAVA, POLICY, "accept");
    for (requirement, why) in cases {
        let parameters = format!("LSB_SUB_RES_REQ=\"{requirement}\"\n");
        let (outcome, changes) = ask(&site, "server/esub", parameters);
        outcome.exits(ABORT).complains(why);
        assert_eq!(changes, "");
    }
}

#[test]
fn enforce_names_what_an_esub_cannot_see_or_change() {
    let policy = "submit.set.option.b = '8:00'\nsubmit.set.option.W = 5\n\
        [[rule]]\nwhen.script.line = 'rm *'\nrefuse = 'No.'\n\
        [[rule]]\nwhen.option.K = true\nrefuse = 'No.'\n\
        [[rule]]\nwhen.option.m = 'big'\nrefuse = 'No.'";
    let outcome = site(VOLCLAVA, policy, "refuse").run("hpcshim enforce -p profile.toml");
    let named = outcome.exits(0).stderr.lines().filter_map(|line| line.split_once("profile.toml:"));
    let lines: Vec<&str> = named.filter_map(|(_, rest)| rest.split([':', ' ']).next()).collect();
    assert_eq!(lines, ["3", "5", "8"], "{}", outcome.stderr);
}

#[test]
fn a_case_of_test_sees_as_much_of_a_change_as_bmod_shows() {
    let policy = "[[rule]]\nwhen = { queue = 'short', time = '> 1h' }\nrefuse = 'No.'";
    let site = site(VOLCLAVA, policy, "refuse");
    let case = |before: &str, refused: bool| {
        format!(
            "[[test]]\nname = '{before}'\nvia = 'server'\nmodifies = 'bsub {before} job'\n\
            run = 'bsub -q short -W 2:00 job'\nrefused = {refused}\n"
        )
    };
    site.write("cases.toml", &(case("-q long -W 5", true) + &case("-q short -W 5", false)));
    site.run("hpcshim test -p profile.toml cases.toml").ok();
}

#[test]
fn doctor_finds_the_esub_and_tries_it() {
    let site = site("# volclava\nLSF_SERVERDIR=@/server\n", POLICY, "accept");
    site.probes("bqueues lsinfo");
    site.script(
        "real/bsub",
        "[ $1 = -q ] || exit 0\necho LSB_SUB_QUEUE=\\\"$2\\\" >@/parameters\n\
        LSB_SUB_PARM_FILE=@/parameters LSB_SUB_ABORT_VALUE=97 exec @/server/esub*",
    );
    let doctor = |call: &str| site.run(&format!("{call} hpcshim doctor --json -p profile.toml"));
    assert_eq!(doctor("").lacks("\"server-hook\"").json()["server_hook"], "works");

    std::fs::rename(site.path("server/esub"), site.path("server/esub.site")).unwrap();
    assert_eq!(doctor("").json()["server_hook"], "not-installed");
    let as_method = || doctor("LSB_ESUB_METHOD=site");
    assert_eq!(as_method().prints("sets LSB_ESUB_METHOD skips").json()["server_hook"], "works");

    std::fs::remove_file(site.path(BINARY)).unwrap();
    assert_eq!(as_method().prints("No such file").json()["server_hook"], "broken");
    site.chmod("server/esub.site", 0o750);
    site.script("server/esub.z", "");
    doctor("LSB_ESUB_METHOD='site z'").prints("not every user").prints("esub.z runs for every job");
}

/// These files follow IBM's manual. No LSF of IBM's has judged the answers.
#[test]
fn ibms_lsf_gets_its_own_names_and_units() {
    let cases = [
        ("submit.set.option.M = '2G'", "", "LSB_SUB_RLIMIT_RSS=2097152\n"),
        ("submit.set.option.B = true", "", "LSB_SUB_NOTIFY_BEGIN=Y\n"),
        ("submit.set.option.Ep = 'tidy'", "", "LSB_SUB3_POST_EXEC=\"tidy\"\n"),
        (
            "[[rule]]\nwhen.option.app = 'clc'\nsubmit.defaults.option.G = 'bio'",
            "LSB_SUB_ADDITIONAL=\"\"\nLSB_SUB3_APP=\"clc\"\nLSB_SUB4_LATER=1\n",
            "LSB_SUB_USER_GROUP=\"bio\"\n",
        ),
        (
            POLICY,
            "LSB_SUB_RES_REQ=\"select[type==\\\"X\\\"]\"\n",
            "LSB_SUB_RES_REQ=\"select[type=='X'] rusage[lic=2]\"\n",
        ),
        // The job may have a `-gpu` that the esub does not see.
        (POLICY, "LSB_SUB_QUEUE=\"gpu\"\n", LICENCE),
    ];
    let site = site(IBM, "", "refuse");
    for (policy, parameters, expected) in cases {
        set_policy(&site, policy);
        let (outcome, changes) = ask(&site, "server/esub", parameters);
        outcome.ok();
        assert_eq!(changes, expected, "{policy}");
    }
}
